"""Listens on a Unix socket that only its owner can reach, and removes it afterwards."""

import contextlib
import errno
import os
import socket
import stat
import sys
from collections.abc import Iterator


def require_unix_sockets(path: str) -> socket.AddressFamily:
    if sys.platform == "win32":
        raise OSError(0, "Python has no Unix sockets on Windows", path)
    return socket.AF_UNIX


def _remove_if_abandoned(path: str, family: socket.AddressFamily) -> None:
    with contextlib.suppress(FileNotFoundError), socket.socket(family) as probe:
        probe.setblocking(False)
        if stat.S_ISSOCK(os.lstat(path).st_mode) and probe.connect_ex(path) == errno.ECONNREFUSED:
            os.unlink(path)


def _identity(path: str) -> tuple[int, int, int]:
    """Identify a file. The time is included, as a new file often reuses the old one's inode."""
    status = os.lstat(path)
    return status.st_dev, status.st_ino, status.st_mtime_ns


@contextlib.contextmanager
def unix_listener(path: str) -> Iterator[socket.socket]:
    """Takes over a socket that nobody listens on. Raises an `OSError` that names the path."""
    with socket.socket(require_unix_sockets(path)) as listener:
        try:
            # Linux would take an empty name as a socket without a file, and so without a mode.
            if not path or "\0" in path:
                raise OSError(errno.EINVAL, "a socket needs a path")
            _remove_if_abandoned(path, listener.family)
            listener.bind(path)
        except OSError as error:
            raise OSError(error.errno, error.strerror or str(error), path) from None
        path = os.path.abspath(path)
        ours = _identity(path)
        try:
            os.chmod(path, 0o600)  # nobody can connect before listen()
            listener.listen()
            listener.setblocking(False)
            yield listener
        finally:
            # While we drained, a new server may have taken the path over.
            with contextlib.suppress(OSError):
                if _identity(path) == ours:
                    os.unlink(path)
