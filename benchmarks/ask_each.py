"""`ask_each` against streams made by hand and a loop over llama-cpp-python; and its memory."""

import argparse
import asyncio
import random
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.figures import spread, table
from benchmarks.memory import resident_mebibytes
from benchmarks.passages import passages
from benchmarks.workloads.contestant import Contestant
from benchmarks.workloads.report import BINDING
from llamarunner import LlamaRunner, load
from llamarunner._models import resolve_model
from tests.support.tiny_models import write_llama

SYSTEM = "Say in one sentence what this passage from a manual is about."
TOKENS = 24


def _messages(row: str) -> list[dict[str, str]]:
    return [{"role": "system", "content": SYSTEM}, {"role": "user", "content": row}]


async def _with_ask_each(runner: LlamaRunner, rows: list[str]) -> None:
    keywords = {"system": SYSTEM, "max_tokens": TOKENS, "temperature": 0, "progress": False}
    async for reply in runner.ask_each(rows, **keywords):
        assert not reply.error, reply.error


async def _by_hand(runner: LlamaRunner, rows: list[str]) -> None:
    """All at once, and each in one chunk, which is the least work for Python."""
    options = {"maxGeneratedTokens": TOKENS, "minOutputBufferSize": TOKENS}
    streams = [runner.createChatStream(options | {"messages": _messages(row)}) for row in rows]
    await asyncio.gather(*(stream.text() for stream in streams))


async def _seconds(way: str, model: Path, rows: list[str]) -> float:
    """Each starts afresh, so that none finds another's rows in its cache."""
    if way == BINDING:
        peer = Contestant(BINDING, model, {})
        requests = [{"messages": _messages(row), "tokens": TOKENS} for row in rows]
        seconds = peer.perform({"requests": requests, "in_turn": True})["seconds"]
        peer.close()
        return seconds
    async with load(model) as runner:
        started = time.perf_counter()
        await (_with_ask_each if way == "ask_each" else _by_hand)(runner, rows)
        return time.perf_counter() - started


async def _speed(model: Path, count: int, rounds: int) -> None:
    times: dict[str, list[float]] = {"ask_each": [], "streams made by hand": [], BINDING: []}
    for _ in range(rounds):
        rows = passages(count, 10, 40)
        for way in random.sample(list(times), len(times)):
            times[way].append(await _seconds(way, model, rows))
    lines = [
        [
            way,
            f"{statistics.median(own):.1f}",
            spread([a / b for a, b in zip(own, times["ask_each"], strict=True)]),
        ]
        for way, own in times.items()
    ]
    print(table([f"{count} rows", "Seconds", "Time over that of ask_each"], lines))


async def _memory() -> None:
    with tempfile.TemporaryDirectory() as folder:
        # The RAM cache has a bound of its own, and would fill up to it.
        model, context = write_llama(Path(folder, "tiny.gguf")), {"ramCacheMiB": 0}
        async with load(model, {"context": context}) as runner:
            rows, done = (f"Row {number}" for number in range(20_000)), 0
            async for _ in runner.ask_each(rows, max_tokens=4, progress=False):
                if (done := done + 1) in (2000, 20_000):
                    print(f"After {done:,} rows: {resident_mebibytes():.1f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct:Q8_0")
    parser.add_argument("--rows", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=3, help="0 measures only memory")
    options = parser.parse_args()
    asyncio.run(_memory())
    if options.rounds:
        asyncio.run(_speed(resolve_model(options.model), options.rows, options.rounds))


main()
