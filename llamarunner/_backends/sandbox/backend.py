"""The engine in a worker process, which is replaced when it dies."""

import os
import threading
import time
from collections import deque
from functools import partial
from typing import NamedTuple

import msgspec

from ..._errors import LlamaError, WorkerCrashedError, refusal
from ..._options import METHODS
from ..interface import Channel, RawReply
from ..source import OpenedSource
from .channel import RemoteChannel
from .connection import Connection
from .messages import Settings

MAX_RESTARTS = 5
RESTART_PERIOD_S = 60

# The calls whose effect a new worker needs. A state only fills the cache.
_LASTING = {"initialize", *(name for name in METHODS if name.startswith("load"))} - {"loadState"}
_CUMULATIVE = {"loadAdapter"}  # the others replace what they loaded before


class _Step(NamedTuple):
    method: str
    params: bytes
    source: OpenedSource | None
    result: bytes = b""


def _record(steps: list[_Step], step: _Step, reply: RawReply | LlamaError) -> None:
    if not isinstance(reply, LlamaError):
        kept = [old for old in steps if old.method != step.method or step.method in _CUMULATIVE]
        steps[:] = [*kept, step._replace(result=reply[0])]


def _verify(connection: Connection, step: _Step, reply: RawReply | LlamaError) -> None:
    if isinstance(reply, LlamaError) or reply[0] != step.result:
        reason = reply if isinstance(reply, LlamaError) else "its result has changed"
        connection.stop(WorkerCrashedError(f"a new worker cannot repeat {step.method}: {reason}"))


class WorkerBackend:
    """The connection's threads never refer to this object, so dropping it ends the worker."""

    def __init__(self, settings: Settings, options: bytes, source: OpenedSource) -> None:
        self._settings = settings
        self._pid = os.getpid()
        if settings.confined and msgspec.json.decode(options).get("nGpuLayers"):
            raise refusal(
                "nGpuLayers",
                "must be 0 in the sandbox, which cannot reach a GPU's driver; "
                'sandbox="process" isolates crashes and can use a GPU',
            )
        self._steps: list[_Step] = []
        self._restarts: deque[float] = deque(maxlen=MAX_RESTARTS)
        self._last_attempt: float | None = None
        self._lock = threading.RLock()  # large calls are submitted from other threads
        self._is_closed = False
        self._connection = Connection(settings)
        self._loading = self._submit("initialize", options, source)

    @property
    def pid(self) -> int | None:
        return self._connection.pid

    def loading(self) -> Channel:
        return self._loading

    def submit(
        self, method: str, params: bytes, source: OpenedSource | None, scope: str = ""
    ) -> Channel:
        with self._lock:
            if not self._is_closed and not self._connection.is_alive():
                try:
                    self._restart()
                except WorkerCrashedError as error:
                    refused = RemoteChannel()
                    refused.push(error)
                    return refused
            return self._submit(method, params, source, scope)

    def _submit(
        self, method: str, params: bytes, source: OpenedSource | None, scope: str = ""
    ) -> Channel:
        record = partial(_record, self._steps, _Step(method, params, source))
        return self._connection.submit(
            method, params, source, record if method in _LASTING else None, scope=scope
        )

    def _restart(self) -> None:
        # The limit is for a model that kills its workers, not for a host that could not start one.
        if self._last_attempt is not None and self._connection.has_started:
            self._restarts.append(self._last_attempt)
        self._last_attempt = None
        now = time.monotonic()
        if len(self._restarts) == MAX_RESTARTS and now - self._restarts[0] < RESTART_PERIOD_S:
            raise WorkerCrashedError(
                f"the worker was restarted {MAX_RESTARTS} times in {RESTART_PERIOD_S} s; wait, "
                f"or call initialize. Last time, {self._connection.failure or 'the worker died'}"
            )
        connection = self._connection = Connection(self._settings)
        self._last_attempt = now
        for step in list(self._steps):
            verify = partial(_verify, connection, step)
            connection.submit(step.method, step.params, step.source, verify, is_barrier=True)

    def close(self) -> Channel:
        with self._lock:
            self._is_closed = True
            steps, self._steps = self._steps, []
            return self._connection.close(steps)

    def __del__(self) -> None:
        if os.getpid() == self._pid and hasattr(self, "_connection"):
            self.close()
