"""What one Ray Serve replica sustains, with `llamarunner serve` beside it in interleaved rounds."""

import asyncio
import json
import re
import statistics
import sys
import time
from collections.abc import Awaitable, Callable
from functools import partial

import psutil

from benchmarks import local_ray
from benchmarks.figures import spread, table
from benchmarks.http_overhead import FIELDS, _serving
from llamarunner._cpus import default_thread_count
from llamarunner._models import resolve_model

ROUNDS = 3
TOKENS_BY_STREAMS = {1: 64, 4: 32, 8: 24}
PROMPT_TOKENS = 256


async def _complete(port: int, prompt: object, tokens: int) -> None:
    body = json.dumps(FIELDS | {"prompt": prompt, "n_predict": tokens, "stream": True})
    headers = f"Host: localhost\r\nConnection: close\r\nContent-Length: {len(body)}\r\n"
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(f"POST /completion HTTP/1.1\r\n{headers}\r\n{body}".encode())
    reply = await reader.read()
    writer.close()
    if int(re.search(rb'"predicted_n":(\d+)', reply)[1]) != tokens:
        raise RuntimeError(f"the reply is cut short: {reply[-200:]!r}")


async def _writing_speed(port: int, streams: int) -> float:
    tokens, started = TOKENS_BY_STREAMS[streams], time.perf_counter()
    await asyncio.gather(*(_complete(port, str(n), tokens) for n in range(streams)))
    return streams * tokens / (time.perf_counter() - started)


async def _reading_speed(port: int) -> float:
    started = time.perf_counter()
    await _complete(port, list(range(1000, 1000 + PROMPT_TOKENS)), 1)
    return PROMPT_TOKENS / (time.perf_counter() - started)


async def _row(name: str, speed_at: Callable[[int], Awaitable[float]], peer: int) -> list[str]:
    speeds: dict[int, list[float]] = {local_ray.PORT: [], peer: []}
    for number in range(ROUNDS):
        for port in sorted(speeds, reverse=number % 2 == 1):
            speeds[port].append(await speed_at(port))
    ratios = [ours / plain for ours, plain in zip(*speeds.values(), strict=True)]
    return [name, f"{statistics.median(speeds[local_ray.PORT]):.0f}", spread(ratios)]


async def _measure(peer: int) -> None:
    for port in (local_ray.PORT, peer):
        await _complete(port, "Once", 8)
    rows = [await _row("Reading a prompt", _reading_speed, peer)]
    for streams in TOKENS_BY_STREAMS:
        name = f"Generating, {streams} at once"
        rows.append(await _row(name, partial(_writing_speed, streams=streams), peer))
    print(table(["Work", "Tokens/s", "Against `llamarunner serve`"], rows))


def _print_memory() -> None:
    for name, deployment in local_ray.applications()["default"]["deployments"].items():
        resident = psutil.Process(deployment["replicas"][0]["pid"]).memory_info().rss
        print(f"{name}: {resident >> 20} MiB resident")


def main(name: str = "HuggingFaceTB/SmolLM2-360M-Instruct") -> int:
    model, cpus = resolve_model(name), default_thread_count()
    if not local_ray.is_isolated():
        command = [sys.executable, "-m", "benchmarks.ray_replica", str(model)]
        return local_ray.run_isolated(command).returncode
    with local_ray.head_node(cpus), _serving(model) as peer:
        local_ray.serve_run(local_ray.BUILDER, f"model={model}", f"cpus={cpus}")
        asyncio.run(_measure(peer))
        _print_memory()
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
