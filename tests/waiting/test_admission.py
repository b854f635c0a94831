"""An endless stream keeps nobody out of the KV cache, whether or not it is read."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from tests.support.running import generate, read, until
from tests.support.scores import assert_greedy, some_tokens

from .work import ENDLESS

ONE_POOL = {"nCtx": 256, "nCtxTotal": 256, "nSeqMax": 4}


@asynccontextmanager
async def reading(stream):
    reader = asyncio.create_task(stream.text())
    try:
        yield
        assert not reader.done()
    finally:
        stream.cancel()
        await reader


async def until_paused(runner):
    await until(runner, lambda now: now.generatedTokens >= 255)


async def test_short_requests_are_all_served_beside_an_endless_stream(start):
    runner = await start(nCtx=1024, nCtxTotal=1024, nSeqMax=4)
    async with reading(runner.createGenerationStream(ENDLESS)):
        served = 0
        while (metrics := await runner.metrics()).generatedTokens < 8000 or not metrics.preemptions:
            assert len((await generate(runner, some_tokens(50, served % 50), 50)).tokens) == 50
            served += 1


@pytest.mark.parametrize("slots", [1, 4])
async def test_a_request_that_cannot_fit_beside_endless_streams_gets_a_turn(
    start, any_architecture, slots
):
    runner = await start(any_architecture, **ONE_POOL | {"nSeqMax": slots})
    prompt = some_tokens(200)
    first, second = (runner.createGenerationStream(ENDLESS | {"prompt": [n]}) for n in (50, 51))
    async with reading(first), reading(second):
        result = await generate(runner, prompt, 20)
        await until(runner, lambda now: now.generatedTokens > 1000)
    await assert_greedy(runner, prompt, result.tokens)


@pytest.mark.parametrize("more", [{}, {"nSeqMax": 1}, {"swaFull": False, "ramCacheMiB": 8}])
async def test_a_paused_stream_gives_up_its_place_and_later_goes_on(start, any_architecture, more):
    runner = await start(any_architecture, **ONE_POOL | more)
    options = ENDLESS | {"maxGeneratedTokens": 400, "stopOnEndOfGenerationTokens": False}
    expected = await read(runner.createGenerationStream(options))

    runner = await start(any_architecture, **ONE_POOL | more)
    unread = runner.createGenerationStream(options)
    await until_paused(runner)
    assert len((await generate(runner, some_tokens(230), 8)).tokens) == 8
    assert (await read(unread)).tokens == expected.tokens


async def test_a_paused_stream_is_no_stall_and_keeps_its_cells_until_they_are_needed(start):
    runner = await start(**ONE_POOL)
    async with runner.createGenerationStream(ENDLESS | {"cachePrompt": False}):
        await until(runner, lambda now: now.generatedTokens >= 255 and now.stalledMs == 0)
        await generate(runner, "short", 2)
        assert (await runner.metrics()).slots[0].busy


async def test_requests_wait_for_cells_instead_of_being_preempted(start):
    runner = await start(**ONE_POOL)
    options = [{"prompt": some_tokens(150, n), "maxGeneratedTokens": 4} for n in range(4)]
    for stream in [runner.createGenerationStream(each) for each in options]:
        await read(stream)
    metrics = await runner.metrics()
    assert (metrics.preemptions, metrics.promptTokens) == (0, 4 * 150)


async def test_a_prefix_that_requests_share_counts_once(start):
    runner = await start(nCtx=8192, nCtxTotal=8192, nSeqMax=4)
    options = [{"prompt": [*some_tokens(5000), n], "maxGeneratedTokens": -1} for n in range(4)]
    streams = [runner.createGenerationStream(each) for each in options]
    assert (await until(runner, lambda now: now.activeStreams == 4)).generatedTokens < 1000
    assert len(streams) == 4


async def test_a_flood_of_cached_prompts_does_not_stop_a_stream(start):
    runner = await start(nCtx=30_000, nSeqMax=2)
    long = {"prompt": "a", "maxGeneratedTokens": -1, "stopOnEndOfGenerationTokens": False}
    live, blocker = (runner.createGenerationStream(long) for _ in range(2))
    await until(runner, lambda now: now.activeStreams == 2)
    options = {"prompt": "again", "maxGeneratedTokens": 1}
    flood = [runner.createGenerationStream(options) for _ in range(3000)]
    await runner.tokenize("prepared after them")
    before = await runner.metrics()
    blocker.cancel()
    after = await until(runner, lambda now: now.queuedStreams == 0)
    live.cancel()
    assert after.steps - before.steps > len(flood) / 5


async def test_a_request_that_is_cancelled_while_it_waits_costs_nothing(start):
    runner = await start(nCtx=8192)
    async with runner.createGenerationStream({"prompt": "a", "maxGeneratedTokens": -1}):
        waiting = runner.createGenerationStream({"prompt": some_tokens(300)})
        await until(runner, lambda now: (now.activeStreams, now.queuedStreams) == (1, 1))
        waiting.cancel()
        await until(runner, lambda now: now.queuedStreams == 0)
    assert (await until(runner, lambda now: now.activeStreams == 0)).promptTokens < 300
