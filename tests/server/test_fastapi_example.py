"""examples/stream_from_fastapi.py, under a real uvicorn."""

import asyncio
import runpy
import socket
from functools import partial
from pathlib import Path

import httpx2
import pytest_asyncio
import uvicorn

from tests.support.running import until

EXAMPLE = Path(__file__).parents[2] / "examples/stream_from_fastapi.py"
ENDLESS = {
    "maxGeneratedTokens": -1,
    "contextOverflow": "shift",
    "stopOnEndOfGenerationTokens": False,
}


@pytest_asyncio.fixture
async def runner(start):
    return await start(nSeqMax=1)


@pytest_asyncio.fixture
async def http(runner):
    app = runpy.run_path(str(EXAMPLE))["app"]
    app.state.runner = runner
    server = uvicorn.Server(uvicorn.Config(app, lifespan="off", log_config=None, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        serving = asyncio.create_task(server.serve([listener]))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        async with httpx2.AsyncClient(base_url=url, timeout=120, trust_env=False) as client:
            yield client
        server.should_exit = server.force_exit = True
        await serving


async def test_it_streams_the_runners_reply(http, runner, monkeypatch):
    monkeypatch.setattr(runner, "ask", partial(runner.ask, seed=1))
    expected = (await runner.ask("hello", max_tokens=9)).text
    reply = await http.post("/ask", json={"text": "hello", "max_tokens": 9})
    assert reply.text == expected != ""
    assert (await http.post("/ask", json={"text": "x7" * 999})).status_code == 413


async def test_a_disconnect_stops_running_and_queued_work(http, runner, monkeypatch):
    create = runner.createChatStream
    monkeypatch.setattr(
        runner, "createChatStream", lambda given, **more: create(given | ENDLESS, **more)
    )

    async with http.stream("POST", "/ask", json={"text": "hello"}) as running:
        pieces = running.aiter_text()
        assert await anext(pieces)
        async with http.stream("POST", "/ask", json={"text": "hello"}):
            await until(runner, lambda now: now.queuedStreams == 1)
        await until(runner, lambda now: (now.activeStreams, now.queuedStreams) == (1, 0))
        await pieces.aclose()
    await until(runner, lambda now: now.activeStreams == 0)
