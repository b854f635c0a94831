"""One stream against llama-bench, and the event loop's lag while it generates and loads."""

import asyncio
import contextlib
import json
import statistics
import subprocess
import sys
import time
from collections.abc import AsyncIterator
from pathlib import Path

from benchmarks.figures import percentile, spread
from benchmarks.peers import engine_program
from llamarunner import LlamaRunner, load
from llamarunner._cpus import default_thread_count
from llamarunner._models import resolve_model

TOKENS = 128
ROUNDS = 9
TICK = 0.005


def _their_speed(model: Path) -> float:
    flags = f"-p 0 -n {TOKENS} -r 1 -fa on -t {default_thread_count()} -o json".split()
    command = [engine_program("llama-bench"), "-m", model, *flags]
    return json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))[0]["avg_ts"]


async def _our_speed(runner: LlamaRunner) -> float:
    """By the wall clock, with sampling and delivery to Python, which llama-bench leaves out."""
    options = {
        "prompt": "The",
        "maxGeneratedTokens": TOKENS,
        "stopOnEndOfGenerationTokens": False,
        "speculation": False,
        "cachePrompt": False,
    }
    started = time.perf_counter()
    await runner.createGenerationStream(options).text()
    return TOKENS / (time.perf_counter() - started)


@contextlib.asynccontextmanager
async def _reporting_lag(activity: str) -> AsyncIterator[None]:
    lags = []

    async def tick() -> None:
        while True:
            before = time.perf_counter()
            await asyncio.sleep(TICK)
            lags.append((time.perf_counter() - before - TICK) * 1000)

    ticker = asyncio.create_task(tick())
    yield
    ticker.cancel()
    print(f"loop lag while {activity}: p99 {percentile(lags, 99):.1f} ms, most {max(lags):.1f} ms")


async def main(name: str = "HuggingFaceTB/SmolLM2-360M-Instruct") -> None:
    model = resolve_model(name)
    data = model.read_bytes()
    async with _reporting_lag("loading from bytes"):
        await (await load(data)).aclose()
    async with load(model) as runner:
        async with _reporting_lag("generating"):
            await _our_speed(runner)
        rounds = [(await _our_speed(runner), _their_speed(model)) for _ in range(ROUNDS)]
    ours, theirs = (statistics.median(speeds) for speeds in zip(*rounds, strict=True))
    print(f"tokens a second: ours {ours:.1f}, llama-bench {theirs:.1f}")
    print(f"ratio: {spread([a / b for a, b in rounds])}")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
