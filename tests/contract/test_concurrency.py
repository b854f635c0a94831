"""Sharing the engine, waiting for it, and leaving a stream."""

import gc

import anyio
import pytest

from llamarunner import InvalidStateError
from tests.support.running import generate, generate_together, read, until

ENDLESS = {"prompt": "hello", "maxGeneratedTokens": -1, "contextOverflow": "shift"}


def is_idle(metrics):
    return metrics.activeStreams == metrics.queuedStreams == 0 and not any(
        slot.busy for slot in metrics.slots
    )


async def test_streams_share_steps_and_get_their_own_tokens(start):
    options = [{"prompt": f"story {n} of", "maxGeneratedTokens": 200} for n in range(4)]
    alone = await generate_together(await start(), options)
    runner = await start(nSeqMax=4)
    together = await generate_together(runner, options)
    assert [each.tokens for each in together] == [each.tokens for each in alone]
    assert (await runner.metrics()).steps < 3 * 200


async def test_waiting_streams_start_in_order(start):
    runner = await start()
    first = runner.createGenerationStream(ENDLESS)
    second = runner.createGenerationStream(ENDLESS)
    third = runner.createGenerationStream({"prompt": "hello", "maxGeneratedTokens": 1})
    await until(runner, lambda now: (now.activeStreams, now.queuedStreams) == (1, 2))
    first.cancel()
    await anext(second)
    assert (await runner.metrics()).queuedStreams == 1
    await second.aclose()
    assert len((await read(third)).tokens) == 1


async def test_many_tasks_wait_at_once(start):
    runner = await start(nSeqMax=3)
    texts = {}

    async def ask(number):
        texts[number] = (await generate(runner, "ab"[number % 2], 4)).text

    async with anyio.create_task_group() as tasks:
        for number in range(200):
            tasks.start_soon(ask, number)
    assert texts == {number: texts[number % 2] for number in range(200)}


async def leave_by_break(runner):
    stream = runner.createGenerationStream(ENDLESS)
    async for _ in stream:
        break
    return stream


async def leave_by_exception(runner):
    stream = runner.createGenerationStream(ENDLESS)
    with pytest.raises(KeyError):
        async with stream:
            raise KeyError
    return stream


async def leave_by_task_cancellation(runner):
    stream = runner.createGenerationStream(ENDLESS)
    with anyio.move_on_after(0.02):
        while True:
            await anext(stream)
    return stream


async def leave_by_garbage_collection(runner):
    cycle = [runner.createGenerationStream(ENDLESS)]
    cycle.append(cycle)
    await anext(cycle[0])
    del cycle
    gc.collect()


@pytest.mark.parametrize(
    "leave",
    [leave_by_break, leave_by_exception, leave_by_task_cancellation, leave_by_garbage_collection],
)
async def test_leaving_a_stream_frees_its_slot(runner, leave):
    stream = await leave(runner)
    await until(runner, is_idle)
    assert stream is None or await stream.text() == ""


async def test_cancel_wakes_a_waiting_reader(runner):
    async with runner.createGenerationStream(ENDLESS), anyio.create_task_group() as tasks:
        waiting = runner.createGenerationStream(ENDLESS)
        tasks.start_soon(waiting.text)
        await anyio.wait_all_tasks_blocked()
        with pytest.raises(InvalidStateError, match="another task"):
            await anext(waiting)
        waiting.cancel()


async def test_cancelling_a_long_prompt_leaves_the_others_alone(start):
    context = {"nCtx": 20_000, "nSeqMax": 2}
    expected = await generate(await start(**context), budget=300)
    runner = await start(**context)
    bystander = runner.createGenerationStream({"prompt": "hello", "maxGeneratedTokens": 300})
    for number in range(5):
        async with runner.createGenerationStream({"prompt": [40 + number] * 19_000}):
            await runner.metrics()
    assert (await read(bystander)).tokens == expected.tokens
    assert (await until(runner, is_idle)).promptTokens < 19_000


async def test_shifting_stream_waits_for_its_reader(start):
    runner = await start(nCtx=32, nSeqMax=2)
    async with runner.createGenerationStream(ENDLESS) as unread:
        await generate(runner, "other", 200, contextOverflow="shift")
        await anyio.sleep(0.1)
        assert (await runner.metrics()).generatedTokens < 200 + 2 * 32
        for _ in range(100):
            await anext(unread)
