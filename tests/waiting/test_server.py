"""Clients that stall, ask for much or leave hold up nobody, and /health tells the truth."""

import asyncio
import ctypes
import os
import signal
import socket
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx2
import psutil
import pytest

from llamarunner.server import create_app
from llamarunner.server._http import endpoint, events
from llamarunner.server._llama_server import facts
from tests.sandbox.workers import worker_of
from tests.server.process import ENDLESS, request_bytes, running, serving, wait_for
from tests.support.platforms import SANDBOX, linux_only, not_on_wine, posix_only
from tests.support.running import starter, until
from tests.support.signals import terminate

from .test_large_inputs import WORDS
from .test_templates import SLOW
from .work import chat_of, longest_hold

on_linux = linux_only("/proc and confinement")

IMPATIENT = """
import sys
from llamarunner._cli import main
from llamarunner.server import _hosting
_hosting.MAX_STALL_SECONDS = 1
sys.exit(main())
"""


def client_of(runner, **settings):
    transport = httpx2.ASGITransport(create_app(runner, **settings))
    return httpx2.AsyncClient(transport=transport, base_url="http://app")


def test_stalled_readers_are_dropped_within_a_minute(tiny):
    assert events.MAX_WRITE_SECONDS < 60
    flags = ["serve", "-m", tiny, "-t", "1", "--port", "0", "-np", "2", "--max-queue", "2"]
    with (
        running([sys.executable, "-c", IMPATIENT, *flags, "--metrics"]) as server,
        ExitStack() as stack,
    ):
        for _ in range(4):
            stack.enter_context(
                server.send("/completion", ENDLESS | {"stream": True, "n_probs": 20})
            )
        server.wait_for_load(running=2, waiting=2)
        server.wait_until_idle()
        assert server.post("/completion", prompt="a", n_predict=2)["tokens_predicted"] == 2


async def test_a_mounted_app_gives_up_on_a_stalled_reader_too(start, monkeypatch):
    monkeypatch.setattr(events, "MAX_WRITE_SECONDS", 0.1)
    runner = await start()
    body = request_bytes("/", ENDLESS | {"stream": True}).partition(b"\r\n\r\n")[2]
    unread = [{"type": "http.request", "body": body}]

    async def receive():
        return unread.pop() if unread else await asyncio.Event().wait()

    async def send(message):
        await asyncio.Event().wait()

    scope = {"type": "http", "method": "POST", "path": "/completion", "headers": []}
    await create_app(runner)(scope, receive, send)
    await until(runner, lambda now: now.activeStreams == 0)


def cpu_seconds(server):
    return sum(psutil.Process(server.process.pid).cpu_times()[:2])


@not_on_wine("does not tell another process's CPU time")
def test_a_slow_template_stops_on_disconnect_and_on_sigterm(tiny, tmp_path):
    (template := tmp_path / "slow.jinja").write_text(SLOW)
    with serving(tiny, "--chat-template-file", template, "--drain-seconds", 0) as server:

        def start_slow_request():
            before = cpu_seconds(server)
            connection = server.send("/v1/chat/completions", {"messages": chat_of(9001)})
            wait_for(lambda: cpu_seconds(server) > before + 1.5)
            return connection

        with start_slow_request():
            assert server.get("/health")["status"] == "ok"
            assert server.post("/completion", prompt="a", n_predict=2)["tokens_predicted"] == 2
        before = cpu_seconds(server)
        server.wait_until_idle()
        assert cpu_seconds(server) < before + 1

        with start_slow_request():
            terminate(server.process)
            assert server.process.wait(30) == 0


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("/tokenize", lambda: {"content": WORDS * 30_000, "with_pieces": True}, 200),
        ("/detokenize", lambda: {"tokens": [50] * 400_000}, 200),
        ("/apply-template", lambda: {"messages": chat_of(20_001)}, 200),
        (
            "/completion",
            lambda: {"prompt": "a", "n_predict": 1, "logit_bias": [[50, 0]] * 128_000},
            200,
        ),
        (
            "/completion",
            lambda: {
                "prompt": ["a"] * 50,
                "n_predict": 1,
                "json_schema": {"enum": list(range(10_000))},
            },
            200,
        ),
        ("/v1/embeddings", lambda: {"input": ["a"] * 2048}, 200),
        ("/v1/embeddings", lambda: {"input": WORDS * 250_000}, 400),
        ("/tokenize", lambda: {"content": [""] * 5_000_000}, 400),
    ],
)
async def test_large_requests_barely_hold_the_event_loop(start, path, body, status):
    async with client_of(await start()) as client:
        request = client.build_request("POST", path, json=body())
        async with longest_hold() as held:
            assert (await client.send(request)).status_code == status
    assert held[0] < 0.1


async def test_commas_in_text_are_no_values(start):
    content = '\\",' * 510_000
    async with client_of(await start()) as client:
        reply = await client.post("/tokenize", json={"content": "a", "note": content})
    assert len(reply.json()["tokens"]) == 1


@contextmanager
def engine_thread_stopped(worker):
    """As a debugger would stop it. The worker's other threads go on."""
    seize, interrupt, detach, any_thread = 0x4206, 0x4207, 17, 0x40000000
    tasks = Path(f"/proc/{worker.pid}/task").iterdir()
    [thread] = [int(task.name) for task in tasks if (task / "comm").read_text() == "llamarunner\n"]

    def ptrace(request):
        return ctypes.CDLL(None).ptrace(*map(ctypes.c_long, (request, thread, 0, 0)))

    if ptrace(seize) != 0:
        pytest.skip("this system lets no process trace its child")
    ptrace(interrupt)
    os.waitpid(thread, any_thread)
    try:
        yield
    finally:
        ptrace(detach)


@on_linux
async def test_health_reports_an_engine_that_has_work_but_makes_no_progress(tiny, monkeypatch):
    monkeypatch.setattr(facts, "MAX_STALL_SECONDS", 0.2)
    async with (
        starter(tiny, sandbox=SANDBOX) as start,
        client_of(runner := await start()) as client,
    ):
        await asyncio.sleep(0.3)
        with engine_thread_stopped(worker_of(runner)):
            assert (await client.get("/health")).status_code == 200
            stream = runner.createGenerationStream({"prompt": "a", "maxGeneratedTokens": 2})
            await until(runner, lambda now: now.stalledMs > 200)
            reply = await client.get("/health")
            assert reply.status_code == 503
            assert "no progress" in reply.json()["error"]["message"]
        await stream.text()
        assert (await client.get("/health")).status_code == 200


@on_linux
async def test_health_answers_for_a_worker_that_does_not(tiny, monkeypatch):
    monkeypatch.setattr(endpoint, "MAX_HEALTH_SECONDS", 0.2)
    async with (
        starter(tiny, sandbox=SANDBOX) as start,
        client_of(runner := await start()) as client,
    ):
        worker_of(runner).suspend()
        assert (await client.get("/health")).status_code == 503
        worker_of(runner).resume()
        await runner.info()
        monkeypatch.undo()
        assert (await client.get("/health")).status_code == 200


@posix_only("Unix sockets in Python")
def test_a_draining_server_leaves_its_successors_socket_alone(tiny, tmp_path):
    path = tmp_path / "s.sock"
    with serving(tiny, "--host", path) as old, socket.socket(socket.AF_UNIX) as client:
        client.connect(str(path))
        client.sendall(request_bytes("/completion", ENDLESS))
        old.wait_for_load(1)
        old.process.send_signal(signal.SIGTERM)
        with serving(tiny, "--host", path) as new:
            client.close()
            assert old.process.wait(60) == 0
            assert path.is_socket()
            assert new.is_ready()
