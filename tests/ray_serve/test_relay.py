"""The gateway and a real runner in one process. Only Ray's transport is stood in for."""

import asyncio
import json
from contextlib import aclosing

import httpx2
import pytest
import pytest_asyncio
from ray.exceptions import ActorDiedError
from ray.serve.exceptions import BackPressureError

from llamarunner import OptionError
from llamarunner.integrations.ray._calls import HttpCall, replies_to
from llamarunner.integrations.ray._gateway import _keys_here, gateway_app
from llamarunner.server import create_app
from llamarunner.server._http.settings import Settings
from tests.server.process import ENDLESS, HELLO, events_of, message_of
from tests.support.running import generate, until

CHAT = "/v1/chat/completions"


class Replica:
    def __init__(self, app):
        self._app = app
        self.sessions = []
        self.failure, self.replies_before_failure = None, 0

    async def ask(self, call, session):
        self.sessions.append(session)
        async with aclosing(replies_to(call, self._app)) as replies:
            for _ in range(self.replies_before_failure):
                yield await anext(replies)
            if self.failure:
                raise self.failure
            async for messages in replies:
                yield messages


@pytest_asyncio.fixture
async def runner(start):
    return await start()


@pytest.fixture
def models(runner):
    return Replica(create_app(runner))


@pytest_asyncio.fixture
async def client(models, tmp_path):
    (tmp_path / "keys").write_text("# ours\nfiled\n")
    settings = Settings(api_keys=["given"], cors_origins=["http://page"], max_body_bytes=1000)
    app = gateway_app(models.ask, settings, str(tmp_path / "keys"))
    async with httpx2.AsyncClient(
        transport=httpx2.ASGITransport(app), base_url="http://test", headers={"x-api-key": "filed"}
    ) as client:
        yield client


async def test_replies_are_the_runners(client, runner):
    expected = (await generate(runner, "hello", 8)).text
    body = {"prompt": "hello", "n_predict": 8, "temperature": 0}
    assert (await client.post("/completion", json=body)).json()["content"] == expected
    streamed = await client.post("/completion", json=body | {"stream": True})
    assert "".join(event["content"] for event in events_of(streamed.text)) == expected
    assert "messages" in message_of(await client.post(CHAT, json={"messages": 7}), 400)


async def test_a_replica_keeps_the_gateways_keys_apart(client):
    async def is_cached(key, **fields):
        body = {"prompt": "Do not forget: my locker code is 4821.", "n_predict": 1} | fields
        reply = await client.post("/completion", json=body, headers={"x-api-key": key})
        return reply.json()["timings"]["cache_n"] > 0

    assert [await is_cached(key) for key in ("given", "filed", "filed")] == [False, False, True]
    assert not await is_cached("filed", cache_salt="salt")


async def test_a_foreign_host_learns_no_path(client, models, runner):
    models._app = create_app(runner, adapters={"/private/style.gguf": 0})
    for host, path in (("test", "/private/style.gguf"), ("rebound.test", "style.gguf")):
        assert (await client.get("/lora-adapters", headers={"host": host})).json()[0][
            "path"
        ] == path


async def test_the_gateway_serves_the_playground_itself(client, models):
    assert (await client.get("/")).headers["content-type"].startswith("text/html")
    assert models.sessions == []


async def test_guards_act_before_anything_is_routed(client, models):
    message_of(await client.post(CHAT, headers={"x-api-key": "wrong"}), 401)
    message_of(await client.get("/props", headers={"origin": "http://other"}), 403)
    message_of(await client.post(CHAT, content=b" " * 1001), 413)
    message_of(await client.post(CHAT, content=b"{"), 400)
    message_of(await client.get("/nothing"), 404)
    assert "each request" in message_of(await client.post("/lora-adapters", json=[]), 501)
    assert "one replica" in message_of(await client.post("/slots/0?action=erase"), 501)
    assert "ray_llamacpp" in message_of(await client.get("/metrics"), 501)
    assert models.sessions == []


async def test_who_may_pass(client):
    assert (await client.get("/health", headers={"x-api-key": ""})).is_success
    reply = await client.get("/props", headers={"x-api-key": "given", "origin": "http://page"})
    assert reply.raise_for_status().headers["access-control-allow-origin"] == "http://page"


async def test_a_session_header_outranks_the_content(client, models):
    body = {"messages": HELLO, "max_tokens": 1}
    await client.post(CHAT, json=body)
    await client.post(CHAT, json=body, headers={"X-Session-Id": "mine"})
    assert [len(models.sessions[0]), models.sessions[1]] == [64, "mine"]


@pytest.mark.parametrize("failure", [BackPressureError(1, 1), ActorDiedError()])
async def test_rays_failures_ask_for_a_retry(client, models, failure):
    models.failure = failure
    reply = await client.post(CHAT, json={"messages": HELLO})
    message_of(reply, 503)
    assert reply.headers["retry-after"] == "1"


async def test_a_lost_replica_is_a_streams_last_event(client, models):
    models.failure, models.replies_before_failure = ActorDiedError(), 2
    reply = await client.post("/completion", json=ENDLESS | {"stream": True})
    first, *_, last = events_of(reply.text)
    assert (first["stop"], last["error"]["code"]) == (False, 503)


@pytest.mark.parametrize("streams", [False, True])
async def test_cancelling_a_call_stops_the_runner(runner, streams):
    call = HttpCall("POST", "/completion", body=json.dumps(ENDLESS | {"stream": streams}).encode())

    async def read():
        async for _ in replies_to(call, create_app(runner)):
            pass

    reading = asyncio.create_task(read())
    await until(runner, lambda metrics: metrics.activeStreams == 1)
    reading.cancel()
    await until(runner, lambda metrics: metrics.activeStreams == 0)


@pytest.mark.parametrize(("text", "message"), [(None, "cannot read"), ("# \n", "holds no key")])
def test_a_gateway_without_its_keys_does_not_start(tmp_path, text, message):
    if text:
        (tmp_path / "keys").write_text(text)
    with pytest.raises(OptionError, match=f"api_key_file: .*{message}"):
        gateway_app(None, Settings(), str(tmp_path / "keys"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_key_file_saved_on_windows_gives_the_same_keys(tmp_path, encoding):
    (tmp_path / "keys").write_text("one\n# two\nthree\n", encoding, newline="\r\n")
    assert _keys_here(str(tmp_path / "keys")) == ["one", "three"]
