"""What a worker gives up, for good, before it receives a model."""

import contextlib
import ctypes
import os
import resource
import signal
import struct
import sys
import time
from collections.abc import Callable

from ..._errors import SandboxError
from .messages import Settings

_PR_SET_PDEATHSIG = 1
_PR_SET_NO_NEW_PRIVS = 38
_CAPABILITY_VERSION_3 = 0x20080522
_LANDLOCK_CREATE_RULESET = 444
_LANDLOCK_RESTRICT_SELF = 446
# How many file rights each version of Landlock knows. Later versions know at least 16.
_LANDLOCK_FILE_RIGHTS = {1: 13, 2: 14, 3: 15, 4: 15}


def _libc(purpose: str, function: str, *arguments: int | bytes) -> int:
    words = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    result: int = getattr(ctypes.CDLL(None, use_errno=True), function)(*words)
    if result < 0:
        raise SandboxError(f"{purpose} is unavailable ({os.strerror(ctypes.get_errno())})")
    return result


def _limit_memory(mebibytes: int) -> None:
    _, ceiling = resource.getrlimit(resource.RLIMIT_AS)
    limit = mebibytes << 20 if ceiling == resource.RLIM_INFINITY else min(mebibytes << 20, ceiling)
    try:
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    except (OSError, ValueError) as error:
        raise SandboxError(f"a memory limit is unavailable ({error})") from error


def _drop_privileges() -> None:
    _libc("no_new_privs", "prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    header = struct.pack("Ii", _CAPABILITY_VERSION_3, 0)
    _libc("dropping capabilities", "capset", header, bytes(24))


def forbid_files() -> None:
    """A Landlock ruleset that handles every right, and has no rule to grant one."""
    version = _libc("Landlock", "syscall", _LANDLOCK_CREATE_RULESET, 0, 0, 1)
    files = (1 << _LANDLOCK_FILE_RIGHTS.get(version, 16)) - 1
    tcp = 0b11 if version >= 4 else 0
    signals_and_abstract_sockets = 0b11 if version >= 6 else 0
    rights = struct.pack("QQQ", files, tcp, signals_and_abstract_sockets)
    ruleset = _libc("Landlock", "syscall", _LANDLOCK_CREATE_RULESET, rights, len(rights), 0)
    _libc("Landlock", "syscall", _LANDLOCK_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _find_filter() -> Callable[[], None]:
    if sys.platform != "linux":
        raise SandboxError("confinement needs Linux")
    try:
        from .system_calls import restrict_system_calls
    except (ImportError, RuntimeError, OSError) as error:
        raise SandboxError(f"libseccomp is unavailable ({error})") from error
    return restrict_system_calls


def _require_plain_stack() -> None:
    """Each new thread would get an executable stack too, and the filter allows no such memory."""
    with contextlib.suppress(OSError), open("/proc/self/maps", "rb") as maps:
        if any(line.endswith(b"[stack]\n") and b"x" in line.split()[1] for line in maps):
            raise SandboxError(
                f"{sys.executable} runs with an executable stack. Use another build of Python, or "
                "run `patchelf --clear-execstack` on this one and on its libpython"
            )


def _confine(restrict_system_calls: Callable[[], None]) -> None:
    # Landlock binds only the calling thread, and those that it starts.
    with contextlib.suppress(OSError):
        if len(os.listdir("/proc/self/task")) > 1:
            raise SandboxError("a library started a thread before the worker was confined")
    _require_plain_stack()
    time.tzset()  # chat templates may ask for the date
    _drop_privileges()
    forbid_files()
    try:
        restrict_system_calls()
    except OSError as error:
        raise SandboxError(f"seccomp is unavailable ({error.strerror})") from error


def isolate(settings: Settings) -> None:
    """Raises `SandboxError` if any part that was asked for cannot be had."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":
        _libc("ending with the host", "prctl", _PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
        # When memory runs out, the kernel should pick the worker and not its host.
        with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "wb", 0) as score:
            score.write(b"1000")
        # A core handler that is a pipe ignores the size limit. This leaves it no memory to read.
        with contextlib.suppress(OSError), open("/proc/self/coredump_filter", "wb", 0) as parts:
            parts.write(b"0")
    # Before the limit, which could make a library look absent.
    restrict_system_calls = _find_filter() if settings.confined else None
    if settings.memory_limit_mib:
        _limit_memory(settings.memory_limit_mib)
    if restrict_system_calls:
        _confine(restrict_system_calls)
