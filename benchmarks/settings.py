"""What each of load()'s choices is worth: reading a prompt, then decoding at its depth."""

import asyncio
import contextlib
import statistics
import sys
import time

from benchmarks.figures import table
from llamarunner import LlamaRunner, load

ROUNDS = 3
PROMPT_TOKENS, GENERATED_TOKENS = 1000, 48
CHANGES = [
    {},
    {"ownKernels": False},
    {"flashAttn": False},
    {"nSeqMax": 1},
    {"nUbatch": 128},
    {"nUbatch": 1024},
]


async def _speeds(runner: LlamaRunner) -> tuple[float, float]:
    options = {
        "prompt": list(range(1000, 1000 + PROMPT_TOKENS)),
        "maxGeneratedTokens": GENERATED_TOKENS + 1,
        "stopOnEndOfGenerationTokens": False,
        "cachePrompt": False,
        "speculation": False,
    }
    started = time.perf_counter()
    stream = runner.createGenerationStream(options)
    read, ended = [time.perf_counter() async for chunk in stream if chunk.isPhaseCompleted]
    return PROMPT_TOKENS / (read - started), GENERATED_TOKENS / (ended - read)


async def main(name: str = "HuggingFaceTB/SmolLM2-135M-Instruct") -> None:
    async with contextlib.AsyncExitStack() as stack:
        runners = [await stack.enter_async_context(load(name, {"context": c})) for c in CHANGES]
        rounds = [[await _speeds(runner) for runner in runners] for _ in range(ROUNDS)]
    rows = []
    for change, *speeds in zip(CHANGES, *rounds, strict=True):
        label = "".join(f"`{key}` {str(value).lower()}" for key, value in change.items())
        medians = [f"{statistics.median(column):.0f}" for column in zip(*speeds, strict=True)]
        rows.append([label or "Defaults", *medians])
    print(table(["Setting", "Prompt, tokens/s", "Decode, tokens/s"], rows))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
