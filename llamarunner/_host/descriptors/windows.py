import errno
import msvcrt
import os
import sys
import tempfile
from collections.abc import Iterator

assert sys.platform == "win32"

import ntsecuritycon
import pywintypes
import win32con
import win32file

from ..winerrors import raising_os_errors

SHARE_ALL = win32con.FILE_SHARE_READ | win32con.FILE_SHARE_WRITE | win32con.FILE_SHARE_DELETE
_RIGHTS = {
    os.O_RDONLY: ntsecuritycon.FILE_GENERIC_READ,
    os.O_WRONLY: ntsecuritycon.FILE_GENERIC_WRITE,
    os.O_RDWR: ntsecuritycon.FILE_GENERIC_READ | ntsecuritycon.FILE_GENERIC_WRITE,
}


def open_shared(path: str | os.PathLike[str], flags: int, mode: int = 0o666) -> int:
    name = os.fspath(path)
    if os.path.isdir(name):  # Windows would only deny access
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), name)
    rights = _RIGHTS[flags & (os.O_WRONLY | os.O_RDWR)]
    opening = win32con.OPEN_ALWAYS if flags & os.O_CREAT else win32con.OPEN_EXISTING
    with raising_os_errors(name):
        file = win32file.CreateFile(name, rights, SHARE_ALL, None, opening, 0, None)
    return msvcrt.open_osfhandle(int(file.Detach()), flags & os.O_APPEND | os.O_NOINHERIT)


def lock(descriptor: int) -> None:
    # Nobody can read what is locked, so this locks a byte that no file reaches.
    place = pywintypes.OVERLAPPED()
    place.OffsetHigh = 2**30
    how = win32con.LOCKFILE_EXCLUSIVE_LOCK | win32con.LOCKFILE_FAIL_IMMEDIATELY
    try:
        with raising_os_errors():
            win32file.LockFileEx(msvcrt.get_osfhandle(descriptor), how, 1, 0, place)
    except PermissionError:
        raise BlockingIOError(errno.EAGAIN, "the file is locked") from None


def new_unnamed_file(*, is_for_the_engine: bool) -> int | None:
    if not is_for_the_engine:
        return None
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def seal(descriptor: int) -> None:
    pass


def blocks_at(descriptor: int, offset: int, size: int) -> Iterator[bytes]:
    with open(descriptor, "rb", buffering=0, closefd=False) as file:
        while True:
            position = file.tell()
            file.seek(offset)
            block = file.read(size)
            file.seek(position)
            if not block:
                return
            offset += len(block)
            yield block


def reopen_to_read(descriptor: int) -> int:
    return os.dup(descriptor)  # a worker is lent only the right to read, and reopens it
