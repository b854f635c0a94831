"""Serves a model from this process, keeps one stream generating, and makes each heavy call."""

import argparse
import asyncio
import gc
import itertools
import json
import multiprocessing
import socket
import statistics
import tempfile
import time
from collections.abc import AsyncIterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import uvicorn

from benchmarks.figures import table
from benchmarks.models import SMALL
from llamarunner import LlamaRunner, load
from llamarunner._models import resolve_model
from llamarunner.server import create_app

from . import client
from .calls import CALLS, Bench, Measured, pictures

TICK_S = 0.002
LIVE = {
    "prompt": "The",
    "maxGeneratedTokens": -1,
    "stopOnEndOfGenerationTokens": False,
    "speculation": False,
}


class Waits(NamedTuple):
    call_s: float
    loop_ms: float
    health_ms: float
    gap_ms: float


@asynccontextmanager
async def _serving(runner: LlamaRunner) -> AsyncIterator[int]:
    server = uvicorn.Server(uvicorn.Config(create_app(runner), log_level="error"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        task = asyncio.create_task(server.serve([listener]))
        try:
            yield listener.getsockname()[1]
        finally:
            server.should_exit = True
            await task


def _request(
    clients: Executor, port: int, folder: Path, route: str, body: dict[str, Any], expected: int
) -> Measured:
    file = folder / "body"
    file.write_text(json.dumps(body))

    async def send() -> None:
        status = await asyncio.wrap_future(clients.submit(client.post, port, route, file))
        if status != expected:
            raise RuntimeError(f"{route} gave {status}")

    return send


async def _record_lags(lags: list[float]) -> None:
    while True:
        began = time.perf_counter()
        await asyncio.sleep(TICK_S)
        lags.append(time.perf_counter() - began - TICK_S)


async def _record_tokens(runner: LlamaRunner, arrivals: list[float]) -> None:
    async for chunk in runner.createGenerationStream(LIVE):
        if chunk.phase == "generation":
            arrivals.append(time.perf_counter())


async def _measure(
    runner: LlamaRunner, call: Measured, clients: Executor, port: int, flag: Path
) -> Waits:
    async def until_tokens(count: int) -> None:
        while len(arrivals) < count:
            if stream.done():
                raise RuntimeError("the live stream ended")
            await asyncio.sleep(0.01)

    arrivals: list[float] = []
    lags: list[float] = []
    stream = asyncio.create_task(_record_tokens(runner, arrivals))
    await until_tokens(20)
    alone = len(arrivals) - 1
    flag.touch()
    health = asyncio.wrap_future(clients.submit(client.slowest_health, port, flag))
    ticker = asyncio.create_task(_record_lags(lags))
    await asyncio.sleep(0.06)
    began = time.perf_counter()
    await call()
    call_s = time.perf_counter() - began
    await until_tokens(len(arrivals) + 2)
    flag.unlink()
    ticker.cancel()
    stream.cancel()
    gaps = [after - before for before, after in itertools.pairwise(arrivals)]
    return Waits(call_s, max(lags) * 1000, await health * 1000, max(gaps[alone:]) * 1000)


def _cell(values: tuple[float, ...]) -> str:
    digits = 1 if max(values) < 20 else 0
    return f"{statistics.median(values):.{digits}f} / {max(values):.{digits}f}"


async def main(model: str, rounds: int, only: list[str] | None) -> None:
    rows = []
    with (
        ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as clients,
        tempfile.TemporaryDirectory() as folder,
    ):
        list(clients.map(time.sleep, [1, 1]))  # starts both processes
        async with load(model) as runner, _serving(runner) as port:
            gc.freeze()  # as `llamarunner serve` does
            post = partial(_request, clients, port, Path(folder))
            bench = Bench(runner, resolve_model(model), post)
            sees = "image" in (await runner.info()).modalities
            for build, (label, sizes) in CALLS.items():
                if build.__name__ not in (only or [build.__name__]):
                    continue
                for size in sizes if sees or build is not pictures else ():
                    results = []
                    for _ in range(rounds):
                        call = build(bench, size)
                        gc.collect()  # building the input is not the call's cost
                        flag = Path(folder, "measuring")
                        results.append(await _measure(runner, call, clients, port, flag))
                    seconds, *waits = zip(*results, strict=True)
                    took = f"{statistics.median(seconds):.2f}"
                    rows.append([label, f"{size:,}", took, *map(_cell, waits)])
    header = ["Call", "Size", "Takes, s", "Loop lag, ms", "`/health`, ms", "Token gap, ms"]
    print(table(header, rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=SMALL)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=[build.__name__ for build in CALLS])
    asyncio.run(main(**vars(parser.parse_args())))
