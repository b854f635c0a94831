"""Memory beyond the model and its KV cache, and growth over many streams and many loads."""

import asyncio
import gc
import sys
from pathlib import Path

from benchmarks.figures import table
from benchmarks.models import SMALL
from llamarunner import LlamaRunner
from llamarunner._models import resolve_model


def _status_mebibytes(field: str, pid: int | str) -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def peak_mebibytes(pid: int) -> float:
    return _status_mebibytes("VmHWM", pid)


def resident_mebibytes() -> float:
    gc.collect()
    return _status_mebibytes("VmRSS", "self")


async def _generate(runner: LlamaRunner, number: int) -> None:
    options = {"prompt": f"{number} is", "maxGeneratedTokens": 2, "samplers": [{"type": "dist"}]}
    await runner.createGenerationStream(options).text()


async def main(name: str = SMALL) -> None:
    model = resolve_model(name)
    caches = {"nCtx": 2048, "nCtxTotal": 2048, "ramCacheMiB": 0}
    options = {"context": caches | {"nSeqMax": 8, "flashAttn": True}}
    sizes = {}
    async with LlamaRunner() as runner:
        await runner.initialize(options, model)
        # A KV cache is resident only once it is full.
        long_prompt = {"prompt": [1000 + n for n in range(2030)], "maxGeneratedTokens": 16}
        await runner.createGenerationStream(long_prompt).text()
        info = await runner.info()
        needed = (model.stat().st_size + info.context.kvCacheBytes) / 2**20
        sizes["Beyond the model and its KV cache, Python included"] = resident_mebibytes() - needed
        for first in range(0, 1000, 100):
            await asyncio.gather(*(_generate(runner, first + n) for n in range(100)))
            if first in (0, 900):
                sizes[f"After {first + 100:,} streams"] = resident_mebibytes()
    for cycle in range(1, 21):
        async with LlamaRunner() as runner:
            await runner.initialize(options, model.read_bytes())
            await _generate(runner, cycle)
        if cycle in (10, 20):
            sizes[f"After loading and closing the model {cycle} times"] = resident_mebibytes()
    print(
        table(["Resident memory", "MiB"], [[when, f"{size:.1f}"] for when, size in sizes.items()])
    )


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
