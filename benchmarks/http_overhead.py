"""The same work in this process and through `llamarunner serve`, in interleaved rounds."""

import asyncio
import json
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.figures import spread, table
from llamarunner import LlamaRunner, load
from llamarunner._models import resolve_model
from llamarunner._server_fields import translate_fields

ROUNDS = 9
TOKENS_BY_STREAMS = {1: 64, 8: 24}
# Without caching or guessing, every round computes the same.
FIELDS = {"seed": 1, "ignore_eos": True, "cache_prompt": False, "speculation": False}

Ask = Callable[[dict[str, Any]], Awaitable[int]]
"""Returns how many tokens were generated."""


@contextmanager
def _serving(model: Path) -> Iterator[int]:
    command = [sys.executable, "-m", "llamarunner", "serve", "-m", model, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            listening, loaded = process.stderr.readline(), process.stderr.readline()
            if not loaded.startswith("loaded"):
                raise RuntimeError(listening + loaded)
            yield int(listening.rpartition(":")[2])
        finally:
            process.terminate()


async def _in_process(runner: LlamaRunner, fields: dict[str, Any]) -> int:
    options, rest = await translate_fields(runner, fields)
    chunks = [chunk async for chunk in runner.createChatStream(options | rest)]
    return chunks[-1].usage.generatedTokens


async def _over_http(port: int, streams: bool, fields: dict[str, Any]) -> int:
    """A bare client, since it shares the cores with the server."""
    body = json.dumps(fields | {"stream": streams})
    headers = f"Host: localhost\r\nConnection: close\r\nContent-Length: {len(body)}\r\n"
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(f"POST /v1/chat/completions HTTP/1.1\r\n{headers}\r\n{body}".encode())
    reply = await reader.read()
    writer.close()
    return int(re.search(rb'"predicted_n":(\d+)', reply)[1])


async def _speed(ask: Ask, streams: int) -> float:
    fields = FIELDS | {"max_tokens": TOKENS_BY_STREAMS[streams]}
    conversations = [[{"role": "user", "content": f"Tell story {n}."}] for n in range(streams)]
    started = time.perf_counter()
    counts = await asyncio.gather(*(ask(fields | {"messages": one}) for one in conversations))
    return sum(counts) / (time.perf_counter() - started)


async def _row(ways: list[Ask], streams: int) -> list[str]:
    speeds: dict[Ask, list[float]] = {way: [] for way in ways}
    for number in range(ROUNDS):
        first = number % len(ways)
        for way in ways[first:] + ways[:first]:
            speeds[way].append(await _speed(way, streams))
    direct, *served = speeds.values()
    ratios = [spread([a / b for a, b in zip(one, direct, strict=True)]) for one in served]
    return [str(streams), f"{statistics.median(direct):.1f}", *ratios]


async def main(name: str = "HuggingFaceTB/SmolLM2-360M-Instruct", streams: str = "1,8") -> None:
    model = resolve_model(name)
    with _serving(model) as port:
        async with load(model) as runner:
            ways: list[Ask] = [partial(_in_process, runner)]
            ways += [partial(_over_http, port, False), partial(_over_http, port, True)]
            for way in ways:
                await _speed(way, 1)
            rows = [await _row(ways, int(count)) for count in streams.split(",")]
    print(table(["Streams", "In process, tokens/s", "HTTP, whole", "HTTP, events"], rows))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
