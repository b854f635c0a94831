"""The same methods in `llamarunner.sync`."""

import itertools
import sqlite3
import threading
import time
from contextlib import closing

import pytest

from llamarunner import OptionError, sync

from .script import Script, calls, results, roles


@pytest.fixture(scope="module", params=[False, True], ids=["in-process", "sandboxed"])
def runner(tiny, request):
    with sync.load(
        tiny, {"context": {"nThreads": 1, "nCtx": 2048}}, sandbox=request.param
    ) as runner:
        yield runner


def wait_until_idle(runner):
    deadline = time.monotonic() + 30
    while (metrics := runner.metrics()).activeStreams + metrics.queuedStreams:
        assert time.monotonic() < deadline


def test_ask_waits_or_streams(runner):
    assert runner.ask("Hi", output=list[int], logits_processor=Script("[1, 2]")).value == [1, 2]
    assert list(runner.ask("Hi", logits_processor=Script("abc"))) == ["abc"]
    pending = runner.ask("Hi", stream=True, logits_processor=Script("abc"))
    assert (list(pending), pending.reply().finish_reason) == (["a", "b", "c"], "eos")
    for _ in (_kept := runner.ask("Hi", stream=True, ignore_eos=True)):
        break
    wait_until_idle(runner)
    assert sum(runner.choose("Hi", ["a", "b"]).values()) == pytest.approx(1)


def test_callbacks_may_call_the_runner_and_the_hook_runs_on_this_thread(runner):
    threads, script = [], Script(calls(("count", {"text": "ABC"})), "Three.")

    def count(text: str):
        return len(runner.tokenize(text))

    def hook(_):
        threads.append(threading.current_thread())

    def processor(tokens, logits):
        hook(runner.detokenize(tokens[-1:]))
        return script(tokens, logits)

    chat = runner.chat(tools=[count], on_tool_call=hook, logits_processor=processor)
    chat.ask("Count.")
    assert (results(chat), set(threads)) == (["3"], {threading.current_thread()})
    chat.messages = []
    assert (chat.ask("Again.").text, roles(chat)) == ("Three.", "user assistant")


def test_ctrl_c_in_a_hook_leaves_the_chat_usable(runner):
    def interrupt(_):
        raise KeyboardInterrupt

    def now():
        return 1

    chat = runner.chat(tools=[now], on_tool_call=interrupt)
    with pytest.raises(KeyboardInterrupt):
        chat.ask("When?", logits_processor=Script(calls(("now", {}))))
    chat.ask("Hi", max_tokens=1)
    assert roles(chat) == "user assistant"


def test_rows_may_come_from_a_cursor_and_a_break_stops_them(runner):
    with closing(sqlite3.connect(":memory:")) as database:
        rows = (text for (text,) in database.execute("values ('a'), ('bbb'), ('cc')"))
        sizes = [each.usage.promptTokens for each in runner.ask_each(rows, max_tokens=1)]
    assert [size - sizes[0] for size in sizes] == [0, 2, 1]
    for _ in runner.ask_each(itertools.repeat("a"), max_tokens=40, ignore_eos=True):
        break
    wait_until_idle(runner)


def test_an_mcp_session_is_refused(runner):
    import mcp

    with pytest.raises(OptionError, match="use the async API"):
        runner.chat(tools=mcp.Client(mcp.StdioServerParameters(command="never-run")))
