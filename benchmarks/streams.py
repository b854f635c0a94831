"""Several streams at once, each with options of its own."""

import random
from typing import Any

from llamarunner import sync

STREAMS, TOKENS = 8, 48


def prompt() -> list[int]:
    return random.choices(range(100, 10_000), k=4)


def speed_together(runner: sync.LlamaRunner, each: list[dict[str, Any]]) -> float:
    """Tokens a second, without speculation, and without the time for the prompts."""
    common = {"maxGeneratedTokens": TOKENS + 1, "stopOnEndOfGenerationTokens": False}
    common |= {"speculation": False, "cachePrompt": False}
    streams = [runner.createGenerationStream(common | {"prompt": prompt()} | own) for own in each]
    lasts = [list(stream)[-1] for stream in streams]
    return sum(1000 * (end.usage.generatedTokens - 1) / end.timings.generationMs for end in lasts)
