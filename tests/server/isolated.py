"""Installs other people's clients, and runs one beside its servers with nothing else in reach."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from benchmarks.isolation import has_only_loopback, run_on_loopback
from llamarunner._models import resolve_with_companions
from tests.server.process import command, running
from tests.support.platforms import linux_only

MARKS = [
    pytest.mark.heavy,
    pytest.mark.timeout(3600),
    linux_only("network namespaces"),
]
SCRIPTS = Path(__file__).with_name("frameworks")
# The namespace is new, so every port is free.
_FIRST_PORT = 8080
_NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "LANGSMITH_TRACING": "false",
    "OTEL_SDK_DISABLED": "true",
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
}


def pip_install(folder, *packages):
    """Gives the Python of a new environment."""
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/pip", "install", "--quiet", *packages], check=True)
    return folder / "bin/python"


def npm_install(folder, *packages):
    quiet = ("--no-audit", "--no-fund", "--no-update-notifier", "--ignore-scripts")
    subprocess.run(["npm", "install", "--prefix", folder, *quiet, *packages], check=True)


def serve(model, *flags):
    """A server's command. Its model is fetched now, as it cannot be later."""
    path, projector, _ = resolve_with_companions(model, projector=True, draft=False)
    return command("-m", path, "-t", 1, *(("--mmproj", projector) if projector else ()), *flags)


def serve_script(model, prompts, *replies):
    """The command of scripted_server.py."""
    return [sys.executable, "-m", "tests.server.scripted_server", model, prompts, *replies]


def url(index=0):
    """Of the server at this place among those of `run_client`."""
    return f"http://127.0.0.1:{_FIRST_PORT + index}/v1"


def run_client(client, servers, home, *, status=0, **variables):
    """Gives what the client printed. It must end with `status`, and no server may ignore a field.

    Each server's URL is in the variable of its name. The client inherits only `PATH`, so that it
    finds no key and no other server.
    """
    urls = {name: url(index) for index, name in enumerate(servers)}
    env = _NO_TELEMETRY | urls | {"PATH": os.environ["PATH"], "HOME": home} | variables
    job = {"client": client, "servers": list(servers.values()), "env": env, "expected": status}
    result = run_on_loopback(
        [sys.executable, "-m", __name__],
        input=json.dumps(job, default=str),
        stdout=subprocess.PIPE,
        text=True,
        cwd=Path(__file__).parents[2],
    )
    print(result.stdout)
    assert result.returncode == 0
    return result.stdout


def _inside(client, servers, env, expected):
    assert has_only_loopback()
    with ExitStack() as stack:
        started = [
            stack.enter_context(running([*server, "--port", str(port)]))
            for port, server in enumerate(servers, _FIRST_PORT)
        ]
        status = subprocess.run(
            client, env=env, cwd=env["HOME"], stdin=subprocess.DEVNULL
        ).returncode
        logs = "".join(server.log for server in started)
        print(logs, file=sys.stderr)
    assert status == expected, "the client failed"
    assert "ignoring" not in logs, "a server ignored a field"


if __name__ == "__main__":
    _inside(**json.load(sys.stdin))
