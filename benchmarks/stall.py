"""How long a live stream waits between tokens while another stream's long prompt is read."""

import asyncio
import itertools
import statistics
import sys
import time

from llamarunner import load


async def main(name: str = "HuggingFaceTB/SmolLM2-135M-Instruct") -> None:
    async with load(name, {"context": {"speculation": False}}) as runner:
        endless = {"prompt": "The", "maxGeneratedTokens": -1, "stopOnEndOfGenerationTokens": False}
        arrivals, reading = [], None
        async for _ in runner.createGenerationStream(endless):
            arrivals.append(time.perf_counter())
            if len(arrivals) == 50:
                long_prompt = {"prompt": list(range(1000, 5000)), "maxGeneratedTokens": 0}
                reading = asyncio.create_task(runner.createGenerationStream(long_prompt).text())
            if reading and reading.done():
                break
    gaps = [(after - before) * 1000 for before, after in itertools.pairwise(arrivals)]
    alone, beside = statistics.median(gaps[:49]), gaps[49:]
    print(f"a step alone: {alone:.1f} ms")
    typical, worst = statistics.median(beside) / alone, max(beside) / alone
    print(f"beside a 4,000-token prompt: median {typical:.1f} steps, at most {worst:.1f}")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
