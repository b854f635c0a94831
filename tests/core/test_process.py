"""Exit, signals, fork, descriptors and noise: a runner is a good guest in its process."""

import textwrap

import pytest

from tests.support.platforms import posix_only
from tests.support.running import run_python

_PROGRAM = """
import asyncio, os, signal, sys, threading, llamarunner
ENDLESS = dict(prompt="a", maxGeneratedTokens=-1, contextOverflow="shift")
OPTIONS = dict(context=dict(nThreads=1, nCtx=8192))
async def main():
    global runner, stream
    runner = await llamarunner.load(sys.argv[1], OPTIONS)
{body}
{ending}
"""


def run(body, model, ending="asyncio.run(main())"):
    body = textwrap.indent(textwrap.dedent(body), "    ")
    finished = run_python(_PROGRAM.format(body=body, ending=textwrap.dedent(ending)), model)
    assert (finished.returncode, finished.stderr) == (0, "")
    return finished.stdout


@pytest.mark.parametrize(
    "body",
    [
        "pass",
        "stream = runner.createGenerationStream(ENDLESS); await anext(stream)",
        "stream = runner.createGenerationStream(dict(prompt=[50] * 8000))",
        "asyncio.create_task(runner.initialize({}, sys.argv[1])); await asyncio.sleep(0.002)",
    ],
    ids=["idle", "generating", "reading", "loading"],
)
def test_exit_without_closing(tiny, body):
    assert run(body, tiny) == ""


def test_exit_while_a_daemon_thread_streams(tiny):
    body = """
        async for _ in runner.createGenerationStream(ENDLESS):
            started.set()
    """
    ending = """
        started = threading.Event()
        def serve():
            try:
                asyncio.run(main())
            except llamarunner.InvalidStateError:
                pass
        threading.Thread(target=serve, daemon=True).start()
        started.wait()
    """
    assert run(body, tiny, ending) == ""


def test_ctrl_c_inside_a_long_prompt_stops_the_work(smol):
    body = """
        asyncio.get_running_loop().call_later(0.3, signal.raise_signal, signal.SIGINT)
        await runner.createGenerationStream(dict(prompt=list(range(100, 6100)))).text()
    """
    ending = """
        async def afterwards():
            await runner.createGenerationStream(dict(prompt="a", maxGeneratedTokens=1)).text()
            print((await runner.metrics()).promptTokens)
        try:
            asyncio.run(main())
        except KeyboardInterrupt:
            asyncio.run(afterwards())
    """
    assert int(run(body, smol, ending)) <= 1025


@posix_only("fork")
def test_forked_child_is_refused_but_can_load_its_own(tiny):
    ending = """
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        asyncio.run(main())
        if os.fork() == 0:
            for call in (runner.info, stream.text):
                try:
                    asyncio.run(call())
                except llamarunner.InvalidStateError as error:
                    print("fork" in str(error))
            asyncio.run(main())
            print(asyncio.run(anext(stream)).phase)
            sys.exit()
        print(os.wait()[1], asyncio.run(anext(stream)).phase)
    """.replace("anext(stream)", "stream.__anext__()")
    output = run("stream = runner.createGenerationStream(ENDLESS)", tiny, ending)
    assert output.split() == ["True", "True", "prompt", "0", "prompt"]


@posix_only("limit on descriptors")
def test_thousand_waiting_streams_and_many_loads_need_few_descriptors(tiny):
    body = """
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))
        options = dict(prompt="a", maxGeneratedTokens=2)
        streams = [runner.createGenerationStream(options) for _ in range(1000)]
        texts = await asyncio.gather(*(stream.text() for stream in streams))
        for _ in range(40):
            with open(sys.argv[1], "rb") as file:
                await runner.initialize(OPTIONS, file.read())
        print(len(texts), len(set(texts)))
    """
    assert run(body, tiny) == "1000 1\n"


def test_failures_print_nothing(tiny):
    body = """
        for call in (
            llamarunner.load(b"GGUF" + bytes(100)),
            runner.loadAdapter(sys.argv[1]),
            runner.createGenerationStream(dict(prompt="a", grammar="root ::= (")).text(),
            runner.formatChat(dict(messages=[dict(role="user", content="a")], chatTemplate="{{")),
        ):
            try:
                await call
            except llamarunner.LlamaError as error:
                print(error.code)
    """
    assert run(body, tiny).split() == ["invalid-model"] * 2 + ["invalid-option"] * 2


def test_import_loads_only_the_core():
    heavy = {"numpy", "gguf", "huggingface_hub", "typer", "rich", "starlette", "pydantic", "torch"}
    script = f"import sys, llamarunner; print(sorted({heavy} & set(sys.modules)))"
    assert run_python(script).stdout == "[]\n"
