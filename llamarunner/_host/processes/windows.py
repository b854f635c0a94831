import msvcrt
import select
import socket
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

assert sys.platform == "win32"

import ntsecuritycon
import win32api
import win32con
import win32job

from ..winerrors import raising_os_errors

NO_SIGPIPE: int = 0

_LIMITS = win32job.JobObjectExtendedLimitInformation
_END_CHECK_S = 0.25
_TICKS_A_SECOND = 10_000_000
_FIRST_FAULT = 0xC0000000
_FAULTS = {
    1816: "used up its time",  # ERROR_NOT_ENOUGH_QUOTA
    0xC0000005: "crashed with an access violation",
    0xC0000006: "crashed, as a mapped file could not be read",
    0xC000001D: "crashed at an illegal instruction",
    0xC0000044: "used up its time",
    0xC00000FD: "crashed with a stack overflow",
    0xC0000409: "aborted",
}


def socket_pair() -> tuple[socket.socket, socket.socket]:
    pair = socket.socketpair()  # of TCP, on the loopback address
    for end in pair:
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return pair


def _new_job(memory_bytes: int | None, cpu_seconds: int | None) -> Any:
    """Its processes end when its handle is closed, as it is however this process ends."""
    job: Any = win32job.CreateJobObject(None, "")  # type: ignore[func-returns-value]
    limits = win32job.QueryInformationJobObject(job, _LIMITS)
    basic = limits["BasicLimitInformation"]
    basic["LimitFlags"] = (
        win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
        | win32job.JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION  # with no dialog to wait for
        | (win32job.JOB_OBJECT_LIMIT_JOB_MEMORY if memory_bytes else 0)
        | (win32job.JOB_OBJECT_LIMIT_PROCESS_TIME if cpu_seconds else 0)
    )
    basic["PerProcessUserTimeLimit"] = (cpu_seconds or 0) * _TICKS_A_SECOND
    limits["JobMemoryLimit"] = memory_bytes or 0
    win32job.SetInformationJobObject(job, _LIMITS, limits)
    return job


class Helper(subprocess.Popen[bytes]):
    """It is in its job before this returns, and so before it is given any work."""

    def __init__(
        self,
        command: list[str],
        *,
        link: socket.socket | None = None,
        memory_bytes: int | None = None,
        cpu_seconds: int | None = None,
        **options: Any,
    ) -> None:
        with raising_os_errors():
            self._job = _new_job(memory_bytes, cpu_seconds)
        options |= {"stdin": subprocess.PIPE} if link else {}
        super().__init__(command, creationflags=subprocess.DETACHED_PROCESS, **options)
        try:
            with raising_os_errors():
                self._process = win32api.OpenProcess(win32con.PROCESS_ALL_ACCESS, False, self.pid)
                win32job.AssignProcessToJobObject(self._job, self._process)
            if link and self.stdin:
                with self.stdin:  # an inherited socket does not work with every network driver
                    self.stdin.write(link.share(self.pid))
        except OSError:
            with self:
                self.kill()
            raise

    def lend(self, link: socket.socket, descriptors: Sequence[int]) -> list[int]:
        own, reading = win32api.GetCurrentProcess(), ntsecuritycon.FILE_GENERIC_READ
        numbers = []
        for handle in map(msvcrt.get_osfhandle, descriptors):
            try:
                with raising_os_errors():
                    copy: Any = win32api.DuplicateHandle(own, handle, self._process, reading, 0, 0)
            except PermissionError as error:
                raise ConnectionResetError("the process is ending") from error
            numbers.append(int(copy.Detach()))  # or it would close what has that number here
        return numbers

    def receive(self, link: socket.socket, size: int) -> bytes:
        # A reset that a writer has heard of may not wake the reader.
        while not select.select([link], [], [], _END_CHECK_S)[0]:
            if self.poll() is not None:
                return b""
        return link.recv(size)


def violent_end(status: int) -> str | None:
    return _FAULTS.get(
        status, f"crashed with code 0x{status:X}" if status >= _FIRST_FAULT else None
    )
