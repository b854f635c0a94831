"""Starting, stopping and recovering."""

import signal
import socket
import stat
import subprocess
import sys
from contextlib import ExitStack

import psutil
import pytest

from tests.server.process import (
    ENDLESS,
    command,
    events_of,
    message_of,
    running,
    serving,
    wait_for,
)
from tests.support.platforms import SANDBOX_FLAG, posix_only
from tests.support.running import run_python
from tests.support.signals import interrupt, terminate


def _failure(*flags):
    result = subprocess.run(command(*flags), capture_output=True, text=True, timeout=120)
    assert "Traceback" not in result.stderr
    return result.returncode, result.stderr.splitlines()[-1]


def _last_event(response):
    return events_of(response.read().decode())[-1]


@posix_only("Unix sockets in Python")
def test_llama_servers_flags_on_a_unix_socket(tiny, tmp_path_factory):
    path = tmp_path_factory.mktemp("s") / "a.sock"
    with socket.socket(socket.AF_UNIX) as abandoned:
        abandoned.bind(str(path))
    template = path.with_name("template.jinja")
    template.write_text("{{ greeting }} {{ messages[0].content }}")
    flags = "-c 300 -np 3 -t 1 -b 64 -ub 32 -ngl 0 -fa on --cache-type-k q8_0 --cache-type-v q8_0"
    flags += (
        ' --embeddings --jinja --no-warmup --context-shift --chat-template-kwargs {"greeting":1}'
    )
    arguments = command("-hf", tiny, "--host", path, "--chat-template-file", template)
    with running(arguments + flags.split()) as server:
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        props = server.get("/props")
        assert (props["total_slots"], props["default_generation_settings"]["n_ctx"]) == (3, 300)
        messages = [{"role": "user", "content": "a"}]
        assert server.post("/apply-template", messages=messages) == {"prompt": "1 a"}
        reply = server.post("/completion", prompt="a", n_predict=310, ignore_eos=True)
        assert (reply["tokens_predicted"], reply["truncated"]) == (310, True)
        assert "--metrics" in message_of(server.http.get("/metrics"), 501)
        assert "in use" in _failure("-m", tiny, "--host", path)[1]
        interrupt(server.process)
        assert server.process.wait(120) == 0
    assert not path.exists()


def test_failures_to_start_are_one_line(tiny, tmp_path):
    (tmp_path / "a.gguf").write_text("<html>")
    status, line = _failure("-m", tmp_path / "a.gguf")
    assert status == 1
    assert "a.gguf" in line
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        status, line = _failure("-m", tiny, "--port", port)
    assert status == 1
    assert f"cannot listen on 127.0.0.1:{port}" in line
    assert _failure("-m", tiny, "--api-key", "")[0] == 2


def test_a_missing_extra_is_named():
    result = run_python(
        """
        import sys
        sys.modules["starlette"] = None
        from llamarunner._cli import main
        main()
        import llamarunner.server
        """,
        *("serve", "-m", "any"),
    )
    assert result.stderr.count("install llamarunner's server extra\n") == 2


@pytest.mark.parametrize("is_stopped", [False, True])
def test_it_answers_503_while_loading(tiny, is_stopped):
    # The model arrives through a pipe, so loading lasts as long as the test likes.
    source = """
import anyio
from llamarunner.server import _hosting
from llamarunner.server._http.service import Service
from llamarunner.server._http.settings import Settings
from llamarunner.server._pool.pool import ModelPool, served_models
from llamarunner.server._pool.spec import ModelSpec
with _hosting.listening("127.0.0.1", 0) as listeners:
    print("listening on http://%s:%d" % listeners[0].getsockname(), flush=True)
    pool = ModelPool(served_models([ModelSpec(0, "piped", options={"context": {"nThreads": 1}})]))
    anyio.run(_hosting.host, Service(Settings(), pool), listeners, pool.start, 30)
"""
    started = running([sys.executable, "-c", source], ready=False, stdin=subprocess.PIPE)
    with started as server, server.process.stdin as pipe:
        assert message_of(server.http.get("/health"), 503) == "Loading model"
        assert server.refusal("/completion", 503, prompt="a") == "Loading model"
        if is_stopped:
            terminate(server.process)
            wait_for(server.is_deaf)
            pipe.close()
            assert server.process.wait(120) == 0
        else:
            pipe.write(tiny.read_bytes())
            pipe.close()
            wait_for(server.is_ready)


def test_sigterm_drains_and_a_second_signal_ends_the_rest(tiny):
    # So long a context that the blocker never shifts it, which would let the others go first.
    with serving(tiny, "-np", 1, "-c", 60_000, "--drain-seconds", 999) as server:
        blocker = server.send("/completion", ENDLESS)
        server.wait_for_load(1)
        with blocker, server.send("/completion", {"prompt": "a", "n_predict": 5}) as waiting:
            server.wait_for_load(1, 1)
            with server.send("/completion", ENDLESS) as last:
                server.wait_for_load(1, 2)
                terminate(server.process)
                wait_for(server.is_deaf)
                blocker.close()
                with waiting.makefile("rb") as reply:
                    assert b'"stop":true' in reply.read()
                assert server.process.poll() is None
                terminate(server.process)
                assert last.recv(99).startswith(b"HTTP/1.1 503")
        assert server.process.wait(120) == 0


FEW_DESCRIPTORS = """
import resource, sys
from llamarunner._cli import main
from llamarunner.server import _hosting
resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40))
_hosting.MAX_STALL_SECONDS, _hosting._SECONDS_BETWEEN_WARNINGS = 1, 9999
sys.exit(main())
"""


@posix_only("limit on descriptors")
def test_idle_connections_that_use_up_the_descriptors_cost_one_line_and_are_dropped(tiny):
    arguments = [sys.executable, "-c", FEW_DESCRIPTORS, "serve", "-m", tiny, "-t", "1", "--port=0"]
    with running(arguments) as server, ExitStack() as stack:
        server.process.send_signal(signal.SIGSTOP)  # so that they all arrive at once
        idle = [
            stack.enter_context(socket.create_connection(server.address, timeout=120))
            for _ in range(50)
        ]
        idle[0].sendall(b"GET /heal")
        server.process.send_signal(signal.SIGCONT)
        assert [each.recv(1) for each in idle] == [b""] * 50
        assert server.post("/completion", prompt="a", n_predict=2)["tokens_predicted"] == 2
        assert server.log.count("Too many open files") == 1


def test_the_drain_has_a_limit(tiny):
    with serving(tiny, "--drain-seconds", 0) as server:
        with server.http.stream("POST", "/completion", json=ENDLESS | {"stream": True}) as response:
            terminate(server.process)
            assert _last_event(response)["error"]["code"] == 503
        assert server.process.wait(120) == 0


def test_a_crashed_worker_fails_its_requests_and_is_replaced(tiny):
    greedy = {"prompt": "hello", "temperature": 0, "n_predict": 9}
    with serving(tiny, SANDBOX_FLAG) as server:
        before = server.post("/completion", **greedy)["content"]
        [worker] = psutil.Process(server.process.pid).children()
        with (
            server.send("/completion", ENDLESS) as whole,
            server.http.stream("POST", "/completion", json=ENDLESS | {"stream": True}) as streamed,
        ):
            server.wait_for_load(2)
            worker.kill()
            assert _last_event(streamed)["error"]["code"] == 500
            assert whole.recv(99).startswith(b"HTTP/1.1 500")
        assert server.post("/completion", **greedy)["content"] == before
        server.wait_until_idle()
