"""The engine in this process."""

import atexit
import logging
import os

from .. import _native
from .interface import Channel, RawReply
from .picture_queue import PictureQueue, QueuedCall
from .source import OpenedSource

_logger = logging.getLogger("llamarunner.engine")
# Otherwise `logging` prints warnings to stderr in a program that has not set it up.
_logger.addHandler(logging.NullHandler())
# A compute thread must not be running while the process's libraries are torn down.
atexit.register(_native.close_engines)


def _native_source(source: OpenedSource) -> _native.Source:
    if source.data is not None:
        return _native.Source(source.name, source.data)
    return _native.Source(source.name, source.descriptors, source.offset)


class _LoggingChannel:
    """Engine threads never take the GIL, so their log is collected whenever a caller looks in."""

    def __init__(self, call: _native.Call | QueuedCall) -> None:
        self._call = call
        self.watch = call.watch
        self.cancel = call.cancel

    def poll(self) -> RawReply | None:
        for level, line in _native.drain_log():
            _logger.log(level, "%s", line)
        return self._call.poll()


class LocalBackend:
    def __init__(self, options: bytes, source: OpenedSource) -> None:
        self._engine = _native.Engine(options, _native_source(source))
        self._queue = PictureQueue(self._engine)
        self.pid = os.getpid()

    def loading(self) -> Channel:
        return _LoggingChannel(self._engine.loading())

    def submit(
        self, method: str, params: bytes, source: OpenedSource | None, scope: str = ""
    ) -> Channel:
        native_source = _native_source(source) if source else None
        return _LoggingChannel(self._queue.submit(method, params, native_source, scope))

    def close(self) -> Channel:
        return _LoggingChannel(self._queue.close())
