"""The worker's main thread: passes requests to the engine and replies to the host.

It never waits for the engine, so it sees a cancellation, or the host's end, at once. It can import
nothing once it is confined.
"""

import os
import sys
from collections import deque
from typing import NoReturn

import msgspec

from ... import _native
from ..._errors import LlamaError, SandboxError
from ..._host.own_process import HostLink, isolate
from ..picture_queue import PictureQueue, QueuedCall
from ..wire import Failure
from . import messages
from .messages import Command, MessageReader, Report, Settings, encode


def _exit(status: int, reason: str = "") -> NoReturn:
    """Skips the interpreter's clean-up, which would wait for the engine."""
    os.write(2, reason.encode(errors="replace"))
    os._exit(status)


class _Worker:
    def __init__(self, host: HostLink, settings: Settings) -> None:
        self._host = host
        self._settings = settings
        self._reader = MessageReader(Command)
        self._doorbell = _native.Doorbell()
        self._engine: PictureQueue | None = None
        self._calls: dict[int, _native.Call | QueuedCall] = {}
        self._credit: dict[int, int] = {}
        self._commands: deque[tuple[Command, bytearray]] = deque()
        self._barrier: int | None = None

    def run(self) -> NoReturn:
        """Raises `EOFError` when the host has gone."""
        while True:
            for descriptor in self._host.wait(self._doorbell.fileno()):
                if descriptor != self._host.fileno():
                    for call_id in self._doorbell.drain():
                        self._forward(call_id)
                elif data := self._host.receive(messages.RECEIVE_BYTES):
                    self._commands += self._reader.feed(data)
                else:
                    raise EOFError
            self._obey()

    def _obey(self) -> None:
        while self._commands and self._barrier not in self._calls:
            request, blob = self._commands.popleft()
            if request.is_barrier:
                self._barrier = request.id
            if request.method:
                self._start(request.method, request, blob)
            elif request.id in self._calls and request.more:
                self._credit[request.id] += request.more
                self._forward(request.id)
            elif request.id in self._calls:
                self._forget(request.id).cancel()

    def _source(self, request: Command, blob: bytearray) -> _native.Source | None:
        if request.source is None:
            return None
        if not request.source.descriptors:
            return _native.Source(request.source.name, blob)
        descriptors = self._host.take(request.source.descriptors)
        try:
            return _native.Source(request.source.name, descriptors, request.source.offset)
        finally:
            for descriptor in descriptors:
                os.close(descriptor)

    def _start(self, method: str, request: Command, blob: bytearray) -> None:
        try:
            source = self._source(request, blob)
            if self._engine:
                call = self._engine.submit(method, bytes(request.params), source, request.scope)
            else:
                assert source, "the first request is initialize"
                engine = _native.Engine(bytes(request.params), source)
                self._engine, call = PictureQueue(engine), engine.loading()
        except LlamaError as error:
            self._fail(request.id, error)
            return
        self._calls[request.id], self._credit[request.id] = call, messages.WINDOW
        self._forward(request.id)

    def _forward(self, call_id: int) -> None:
        while self._credit.get(call_id):
            call = self._calls[call_id]
            try:
                reply = call.poll()
            except LlamaError as error:
                self._forget(call_id)
                self._fail(call_id, error)
                return
            if reply is None:
                call.watch(self._doorbell, call_id)
                return
            body, blob, last = reply
            self._credit[call_id] -= 1
            if last:
                self._forget(call_id)
            view = memoryview(blob or b"")
            self._send(Report(call_id, msgspec.Raw(body), end=last, blob_bytes=view.nbytes), view)

    def _forget(self, call_id: int) -> _native.Call | QueuedCall:
        del self._credit[call_id]
        return self._calls.pop(call_id)

    def _fail(self, call_id: int, error: LlamaError) -> None:
        # The engine is not written to carry on after every failed allocation.
        if self._settings.memory_limit_mib and error.details.get("outOfMemory"):
            _exit(messages.EXIT_OUT_OF_MEMORY, str(error))
        self._send(Report(call_id, error=Failure.of(error), end=True))

    def _send(self, report: Report, blob: memoryview | None = None) -> None:
        report.log = _native.drain_log()
        self._host.send(memoryview(encode(report)))
        if blob:
            self._host.send(blob)


def main(settings_json: str, host_descriptor: str, host_pid: str) -> NoReturn:
    try:
        settings = msgspec.json.decode(settings_json, type=Settings)
        worker = _Worker(HostLink(int(host_descriptor), int(host_pid)), settings)
        isolate(settings.memory_limit_mib, confined=settings.confined)
        worker.run()
    except EOFError:
        _exit(0)
    except SandboxError as error:
        _exit(messages.EXIT_UNCONFINED, str(error))
    except MemoryError:
        _exit(messages.EXIT_OUT_OF_MEMORY)
    except BaseException:
        _exit(1, repr(sys.exc_info()[1]))
