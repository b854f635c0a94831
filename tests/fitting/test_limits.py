"""Reading the machine's limits from /proc and /sys."""

from pathlib import Path

import pytest

from llamarunner import LlamaRunner, OptionError, load
from llamarunner._host.cpus import CpuLimits
from llamarunner._host.memory import Memory, measure_memory, untouched_bytes
from llamarunner._runner import fitting as _fitting
from tests.support.platforms import linux_only, posix_only

MEMINFO = {"proc/meminfo": "MemTotal: 8192 kB\nMemAvailable: 4096 kB\nSwapFree: 1024 kB"}
CPU = "sys/devices/system/cpu/cpu{}/"


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return root


def version_2(folder, limit, anon=0, high="max"):
    files = {"memory.max": limit, "memory.stat": f"anon {anon}\nfile {2**30}\nshmem 0"}
    files["memory.high"] = high
    return {f"sys/fs/cgroup/{folder}/{name}": text for name, text in files.items()}


@pytest.mark.parametrize(
    ("files", "mebibytes"),
    [
        ({}, (4, 9)),
        (
            {"proc/meminfo": MEMINFO["proc/meminfo"] + "\nAnonPages: 2048 kB\nShmem: 1024 kB"},
            (4, 6),
        ),
        ({"proc/self/cgroup": "0::/a"} | version_2("a", "max", 1 << 20, high=3 << 20), (2, 2)),
        ({"proc/self/cgroup": "0::/a"} | version_2("a", 6 << 20, high=5 << 20), (4, 5)),
        ({"proc/self/cgroup": "0::/a"} | version_2("a", 3 << 20, high=5 << 20), (3, 3)),
        ({"proc/self/cgroup": "0::/a"} | version_2("a", "max"), (4, 9)),
        ({"proc/self/cgroup": "0::/a"} | version_2("a", 3 << 20, anon=1 << 20), (2, 2)),
        (
            {"proc/self/cgroup": "0::/a/b"} | version_2("a", 6 << 20) | version_2("a/b", "max"),
            (4, 6),
        ),
        (
            {
                # A container sees its own group as the root.
                "proc/self/cgroup": "4:memory:/docker/1\n3:cpu:/",
                "sys/fs/cgroup/memory/memory.limit_in_bytes": 3 << 20,
                "sys/fs/cgroup/memory/memory.stat": f"total_cache 999\ntotal_rss {2 << 20}",
            },
            (1, 1),
        ),
    ],
)
@linux_only("/proc and cgroups")
def test_memory_is_the_least_of_the_machines_and_each_cgroups(tmp_path, files, mebibytes):
    assert measure_memory(write(tmp_path, MEMINFO | files)) == tuple(
        each << 20 for each in mebibytes
    )


@linux_only("/proc")
async def test_a_model_is_refused_if_another_holds_its_room(large, tmp_path, monkeypatch):
    async def refusal(held_gib):
        gib = {"MemTotal": 8, "MemAvailable": 8 - held_gib, "SwapFree": 0, "AnonPages": held_gib}
        write(tmp_path, {"proc/meminfo": "".join(f"{k}: {n << 20} kB\n" for k, n in gib.items())})
        options = {"dryRun": True, "nGpuLayers": 0, "context": {"nCtx": 32768}}
        async with load(large, options) as runner:
            return (await runner.info()).memory.refusal

    monkeypatch.setattr(_fitting, "measure_memory", lambda: measure_memory(tmp_path))
    assert await refusal(0) is None
    assert "does not fit in memory" in await refusal(5)


LONG = {"context": {"nCtx": 2**20, "flashAttn": True, "kCacheDtype": "f32", "vCacheDtype": "f32"}}


@pytest.mark.parametrize(
    ("sandbox", "form"), [(False, str), ("process", str), (False, Path.read_bytes)]
)
@posix_only("memory that it has promised and counts as free")
async def test_an_empty_cache_keeps_its_room(tiny, machine, monkeypatch, sandbox, form):
    async with LlamaRunner(sandbox=sandbox) as first, LlamaRunner() as second:
        await first.initialize(LONG, tiny)
        room = (await first.info()).memory.totalBytes * 3 // 2
        machine(room / 2**30)
        monkeypatch.setattr(_fitting, "MEMORY_AT_IMPORT", Memory(room, room))
        with pytest.raises(OptionError, match="does not fit in memory"):
            await second.initialize(LONG, form(tiny))
        await first.initialize(LONG, form(tiny))  # its old cache will never fill
        await first.aclose()
        await second.initialize(LONG, form(tiny))


async def test_a_full_cache_is_not_counted_twice(tiny, machine, monkeypatch):
    async with LlamaRunner() as first, LlamaRunner() as second:
        await first.initialize(LONG, tiny)
        machine((await first.info()).memory.totalBytes * 1.5 / 2**30)
        monkeypatch.setattr(_fitting, "untouched_bytes", lambda _: 0)
        await second.initialize(LONG, tiny)


@posix_only("/proc")
def test_untouched_memory_is_what_is_neither_resident_nor_swapped(tmp_path):
    status = "Name:\tpython\nRssAnon:\t    2048 kB\nVmData:\t12345678 kB\nVmSwap:\t    1024 kB"
    write(tmp_path, {"proc/7/status": status})
    assert untouched_bytes(7, tmp_path) == (12345678 - 3072) << 10
    assert untouched_bytes(8, tmp_path) is None


@pytest.mark.parametrize(
    ("files", "threads"),
    [
        ({}, 4),
        ({"proc/self/cgroup": "0::/a/b", "sys/fs/cgroup/a/b/cpu.max": "max 100000"}, 4),
        ({"proc/self/cgroup": "0::/a/b", "sys/fs/cgroup/a/cpu.max": "250000 100000"}, 2),
        ({"proc/self/cgroup": "0::/", "sys/fs/cgroup/cpu.max": "50000 100000"}, 1),
        (
            {
                "proc/self/cgroup": "3:cpu,cpuacct:/docker/1",
                "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "100000",
                "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000",
            },
            1,
        ),
    ],
)
def test_default_threads_are_physical_cores_within_the_quota(tmp_path, files, threads):
    siblings = CPU + "topology/thread_siblings_list"
    files = files | {siblings.format(cpu): f"{cpu % 4},{cpu % 4 + 4}" for cpu in range(8)}
    assert CpuLimits(write(tmp_path, files)).thread_count(set(range(8))) == threads


@pytest.mark.parametrize(
    "files",
    [
        {"sys/devices/cpu_atom/cpus": "3-5,6,7"},
        {
            CPU.format(cpu) + "cpu_capacity": size
            for cpu, size in enumerate([1024, 800, 800] + [300] * 5)
        },
    ],
)
def test_efficiency_cores_are_left_out_unless_there_are_no_others(tmp_path, files):
    limits = CpuLimits(write(tmp_path, files))
    assert (limits.thread_count(set(range(8))), limits.thread_count({4, 5})) == (3, 2)
