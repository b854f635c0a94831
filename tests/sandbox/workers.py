"""Finding the processes of workers."""

import contextlib
import ctypes
import time

import psutil

from tests.support.platforms import IS_WINDOWS

ONE_THREAD = {"context": {"nCtx": 512, "nThreads": 1}}


def worker_of(runner):
    return psutil.Process(runner._session._backend._connection._process.pid)


def has_ended(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() == 1
    return True


def wait_until_ended(process):
    deadline = time.monotonic() + 60
    while not has_ended(process):
        assert time.monotonic() < deadline
        time.sleep(0.005)


def kill_worker(runner):
    worker = worker_of(runner)
    worker.kill()
    wait_until_ended(worker)


def end_with(process, cause):
    """`cause` is a signal, or on Windows the exit code of a fault."""
    if not IS_WINDOWS:
        return process.send_signal(cause)
    import win32api
    import win32con

    handle = win32api.OpenProcess(win32con.PROCESS_TERMINATE, False, process.pid)
    return win32api.TerminateProcess(handle, ctypes.c_int32(cause).value)
