import asyncio
import inspect
import itertools
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

import llamarunner
from llamarunner import ContextOverflowError, InvalidStateError, ModelError, OptionError, sync
from llamarunner._loop.blocking import block_on
from tests.support.platforms import SANDBOX, posix_only
from tests.support.running import generate, run_python
from tests.support.signals import interrupt_main_thread

OPTIONS = {"context": {"nThreads": 1, "nCtx": 256}}
SHORT = {"prompt": "hello", "maxGeneratedTokens": 12}
ENDLESS = {"prompt": "hello", "maxGeneratedTokens": -1, "contextOverflow": "shift"}


@pytest.fixture
def runner(tiny):
    with sync.load(tiny, OPTIONS) as runner:
        yield runner


@contextmanager
def interrupted():
    """Presses Ctrl-C during the block, which must not end by itself."""
    timer = threading.Timer(0.1, interrupt_main_thread)
    with pytest.raises(KeyboardInterrupt):  # noqa: PT012
        timer.start()
        yield
    timer.join()


def parameters(function):
    """But for `stream`, which the blocking `ask` has in place of `async for`."""
    found = inspect.signature(getattr(function, "fget", function)).parameters.values()
    return [(each.name, each.kind, each.default) for each in found if each.name != "stream"]


@pytest.mark.parametrize("name", ["LlamaRunner", "GenerationStream", "ChatStream"])
def test_it_keeps_in_step_with_the_async_classes(name):
    def methods(kind):
        public = [name for name in dir(kind) if name == "__init__" or not name.startswith("_")]
        return {name.replace("aclose", "close"): getattr(kind, name) for name in public}

    blocking, asynchronous = methods(getattr(sync, name)), methods(getattr(llamarunner, name))
    assert blocking.keys() == asynchronous.keys()
    for key, method in blocking.items():
        assert not inspect.iscoroutinefunction(method)
        if key != "__init__" or name == "LlamaRunner":
            assert parameters(method) == parameters(asynchronous[key])
    assert parameters(sync.load) == parameters(llamarunner.load)


@pytest.mark.parametrize("sandbox", [False, SANDBOX])
async def test_it_gives_the_async_results_inside_a_running_loop(start, tiny, sandbox):
    expected = await generate(await start(nCtx=256), budget=12)
    with sync.LlamaRunner(sandbox=sandbox) as runner:
        runner.initialize(OPTIONS, tiny.read_bytes())
        chunks = list(runner.createGenerationStream(SHORT))
        assert [chunk.tokens for chunk in chunks] == [chunk.tokens for chunk in expected.chunks]
        assert runner.detokenize(tokens=expected.tokens) == expected.text
        assert runner.evaluate({"prompt": "hello"}).argmax() == expected.tokens[0]
        assert runner.load_state(runner.save_state({"prompt": [50]})).tokens == [50]
        chat = {"messages": [{"role": "user", "content": "hi"}]}
        text = runner.createGenerationStream(SHORT | {"prompt": runner.formatChat(chat)}).text()
        message = runner.createChatStream(chat | {"maxGeneratedTokens": 12}).message()
        assert message["content"].strip() == text.strip()
    with pytest.raises(InvalidStateError, match="closed"):
        runner.info()


def test_errors_are_the_same(runner):
    with pytest.raises(ModelError):
        sync.load(b"not a model")
    with pytest.raises(OptionError, match="did you mean prompt"):
        runner.createGenerationStream({"promt": "a"})
    with pytest.raises(ContextOverflowError):
        next(runner.createGenerationStream({"prompt": "x" * 300}))


def test_leaving_a_stream_stops_it(runner):
    kept = runner.createGenerationStream(ENDLESS)
    for _ in kept:
        break
    with runner.createGenerationStream(ENDLESS) as entered:
        next(entered)
    next(runner.createGenerationStream(ENDLESS))
    assert runner.metrics().activeStreams == 0
    assert list(kept) == list(entered) == []


def test_ctrl_c_cancels_only_the_call(runner):
    expected = runner.createGenerationStream(SHORT).text()
    stream = runner.createGenerationStream(ENDLESS)
    with interrupted():
        stream.text()
    assert runner.metrics().activeStreams == 0

    reading, writing = os.pipe()
    with interrupted():
        runner.initialize(OPTIONS, reading)
    assert runner.createGenerationStream(SHORT).text() == expected
    os.close(writing)
    os.close(reading)


def test_threads_share_a_runner_and_cancel_for_each_other(runner):
    requests = [SHORT | {"prompt": f"{n} hello"} for n in range(8)]
    expected = [runner.createGenerationStream(each).text() for each in requests]
    with ThreadPoolExecutor(5) as pool, runner.createGenerationStream(ENDLESS) as endless:
        reading = pool.submit(endless.text)
        replies = pool.map(lambda each: runner.createGenerationStream(each).text(), requests)
        assert list(replies) == expected
        endless.cancel()
        assert reading.result(60)


@posix_only("fork")
def test_a_script_may_fork_and_exit_without_closing(tiny):
    script = f"""
        import atexit, os, sys, threading, warnings
        from llamarunner import InvalidStateError, sync

        warnings.filterwarnings("ignore", ".*fork")
        runner = sync.load(sys.argv[1], {OPTIONS})
        if os.fork() == 0:
            try:
                runner.info()
            except InvalidStateError:
                print("refused", flush=True)
            os._exit(0)
        os.wait()
        atexit.register(lambda: print(runner.info().architecture))
        unread = runner.createGenerationStream({ENDLESS})
        threading.Thread(target=runner.createGenerationStream({ENDLESS}).text, daemon=True).start()
        next(unread)
    """
    result = run_python(script, tiny)
    assert (result.returncode, result.stdout, result.stderr) == (0, "refused\nllama\n", "")


@pytest.mark.timeout(30)
def test_ctrl_c_at_any_moment_of_a_call_is_raised():
    """A tracer stands in for the signal, at each call, line and return in turn."""
    for moment in itertools.count():
        events = itertools.count()

        def interrupt(frame, event, value, events=events, moment=moment):
            # Python ignores what a weak reference's callback raises.
            if "weakref" not in frame.f_code.co_filename and next(events) == moment:
                raise KeyboardInterrupt
            return interrupt

        sys.settrace(interrupt)
        try:
            result = block_on(lambda: asyncio.sleep(0.002, "done"))
        except KeyboardInterrupt:
            continue
        finally:
            sys.settrace(None)
        break
    assert (result, moment > 20) == ("done", True)
