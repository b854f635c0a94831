"""What one Ray Serve replica sustains, with `llamarunner serve` beside it in interleaved rounds."""

import asyncio
import json
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable
from functools import partial

import psutil

from benchmarks import local_ray
from benchmarks.figures import ratio, table
from benchmarks.models import MEDIUM
from benchmarks.serving import FIELDS
from llamarunner._host.cpus import default_thread_count
from llamarunner._models import resolve_model

ROUNDS = 3
TOKENS_BY_STREAMS = {1: 32, 4: 16, 8: 20}
PROMPT_TOKENS = 128
PEER_PORT = 8070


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


def _process_of(deployment: str) -> psutil.Process:
    [replica] = local_ray.applications()["default"]["deployments"][deployment]["replicas"]
    return psutil.Process(replica["pid"])


async def _row(name: str, speed_at: Callable[[int], Awaitable[float]]) -> list[str]:
    speeds: dict[int, list[float]] = {local_ray.PORT: [], PEER_PORT: []}
    gateway, loads = _process_of("Gateway"), []
    for number in range(ROUNDS):
        for port in sorted(speeds, reverse=number % 2 == 1):
            gateway.cpu_percent()  # starts a new interval
            speeds[port].append(await speed_at(port))
            if port == local_ray.PORT:
                loads.append(gateway.cpu_percent())
    speed, load = statistics.median(speeds[local_ray.PORT]), statistics.median(loads)
    return [name, f"{speed:.0f}", ratio(*speeds.values()), f"{load:.0f}%"]


async def _measure() -> None:
    for port in (local_ray.PORT, PEER_PORT):
        await _complete(port, "Once", 8)
    rows = [await _row("Reading a prompt", _reading_speed)]
    for streams in TOKENS_BY_STREAMS:
        name = f"Generating, {streams} at once"
        rows.append(await _row(name, partial(_writing_speed, streams=streams)))
    print(table(["Work", "Tokens/s", "Against `llamarunner serve`", "Gateway's CPU"], rows))
    replica, gateway = (_process_of(name).memory_info().rss >> 20 for name in ("Model", "Gateway"))
    print(f"\nThe replica held {replica:,} MiB of memory, and the gateway {gateway:,} MiB.")


def main(name: str = MEDIUM, cpus: str = "") -> int:
    """By default one core is left for Ray's own processes and the client."""
    model, cpus = str(resolve_model(name)), cpus or str(max(1, default_thread_count() - 1))
    if not local_ray.is_isolated():
        command = [sys.executable, "-m", "benchmarks.ray_replica", model, cpus]
        return local_ray.run_isolated(command).returncode
    command = [sys.executable, "-m", "llamarunner", "serve", "-m", model, "-t", cpus]
    with local_ray.head_node(int(cpus)):
        peer = subprocess.Popen([*command, "--port", str(PEER_PORT)])
        try:
            local_ray.serve_run(local_ray.BUILDER, f"model={model}", f"cpus={cpus}")
            asyncio.run(_measure())
        finally:
            peer.terminate()
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
