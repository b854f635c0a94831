"""Starts a worker, and says why it ended."""

import os
import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import msgspec

from ... import _native
from ..._errors import LlamaError, SandboxError, WorkerCrashedError
from ..._host.frozen import helper_command, launcher_variables
from .messages import EXIT_OUT_OF_MEMORY, EXIT_UNCONFINED, Settings

_ENTRY = Path(__file__).with_name("entry.py")
_LIBRARIES = ("msgspec", "PIL", "pyseccomp", "typing_extensions")
# What Python needs to start, and what changes how the engine computes.
_INHERITED = (
    "LD_LIBRARY_PATH",
    "PYTHONHOME",
    "TZ",
    "OMP_WAIT_POLICY",
    "GOMP_SPINCOUNT",
    "LLAMARUNNER_KERNELS",
)


def _library_folders() -> list[str]:
    folders: dict[str, None] = {}
    for name in _LIBRARIES:
        if (spec := find_spec(name)) and spec.origin:
            depth = 1 if spec.submodule_search_locations else 0
            folders[str(Path(spec.origin).absolute().parents[depth])] = None
    return list(folders)


def _environment(settings: Settings) -> dict[str, str]:
    environment = dict(os.environ)
    if settings.confined:
        # With TZ unset, glibc looks at the file again whenever it is asked for the time.
        kept = {name: environment[name] for name in _INHERITED if name in environment}
        environment = {"TZ": ":/etc/localtime"} | kept | launcher_variables()
    if settings.memory_limit_mib:
        environment["MALLOC_ARENA_MAX"] = "1"  # each further arena reserves 64 MiB of the limit
    return {name: value for name, value in environment.items() if name != "PYTHONPATH"}


def start_process(settings: Settings, descriptor: int) -> "subprocess.Popen[bytes]":
    """The kernel kills the worker when the calling thread ends."""
    package = os.pathsep.join([str(Path(__file__).parents[2]), os.path.dirname(_native.__file__)])
    # Not -I, which would ignore PYTHONHOME. The working folder is never on a script's path.
    flags = ["-S", "-B"] if sys.dont_write_bytecode else ["-S"]
    arguments = [msgspec.json.encode(settings).decode(), str(descriptor), str(os.getpid())]
    entry = [*flags, str(_ENTRY), package, os.pathsep.join(_library_folders())]
    return subprocess.Popen(
        [*helper_command("worker", entry), *arguments],
        bufsize=0,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        pass_fds=[descriptor],
        cwd="/",
        env=_environment(settings),
        start_new_session=True,  # no terminal, and no Ctrl-C meant for the host
    )


def printable(text: str, limit: int = 2000) -> str:
    """A worker's words, which could otherwise drive the terminal that shows them."""
    return "".join(each if each.isprintable() else " " for each in text[:limit]).strip()


def cause_of_death(settings: Settings, status: int, output: bytes) -> LlamaError:
    last_words = printable(output.decode(errors="replace").strip().rpartition("\n")[2])
    if status == EXIT_UNCONFINED:
        advice = '; sandbox="process" isolates crashes without it' if settings.confined else ""
        return SandboxError(f"the worker cannot be confined: {last_words}{advice}")
    if status == EXIT_OUT_OF_MEMORY:
        cause = "ran out of memory"
    elif status < 0:
        names = {each.value: each.name for each in signal.Signals}
        cause = f"was killed by {names.get(-status, f'signal {-status}')}"
    else:
        cause = f"exited with status {status}"
    if settings.memory_limit_mib:
        cause += f" under its memory limit of {settings.memory_limit_mib} MiB"
    return WorkerCrashedError(f"the worker {cause}" + (f": {last_words}" if last_words else ""))
