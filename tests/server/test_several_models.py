"""One server with several models: routing, loading, unloading and crashes."""

import asyncio
import os
import shutil
import subprocess
from contextlib import contextmanager

import openai
import psutil
import pytest

from tests.server.process import (
    EMBEDDER,
    ENDLESS,
    HELLO,
    command,
    message_of,
    running,
    serving_several,
    wait_for,
)
from tests.support.running import generate

GREEDY = {"prompt": "hello", "n_predict": 8, "temperature": 0}


@pytest.fixture(scope="module")
def trio(hybrid, gemma4, experts):
    return {"hybrid": hybrid, "window": gemma4, "experts": experts}


@pytest.fixture(scope="module")
def _server(trio):
    with serving_several(trio, "--models-max", 2, "--max-queue", 2, "-np", 2) as server:
        yield server


@pytest.fixture
def server(_server, trio):
    for name in trio:
        _server.post("/api/generate", model=name, keep_alive=0, stream=False)
    wait_for(lambda: _server.loaded() == [])
    return _server


def use(server, *names):
    return [server.post("/completion", model=name, **GREEDY) for name in names]


@contextmanager
def busy(server, name):
    with server.send("/completion", ENDLESS | {"model": name}) as connection:
        wait_for(lambda: server.get(f"/health?model={name}")["slots_processing"])
        yield connection


async def test_each_reply_is_from_the_model_that_it_names(server, trio, start):
    texts = set()
    for name, path in trio.items():
        expected = await generate(await start(path), budget=8)
        [reply] = use(server, name)
        assert (reply["model"], reply["content"]) == (name, expected.text)
        texts.add(expected.text)
    assert len(texts) == 3
    chat = {"model": "experts", "messages": HELLO, "max_tokens": 1, "stream": False}
    for path in ("/v1/chat/completions", "/v1/messages", "/api/chat"):
        assert server.post(path, **chat)["model"] == "experts"
    assert (
        server.post("/v1/responses", model="window", input="a", max_tokens=1)["model"] == "window"
    )


def test_listing_and_asking_about_models_loads_none(server, trio):
    with server.openai() as client:
        assert [each.id for each in client.models.list()] == list(trio)
        assert client.models.retrieve("window").status == {"value": "unloaded"}
        with pytest.raises(openai.NotFoundError):
            client.models.retrieve("other")
    assert server.post("/api/show", model="hybrid:latest")["details"]["family"] == "qwen35"
    assert server.get("/health") == {"status": "ok", "slots_idle": 6, "slots_processing": 0}
    assert (list(server.metrics()), server.loaded()) == (["llamarunner:errors_total"], [])
    assert psutil.Process(server.process.pid).children() == []


def test_only_configured_models_can_be_named(server, trio, tiny):
    for name in (str(tiny), str(trio["hybrid"]), "owner/repo", "../hybrid", "Hybrid"):
        assert "has hybrid, window, experts" in server.refusal("/completion", 404, model=name)
    for missing in ({}, {"model": ""}, {"model": 7}):
        assert "model: is required" in server.refusal("/completion", prompt="a", **missing)
    assert "model: is required" in message_of(server.http.get("/props"), 400)
    assert server.loaded() == []


def test_the_least_recently_used_makes_room(server):
    use(server, "hybrid", "window", "hybrid", "experts")
    assert server.loaded() == ["hybrid", "experts"]
    text = server.http.get("/metrics").text
    assert 'llamacpp:tokens_predicted_total{model="hybrid"} 16\n' in text
    assert "llamacpp:tokens_predicted_total 8\n" in server.http.get("/metrics?model=experts").text


def test_a_live_request_keeps_its_model_and_the_next_waits_its_turn(server):
    with busy(server, "hybrid") as oldest:
        use(server, "window", "experts")
        assert server.loaded() == ["hybrid", "experts"]
        with (
            busy(server, "experts"),
            server.send("/completion", GREEDY | {"model": "window"}) as waiting,
        ):
            # The older of the two is drained, so a request for it waits. The other goes on.
            use(server, "experts")
            with server.send("/completion", GREEDY | {"model": "hybrid"}) as later:
                use(server, "experts")
                assert server.loaded() == ["hybrid", "experts"]
                assert server.get("/health?model=hybrid")["slots_processing"] == 1
                oldest.close()
                assert waiting.recv(99).startswith(b"HTTP/1.1 200")
                assert later.recv(99).startswith(b"HTTP/1.1 200")


def test_a_waiter_that_leaves_ends_the_draining(server):
    with busy(server, "hybrid"), busy(server, "window"):
        with server.send("/completion", GREEDY | {"model": "experts"}):
            use(server, "window")
        use(server, "hybrid")
        assert server.loaded() == ["hybrid", "window"]


def test_one_models_full_queue_leaves_the_others_open(server):
    with server.send("/completion", ENDLESS | {"model": "hybrid", "n": 4}):
        server.wait_for_load(2, 2)
        assert "queue is full" in server.refusal("/completion", 503, model="hybrid", **GREEDY)
        use(server, "window")


def test_a_crashed_worker_leaves_the_other_models_alone(server):
    process = psutil.Process(server.process.pid)
    [before] = use(server, "hybrid")
    [worker] = process.children()
    with busy(server, "hybrid") as doomed, busy(server, "window"):
        worker.kill()
        assert doomed.recv(99).startswith(b"HTTP/1.1 500")
        assert server.get("/health")["status"] == "ok"
        assert use(server, "hybrid")[0]["content"] == before["content"]
        assert server.get("/health?model=window")["slots_processing"] == 1


def test_idle_models_are_unloaded_and_a_lone_one_only_if_asked(tiny):
    with running(command("-m", tiny, "-t", 1, "--keep-alive", "50ms")) as server:
        wait_for(lambda: server.loaded() == [])
        assert (server.is_ready(), server.get("/props")["is_sleeping"]) == (True, True)
        with server.send("/completion", ENDLESS):
            wait_for(server.loaded)
        wait_for(lambda: server.loaded() == [])
        assert use(server, "any")[0]["model"] == str(tiny)


def test_a_model_that_no_longer_loads_fails_alone(tiny, tmp_path):
    with serving_several({"kept": tiny, "lost": shutil.copy(tiny, tmp_path)}) as server:
        os.remove(lost := tmp_path / tiny.name)
        message = server.refusal("/completion", 500, model="lost", **GREEDY)
        assert (str(lost) in message, str(lost) in server.log) == (False, True)
        use(server, "kept")
        shutil.copy(tiny, lost)
        use(server, "lost")


def test_a_wrong_name_or_a_broken_file_stops_the_start(tiny, tmp_path):
    (tmp_path / "broken.gguf").write_bytes(tiny.read_bytes()[:999])
    for name in ("missing.gguf", "broken.gguf"):
        flags = command("-m", tiny, "-m", tmp_path / name)
        result = subprocess.run(flags, capture_output=True, text=True, timeout=120)
        assert (result.returncode, name in result.stderr) == (1, True), result.stderr


async def test_a_service_that_embeds_and_answers_keeps_both_loaded(smol):
    with serving_several({"chat": smol, "embed": EMBEDDER}, "--models-memory", 900) as server:
        async with server.openai(openai.AsyncOpenAI) as client:
            vectors, _ = await asyncio.gather(
                client.embeddings.create(model="embed", input="a pelican"),
                client.chat.completions.create(model="chat", messages=HELLO, max_tokens=2),
            )
        assert (vectors.model, len(vectors.data[0].embedding)) == ("embed", 384)
        loaded = server.get("/api/ps")["models"]
        assert [each["context_length"] for each in loaded] == [8192, 512]
        assert sum(each["size"] for each in loaded) <= 900 << 20
