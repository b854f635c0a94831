"""`transport`, under the real clients. No socket is involved."""

import threading

import anthropic
import anyio
import httpx2
import openai
import pydantic
import pytest

from llamarunner import sync
from llamarunner.server import transport
from llamarunner.server._http import events
from llamarunner.testing import FakeCall, FakeRunner
from tests.server.process import EMBEDDER, ENDLESS, wait_for

ASKED = {
    "model": "local",
    "messages": [{"role": "user", "content": "What is the capital of France?"}],
}
FOR_EVER = ASKED | {"stream": True, "extra_body": {"ignore_eos": True, "context_overflow": "shift"}}
URL = "http://llamarunner.invalid"


class City(pydantic.BaseModel):
    name: str


def blocking(runner):
    http = openai.DefaultHttpxClient(transport=transport(runner))
    return openai.OpenAI(api_key="none", base_url=f"{URL}/v1", http_client=http, max_retries=0)


def waiting(runner):
    http = openai.DefaultAsyncHttpxClient(transport=transport(runner))
    return openai.AsyncOpenAI(api_key="none", base_url=f"{URL}/v1", http_client=http, max_retries=0)


@pytest.fixture
def runner(tiny):
    with sync.load(tiny, n_ctx=512, n_threads=1) as runner:
        yield runner


def is_idle(runner):
    return runner.metrics().activeStreams == 0


def test_a_real_model_answers_both_packages(smol):
    with sync.load(smol, n_threads=1) as runner:
        client = blocking(runner)
        said = client.chat.completions.create(**ASKED, temperature=0, max_tokens=9)
        assert "Paris" in said.choices[0].message.content
        typed = client.chat.completions.parse(**ASKED, response_format=City, max_tokens=30)
        assert isinstance(typed.choices[0].message.parsed, City)
        http = anthropic.DefaultHttpxClient(transport=transport(runner))
        other = anthropic.Anthropic(api_key="none", base_url=URL, http_client=http)
        with other.messages.stream(**ASKED, max_tokens=9, extra_body={"temperature": 0}) as stream:
            assert "".join(stream.text_stream) == said.choices[0].message.content


def test_embeddings():
    with sync.load(EMBEDDER, n_threads=1) as runner:
        [row] = blocking(runner).embeddings.create(model="local", input=["a cat"]).data
        assert row.embedding == pytest.approx(runner.embed(["a cat"])[0].tolist())


def test_a_fake_runner_serves_tool_calls():
    tool = {"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}}}
    client = blocking(FakeRunner([FakeCall("weather", city="Paris")]))
    [call] = client.chat.completions.create(**ASKED, tools=[tool]).choices[0].message.tool_calls
    assert (call.function.name, call.function.arguments) == ("weather", '{"city": "Paris"}')


def test_an_endless_reply_streams_until_the_loop_is_left(runner):
    with blocking(runner).chat.completions.create(**FOR_EVER) as stream:
        for number, _ in enumerate(stream):
            if number == 20:
                break
        assert not is_idle(runner)
    wait_for(lambda: is_idle(runner))


@pytest.mark.parametrize("loop", ["asyncio", "trio"])
@pytest.mark.parametrize("streams", [True, False])
def test_cancelling_a_task_stops_the_model(runner, loop, streams):
    async def ask():
        reply = await waiting(runner).chat.completions.create(**FOR_EVER | {"stream": streams})
        async with reply:
            async for _ in reply:
                pass

    async def main():
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(ask)
            while is_idle(runner):
                await anyio.sleep(0.005)
            tasks.cancel_scope.cancel()

    anyio.run(main, backend=loop)
    wait_for(lambda: is_idle(runner))


def test_a_timeout_stops_the_model(runner):
    with pytest.raises(openai.APITimeoutError):
        blocking(runner).chat.completions.create(**FOR_EVER | {"stream": False}, timeout=0.2)
    wait_for(lambda: is_idle(runner))


def test_a_reader_that_stalls_gets_an_error_and_not_half_a_reply(runner, monkeypatch):
    monkeypatch.setattr(events, "MAX_WRITE_SECONDS", 0.1)
    client = httpx2.Client(transport=transport(runner), base_url=URL)
    with client.stream("POST", "/completion", json=ENDLESS | {"stream": True}) as response:
        wait_for(lambda: is_idle(runner))
        with pytest.raises(httpx2.ReadError, match="ended the reply early"):
            response.read()


def test_one_transport_serves_threads_and_refusals(runner):
    client = httpx2.Client(transport=transport(runner, api_keys=["key"]), base_url=URL)
    request, texts = {"prompt": "hello", "n_predict": 9, "temperature": 0}, []

    def ask():
        reply = client.post("/completion", json=request, headers={"X-Api-Key": "key"})
        texts.append(reply.json()["content"])

    threads = [threading.Thread(target=ask) for _ in range(6)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert texts == [texts[0]] * 6
    assert client.post("/completion", json=request).status_code == 401
