"""What the sandbox costs: start-up, decode speed and memory. Linux only.

Usage: python benchmarks/sandbox.py [MODEL] [--rounds N]
"""

import argparse
import asyncio
import statistics
import time
from pathlib import Path

import psutil

from llamarunner import LlamaRunner, types
from llamarunner._models import resolve_model

OPTIONS: types.LlamaModelOptions = {"context": {"nCtx": 512, "flashAttn": True}}
TOKENS = 64


async def decode_speed(runner: LlamaRunner) -> float:
    """Tokens a second as the caller sees them, a chunk at a time."""
    stream = runner.createGenerationStream(
        {
            "prompt": "Once upon a time",
            "maxGeneratedTokens": TOKENS,
            "stopOnEndOfGenerationTokens": False,
        }
    )
    arrivals = [time.perf_counter() async for chunk in stream if chunk.phase == "generation"]
    return (TOKENS - 1) / (arrivals[-1] - arrivals[0])


def memory_mib() -> float:
    """Of this process and its workers, with shared pages counted once."""
    host = psutil.Process()
    return sum(each.memory_full_info().pss for each in (host, *host.children())) / 2**20


async def measure(model: Path, sandbox: bool, from_bytes: bool = False) -> dict[str, float]:
    async with LlamaRunner(sandbox=sandbox) as runner:
        began = time.perf_counter()
        await runner.initialize(OPTIONS, model.read_bytes() if from_bytes else model)
        start_up = time.perf_counter() - began
        speed = await decode_speed(runner)
        return {"start-up, s": start_up, "decode, tokens/s": speed, "memory, MiB": memory_mib()}


async def main(model: Path, rounds: int) -> None:
    await measure(model, sandbox=False)  # fills the page cache
    runs: dict[bool, list[dict[str, float]]] = {False: [], True: []}
    for index in range(rounds):
        # Alternating the order cancels a drift in the machine's speed.
        for sandbox in (False, True) if index % 2 else (True, False):
            runs[sandbox].append(await measure(model, sandbox))

    print(f"{model.stat().st_size / 2**20:.0f} MiB of weights, medians of {rounds}")
    print("| | In-process | Sandboxed |\n|---|---|---|")
    for name in runs[False][0]:
        plain, confined = (statistics.median(run[name] for run in runs[key]) for key in runs)
        print(f"| {name} | {plain:.2f} | {confined:.2f} |")
    plain, confined = [(await measure(model, key, from_bytes=True))["memory, MiB"] for key in runs]
    print(f"| memory when loaded from bytes, MiB | {plain:.2f} | {confined:.2f} |")
    pairs = zip(runs[True], runs[False], strict=True)
    ratios = [ours["decode, tokens/s"] / theirs["decode, tokens/s"] for ours, theirs in pairs]
    low, median, high = statistics.quantiles(ratios)
    print(f"Decode ratio by round: median {median:.3f}, quartiles {low:.3f} and {high:.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--rounds", type=int, default=20)
    arguments = parser.parse_args()
    asyncio.run(main(resolve_model(arguments.model), arguments.rounds))
