"""`ask_each`."""

import itertools
import sys
import types

import anyio
import pytest

from llamarunner import ContextOverflowError, InvalidStateError, OptionError
from tests.support.running import until

GREEDY = {"temperature": 0, "max_tokens": 6}


async def test_replies_are_those_of_ask_in_order_and_batched(start, any_architecture):
    runner = await start(any_architecture, nSeqMax=4)
    rows = [f"Row {n} " + "x" * (n * 7 % 40) for n in range(24)]
    texts = [reply.text async for reply in runner.ask_each(rows, system="Go.", **GREEDY)]
    metrics = await runner.metrics()
    assert metrics.steps < metrics.sequenceSteps
    assert texts == [(await runner.ask(row, system="Go.", **GREEDY)).text for row in rows]


async def test_rows_fill_every_slot(start, any_architecture):
    """How many steps they take follows the clock, so each row waits here for the others."""
    runner, arrived, everyone = await start(any_architecture, nSeqMax=4), set(), anyio.Event()

    async def meet(tokens, logits):
        arrived.add(tokens.tobytes())
        if len(arrived) == 4:
            everyone.set()
        await everyone.wait()
        return logits

    with anyio.fail_after(60):
        replies = [
            each
            async for each in runner.ask_each(["a", "b", "c", "d"], logits_processor=meet, **GREEDY)
        ]
    assert [each.error for each in replies] == [None] * 4


async def test_a_bad_row_fails_in_its_place(runner, tmp_path):
    rows = ["a", None, "x" * 9000, [tmp_path / "missing.png"], {"role": "user", "content": "b"}]
    replies = [reply async for reply in runner.ask_each(rows, output=bool)]
    kinds = [type(None), OptionError, ContextOverflowError, FileNotFoundError, type(None)]
    assert [type(reply.error) for reply in replies] == kinds
    assert {replies[0].value, replies[4].value} <= {True, False}
    with pytest.raises(ContextOverflowError):
        _ = replies[2].value


@pytest.mark.parametrize(
    "shared", [{"grammar": "root"}, {"system": "x" * 9000}, {"top_p": 7}, {"lora": [{"id": 3}]}]
)
async def test_what_would_fail_every_row_is_raised_before_any_is_taken(runner, shared):
    rows = iter(["a"])
    with pytest.raises((OptionError, ContextOverflowError)):
        await anext(runner.ask_each(rows, **shared))
    assert list(rows) == ["a"]


@pytest.mark.parametrize("rows", ["text", {"a": 1}, 3])
async def test_one_prompt_is_not_taken_for_rows(runner, rows):
    with pytest.raises(OptionError, match="rows: expected an iterable of prompts"):
        runner.ask_each(rows)


async def test_the_sources_exception_comes_after_its_rows(runner):
    def rows():
        yield from "ab"
        raise KeyError("the source broke")

    replies = runner.ask_each(rows(), **GREEDY)
    assert [(await anext(replies)).finish_reason for _ in "ab"] == ["length"] * 2
    with pytest.raises(KeyError, match="the source broke"):
        await anext(replies)


async def test_the_rest_go_on_behind_a_slow_row_but_only_so_far(runner):
    taken, is_free = itertools.count(), anyio.Event()

    async def hold_the_first(tokens, logits):
        if len(tokens) > 60:
            await is_free.wait()
        return logits

    rows = ("x" * 80 if n == 0 else "y" for n in taken)
    replies = runner.ask_each(rows, max_tokens=1, logits_processor=hold_the_first)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(replies.__anext__)
        await until(runner, lambda metrics: metrics.generatedTokens == 127)
        await anyio.sleep(0.05)
        assert next(taken) == 128
        is_free.set()


async def test_a_closed_runner_ends_the_loop(runner):
    replies = runner.ask_each(itertools.repeat("a"), ignore_eos=True, max_tokens=50)
    await anext(replies)
    await runner.aclose()
    with pytest.raises(InvalidStateError):
        [each async for each in replies]


async def test_progress_shows_only_where_people_look(runner, capsys, monkeypatch):
    async def shown(**keywords):
        assert len([each async for each in runner.ask_each(["a"] * 3, **GREEDY, **keywords)]) == 3
        return capsys.readouterr().err

    assert (await shown(), "3/3" in await shown(progress=True)) == ("", True)
    monkeypatch.setitem(sys.modules, "ipykernel", types.ModuleType("ipykernel"))
    assert (await shown(progress=False), "3/3" in await shown()) == ("", True)
