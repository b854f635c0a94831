"""`ask`, `chat`, `choose` and `ask_each` on every event loop, and in the sandbox."""

import itertools

import anyio
import pytest

from tests.asking.script import Script, calls, results, roles
from tests.support.running import until


def idle(metrics):
    return metrics.activeStreams + metrics.queuedStreams == 0


def double(number: int):
    return 2 * number


async def test_each_method(start):
    runner = await start(nCtx=2048, nSeqMax=2)
    chat = runner.chat(
        tools=[double], logits_processor=Script(calls(("double", {"number": 4})), "8")
    )
    assert ((await chat.ask("Twice 4?", output=int)).value, results(chat)) == (8, ["8"])
    pieces = [text async for text in runner.ask("Hi", logits_processor=Script("né"))]
    assert pieces == ["n", "é"]
    assert sum((await runner.choose("Hi", ["a", "b", "c"])).values()) == pytest.approx(1)
    replies = [reply async for reply in runner.ask_each(["a", None, "c"], output=bool)]
    assert [reply.error is None for reply in replies] == [True, False, True]


async def test_leaving_a_loop_stops_its_work(start):
    runner = await start(nCtx=60_000, nSeqMax=2)
    async for _ in (_kept := runner.ask("Hi", ignore_eos=True)):
        break
    await until(runner, idle)
    async for _ in (_kept := runner.ask_each(itertools.repeat("a"), max_tokens=9, ignore_eos=True)):
        break
    await until(runner, idle)
    assert (await runner.metrics()).generatedTokens < 30_000


async def test_rows_may_wait_for_earlier_replies(runner):
    send, receive = anyio.create_memory_object_stream(1)
    with send, receive:
        send.send_nowait("a")
        sizes = []
        async for reply in runner.ask_each(receive, max_tokens=1):
            sizes.append(reply.usage.promptTokens)
            send.send_nowait("a" * (len(sizes) + 1)) if len(sizes) < 3 else send.close()
    assert [size - sizes[0] for size in sizes] == [0, 1, 2]


class Watched:
    """Awaits a coroutine, and calls `on_wait` each time that it is about to wait."""

    def __init__(self, coroutine, on_wait):
        self._coroutine, self._on_wait = coroutine, on_wait

    def __await__(self):
        resume, value = self._coroutine.send, None
        while True:
            try:
                waited = resume(value)
            except StopIteration as stop:
                return stop.value
            self._on_wait()
            try:
                resume, value = self._coroutine.send, (yield waited)
            except BaseException as error:
                resume, value = self._coroutine.throw, error


async def cancelled_turn(runner, after, count):
    """Cancels a turn at so many awaits after an event, and checks what that leaves."""
    events, waits = ["start"], itertools.count()

    async def f():
        events.append("tool")
        await anyio.sleep(0.001)
        return "done"

    def g():
        return "done"

    async def hook(_):
        events.append("hook")
        await anyio.lowlevel.checkpoint()

    def on_wait():
        if after in events and next(waits) == count:
            scope.cancel()

    script = Script(calls(("f", {}), ("g", {})), "A")
    chat = runner.chat(system="S", tools=[f, g], on_tool_call=hook, logits_processor=script)
    with anyio.CancelScope() as scope:
        await Watched(chat.ask("Go."), on_wait)
    left = roles(chat)
    assert results(chat) or "tool" not in events
    ids = [call["id"] for each in chat.messages for call in each.get("toolCalls", ())]
    assert ids == [each["toolCallId"] for each in chat.messages if each["role"] == "tool"]
    assert (await chat.ask("Next.", logits_processor=Script("B"))).text == "B"
    return left


async def test_a_turn_that_is_cancelled_at_any_await_leaves_a_valid_history(start):
    runner = await start(nCtx=2048)
    # From there to the hook, every await is the same one: for the next token.
    assert {await cancelled_turn(runner, "start", count) for count in range(16)} == {"system"}
    exchange = "system user assistant tool tool"
    left = [await cancelled_turn(runner, "hook", 0)]
    while left[-1] != f"{exchange} assistant":
        left.append(await cancelled_turn(runner, "hook", len(left)))
    assert list(dict.fromkeys(left)) == ["system", exchange, f"{exchange} assistant"]
    await until(runner, idle)


async def test_a_call_that_is_cancelled_says_so(start):
    runner = await start(nCtx=2048)

    async def hangs():
        await anyio.sleep(0.05)
        scope.cancel()
        await anyio.sleep_forever()

    async def ends():
        return "done"

    script = Script(calls(("hangs", {}), ("ends", {})))
    chat = runner.chat(tools=[hangs, ends], logits_processor=script)
    with anyio.CancelScope() as scope:
        await chat.ask("Go.")
    assert ("was cancelled" in results(chat)[0], results(chat)[1]) == (True, "done")
