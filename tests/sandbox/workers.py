"""Finding the processes of workers."""

import contextlib
import time

import psutil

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
