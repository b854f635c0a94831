"""One worker, from its start to its end. Nothing that it says is trusted.

A reader thread starts the process, delivers its replies and reaps it. A writer thread sends the
requests, and a third keeps its last output. Callers only queue, so a hung worker cannot block them.
"""

import contextlib
import logging
import socket
import threading
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue
from typing import IO, NamedTuple

import msgspec

from ..._errors import InvalidStateError, LlamaError, WorkerCrashedError, error_from_code
from ..._host.memory import INSTALLED_BYTES
from ..._host.processes import NO_SIGPIPE, Helper, socket_pair
from ..._options import METHODS
from ..interface import RawReply
from ..source import OpenedSource, private_copy
from ..wire import Failure
from .channel import RemoteChannel
from .messages import (
    RECEIVE_BYTES,
    Attachment,
    Command,
    MessageReader,
    ProtocolError,
    Report,
    Settings,
    encode,
)
from .process import cause_of_death, printable, start_process

_logger = logging.getLogger("llamarunner.engine")

_KEPT_OUTPUT_BYTES = 2000
_MOST_LENT_BYTES = 128 * 2**20  # a row of logits, with the tokens of the longest context
_LAST_OUTPUT_S = 1  # a process that it started may keep the pipe open

Listener = Callable[[RawReply | LlamaError], None]


class _Pending(NamedTuple):
    channel: RemoteChannel
    streams: bool
    listener: Listener | None


def _error_of(failure: Failure) -> LlamaError:
    details = {
        printable(name): list(map(printable, value)) if isinstance(value, list) else value
        for name, value in failure.details.items()
    }
    path = failure.path and printable(failure.path)
    return error_from_code(failure.code, printable(failure.message), path, details)


def _blob_limit(settings: Settings) -> int:
    half_of_memory = INSTALLED_BYTES // 2
    return min(half_of_memory, (settings.memory_limit_mib or half_of_memory) << 20)


class Connection:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._outbox: SimpleQueue[tuple[Command, OpenedSource | None] | None] = SimpleQueue()
        self._pending: dict[int, _Pending] = {}
        self._last_id = 0
        self._process: Helper | None = None
        self._was_launched = threading.Event()
        self._output = b""
        self._closing = threading.RLock()
        self._is_unheard = self._is_reaped = self._has_sent = False
        self._close_waiters: list[RemoteChannel] = []
        self._leftovers: list[object] = []
        self.failure: LlamaError | None = None
        try:
            self._socket, theirs = socket_pair()
        except OSError as error:
            raise WorkerCrashedError(f"the worker cannot be started: {error}") from error
        self._socket.setblocking(True)  # whatever socket.setdefaulttimeout says
        theirs.setblocking(True)
        self._writer = threading.Thread(target=self._write, name="llamarunner-out", daemon=True)
        self._reader = threading.Thread(
            target=self._supervise, args=[theirs], name="llamarunner-in", daemon=True
        )
        try:
            self._writer.start()
            self._reader.start()
        except RuntimeError as error:
            self._was_launched.set()
            self._outbox.put(None)
            self._socket.close()
            theirs.close()
            raise WorkerCrashedError(f"the worker cannot be started: {error}") from error

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    @property
    def has_started(self) -> bool:
        """Whether a worker got as far as being sent its model."""
        return self._process is not None and self._has_sent

    def is_alive(self) -> bool:
        # In this order, because poll() says None while the reader is reaping.
        has_exited = self._process is not None and self._process.poll() is not None
        return not (has_exited or self._is_unheard or self.failure)

    def submit(
        self,
        method: str,
        params: bytes,
        source: OpenedSource | None,
        listener: Listener | None = None,
        *,
        is_barrier: bool = False,
        scope: str = "",
    ) -> RemoteChannel:
        """A call with a `listener` cannot be cancelled, and the listener hears its result."""
        self._last_id = call_id = self._last_id + 1
        channel = RemoteChannel() if listener else RemoteChannel(partial(self._grant, call_id))
        streams = method in METHODS and METHODS[method].streams
        self._pending[call_id] = _Pending(channel, streams, listener)
        command = Command(call_id, method, msgspec.Raw(params), scope=scope, is_barrier=is_barrier)
        self._outbox.put((command, source))
        if self._is_reaped:
            self._settle()
        return channel

    def stop(self, reason: LlamaError) -> None:
        """Kills the worker. Unfinished calls fail with the first reason given."""
        self.failure = self.failure or reason
        with self._closing, contextlib.suppress(OSError):
            if self._process and not self._is_unheard:
                self._process.kill()  # on Windows the reader would not wake for the next line
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self, leftovers: object = None) -> RemoteChannel:
        """The reader thread drops `leftovers`, as freeing a model's memory takes a while."""
        if not self._is_reaped:
            self._leftovers.append(leftovers)
        self.stop(InvalidStateError("the runner was closed"))
        self._close_waiters.append(channel := RemoteChannel())
        if self._is_reaped:
            self._settle()
        return channel

    def _grant(self, call_id: int, count: int) -> None:
        if self._pending.get(call_id) if count else self._pending.pop(call_id, None):
            self._outbox.put((Command(call_id, more=count), None))

    def _write(self) -> None:
        self._was_launched.wait()
        while self._process and (item := self._outbox.get()):
            try:
                self._send(self._process, *item)
                self._has_sent = True
            except ConnectionError:
                self._has_sent = True
                return  # the reader finds out why
            except (OSError, MemoryError) as error:
                self.stop(WorkerCrashedError(f"a request cannot be sent to the worker: {error!r}"))
                return
            del item

    def _send(self, process: Helper, request: Command, source: OpenedSource | None) -> None:
        blob = b""
        if source:
            source = private_copy(source)
            blob = source.data or b""
            lent = process.lend(self._socket, source.descriptors)
            request.source = Attachment(source.name, lent, source.offset)
            request.blob_bytes = len(blob)
        self._socket.sendall(encode(request), NO_SIGPIPE)
        if blob:
            self._socket.sendall(blob, NO_SIGPIPE)

    def _supervise(self, theirs: socket.socket) -> None:
        try:
            with theirs:
                process = self._process = start_process(self._settings, theirs)
            self._was_launched.set()
            keeper = threading.Thread(
                target=self._keep_output, args=[process.stdout], name="llamarunner-log", daemon=True
            )
            try:
                keeper.start()
                self._read(process)
            except ProtocolError as error:
                self.stop(WorkerCrashedError(f"the worker sent {printable(str(error))}"))
            finally:
                with self._closing:
                    self._is_unheard = True
                process.kill()
                status = process.wait()
            keeper.join(_LAST_OUTPUT_S)
            self.stop(cause_of_death(self._settings, status, self._output))
        except Exception as error:
            self.stop(WorkerCrashedError(f"the worker cannot be run: {error!r}"))
        self._was_launched.set()
        self._outbox.put(None)
        self._writer.join()
        with self._closing:
            self._socket.close()
        self._leftovers.clear()
        self._is_reaped = True
        self._settle()

    def _settle(self) -> None:
        """Any thread may come here, so each item is claimed by popping it."""
        assert self.failure
        with contextlib.suppress(KeyError):
            while True:
                self._pending.popitem()[1].channel.push(self.failure)
        with contextlib.suppress(IndexError):
            while True:
                self._close_waiters.pop().push((b"null", None, True))

    def _keep_output(self, output: IO[bytes]) -> None:
        with output:
            while data := output.read(RECEIVE_BYTES):
                self._output = (self._output + data)[-_KEPT_OUTPUT_BYTES:]

    def _read(self, process: Helper) -> None:
        reader = MessageReader(Report, self._admit)
        with contextlib.suppress(ConnectionError):
            while not self.failure and (data := process.receive(self._socket, RECEIVE_BYTES)):
                for report, blob in reader.feed(data):
                    self._deliver(report, blob)
                    del report, blob  # or they would stay until the next reply

    def _admit(self, report: Report) -> None:
        if not isinstance(report.id, int) or not 0 < report.id <= self._last_id:
            raise ProtocolError("a reply to no request")
        pending = self._pending.get(report.id)
        if pending and not report.end and (report.error or not pending.streams):
            raise ProtocolError("an unfinished reply to a call that has only one")
        if report.blob_bytes > (_blob_limit(self._settings) if report.end else _MOST_LENT_BYTES):
            raise ProtocolError(f"a blob of {report.blob_bytes:,} bytes, which is too many")

    def _deliver(self, report: Report, blob: bytearray) -> None:
        for level, line in report.log:
            if _logger.isEnabledFor(level := max(logging.DEBUG, min(level, logging.ERROR))):
                _logger.log(level, "%s", printable(line))
        assert isinstance(report.id, int)
        pending = self._pending.get(report.id)
        if pending is None or self.failure:
            return
        reply: RawReply | LlamaError = (bytes(report.result), blob or None, report.end)
        if report.error:
            reply = _error_of(report.error)
        if pending.listener:
            pending.listener(reply)
        if not self.failure:
            pending.channel.push(reply)
            if report.end:
                self._pending.pop(report.id, None)
