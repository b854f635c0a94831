"""What a confined worker cannot do, and what happens where it cannot be confined."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from llamarunner import LlamaError, LlamaRunner, OptionError, WorkerCrashedError
from tests.sandbox.workers import worker_of
from tests.support.platforms import linux_only
from tests.support.running import generate, run_python

pytestmark = linux_only("confinement")
fcntl, resource, probes = (
    pytest.importorskip(name, reason="only Linux has confinement")
    for name in ("fcntl", "resource", "tests.sandbox.probes")
)

# Yama lets only ancestors trace a process, unless it says otherwise.
VICTIM = """
import ctypes, sys
ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1), 0, 0, 0)
print(flush=True)
sys.stdin.read()
"""


@pytest.fixture
def targets(tmp_path):
    (tmp_path / "secret").write_text("secret")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.create_server(str(tmp_path / "socket"), family=socket.AF_UNIX),
        subprocess.Popen([sys.executable, "-c", VICTIM], **pipes) as victim,
    ):
        udp.bind(("127.0.0.1", 0))
        victim.stdout.readline()
        yield str(tmp_path), tcp.getsockname()[1], udp.getsockname()[1], victim.pid


@pytest.mark.parametrize(("sandbox", "outcome"), [(True, "EPERM"), ("process", "done")])
async def test_probes(take_over_worker, targets, tiny, tmp_path, sandbox, outcome):
    take_over_worker(f"""
        exec(open({probes.__file__!r}).read())

        def on_request(self, method, request, blob):
            self._fail(request.id, worker.LlamaError(outcomes(*{targets!r}, self._host._lent[0])))
    """)
    async with LlamaRunner(sandbox=sandbox) as runner:
        with pytest.raises(LlamaError) as report:
            await runner.initialize({}, shutil.copy(tiny, tmp_path))
    assert json.loads(str(report.value)) == dict.fromkeys(probes.attempts(*targets, 0), outcome)
    assert (tmp_path / "secret").exists() == (sandbox is True)


@pytest.mark.parametrize(("sandbox", "cause"), [(True, "PermissionError"), ("process", "status 9")])
async def test_exec(take_over_worker, tiny, sandbox, cause):
    take_over_worker("""
        def on_request(*_):
            worker.os.execv("/bin/sh", ["sh", "-c", "exit 9"])
    """)
    async with LlamaRunner(sandbox=sandbox) as runner:
        with pytest.raises(WorkerCrashedError, match=cause):
            await runner.initialize({}, tiny)


def test_landlock_holds_without_the_filter(tiny):
    script = """
        import sys
        from llamarunner._host import confinement
        confinement._drop_privileges()
        open(sys.argv[1]).close()
        confinement.forbid_files()
        try:
            open(sys.argv[1])
        except PermissionError as error:
            print(error.errno)
    """
    assert run_python(script, tiny).stdout == "13\n"


async def test_worker_holds_nothing_of_the_hosts(start, tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "secret")
    with (tmp_path / "stray").open("w") as stray:
        os.set_inheritable(stray.fileno(), True)
        runner = await start(nThreads=2)
    await generate(runner, budget=2)
    worker = worker_of(runner)
    assert worker.environ().keys() <= {"TZ", "LD_LIBRARY_PATH", "OMP_WAIT_POLICY", "GOMP_SPINCOUNT"}
    assert {file.path for file in worker.open_files()} <= {str(tiny)}
    assert worker.rlimit(resource.RLIMIT_CORE) == (0, 0)
    assert (worker.cwd(), os.getsid(worker.pid)) == ("/", worker.pid)
    assert worker.num_threads() == 4
    for status in Path(f"/proc/{worker.pid}/task").glob("*/status"):
        wanted = {"NoNewPrivs:\t1", "Seccomp:\t2", f"CapEff:\t{0:016}", f"CapPrm:\t{0:016}"}
        assert wanted <= set(status.read_text().splitlines())


@pytest.mark.parametrize("has_proc", [True, False])
@pytest.mark.parametrize("kind", ["file", "bytes"])
async def test_worker_cannot_change_the_model_or_its_position(
    take_over_worker, tiny, tmp_path, monkeypatch, kind, has_proc
):
    take_over_worker("""
        import os

        def on_request(self, method, request, blob):
            os.lseek(self._host._lent[0], 100, os.SEEK_SET)
            os.write(self._host._lent[0], b"changed")
    """)
    if not has_proc:
        real_open = os.open
        monkeypatch.setattr(
            os, "open", lambda path, *rest: real_open(path.replace("/proc/", "/absent/"), *rest)
        )
    with open(shutil.copy(tiny, tmp_path), "r+b", buffering=0) as file:
        async with LlamaRunner(sandbox=True) as runner:
            with pytest.raises(WorkerCrashedError, match=r"Bad file descriptor|not permitted"):
                await runner.initialize({}, file if kind == "file" else tiny.read_bytes())
        assert (file.tell(), fcntl.fcntl(file, fcntl.F_GETFL) & os.O_ACCMODE) == (0, os.O_RDWR)
        assert file.read() == tiny.read_bytes()


async def test_bytes_reach_a_worker_where_there_is_no_memfd(start, tiny, monkeypatch):
    expected = (await generate(await start())).tokens
    monkeypatch.delattr(os, "memfd_create")
    assert (await generate(await start(tiny.read_bytes()))).tokens == expected


@pytest.mark.parametrize(
    ("missing", "named"), [("landlock_create_ruleset", "Landlock"), ("seccomp", "seccomp")]
)
def test_fails_closed(tiny, missing, named):
    script = f"""
        import asyncio, errno, sys, pyseccomp, llamarunner
        kernel = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
        kernel.add_rule(pyseccomp.ERRNO(errno.ENOSYS), {missing!r})
        kernel.load()

        async def main():
            for sandbox in (True, "process"):
                try:
                    async with llamarunner.load(sys.argv[1], sandbox=sandbox) as runner:
                        print((await runner.info()).architecture)
                except llamarunner.SandboxError as error:
                    print(error)

        asyncio.run(main())
    """
    refusal, architecture = run_python(script, tiny).stdout.splitlines()
    assert refusal.startswith(f"the worker cannot be confined: {named} is unavailable")
    assert architecture == "llama"


@pytest.mark.parametrize(
    "arguments",
    [
        {"sandbox": "yes"},
        {"sandbox": 1},
        {"memory_limit_mib": 512},
        {"sandbox": True, "memory_limit_mib": 0},
    ],
)
def test_bad_arguments(arguments):
    with pytest.raises(OptionError, match=f"^{list(arguments)[-1]}: "):
        LlamaRunner(**arguments)
