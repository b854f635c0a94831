"""A client that has not read its reply yet keeps no other model from loading."""

import asyncio
import json

import anyio
import pytest

from llamarunner.server._app import build_app
from llamarunner.server._http import events
from llamarunner.server._http.service import Service
from llamarunner.server._http.settings import Settings
from llamarunner.server._pool.pool import ModelPool, served_models
from llamarunner.server._pool.spec import ModelSpec
from tests.server.process import ENDLESS, HELLO
from tests.support.running import until

SHORT = {"ignore_eos": True, "max_tokens": 8}
CHAT = SHORT | {"messages": HELLO}
TEXT = SHORT | {"prompt": "a"}
OLLAMA = {"options": {"num_predict": 8}}
REQUESTS = {
    "/completion": TEXT,
    "/v1/completions": TEXT | {"n": 2, "echo": True, "logprobs": 1},
    "/infill": SHORT | {"input_prefix": "a", "input_suffix": "b"},
    "/v1/chat/completions": CHAT,
    "/v1/messages": CHAT,
    "/v1/responses": SHORT | {"input": "a"},
    "/api/chat": OLLAMA | {"messages": HELLO},
    "/api/generate": OLLAMA | {"prompt": "a"},
}


@pytest.fixture(autouse=True)
def _patient(monkeypatch):
    monkeypatch.setattr(events, "MAX_WRITE_SECONDS", 9999)


class Client:
    """It reads nothing until `reads` is set."""

    def __init__(self, pool, path, body):
        self.reads, self.has_output, self.messages = asyncio.Event(), asyncio.Event(), []
        self._unsent = [{"type": "http.request", "body": json.dumps(body).encode()}]
        scope = {"type": "http", "method": "POST", "path": path, "headers": []}
        app = build_app(Service(Settings(), pool))
        self.task = asyncio.create_task(app(scope, self._receive, self._send))

    async def _receive(self):
        return self._unsent.pop() if self._unsent else await anyio.sleep_forever()

    async def _send(self, message):
        self.has_output.set()
        await self.reads.wait()
        self.messages.append(message)

    async def status(self):
        self.reads.set()
        await self.task
        assert not self.messages[-1].get("more_body")
        return self.messages[0]["status"]


async def _pool(model):
    options = {"context": {"nThreads": 1, "nCtx": 256}}
    specs = [ModelSpec(str(model), name, options=options, sandbox=False) for name in "ab"]
    await (pool := ModelPool(served_models(specs), most_loaded=1)).start()
    return pool


async def test_a_model_is_released_when_generation_ends(versatile):
    pool = await _pool(versatile)
    loading = asyncio.create_task(pool.run())
    clients = []
    with anyio.fail_after(120):
        for path, body in REQUESTS.items():
            for stream in (True, False):
                clients.append(Client(pool, path, body | {"model": "a", "stream": stream}))
                await clients[-1].has_output.wait()
        assert await Client(pool, "/completion", TEXT | {"model": "b"}).status() == 200
        assert [model.name for model in pool.loaded] == ["b"]
        assert [await client.status() for client in clients] == [200] * len(clients)
    last = b"".join(message.get("body", b"") for message in clients[0].messages).splitlines()[-2]
    assert json.loads(last.removeprefix(b"data: "))["tokens_predicted"] == 8
    loading.cancel()
    await pool.aclose()


async def test_an_endless_stream_still_waits_for_its_reader(tiny):
    pool = await _pool(tiny)
    loading = asyncio.create_task(pool.run())
    client = Client(pool, "/completion", ENDLESS | {"model": "a", "stream": True})
    await client.has_output.wait()
    runner = pool.loaded[0].runner
    await until(runner, lambda now: now.generatedTokens >= 512)
    for _ in range(20):
        await runner.ask("a", max_tokens=64, ignore_eos=True)
    assert (await runner.metrics()).generatedTokens - 20 * 64 < 3 * 256
    client.task.cancel()
    loading.cancel()
    await asyncio.wait([client.task, loading])
    await pool.aclose()
