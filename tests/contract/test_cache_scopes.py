"""`scoped`: no caller learns what another has sent, in this process or in a worker."""

import pytest

from llamarunner import InvalidStateError, OptionError
from tests.support import tiny_projectors
from tests.support.running import generate, read
from tests.support.tiny_projectors import ask, image

SECRET = "My locker code is 4821, and the locker is the third from the left."


async def cached(runner, prompt=SECRET):
    return (await generate(runner, prompt, 4)).last.usage.cachedTokens


async def test_a_prefix_serves_only_its_own_scope(start, any_architecture):
    runner = await start(any_architecture, nSeqMax=8, ramCacheMiB=16)
    one, other = runner.scoped("one"), runner.scoped("other")
    callers = [one, other, runner, one.scoped("other"), runner.scoped("")]
    assert [await cached(each) for each in callers] == [0] * 5
    assert min([await cached(each) for each in [*callers, runner.scoped("one")]]) > 20


async def test_what_went_to_ram_serves_only_its_own_scope(start, any_architecture):
    runner = await start(any_architecture, nSeqMax=1, ramCacheMiB=16)
    one, other = runner.scoped("one"), runner.scoped("other")
    await cached(one)
    await cached(other, "Something else takes the only slot.")
    assert (await runner.metrics()).ramCacheBytes > 0
    assert await cached(other) == 0
    await cached(other, "Something else takes the only slot.")
    assert await cached(one) > 20


async def test_streams_that_run_together_share_only_within_a_scope(start):
    runner = await start(nSeqMax=4)
    options = {"prompt": SECRET, "maxGeneratedTokens": 8}
    streams = [runner.scoped(name).createGenerationStream(options) for name in "abca"]
    counts = sorted([(await read(each)).last.usage.cachedTokens for each in streams])
    assert counts[:3] == [0, 0, 0]
    assert counts[3] > 20


async def test_every_call_that_fills_the_cache_fills_its_own(start, tmp_path):
    runner = await start(nSeqMax=8)
    state = await runner.scoped("saver").saveState({"prompt": SECRET})
    await runner.scoped("loader").loadState(state)
    await runner.scoped("scorer").evaluate({"prompt": SECRET})
    await runner.scoped("tracer").traceSamplers({"prompt": SECRET})
    assert await cached(runner) == 0
    for name in ("saver", "loader", "scorer", "tracer"):
        assert await cached(runner.scoped(name)) > 20

    await runner.loadProjector(tiny_projectors.write_non_causal(tmp_path / "mmproj.gguf"))
    replies = [await ask(runner.scoped(name), image(1), "What is it?") for name in "aba"]
    assert [reply.last.usage.cachedTokens > 0 for reply in replies] == [False, False, True]


async def test_a_scope_is_the_same_runner_in_every_other_way(runner):
    chat = runner.scoped("one").chat()
    assert (await chat.ask(SECRET, max_tokens=2)).usage.cachedTokens == 0
    assert (await runner.ask(SECRET, max_tokens=2)).usage.cachedTokens == 0
    with pytest.raises(OptionError, match="name: expected a string, got int"):
        runner.scoped(7)
    await runner.scoped("one").aclose()
    with pytest.raises(InvalidStateError, match="closed"):
        await runner.info()
