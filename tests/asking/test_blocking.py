"""The same methods in `llamarunner.sync`."""

import itertools
import sqlite3
import threading
import time
from contextlib import closing

import pytest

from llamarunner import InvalidStateError, OptionError, sync
from tests.support.platforms import SANDBOX
from tests.support.running import run_python
from tests.support.signals import interrupt_main_thread

from .script import Script, calls, results, roles


@pytest.fixture(scope="module", params=[False, SANDBOX], ids=["in-process", "sandboxed"])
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


def use_as(role, callback, runner):
    if role == "rows":
        return list(runner.ask_each(map(callback, "a"), max_tokens=1))
    if role == "async rows":

        async def rows():
            yield await callback()

        return list(runner.ask_each(rows(), max_tokens=1))
    if role == "processor of rows":
        return list(runner.ask_each(["a", "b"], logits_processor=callback))
    script = Script(calls((callback.__name__, {})), "Done.")
    keywords = {"tools": callback, "logits_processor": script} | {role: callback}
    return runner.chat(**keywords).ask("Go.")


ON_THE_LOOP = ["async rows", "processor of rows", "on_tool_call", "logits_processor"]


@pytest.mark.parametrize("stop", [SystemExit, KeyboardInterrupt])
@pytest.mark.parametrize(
    ("role", "is_async"),
    [(role, True) for role in ("tools", *ON_THE_LOOP)]
    + [(role, False) for role in ("tools", "rows", *ON_THE_LOOP[1:])],
)
def test_an_exit_in_any_callback_is_raised_to_the_caller(runner, role, is_async, stop):
    def leave(*_):
        raise stop(3)

    async def leave_later(*_):
        leave()

    with pytest.raises(stop, match="3"):
        use_as(role, leave_later if is_async else leave, runner)
    wait_until_idle(runner)
    assert runner.ask("Hi", logits_processor=Script("Yes.")).text == "Yes."


def test_a_blocking_call_from_async_code_is_refused(runner, caplog):
    async def nested(*_):
        runner.ask("Hi", max_tokens=1)

    for role in ON_THE_LOOP:
        with pytest.raises(InvalidStateError, match="make it a plain function"):
            use_as(role, nested, runner)
    assert use_as("tools", nested, runner).text == "Done."
    assert "make it a plain function" in caplog.text


def test_ctrl_c_leaves_a_tool_that_never_returns(runner):
    released = threading.Event()

    def stuck():
        interrupt_main_thread()
        released.wait()

    with pytest.raises(KeyboardInterrupt):
        use_as("tools", stuck, runner)
    assert runner.ask("Hi", logits_processor=Script("Yes.")).text == "Yes."
    released.set()


def test_a_script_shows_a_tools_traceback_and_exits_with_its_status(tiny):
    source = """
        import sys
        from llamarunner import sync
        from tests.asking.script import Script, calls
        def fails(): raise KeyError("shelf")
        def leaves(): sys.exit(3)
        script = Script(calls(("fails", {})), calls(("leaves", {})))
        runner = sync.load(sys.argv[1], {"context": {"nThreads": 1, "nCtx": 2048}})
        runner.chat(tools=[fails, leaves], logits_processor=script).ask("Go.")
        """
    result = run_python(source, str(tiny))
    assert (result.returncode, result.stderr.splitlines()[-1]) == (3, "KeyError: 'shelf'")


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
