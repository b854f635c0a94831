"""Starts a contestant, and gives it tasks."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import psutil

from benchmarks.memory import peak_mebibytes
from benchmarks.peers import binding_python, engine_program
from llamarunner._cpus import default_thread_count

from .report import BINDING, SANDBOXED, SERVER, TUNED_SERVER
from .tasks import Task


class Contestant:
    def __init__(self, name: str, model: Path, context: dict[str, Any]) -> None:
        python, kind, settings = sys.executable, "llamarunner", {"context": context}
        if name == SANDBOXED:
            settings |= {"sandbox": True}
        elif name == BINDING:
            python, kind = str(binding_python()), "binding"
        elif name in (SERVER, TUNED_SERVER):
            tuning = ["--spec-type", "ngram-simple"] if name == TUNED_SERVER else []
            kind, settings = "server", {"command": [str(engine_program("llama-server")), *tuning]}
        arguments = (kind, model, default_thread_count(), json.dumps(settings))
        command = [python, str(Path(__file__).with_name("driver.py")), *map(str, arguments)]
        self._kind = kind
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def perform(self, task: Task) -> dict[str, Any]:
        self._process.stdin.write(json.dumps(task).encode() + b"\n")
        self._process.stdin.flush()
        return json.loads(self._process.stdout.readline())

    def peak_memory(self) -> float:
        driver = psutil.Process(self._process.pid)
        # The server's driver is only its client.
        counted = driver.children() + ([] if self._kind == "server" else [driver])
        return sum(peak_mebibytes(process.pid) for process in counted)

    def close(self) -> None:
        self._process.communicate()
