"""Estimates and limits against what the kernel counts."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.estimate import measure
from benchmarks.hybrid_model import hybrid_model
from llamarunner._host.cgroups import cgroup_folders
from llamarunner._models import resolve_model
from tests.support.platforms import linux_only
from tests.support.running import SMOL, run_python

pytestmark = linux_only("/proc")
heavy = [pytest.mark.heavy, pytest.mark.timeout(1800)]


def resident_bytes():
    return int(re.search(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[1]) << 10


async def test_a_cache_takes_no_ram_until_it_is_used(start, any_architecture):
    before = resident_bytes()
    runner = await start(any_architecture, nCtx=2**18, flashAttn=True, kCacheDtype="f32")
    assert resident_bytes() - before < (await runner.info()).context.kvCacheBytes / 4 + (32 << 20)


@pytest.mark.parametrize(
    ("name", "tokens"),
    [
        (SMOL, 1024),
        pytest.param(f"{SMOL}:F16", 4096, marks=heavy),
        pytest.param("hybrid", 4096, marks=heavy),
        pytest.param("ibm-granite/granite-3.1-1b-a400m-instruct", 4096, marks=heavy),
    ],
)
def test_the_estimate_is_within_a_tenth_of_the_peak(name, tokens):
    estimate, peak = measure(hybrid_model() if name == "hybrid" else resolve_model(name), tokens)
    assert estimate == pytest.approx(peak, rel=0.1)


@pytest.fixture
def run_limited(smol, tmp_path):
    """Runs the command line in a new cgroup under this process's own."""
    for own in cgroup_folders(Path("/"), "memory"):
        if (own / "memory.stat").exists():
            break
    else:
        pytest.skip("there is no memory cgroup")
    group = own / f"llamarunner-test-{os.getpid()}"
    try:
        group.mkdir()
    except OSError:
        pytest.skip("this user cannot make a cgroup")
    # Pages that are already cached would count against another group.
    model = shutil.copy(smol, tmp_path / "m.gguf")
    with open(model, "rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def run(mebibytes, *flags):
        limits = [group / name for name in ("memory.max", "memory.limit_in_bytes")]
        if not (limit := next(filter(Path.exists, limits), None)):
            pytest.skip("the cgroup has no memory controller")
        limit.write_text(str(mebibytes << 20))
        enter = ["sh", "-c", 'echo $$ > "$0" && exec "$@"', group / "cgroup.procs"]
        flags = ["run", "-m", model, "--raw", "--temp", "0", "-n", "3", *flags]
        command = [*enter, sys.executable, "-m", "llamarunner", *flags]
        return subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)

    yield run
    group.rmdir()


def test_under_a_real_limit_a_model_runs_or_is_refused(run_limited):
    # A copy of the weights and a cache of 8,192 tokens would take 320 MiB.
    fitted = run_limited(260, "-p", "Count: " + "one, two, three, " * 100 + "one,")
    assert (fitted.returncode, fitted.stdout, fitted.stderr) == (0, " two, three\n", "")
    refused = run_limited(260, "-p", "a", "-c", "8192")
    assert refused.returncode == 2
    assert re.search(r"KV cache would need 180 MiB.*can use \d+ MiB.*--ctx-size", refused.stderr)


def test_a_bound_on_the_address_space_shortens_the_context(large):
    script = """
        import resource, sys
        resource.setrlimit(resource.RLIMIT_AS, (7 << 30, 7 << 30))
        from llamarunner import sync
        with sync.load(sys.argv[1], {"dryRun": True}) as runner:
            print(runner.info().context.nCtx)
    """
    assert run_python(script, large).stdout == "8192\n"
