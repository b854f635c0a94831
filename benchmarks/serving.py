"""Our server or llama-server in a process of its own, and a client that costs little."""

import asyncio
import json
import re
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx2

from benchmarks.peers import engine_program
from llamarunner._host.cpus import default_thread_count

# Without caching or guessing, every round computes the same.
FIELDS = {"seed": 1, "ignore_eos": True, "cache_prompt": False, "speculation": False}


@contextmanager
def serving(*flags: object) -> Iterator[int]:
    """Gives its port."""
    command = [sys.executable, "-m", "llamarunner", "serve", "--port", "0", *map(str, flags)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            listening, ready = process.stderr.readline(), process.stderr.readline()
            if not ready.startswith(("loaded", "serving")):
                raise RuntimeError(listening + ready)
            yield int(listening.rpartition(":")[2])
        finally:
            process.terminate()


@contextmanager
def llama_server(model: Path, *flags: object) -> Iterator[tuple[str, int]]:
    """Gives its URL and its process's id."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    command = [engine_program("llama-server"), "-m", model, "--host", "127.0.0.1", "--port", port]
    command += ["-t", default_thread_count(), "-c", 8192, *flags]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}

    def is_ready() -> bool:
        with suppress(httpx2.HTTPError):
            return httpx2.get(f"{url}/health", trust_env=False).is_success
        return False

    with subprocess.Popen(list(map(str, command)), **quiet) as process:
        try:
            while not is_ready():
                if process.poll() is not None:
                    raise RuntimeError(f"this did not start: {' '.join(process.args)}")
                time.sleep(0.01)
            yield url, process.pid
        finally:
            process.kill()


async def chat(port: int, streams: bool, fields: dict[str, Any]) -> int:
    """Returns how many tokens were generated. It is bare, as it shares the server's cores."""
    body = json.dumps(fields | {"stream": streams})
    headers = f"Host: localhost\r\nConnection: close\r\nContent-Length: {len(body)}\r\n"
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(f"POST /v1/chat/completions HTTP/1.1\r\n{headers}\r\n{body}".encode())
    reply = await reader.read()
    writer.close()
    return int(re.search(rb'"predicted_n":(\d+)', reply)[1])
