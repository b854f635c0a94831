"""A runner's life cycle, and the gate that all of its calls pass."""

import os
import sys
import threading
import weakref
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import anyio
import anyio.to_thread
import msgspec

from .._backends.call import Call, require_process
from .._backends.deferred import DeferredChannel, OptionsCopy, free_in_blocks
from .._backends.gpus import warn_of_no_gpu
from .._backends.interface import Backend, Channel
from .._backends.source import OpenedSource, open_source
from .._errors import InvalidStateError, QueueFullError, refusal
from .._fields.input_files import read_samplers
from .._host.cpus import default_thread_count
from .._loop.preparation import TooLargeForLoop, encoded_in_blocks, foresee, run_here
from .._options import METHODS, validate
from .._options.cache_scope import checking_for
from .._tracing import CallSpan
from ..types import LlamaInfo
from .answer_check.check import AnswerCheck, CheckedCall
from .fitting import Fitting, memory_for, promise, release

MAX_LIVE_CALLS = 4096
MAX_PARAMS_BYTES = 64 * 2**20

# They are answered at once, and an overloaded runner is just when they are needed.
_ALWAYS_ADMITTED = ("info", "metrics")


def _encode(params: dict[str, Any]) -> bytes:
    encoded = msgspec.json.encode(params)
    if len(encoded) > MAX_PARAMS_BYTES:
        raise refusal("", f"{len(encoded):,} bytes, and the limit is {MAX_PARAMS_BYTES:,}")
    return encoded


async def read_source(given: object) -> OpenedSource:
    return await anyio.to_thread.run_sync(open_source, given, abandon_on_cancel=True)


def _with_stack_read(given: object) -> object:
    """A string is never taken for a path here, since it may have come from a client."""
    if not (isinstance(given, Mapping) and isinstance(path := given.get("samplers"), os.PathLike)):
        return given
    foresee(sys.maxsize)  # a file is read on a thread
    try:
        return {**given, "samplers": read_samplers(os.fspath(path))}
    except OSError as error:
        raise refusal("samplers", f"{path} cannot be read: {error.strerror}") from error


def _canonical(
    method: str, scope: str, private: Mapping[str, Any], answer: AnswerCheck, given: object
) -> dict[str, Any]:
    token = checking_for.set(scope)
    try:
        params = {**validate(method, _with_stack_read(given)), **private}
    finally:
        checking_for.reset(token)
    answer.learn(params)
    return params


def _checked_on_thread(canonical: Callable[[object], dict[str, Any]], copied: OptionsCopy) -> bytes:
    params = canonical(copied.restore())
    # These are the lists that can be so long that encoding them whole would keep the GIL too long.
    for holder in (params, *params.get("samplers", ())):
        for key in holder.keys() & {"messages", "logitBias"}:
            items = holder[key]
            holder[key] = encoded_in_blocks(items, 256)
            free_in_blocks(items)
    encoded = _encode(params)
    copied.discard()
    return encoded


class Session:
    """Knows methods only by name, so it reaches each one that the IDL has."""

    def __init__(
        self, start_backend: Callable[[bytes, OpenedSource], Backend], fitting: Fitting
    ) -> None:
        self._fitting = fitting
        self._start_backend = start_backend
        self._backend: Backend | None = None
        # Every open backend: also one that loads, and replaced ones that finish their calls.
        self._backends: weakref.WeakSet[Backend] = weakref.WeakSet()
        self._closing: list[Channel] = []
        self._calls: weakref.WeakKeyDictionary[Call, bool] = weakref.WeakKeyDictionary()
        self._pid = os.getpid()
        self._is_loading = False
        self._closed = threading.Event()
        self._model_name = ""

    @property
    def state(self) -> str:
        """A word for the runner's state, for people to read."""
        if self._closed.is_set():
            return "closed"
        if self._is_loading:
            return "loading"
        if self._backend is None:
            return "no model"
        return f"{self._model_name!r}, {sum(call.is_live for call in list(self._calls))} live calls"

    def _require_open(self) -> None:
        require_process(self._pid)
        if self._closed.is_set():
            raise InvalidStateError("the runner is closed")

    def _require_idle(self) -> None:
        if self._is_loading:
            raise InvalidStateError("a model is still loading; wait for initialize")

    async def initialize(self, options: object, model: object) -> None:
        """The old model stays until the new one has loaded, so a failure loses nothing."""
        self._require_open()
        self._require_idle()
        canonical = validate("initialize", options)
        canonical.setdefault("context", {}).setdefault("nThreads", default_thread_count())
        if any(streams and call.is_live for call, streams in self._calls.items()):
            raise InvalidStateError("a stream is live; finish or cancel it before initialize")
        self._is_loading = True
        try:
            loaded = await self._load(canonical, model)
        finally:
            self._is_loading = False
        replaced, self._backend = self._backend, loaded
        # Otherwise its calls hold the last references to it, and it closes when they have ended.
        if replaced and not any(call.is_live for call in self._calls):
            self._close(replaced)
            await self._wait_until_closed()

    def rename(self, name: str) -> None:
        """What people know the model by, if that is not its file's name."""
        self._model_name = name

    def adopt(self, backend: Backend, name: str) -> None:
        """In place of `initialize`, for a backend that needs no loading."""
        self._backend, self._model_name = backend, name
        self._backends.add(backend)

    async def _load(self, options: dict[str, Any], model: object) -> Backend:
        source = await read_source(model)
        memory = await anyio.to_thread.run_sync(memory_for, model, source, self._backend)
        self._require_open()
        params = self._fitting.load_params(options, memory)
        backend = self._start_backend(_encode(params), source)
        self._backends.add(backend)
        name = os.path.basename(source.name)
        del source
        try:
            await Call(backend.loading()).result()
            # The backend is asked, because a worker's host should not start a GPU's driver.
            reply = await Call(backend.submit("info", b"{}", None), backend).result()
            info = reply.decode(LlamaInfo)
            if not params.get("dryRun"):
                promise(backend, info.memory)
            if params.get("nGpuLayers") and not info.gpus:
                warn_of_no_gpu(is_chosen="nGpuLayers" not in options)
            self._require_open()
        except BaseException:
            # Not awaited: a cancelled load returns at once, and its thread winds down alone.
            self._close(backend)
            del backend  # a traceback would keep it
            raise
        self._model_name = name
        return backend

    def _close(self, backend: Backend) -> None:
        self._backends.discard(backend)
        release(backend)
        self._closing = [channel for channel in self._closing if channel.poll() is None]
        self._closing.append(backend.close())

    async def _wait_until_closed(self) -> None:
        with anyio.CancelScope(shield=True):
            while self._closing:
                await Call(self._closing.pop()).next()

    def call(
        self,
        scope: str,
        method: str,
        params: object,
        source: OpenedSource | None = None,
        **private: Any,
    ) -> Call:
        """Raises `OptionError` here, unless the options are too large to check on the event loop.

        Then a thread checks them, and the call's first reply is the error. `private` are the
        IDL's members that callers may not give.
        """
        self._require_open()
        answer = AnswerCheck()
        canonical = partial(_canonical, method, scope, private, answer)
        try:
            encoded: bytes | None = run_here(lambda: _encode(canonical(params)))
        except TooLargeForLoop:
            encoded = None
        self._require_idle()
        if (backend := self._backend) is None:
            raise InvalidStateError("no model is loaded; call initialize first")
        if method not in _ALWAYS_ADMITTED:
            self._require_room()

        def submit(encoded: bytes) -> Channel:
            return backend.submit(method, encoded, source, scope)

        if encoded is None:
            check = partial(_checked_on_thread, canonical, OptionsCopy(params))
            channel: Channel = DeferredChannel(check, submit, self._closed.is_set)
        else:
            channel = submit(encoded)
        streams = METHODS[method].streams
        may_need_check = streams and (encoded is None or answer.is_needed)
        call = CheckedCall(channel, backend, answer) if may_need_check else Call(channel, backend)
        call.span = CallSpan.start(method, self._model_name, encoded)
        self._calls[call] = streams
        return call

    def _require_room(self) -> None:
        if len(self._calls) >= MAX_LIVE_CALLS:
            for finished in [call for call in self._calls if not call.is_live]:
                del self._calls[finished]
        if len(self._calls) >= MAX_LIVE_CALLS:
            message = f"{MAX_LIVE_CALLS} calls are unfinished, which is the limit"
            raise QueueFullError(message, details={"limit": MAX_LIVE_CALLS})

    async def aclose(self) -> None:
        if os.getpid() != self._pid:
            return
        self._closed.set()
        for backend in list(self._backends):
            self._close(backend)
        self._backend = None
        await self._wait_until_closed()
