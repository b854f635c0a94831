import signal
import socket
import subprocess
import sys
from array import array
from collections.abc import Sequence
from typing import Any

assert sys.platform != "win32"

from ..own_process import DESCRIPTORS_AT_ONCE

NO_SIGPIPE: int = getattr(socket, "MSG_NOSIGNAL", 0)
"""A flag for sending, so that a closed socket cannot kill a process that heeds SIGPIPE."""


def socket_pair() -> tuple[socket.socket, socket.socket]:
    return socket.socketpair()


class Helper(subprocess.Popen[bytes]):
    """A process with no terminal, which no Ctrl-C meant for us reaches.

    It gets `link` from `HostLink`, given its number. Give it the limits that it passes to
    `own_process.limit`, since some systems apply them from outside.
    """

    def __init__(
        self,
        command: list[str],
        *,
        link: socket.socket | None = None,
        memory_bytes: int | None = None,
        cpu_seconds: int | None = None,
        **options: Any,
    ) -> None:
        inherited = [link.fileno()] if link else []
        super().__init__(command, pass_fds=inherited, start_new_session=True, **options)

    def lend(self, link: socket.socket, descriptors: Sequence[int]) -> list[int]:
        """Gives it the files. Send it the result, for `HostLink.take`."""
        for at in range(0, len(descriptors), DESCRIPTORS_AT_ONCE):
            batch = array("i", descriptors[at : at + DESCRIPTORS_AT_ONCE])
            link.sendmsg([b" "], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, batch)], NO_SIGPIPE)
        return list(descriptors)

    def receive(self, link: socket.socket, size: int) -> bytes:
        """Waits for some of what it sends. Nothing once it has ended."""
        return link.recv(size)


def violent_end(status: int) -> str | None:
    """How the system ended a process, as in "was killed by SIGSEGV". None if it exited itself."""
    names = {each.value: each.name for each in signal.Signals}
    return f"was killed by {names.get(-status, f'signal {-status}')}" if status < 0 else None
