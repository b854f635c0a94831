"""Embedding and scoring share steps with live streams as a prompt does, and stay right."""

import asyncio
from itertools import accumulate

import numpy as np
import pytest

from tests.support import tiny_models
from tests.support.platforms import linux_only
from tests.support.running import run_python, until
from tests.support.scores import some_tokens

LIVE = {"prompt": "hello", "maxGeneratedTokens": -1, "stopOnEndOfGenerationTokens": False}
HEAVY_CALLS = {
    "prompt": lambda runner: runner.createGenerationStream(
        {"prompt": some_tokens(2000), "maxGeneratedTokens": 0}
    ).text(),
    "one long input": lambda runner: runner.embed({"inputs": [some_tokens(2000)]}),
    "short inputs": lambda runner: runner.embed(
        {"inputs": [some_tokens(100, n) for n in range(20)]}
    ),
    "scores": lambda runner: runner.evaluate({"prompt": some_tokens(2000), "output": "logprobs"}),
    "state": lambda runner: runner.saveState({"prompt": some_tokens(2000)}),
}


async def beside_a_stream(runner, call):
    """The call's result, and how many tokens the stream got meanwhile."""
    async with runner.createGenerationStream(LIVE):
        before = await until(runner, lambda now: now.generatedTokens > 8)
        result = await call(runner)
        after = await runner.metrics()
    assert after.activeStreams > 0
    return result, after.generatedTokens - before.generatedTokens


@pytest.mark.parametrize("name", HEAVY_CALLS)
async def test_a_stream_gets_a_token_after_each_small_slice(start, name):
    runner = await start(nCtx=30_000, nSeqMax=2)
    async with runner.createGenerationStream(LIVE):
        before = await until(runner, lambda now: now.generatedTokens > 8)
        call = asyncio.ensure_future(HEAVY_CALLS[name](runner))
        first = last = await until(runner, lambda now: now.promptTokens > before.promptTokens)
        while not call.done():
            await asyncio.sleep(0)
            if (now := await runner.metrics()).promptTokens > last.promptTokens:
                last = now
        await call
    # So small a model fills no time budget, but slices start at 16 tokens and at most double.
    ends = accumulate(min(16 << turn, 512) for turn in range(9))
    done = (first.promptTokens - before.promptTokens, last.promptTokens - before.promptTokens)
    assert (
        sum(done[0] < end <= done[1] for end in ends)
        <= last.generatedTokens - first.generatedTokens + 1
    )


@pytest.mark.parametrize("pooling", ["mean", "cls", "last", "none"])
async def test_slices_give_the_vectors_of_whole_inputs(start, any_architecture, pooling):
    runner = await start(any_architecture, nCtx=30_000)
    inputs = [some_tokens(length, length % 7) for length in (3, 90, 600, 1, 40)]
    options = {"pooling": pooling, "normalize": False}
    alone = [await runner.embed({"inputs": [each]} | options) for each in inputs]
    sliced, tokens = await beside_a_stream(
        runner, lambda _: runner.embed({"inputs": inputs} | options)
    )
    assert tokens > 4
    np.testing.assert_array_equal(sliced, np.concatenate(alone))


async def test_concurrent_calls_that_are_midway_do_not_mix(start, any_architecture):
    runner = await start(any_architecture, nCtx=30_000)
    calls = [
        {"inputs": [some_tokens(size, n), some_tokens(70, n)]}
        for n, size in enumerate((60, 550, 200, 600))
    ]
    alone = [await runner.embed(each) for each in calls]
    together, _ = await beside_a_stream(runner, lambda _: asyncio.gather(*map(runner.embed, calls)))
    np.testing.assert_array_equal(together, alone)


@pytest.mark.parametrize(
    "inputs", [[some_tokens(8000)], [some_tokens(400)] * 500], ids=["long", "many"]
)
async def test_a_short_embedding_passes_a_long_one(start, inputs):
    runner = await start(nCtx=8192)
    await runner.embed({"inputs": ["warm"]})
    long = asyncio.ensure_future(runner.embed({"inputs": inputs}))
    await until(runner, lambda now: now.promptTokens > 100)
    await runner.embed({"inputs": ["short"]})
    assert (await runner.metrics()).promptTokens < sum(map(len, inputs))
    long.cancel()


@pytest.mark.parametrize("pooling", ["mean", "none"])
@linux_only("ru_maxrss in KiB")
def test_embedding_reserves_no_logits(tmp_path, pooling):
    words = [f"<{number}>" for number in range(60_000)]
    model = tiny_models.write_llama(tmp_path / "m.gguf", extra_user_tokens=words)
    source = """
        import resource, sys, llamarunner.sync, numpy
        def peak():
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        with llamarunner.sync.load(sys.argv[1], {"context": {"nThreads": 1}}) as runner:
            runner.embed({"inputs": [[50]]})
            before = peak()
            runner.embed({"inputs": [[50] * 512], "pooling": sys.argv[2]})
            print((peak() - before) // 1024)
    """
    # The logits of 512 tokens would take 117 MiB, twice over.
    assert int(run_python(source, model, pooling).stdout) < 40


async def test_streams_go_on_while_something_loads(start, smol):
    runner = await start(smol, nCtx=256, speculation=False)
    _, tokens = await beside_a_stream(runner, lambda _: runner.loadDraftModel(smol))
    assert tokens >= 3
