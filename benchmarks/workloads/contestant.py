"""Starts a contestant, and gives it tasks."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.peers import binding_python
from benchmarks.serving import llama_server
from llamarunner._host.cpus import default_thread_count

from .tasks import Task

OURS, SERVER, BINDING = "llamarunner", "llama-server", "llama-cpp-python"


@dataclass
class Contestant:
    driver: subprocess.Popen[bytes]
    pid: int
    """Of the process that holds the model."""

    def perform(self, task: Task) -> dict[str, Any]:
        self.driver.stdin.write(json.dumps(task).encode() + b"\n")
        self.driver.stdin.flush()
        return json.loads(self.driver.stdout.readline())


@contextmanager
def started(program: str, model: Path, server_flags: str = "") -> Iterator[Contestant]:
    """It has loaded the model, and has answered once."""
    python = binding_python() if program == BINDING else sys.executable
    with ExitStack() as stack:
        target, pid = model, None
        if program == SERVER:
            target, pid = stack.enter_context(llama_server(model, *server_flags.split()))
        command = [
            python,
            Path(__file__).with_name("driver.py"),
            program,
            target,
            str(default_thread_count()),
        ]
        pipe = subprocess.PIPE
        driver = stack.enter_context(subprocess.Popen(command, stdin=pipe, stdout=pipe))
        stack.callback(driver.kill)
        contestant = Contestant(driver, pid or driver.pid)
        hello = {"messages": [{"role": "user", "content": "Hello."}], "tokens": 8}
        contestant.perform({"requests": [hello]})
        yield contestant
