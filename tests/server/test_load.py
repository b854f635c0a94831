"""Many clients, a third of which leave."""

import asyncio
import random

import httpx2
import psutil
import pytest

from tests.server.process import ENDLESS, EXACT, events_of, request_bytes, serving, wait_for
from tests.support.running import generate

CLIENTS = 64
PROMPTS = [f"{'A shared start. ' * (number % 3)}{number}" for number in range(24)]


@pytest.fixture
def server(versatile):
    # The RAM cache is meant to grow, up to its limit.
    with serving(versatile, "-np", 4, "--cache-ram", 1, *EXACT) as server:
        yield server


async def _leave(server, choose):
    """Leaves within the body, in the queue, or within the reply."""
    request = request_bytes("/completion", ENDLESS | {"stream": (streams := choose.random() < 0.7)})
    moment = choose.choice(["body", "queue", "reply"])
    reader, writer = await asyncio.open_connection(*server.address)
    writer.write(request[:-9] if moment == "body" else request)
    await writer.drain()
    if moment == "reply" and streams:
        await reader.readuntil(b"data: ")
    else:
        await asyncio.sleep(choose.random() / 50)
    choose.choice([writer.close, writer.transport.abort])()
    await writer.wait_closed()


async def _stay(http, choose, expected):
    prompt, streams = choose.choice(PROMPTS), choose.random() < 0.5
    body = {"prompt": prompt, "max_tokens": 8, "temperature": 0, "stream": streams}
    response = (await http.post("/v1/completions", json=body)).raise_for_status()
    events = events_of(response.text)[:-1] if streams else [response.json()]
    assert "".join(event["choices"][0]["text"] for event in events) == expected[prompt]


async def _load(server, seeds, expected):
    seeds = iter(seeds)

    async def client():
        transport = httpx2.AsyncHTTPTransport(verify=False)
        async with httpx2.AsyncClient(
            base_url=server.url, transport=transport, timeout=200
        ) as http:
            for seed in seeds:
                choose = random.Random(seed)
                leaves = choose.random() < 1 / 3
                await (_leave(server, choose) if leaves else _stay(http, choose, expected))

    await asyncio.gather(*(client() for _ in range(CLIENTS)))
    server.wait_until_idle()


@pytest.mark.parametrize("requests", [1000, pytest.param(10_000, marks=pytest.mark.heavy)])
async def test_answers_stay_right_and_nothing_leaks(server, twin, requests):
    runner = await twin()
    expected = {prompt: (await generate(runner, prompt, 8)).text for prompt in PROMPTS}
    process = psutil.Process(server.process.pid)
    descriptors = process.num_fds()

    await _load(server, range(requests // 4), expected)
    warm = process.memory_info().rss
    await _load(server, range(requests // 4, requests), expected)

    growth = (process.memory_info().rss - warm) / 2**20
    print(f"resident: {warm / 2**20:.1f} MiB, then {growth:+.1f}")
    assert growth < 8
    wait_for(lambda: process.num_fds() <= descriptors + 2)
    assert not any(slot["is_processing"] for slot in server.get("/slots"))
    # Every place in the queue is free again.
    assert len(server.post("/completion", prompt="a", n_predict=1, n=4 + 256)) == 260
