"""How a process gives up files, the network and most system calls on Linux."""

import contextlib
import ctypes
import os
import signal
import struct
import sys
import time
from collections.abc import Callable

from .._errors import SandboxError

assert sys.platform == "linux"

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


def find_filter() -> Callable[[], None]:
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


def confine(restrict_system_calls: Callable[[], None]) -> None:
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


def defer_to_host() -> None:
    """End with the host, and before it if memory runs out."""
    _libc("ending with the host", "prctl", _PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "wb", 0) as score:
        score.write(b"1000")
    # A core handler that is a pipe ignores the size limit. This leaves it no memory to read.
    with contextlib.suppress(OSError), open("/proc/self/coredump_filter", "wb", 0) as parts:
        parts.write(b"0")
