"""Starts a worker, and says why it ended."""

import os
import socket
import subprocess

import msgspec

from ..._errors import LlamaError, SandboxError, WorkerCrashedError
from ..._host.helpers import helper_command, helper_environment, launcher_variables
from ..._host.processes import Helper, violent_end
from .messages import EXIT_OUT_OF_MEMORY, EXIT_UNCONFINED, Settings

_WITHOUT_CONFINEMENT = '; sandbox="process" isolates crashes without it, and so does --isolate'
# What Python needs to start, and what changes how the engine computes.
_INHERITED = (
    "LD_LIBRARY_PATH",
    "PYTHONHOME",
    "SYSTEMROOT",
    "TZ",
    "OMP_WAIT_POLICY",
    "GOMP_SPINCOUNT",
    "LLAMARUNNER_KERNELS",
    "LLAMARUNNER_PLAIN_POSIX",
)


def _environment(settings: Settings) -> dict[str, str]:
    environment = helper_environment()
    if settings.confined:
        # With TZ unset, glibc looks at the file again whenever it is asked for the time.
        kept = {name: environment[name] for name in _INHERITED if name in environment}
        environment = {"TZ": ":/etc/localtime"} | kept | launcher_variables()
    if settings.memory_limit_mib:
        environment["MALLOC_ARENA_MAX"] = "1"  # each further arena reserves 64 MiB of the limit
    return environment


def start_process(settings: Settings, link: socket.socket) -> Helper:
    """Linux kills the worker when the calling thread ends."""
    arguments = [msgspec.json.encode(settings).decode(), str(link.fileno()), str(os.getpid())]
    return Helper(
        [*helper_command("worker"), *arguments],
        link=link,
        memory_bytes=settings.memory_limit_mib and settings.memory_limit_mib << 20,
        bufsize=0,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd="/",
        env=_environment(settings),
    )


def printable(text: str, limit: int = 2000) -> str:
    """A worker's words, which could otherwise drive the terminal that shows them."""
    return "".join(each if each.isprintable() else " " for each in text[:limit]).strip()


def cause_of_death(settings: Settings, status: int, output: bytes) -> LlamaError:
    last_words = printable(output.decode(errors="replace").strip().rpartition("\n")[2])
    if status == EXIT_UNCONFINED:
        advice = _WITHOUT_CONFINEMENT if settings.confined else ""
        return SandboxError(f"the worker cannot be confined: {last_words}{advice}")
    if status == EXIT_OUT_OF_MEMORY:
        cause = "ran out of memory"
    else:
        cause = violent_end(status) or f"exited with status {status}"
    if settings.memory_limit_mib:
        cause += f" under its memory limit of {settings.memory_limit_mib} MiB"
    return WorkerCrashedError(f"the worker {cause}" + (f": {last_words}" if last_words else ""))
