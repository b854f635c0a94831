import msvcrt
import os
import select
import socket
import sys
from collections.abc import Callable

from ..._errors import SandboxError

assert sys.platform == "win32"


def limit(memory_bytes: int, cpu_seconds: int) -> None:
    """Its job has the limits."""


def isolate(memory_limit_mib: int | None, *, confined: bool) -> None:
    if confined:
        raise SandboxError("that needs Linux, and on Windows it would keep your files and network")


def after_fork(callback: Callable[[], None]) -> None:
    pass


class HostLink:
    def __init__(self, number: int, host_pid: int) -> None:
        self._socket = socket.fromshare(sys.stdin.buffer.read())

    def fileno(self) -> int:
        return self._socket.fileno()

    def wait(self, other: int) -> list[int]:
        return select.select([self.fileno(), other], [], [])[0]  # its job ends with the host

    def receive(self, size: int) -> bytes:
        return self._socket.recv(size)

    def take(self, lent: list[int]) -> list[int]:
        return [msvcrt.open_osfhandle(handle, os.O_RDONLY | os.O_NOINHERIT) for handle in lent]

    def send(self, data: memoryview) -> None:
        self._socket.sendall(data)
