"""What `load` chooses, on machines of several sizes."""

import json
import subprocess

import pytest

from llamarunner import InvalidStateError, LlamaRunner, ModelError, OptionError, load
from tests.support.platforms import SANDBOX
from tests.support.programs import program
from tests.support.running import generate
from tests.support.tiny_models import _Model

GIB = 2**30


@pytest.mark.parametrize(
    ("gib", "tokens"), [(64, 131072), (24, 65536), (12, 32768), (7.5, 16384), (6, 8192)]
)
async def test_the_context_is_as_long_as_fits(plan, gib, tokens):
    info = await plan(gib)
    assert (info.context.nCtx, info.context.nCtxTotal) == (tokens, tokens)
    assert info.memory.kvCacheBytes == tokens * 128 * 1024
    assert info.memory.totalBytes <= info.memory.freeBytes == gib * GIB


async def test_weights_that_would_not_fit_as_a_copy_stay_mapped(plan):
    memory = (await plan(3)).memory
    assert (memory.weightBytes, memory.refusal) == (0, None)
    assert memory.mappedBytes > 3.6 * GIB


async def test_only_the_limit_shortens_the_usual_context(plan):
    assert (await plan(0.5, limit=16)).context.nCtx == 8192
    small = await plan(0.5)
    assert (small.context.nCtx, small.memory.refusal) == (2048, None)


async def test_less_memory_never_gives_more_context_or_passes_the_limit(plan):
    sizes = [0.15 * 1.6**step for step in range(14)]
    infos = [await plan(gib) for gib in sizes]
    tokens = [info.context.nCtx for info in infos]
    assert tokens == sorted(tokens)
    for gib, info in zip(sizes, infos, strict=True):
        assert info.memory.totalBytes - info.memory.mappedBytes < gib * GIB


async def test_given_options_are_kept(plan):
    given = {"nCtx": 3000, "nSeqMax": 5, "nUbatch": 500, "swaFull": False}
    for gib in (1, 64):
        info = await plan(gib, ramCacheMiB=7, **given)
        assert {name: info.context[name] for name in given} == given
        assert info.memory.ramCacheBytes == 7 << 20
    assert (await plan(64, nCtxAutoMax=20000)).context.nCtx == 20000
    assert (await plan(64, options={"fit": False})).context.nCtx == 8192


async def test_a_margin_is_left_free(plan):
    assert (await plan(12, options={"fitMarginMiB": 4096})).context.nCtx == 16384


@pytest.mark.parametrize("name", ["gemma4", "experts"])
async def test_sliding_windows_get_a_full_cache_only_where_there_is_room(plan, request, name):
    model = request.getfixturevalue(name)
    roomy = await plan(8, model=model, nCtx=2**20)
    tight = await plan(0.9 * roomy.memory.totalBytes / GIB, model=model, nCtx=2**20)
    assert (roomy.context.swaFull, tight.context.swaFull) == (True, False)
    assert tight.memory.kvCacheBytes < roomy.memory.kvCacheBytes


async def test_what_cannot_fit_is_refused_with_sizes_and_remedies(large, machine):
    machine(2)
    with pytest.raises(OptionError, match=r"KV cache would need 4096 MiB.*lower nCtx") as raised:
        await load(large, {"context": {"nCtx": 32768}})
    details = raised.value.details
    assert details["neededBytes"] > 4 * GIB > 2 * GIB > details["limit"]
    assert "context.nCtx" in details["related"]
    with pytest.raises(OptionError, match="smaller model or quantization; or turn useMmap on"):
        await load(large, {"useMmap": False})
    async with LlamaRunner() as runner:
        with pytest.raises(OptionError, match="does not fit in memory"):
            await runner.initialize({"context": {"nCtx": 32768}}, large)


async def test_a_second_model_leaves_the_first_its_caches(tiny, machine):
    machine(4)
    async with load(tiny) as first, load(tiny) as second:
        before, after = (await first.info()).memory, (await second.info()).memory
    assert after.freeBytes <= before.freeBytes - before.kvCacheBytes - before.ramCacheBytes
    async with load(tiny) as third:
        assert (await third.info()).memory.freeBytes == before.freeBytes


@pytest.mark.parametrize("sandbox", [False, SANDBOX])
async def test_a_dry_run_tells_what_a_load_does(any_architecture, machine, sandbox):
    machine(4)
    async with load(any_architecture, {"dryRun": True}, sandbox=sandbox) as runner:
        planned = await runner.info()
        assert await runner.detokenize(await runner.tokenize("hello")) == "hello"
        with pytest.raises(InvalidStateError, match="dryRun"):
            await generate(runner)
    async with load(any_architecture, sandbox=sandbox) as runner:
        loaded = await runner.info()
    assert (planned.context, planned.memory) == (loaded.context, loaded.memory)


def test_inspect_shows_the_estimate_of_a_model_that_cannot_load(cli, large, machine):
    machine(2)
    assert "refused" not in cli("inspect", large).ok()
    assert "does not fit in memory" in cli("inspect", large, "-c", 32768).ok()
    memory = json.loads(cli("inspect", large, "-c", 32768, "--json").ok())["memory"]
    assert memory["kvCacheBytes"] == 4 * GIB
    assert "--ctx-size" in cli("run", "-m", large, "-c", 32768, "-p", "a").error()


async def test_a_vocabulary_alone_is_no_model(tmp_path):
    model = _Model(tmp_path / "vocabulary.gguf", "llama", 0)
    model.vocabulary()
    with pytest.raises(ModelError, match="has no weights"):
        await load(model.save())


def test_layers_go_to_the_gpu_as_far_as_they_fit():
    def choice(mib):
        return tuple(map(int, subprocess.check_output([program("gpu_layers"), str(mib)]).split()))

    assert choice(80000) == (-1, 131072)
    assert choice(10000) == (-1, 32768)
    assert choice(4096) == (27, 8192)  # an eighth is left to the driver
    assert choice(100)[0] == 0
