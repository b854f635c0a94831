import os
import resource
import select
import socket
import sys
from array import array
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from ..._errors import SandboxError
from .. import IS_LINUX

assert sys.platform != "win32"

DESCRIPTORS_AT_ONCE = 200
_ORPHAN_CHECK_MS = 1000


def limit(memory_bytes: int, cpu_seconds: int) -> None:
    """For a program that maps no files. See `processes.Helper`."""
    limits = {resource.RLIMIT_CPU: cpu_seconds, resource.RLIMIT_DATA: memory_bytes}
    for kind, most in (limits | {resource.RLIMIT_CORE: 0}).items():
        with suppress(ValueError, OSError):  # it is lower already
            resource.setrlimit(kind, (most, most))


def _limit_memory(mebibytes: int) -> None:
    _, ceiling = resource.getrlimit(resource.RLIMIT_AS)
    limit = mebibytes << 20 if ceiling == resource.RLIM_INFINITY else min(mebibytes << 20, ceiling)
    try:
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    except (OSError, ValueError) as error:
        raise SandboxError(f"a memory limit is unavailable ({error})") from error


def isolate(memory_limit_mib: int | None, *, confined: bool) -> None:
    """What a worker gives up, for good. Raises `SandboxError` if any part cannot be had."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    confine = None
    if sys.platform == "linux" and IS_LINUX:
        from .. import confinement

        confinement.defer_to_host()
        # Before the limit, which could make a library look absent.
        confine = partial(confinement.confine, confinement.find_filter()) if confined else None
    if memory_limit_mib:
        _limit_memory(memory_limit_mib)
    if confine:
        confine()
    elif confined:
        raise SandboxError("that needs Linux")


def after_fork(callback: Callable[[], None]) -> None:
    """It is called in each child that is forked from this process."""
    os.register_at_fork(after_in_child=callback)


class HostLink:
    """A worker's socket to its host. It makes only the calls that a confined process may."""

    def __init__(self, number: int, host_pid: int) -> None:
        self._socket = socket.socket(fileno=number)
        self._host_pid = host_pid
        self._lent: deque[int] = deque()

    def fileno(self) -> int:
        return self._socket.fileno()

    def wait(self, other: int) -> list[int]:
        """Which of this and another socket can be read. Raises `EOFError` if the host has gone."""
        waiting = select.poll()
        for descriptor in (self.fileno(), other):
            waiting.register(descriptor, select.POLLIN)
        # A fork of the host can keep the socket open after the host has gone.
        while os.getppid() == self._host_pid:
            if events := waiting.poll(_ORPHAN_CHECK_MS):
                return [descriptor for descriptor, _ in events]
        raise EOFError

    def receive(self, size: int) -> bytes:
        descriptors = array("i")
        room = socket.CMSG_SPACE(DESCRIPTORS_AT_ONCE * descriptors.itemsize)
        data, attached, flags, _ = self._socket.recvmsg(size, room)
        if flags & socket.MSG_CTRUNC:
            raise OSError("too many open files")
        for _, _, packed in attached:
            descriptors.frombytes(packed)
        self._lent += descriptors
        return data

    def take(self, lent: list[int]) -> list[int]:
        """Descriptors for the files that `Helper.lend` gave. The caller closes them."""
        return [self._lent.popleft() for _ in lent]

    def send(self, data: memoryview) -> None:
        while data:
            data = data[os.write(self.fileno(), data) :]
