"""A worker's death, and the host's."""

import gc
import itertools
import logging
import os
import signal
import struct
import subprocess
import sys
import textwrap
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest

from llamarunner import InvalidStateError, LlamaRunner, SandboxError, WorkerCrashedError
from llamarunner._backends.sandbox import backend
from tests.contract.test_concurrency import ENDLESS
from tests.sandbox.workers import (
    ONE_THREAD,
    end_with,
    has_ended,
    kill_worker,
    wait_until_ended,
    worker_of,
)
from tests.support import tiny_models
from tests.support.platforms import (
    IS_LINUX,
    IS_WINDOWS,
    SANDBOX,
    enforces_limits,
    linux_only,
    open_descriptors,
    posix_only,
)
from tests.support.running import generate, run_python, starter


async def test_same_seed_same_tokens_in_every_mode(tiny):
    found = []
    for sandbox in (False, SANDBOX, "process"):
        async with starter(tiny, sandbox=sandbox) as start:
            result = await generate(
                await start(), budget=64, samplers=[{"type": "dist", "seed": 7}]
            )
            found.append(result.tokens)
    assert found == [found[0]] * 3
    assert len(set(found[0])) > 5


_DEATHS = (
    {
        1: "exited with status 1",
        0xC0000005: "crashed with an access violation",
        0xC0000409: "aborted",
    }
    if IS_WINDOWS
    else {
        each: f"killed by {each.name}" for each in (signal.SIGKILL, signal.SIGSEGV, signal.SIGABRT)
    }
)


@pytest.mark.parametrize("cause", _DEATHS)
async def test_crash_fails_every_stream_and_the_next_call_works(start, tiny, cause):
    runner = await start(tiny.read_bytes())
    expected = (await generate(runner)).tokens
    running, waiting = (runner.createGenerationStream(ENDLESS) for _ in range(2))
    await anext(running)
    end_with(worker_of(runner), cause)
    for stream in (running, waiting):
        with pytest.raises(WorkerCrashedError, match=_DEATHS[cause]):
            await stream.text()
    assert (await generate(runner)).tokens == expected


async def test_new_worker_has_the_adapters_and_draft_model(start, tiny, tmp_path):
    runner = await start(speculation=True)
    paths = [tiny_models.write_lora(tmp_path / f"{seed}.gguf", seed=seed) for seed in (1, 2)]
    adapters = [await runner.loadAdapter(path) for path in paths]
    await runner.loadDraftModel(tiny)

    async def outputs():
        uses = [[], *([{"id": adapter}] for adapter in adapters)]
        results = [await generate(runner, lora=use, cachePrompt=False) for use in uses]
        assert results[0].last.timings.acceptedTokens > 4
        return [tuple(result.tokens) for result in results]

    expected = await outputs()
    assert len(set(expected)) == 3
    for path in paths:
        path.unlink()
    for _ in range(2):
        kill_worker(runner)
        assert await outputs() == expected


async def test_restart_says_so_if_the_model_was_overwritten(start, tiny, tmp_path):
    (model := tmp_path / "m.gguf").write_bytes(tiny.read_bytes())
    runner = await start(model)
    kill_worker(runner)
    model.write_bytes(b"")
    with pytest.raises(WorkerCrashedError, match=r"cannot repeat initialize: .*is empty"):
        await runner.info()


async def test_crash_loops_are_bounded(start, tiny, monkeypatch):
    runner = await start()
    for _ in range(backend.MAX_RESTARTS):
        kill_worker(runner)
        await runner.info()
    kill_worker(runner)
    with pytest.raises(WorkerCrashedError, match="restarted 5 times"):
        await runner.info()
    monkeypatch.setattr(backend, "RESTART_PERIOD_S", 0)
    assert (await runner.info()).architecture == "llama"


@enforces_limits
async def test_memory_limit(tiny):
    async with starter(tiny, sandbox=SANDBOX, memory_limit_mib=300) as start:
        runner = await start()
        expected = (await generate(runner)).tokens
        with pytest.raises(WorkerCrashedError, match="memory limit of 300 MiB"):
            await runner.tokenize("a" * 8_000_000)
        assert (await generate(runner)).tokens == expected
        with pytest.raises(WorkerCrashedError, match="out of memory under its memory limit"):
            await start(nCtx=500_000)


@enforces_limits
@pytest.mark.parametrize("limit", [1, 100])
async def test_memory_limit_too_small_to_start(tiny, limit):
    async with starter(tiny, sandbox=SANDBOX, memory_limit_mib=limit) as start:
        with pytest.raises(WorkerCrashedError, match=f"memory limit of {limit} MiB"):
            await start()


async def test_hung_worker_is_killed_on_close(start):
    runner = await start()
    worker = worker_of(runner)
    worker.suspend()
    stream = runner.createGenerationStream({"prompt": "more than the socket holds" * 100_000})
    await runner.aclose()
    assert not worker.is_running()
    with pytest.raises(InvalidStateError, match="closed"):
        await stream.text()


async def test_nothing_is_left_of_a_worker(tiny):
    def holdings():
        gc.collect()
        ours = [each for each in threading.enumerate() if each.name.startswith("llamarunner-")]
        for thread in ours:
            thread.join(60)
        return open_descriptors()

    counts = []
    for _ in range(3):
        runner = LlamaRunner(sandbox=SANDBOX)
        await runner.initialize(ONE_THREAD, tiny.read_bytes())
        kill_worker(runner)
        await generate(runner)
        worker = worker_of(runner)
        del runner
        counts.append(holdings())
        assert has_ended(worker)
    assert counts[1] == counts[2]


HOST = f"""
    import asyncio, os, sys, llamarunner

    async def main():
        global runner, stream
        runner = await llamarunner.load(sys.argv[1], {ONE_THREAD}, sandbox={SANDBOX!r})
        stream = runner.createGenerationStream({ENDLESS})
        await anext(stream)

    asyncio.run(main())
"""


@pytest.mark.parametrize("is_hung", [False, True])
def test_worker_dies_with_a_killed_host(tiny, is_hung):
    if is_hung and not (IS_LINUX or IS_WINDOWS):
        pytest.skip("here the worker itself has to notice")
    command = [sys.executable, "-c", textwrap.dedent(HOST) + "print(flush=True); input()", tiny]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as host:
        host.stdout.readline()
        (worker,) = psutil.Process(host.pid).children()
        if is_hung:
            worker.suspend()
        host.kill()
    wait_until_ended(worker)


@posix_only("fork")
def test_forked_child_leaves_the_worker_alone_and_exit_is_quiet(tiny):
    script = f"""{HOST}
    worker = runner._session._backend._connection._process.pid
    if (child := os.fork()) == 0:
        del runner, stream
        sys.exit()
    os.waitpid(child, 0)
    asyncio.run(runner.info())
    print(worker == runner._session._backend._connection._process.pid)
    """
    environment = os.environ | {"PYTHONWARNINGS": "ignore::DeprecationWarning"}
    result = run_python(script, tiny, env=environment)
    assert (result.returncode, result.stdout, result.stderr) == (0, "True\n", "")


async def test_engine_log_reaches_logging(start, caplog, capfd):
    with caplog.at_level(logging.DEBUG, "llamarunner.engine"):
        await start(options={"useMlock": True, "checkTensors": True})
    assert "llama_model_loader" in caplog.text
    assert "failed" not in caplog.text  # as it would of a call that the filter refuses
    assert capfd.readouterr() == ("", "")


async def test_python_that_cannot_run(start, monkeypatch, tmp_path):
    for name in ("executable", "_base_executable"):
        monkeypatch.setattr(sys, name, str(tmp_path / "absent"))
    with pytest.raises(WorkerCrashedError, match=r"cannot be run: FileNotFoundError"):
        await start()


@posix_only("limit on descriptors")
@pytest.mark.parametrize("spare", [0, 2, 3])
async def test_restarts_that_start_no_worker_are_not_counted(start, spare):
    import resource

    runner = await start()
    await generate(runner)
    kill_worker(runner)
    for thread in threading.enumerate():
        if thread.name == "llamarunner-in":
            thread.join(1)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (psutil.Process().num_fds() + 64, hard))
    with ExitStack() as hoard:
        hoard.callback(resource.setrlimit, resource.RLIMIT_NOFILE, (soft, hard))
        with ExitStack() as spared, suppress(OSError):
            for number in itertools.count():
                (spared if number < spare else hoard).callback(os.close, os.dup(0))
        for _ in range(backend.MAX_RESTARTS + 1):
            with pytest.raises(WorkerCrashedError, match="Too many open files"):
                await runner.info()
    assert len((await generate(runner)).tokens) == 16


@linux_only("confinement")
async def test_python_with_an_executable_stack(start, tiny, monkeypatch, tmp_path):
    program = bytearray(Path(sys.executable).read_bytes())
    table, _, _, _, entry_size, count = struct.unpack_from("<QQIHHH", program, 32)
    for entry in range(table, table + count * entry_size, entry_size):
        if struct.unpack_from("<I", program, entry) == (0x6474E551,):  # PT_GNU_STACK
            program[entry + 4] |= 1
    (python := tmp_path / "python").write_bytes(program)
    python.chmod(0o755)
    monkeypatch.setenv("PYTHONHOME", sys.base_prefix)
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{sys.base_prefix}/lib")
    monkeypatch.setattr(sys, "executable", str(python))
    with pytest.raises(SandboxError, match=r"executable stack.*patchelf"):
        await start()
    async with starter(tiny, sandbox="process") as start_unconfined:
        assert len((await generate(await start_unconfined())).tokens) == 16


@pytest.mark.skipif(IS_LINUX, reason="Linux can confine")
async def test_confinement_is_refused_and_not_left_out(tiny):
    async with starter(tiny, sandbox=True) as start:
        with pytest.raises(SandboxError, match=r'cannot be confined: that needs Linux.*"process"'):
            await start()
