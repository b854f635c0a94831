"""Many clients, a third of which leave."""

import asyncio
import random
from contextlib import suppress

import httpx2
import psutil
import pytest

from llamarunner._models import resolve_model
from tests.server.process import (
    ENDLESS,
    events_of,
    request_bytes,
    serving,
    serving_several,
    wait_for,
)
from tests.support.platforms import IS_WINE, open_descriptors
from tests.support.running import SMOL, generate

CLIENTS = 64
PROMPTS = [f"{'A shared start. ' * (number % 3)}{number}" for number in range(24)]


@pytest.fixture
def server(versatile):
    # The RAM cache is meant to grow, up to its limit.
    with serving(versatile, "-a", "tiny", "-np", 4, "--cache-ram", 1) as server:
        yield server


async def _leave(server, choose, model):
    """Leaves within the body, in the queue, or within the reply."""
    streams = choose.random() < 0.7
    request = request_bytes("/completion", ENDLESS | {"model": model, "stream": streams})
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


async def _stay(http, choose, model, expected):
    prompt, streams = choose.choice(list(expected)), choose.random() < 0.5
    body = {"prompt": prompt, "max_tokens": 8, "temperature": 0, "stream": streams}
    response = (await http.post("/v1/completions", json=body | {"model": model})).raise_for_status()
    events = events_of(response.text)[:-1] if streams else [response.json()]
    assert "".join(event["choices"][0]["text"] for event in events) == expected[prompt]
    assert {event["model"] for event in events} == {model}


async def _load(server, seeds, expected):
    """`expected` has each model's text for each prompt."""
    seeds = iter(seeds)

    async def client():
        transport = httpx2.AsyncHTTPTransport(verify=False)
        async with httpx2.AsyncClient(
            base_url=server.url, transport=transport, timeout=200
        ) as http:
            for seed in seeds:
                choose = random.Random(seed)
                model = choose.choice(list(expected))
                if choose.random() < 1 / 3:
                    await _leave(server, choose, model)
                else:
                    await _stay(http, choose, model, expected[model])

    await asyncio.gather(*(client() for _ in range(CLIENTS)))
    wait_for(lambda: server.get("/health")["slots_processing"] == 0)


async def _texts(runner, prompts=PROMPTS):
    return {prompt: (await generate(runner, prompt, 8)).text for prompt in prompts}


@pytest.mark.parametrize("requests", [400, pytest.param(10_000, marks=pytest.mark.heavy)])
async def test_answers_stay_right_and_nothing_leaks(server, twin, requests):
    expected = {"tiny": await _texts(await twin())}
    process = psutil.Process(server.process.pid)
    descriptors = open_descriptors(process)

    await _load(server, range(requests // 4), expected)
    warm = process.memory_info().rss
    await _load(server, range(requests // 4, requests), expected)

    growth = (process.memory_info().rss - warm) / 2**20
    print(f"resident: {warm / 2**20:.1f} MiB, then {growth:+.1f}")
    assert growth < 8
    wait_for(lambda: open_descriptors(process) <= descriptors + 2)
    assert not any(slot["is_processing"] for slot in server.get("/slots"))
    # Every place in the queue is free again.
    assert len(server.post("/completion", prompt="a", n_predict=1, n=4 + 256)) == 260


def _workers(server):
    """The resident size of each."""
    sizes = []
    for child in psutil.Process(server.process.pid).children():
        with suppress(psutil.NoSuchProcess):
            sizes.append(child.memory_info().rss)
    return sizes


async def _load_three(models, start, prompts, requests, limit_mib):
    expected = {name: await _texts(await start(path), prompts) for name, path in models.items()}
    flags = ("-np", 4, "-c", 512, "--cache-ram", 1, "--models-memory", limit_mib)
    with serving_several(models, *flags) as server:
        load, samples = asyncio.ensure_future(_load(server, range(requests), expected)), []
        while not load.done():
            samples.append(_workers(server))
            await asyncio.wait([load], timeout=0.01)
        await load
        peak, loads = max(map(sum, samples)) / 2**20, server.log.count("\nloaded ")
        print(f"workers' peak: {peak:.0f} of {limit_mib} MiB; {loads} loads")
        assert IS_WINE or peak < limit_mib  # Wine gives each process its own copy of every DLL
        assert max(map(len, samples)) == 2
        assert 3 <= loads < requests / 10
    return expected


async def test_three_models_with_room_for_two(hybrid, gemma4, experts, start):
    models = {"hybrid": hybrid, "window": gemma4, "experts": experts}
    expected = await _load_three(models, start, PROMPTS, 250, 190)
    assert len({str(texts) for texts in expected.values()}) == 3


@pytest.mark.heavy
async def test_three_real_models_with_room_for_two(start):
    models = {kind: resolve_model(f"{SMOL}:{kind}") for kind in ("Q8_0", "Q5_0", "Q4_0")}
    await _load_three(models, start, PROMPTS, 400, 720)
