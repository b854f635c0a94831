"""The worker's main thread: passes requests to the engine and replies to the host.

It never waits for the engine, so it sees a cancellation, or the host's end, at once. It can import
nothing once it is confined.
"""

import os
import select
import socket
import sys
from array import array
from collections import deque
from typing import NoReturn

import msgspec

from ... import _native
from ..._errors import LlamaError, SandboxError
from ..picture_queue import PictureQueue, QueuedCall
from ..wire import Failure
from . import messages
from .confinement import isolate
from .messages import Command, MessageReader, Report, Settings, encode

_ORPHAN_CHECK_MS = 1000


def _exit(status: int, reason: str = "") -> NoReturn:
    """Skips the interpreter's clean-up, which would wait for the engine."""
    os.write(2, reason.encode(errors="replace"))
    os._exit(status)


class _Worker:
    def __init__(self, host: socket.socket, settings: Settings) -> None:
        self._host = host
        self._settings = settings
        self._reader = MessageReader(Command)
        self._doorbell = _native.Doorbell()
        self._descriptors: deque[int] = deque()
        self._engine: PictureQueue | None = None
        self._calls: dict[int, _native.Call | QueuedCall] = {}
        self._credit: dict[int, int] = {}
        self._commands: deque[tuple[Command, bytearray]] = deque()
        self._barrier: int | None = None

    def run(self, host_pid: int) -> None:
        waiting = select.poll()
        waiting.register(self._host, select.POLLIN)
        waiting.register(self._doorbell, select.POLLIN)
        # A fork of the host can keep the socket open after the host has gone.
        while os.getppid() == host_pid:
            for descriptor, _ in waiting.poll(_ORPHAN_CHECK_MS):
                if descriptor == self._host.fileno():
                    self._receive()
                else:
                    for call_id in self._doorbell.drain():
                        self._forward(call_id)
            self._obey()

    def _receive(self) -> None:
        descriptors = array("i")
        room = socket.CMSG_SPACE(messages.DESCRIPTORS_AT_ONCE * descriptors.itemsize)
        data, attached, flags, _ = self._host.recvmsg(messages.RECEIVE_BYTES, room)
        if not data:
            _exit(0)
        if flags & socket.MSG_CTRUNC:
            _exit(1, "too many open files")
        for _, _, packed in attached:
            descriptors.frombytes(packed)
        self._descriptors += descriptors
        self._commands += self._reader.feed(data)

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
        descriptors = [self._descriptors.popleft() for _ in range(request.source.descriptors)]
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
        for part in (memoryview(encode(report)), blob):
            while part:
                part = part[os.write(self._host.fileno(), part) :]


def main(settings_json: str, host_descriptor: str, host_pid: str) -> NoReturn:
    try:
        settings = msgspec.json.decode(settings_json, type=Settings)
        worker = _Worker(socket.socket(fileno=int(host_descriptor)), settings)
        isolate(settings)
        worker.run(int(host_pid))
    except SandboxError as error:
        _exit(messages.EXIT_UNCONFINED, str(error))
    except MemoryError:
        _exit(messages.EXIT_OUT_OF_MEMORY)
    except BaseException:
        _exit(1, repr(sys.exc_info()[1]))
    _exit(0)
