"""Windows cannot wait for a pipe that was opened for plain reads and writes, so threads do."""

import ctypes
import errno
import msvcrt
import os
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TextIO, TypeVar

assert sys.platform == "win32"

import anyio.to_thread
import colorama
import win32file
import win32pipe

from ..winerrors import raising_os_errors

_T = TypeVar("_T")

_FILE_PIPE_LOCAL_INFORMATION = 24
_PIPE_STATE, _PIPE_CLOSING = 8, 4  # a field of that, and one of its values
_MOST_WRITTEN_BYTES = 2**16


@contextmanager
def _noticing_closed_pipes() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno == errno.EINVAL:  # so the C library reports that the pipe is being closed
            raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from None
        raise


class Pipe:
    def __init__(self, descriptor: int) -> None:
        # Not through the C library, which would lock the descriptor for as long as a call waits.
        self._handle = msvcrt.get_osfhandle(descriptor)

    async def _in_thread(self, call: Callable[[], _T]) -> _T:
        try:
            with raising_os_errors():
                return await anyio.to_thread.run_sync(call, abandon_on_cancel=True)
        except anyio.get_cancelled_exc_class():
            ctypes.windll.kernel32.CancelIoEx(ctypes.c_void_p(self._handle), None)
            raise

    async def read(self, size: int) -> bytes:
        with suppress(BrokenPipeError):
            return await self._in_thread(lambda: bytes(win32file.ReadFile(self._handle, size)[1]))
        return b""

    async def write_some(self, data: memoryview) -> int:
        part = bytes(data[:_MOST_WRITTEN_BYTES])
        return await self._in_thread(lambda: win32file.WriteFile(self._handle, part)[1])

    def _is_closing(self) -> bool:
        outcome, facts = (ctypes.c_size_t * 2)(), (ctypes.c_uint32 * 10)()
        ctypes.windll.ntdll.NtQueryInformationFile(
            ctypes.c_void_p(self._handle),
            outcome,
            facts,
            ctypes.sizeof(facts),
            _FILE_PIPE_LOCAL_INFORMATION,
        )
        return bool(facts[_PIPE_STATE] == _PIPE_CLOSING)

    async def has_no_reader(self) -> bool:
        # It waits for any write that is under way.
        return await anyio.to_thread.run_sync(self._is_closing, abandon_on_cancel=True)


def has_unread_input(descriptor: int) -> bool:
    status = os.fstat(descriptor)
    if stat.S_ISREG(status.st_mode):
        return os.lseek(descriptor, 0, os.SEEK_CUR) < status.st_size
    with suppress(OSError), raising_os_errors():  # it is no pipe, or an empty one that is closed
        win32pipe.PeekNamedPipe(msvcrt.get_osfhandle(descriptor), 0)
        return True
    return False


def write_at_once(stream: TextIO, data: bytes) -> None:
    # Python's own stream gives a console its text as UTF-16, whatever the code page.
    raw = getattr(stream.buffer, "raw", stream.buffer)
    with _noticing_closed_pipes():
        while data:
            data = data[raw.write(data) :]


def prepare_standard_streams() -> None:
    # Python would use the ANSI code page for a pipe, which lacks most of the world's letters.
    for stream, errors in ((sys.stdout, "replace"), (sys.stderr, "backslashreplace")):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(encoding="utf-8", errors=errors, newline="\n")
    colorama.just_fix_windows_console()
