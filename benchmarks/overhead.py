"""What the sandbox and HTTP cost, against the same chats in the caller's process.

One load of a model can stay faster than another for as long as it lasts, which taking turns does
not cancel. So each measurement has a new process, and no other holds the model meanwhile.
"""

import argparse
import asyncio
import multiprocessing
import random
import statistics
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from benchmarks.figures import ratio, table
from benchmarks.models import MEDIUM, model_file
from benchmarks.serving import FIELDS, chat, serving
from llamarunner import load
from llamarunner._fields.server import translate_fields

# Greedy, because only the server would apply the sampling that a model recommends.
REQUEST = FIELDS | {"temperature": 0}
DIRECT = "In process"

Ask = Callable[[dict[str, Any]], Awaitable[int]]
"""Returns how many tokens were generated."""


class Costs(NamedTuple):
    one_stream: float
    eight_streams: float
    start_s: float
    mebibytes: float


async def _speed(ask: Ask, streams: int, tokens: int) -> float:
    fields = REQUEST | {"max_tokens": tokens}
    conversations = [[{"role": "user", "content": f"Tell story {n}."}] for n in range(streams)]
    started = time.perf_counter()
    counts = await asyncio.gather(*(ask(fields | {"messages": one}) for one in conversations))
    if counts != [tokens] * streams:
        raise RuntimeError(f"asked for {tokens} tokens a stream, and got {counts}")
    return streams * tokens / (time.perf_counter() - started)


async def _costs(ask: Ask, began: float, processes: list[psutil.Process]) -> Costs:
    start_s = time.perf_counter() - began
    await _speed(ask, 8, 2)  # warms up every slot
    speeds = await _speed(ask, 1, 64), await _speed(ask, 8, 16)
    sizes = [each.memory_full_info() for each in processes]
    # Only one of them counts the pages that they share.
    mebibytes = (sizes[0].rss + sum(size.uss for size in sizes[1:])) / 2**20
    return Costs(*speeds, start_s, mebibytes)


async def _loaded(model: Path, *, sandbox: bool) -> Costs:
    async def ask(fields: dict[str, Any]) -> int:
        options, rest = await translate_fields(runner, fields)
        chunks = [chunk async for chunk in runner.createChatStream(options | rest)]
        return chunks[-1].usage.generatedTokens

    began, host = time.perf_counter(), psutil.Process()
    async with load(model, sandbox=sandbox) as runner:
        return await _costs(ask, began, [host, *host.children()])


async def _served(model: Path, *, streams: bool) -> Costs:
    began = time.perf_counter()
    with serving("-m", model) as port:
        return await _costs(partial(chat, port, streams), began, psutil.Process().children())


WAYS = {
    DIRECT: partial(_loaded, sandbox=False),
    "Sandboxed": partial(_loaded, sandbox=True),
    "HTTP, whole reply": partial(_served, streams=False),
    "HTTP, events": partial(_served, streams=True),
}


def _measure(way: str, model: Path) -> Costs:
    return asyncio.run(WAYS[way](model))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=MEDIUM)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()

    model = model_file(options.model)
    results: dict[str, list[Costs]] = {way: [] for way in WAYS}
    for _ in range(options.rounds):
        for way in random.sample(list(WAYS), len(WAYS)):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                results[way].append(pool.submit(_measure, way, model).result())

    direct, rows = list(zip(*results[DIRECT], strict=True)), []
    for way, costs in results.items():
        *speeds, start_s, mebibytes = zip(*costs, strict=True)
        cells = [
            f"{statistics.median(own):.0f} tokens/s" if way == DIRECT else ratio(own, direct[at])
            for at, own in enumerate(speeds)
        ]
        cells += [f"{statistics.median(start_s):.2f}", f"{statistics.median(mebibytes):,.0f}"]
        rows.append([way, *cells])
    print(table(["Way", "One stream", "8 streams", "Start-up, s", "Memory, MiB"], rows))


if __name__ == "__main__":
    main()
