"""A backend that keeps long prefixes on disk. csrc/runtime/prefix_exchange.h has the core's part.

One thread looks up each stream's prompt and then submits it, so streams keep their order. Each
save has a thread of its own, which waits for the state and writes it.
"""

import logging
import threading
from array import array
from collections.abc import Callable
from concurrent.futures.thread import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path

import msgspec

from .._errors import LlamaError, ModelError
from .._loop.wakeup import block_until_news
from ..types import LlamaPromptPlan
from .interface import Backend, Channel, RawReply
from .picture_queue import QueuedCall, has_pictures
from .prefix_choice import SHORTEST, choose
from .prefix_files import TOKEN_BYTES, Prefix, PrefixFiles, digest
from .source import OpenedSource, open_source

_logger = logging.getLogger("llamarunner")
_PLANS = {"createGenerationStream": "planGeneration", "createChatStream": "planChat"}
_CLOSING_PATIENCE_S = 30  # for a worker that has hung


def _last_reply(channel: Channel) -> RawReply:
    while not (reply := channel.poll()):
        block_until_news(channel)
    return reply


class _Save:
    def __init__(self, prefix: Prefix, replaces: list[Prefix], stream: "_Stream") -> None:
        self.prefix = prefix
        self.replaces = replaces
        self.stream = stream
        self.has_come = threading.Event()
        self.is_over = threading.Event()


class _Stream(QueuedCall):
    """Also knows when the engine is done with it, so that its saves are about to come."""

    has_ended = False

    def poll(self) -> RawReply | None:
        reply = super().poll()
        self.has_ended |= bool(reply and reply[2])
        return reply


class _Cache:
    def __init__(self, files: PrefixFiles, backend: Backend) -> None:
        self._files = files
        self._backend = backend
        self.saves: list[_Save] = []
        self._has_warned = False
        self._version = version("llamarunner")  # another may round differently

    def _warn(self, error: Exception) -> None:
        if not self._has_warned:
            _logger.warning("the prompt cache in %s is not working: %s", self._files.folder, error)
        self._has_warned = True

    def start(
        self, planning: Channel, method: str, params: bytes, scope: str, stream: _Stream
    ) -> Channel:
        # If planning fails, so will the stream, which then gives the reason.
        with suppress(LlamaError, msgspec.DecodeError, OverflowError):
            plan = msgspec.json.decode(_last_reply(planning)[0], type=LlamaPromptPlan)
            try:
                if len(plan.tokens) >= SHORTEST and not stream.is_cancelled:
                    self._stage(plan, scope, stream)
            except OSError as error:
                self._warn(error)
        takes_what_is_staged = OpenedSource("the prompt cache")
        takes_what_is_staged.data = b""
        return self._backend.submit(method, params, takes_what_is_staged, scope)

    def _stage(self, plan: LlamaPromptPlan, scope: str, stream: _Stream) -> None:
        group = digest(f"{self._version} {scope} {plan.layout}".encode())
        tokens = array("i", plan.tokens).tobytes()
        self.saves = [save for save in self.saves if not save.is_over.is_set()]
        coming = [save.prefix for save in self.saves if save.prefix.name.startswith(group)]
        stored = self._files.in_group(group)
        while (choice := choose(plan, tokens, stored, coming)).best:
            self._files.touch(choice.best.name)
            if not choice.is_worth_reading or self._read(choice.best, scope):
                break
            stored.remove(choice.best)
        for length in choice.saves:
            prefix = Prefix.of(group, tokens[: length * TOKEN_BYTES])
            within = [each for each in stored if prefix.tokens.startswith(each.tokens)]
            save = _Save(prefix, within if plan.resumesAnywhere else [], stream)
            params = msgspec.json.encode({"length": length, "mostBytes": self._files.most_bytes})
            answer = self._backend.submit("awaitPrefix", params, None, scope)
            self.saves.append(save)
            write = partial(self._write, save, answer)
            threading.Thread(target=write, name="llamarunner-prompt-cache", daemon=True).start()

    def _read(self, prefix: Prefix, scope: str) -> bool:
        try:
            source = open_source(self._files.folder / prefix.name)
            _last_reply(self._backend.submit("stagePrefix", b"{}", source, scope))
        except ModelError:
            self._files.remove(prefix.name)
            return False
        return True

    def _write(self, save: _Save, answer: Channel) -> None:
        try:
            state = _last_reply(answer)[1]
            save.has_come.set()
            if state:
                self._files.write(save.prefix.name, state)
                for shorter in save.replaces:
                    self._files.remove(shorter.name)
        except (OSError, LlamaError) as error:
            if save.has_come.is_set():
                self._warn(error)
        finally:
            save.has_come.set()
            save.is_over.set()

    def close(self, _closing: QueuedCall) -> Channel:
        """A program that asks one question and ends must still leave its prefix behind."""
        for save in self.saves:
            if save.stream.has_ended or save.stream.is_cancelled:
                save.has_come.wait(_CLOSING_PATIENCE_S)
        closed = self._backend.close()
        for save in self.saves:
            save.is_over.wait(_CLOSING_PATIENCE_S)
        return closed


class PromptCacheBackend:
    def __init__(
        self,
        start_backend: Callable[[bytes, OpenedSource], Backend],
        folder: Path,
        most_bytes: int,
        options: bytes,
        source: OpenedSource,
    ) -> None:
        files = PrefixFiles(folder, most_bytes)
        files.create()
        options = msgspec.json.encode(msgspec.json.decode(options) | {"hashesFile": True})
        self._backend = start_backend(options, source)
        self._cache = _Cache(files, self._backend)
        self._thread = ThreadPoolExecutor(1, "llamarunner-prompt-cache")
        self.loading = self._backend.loading

    @property
    def pid(self) -> int | None:
        return self._backend.pid

    def submit(
        self, method: str, params: bytes, source: OpenedSource | None, scope: str = ""
    ) -> Channel:
        if method not in _PLANS or has_pictures(method, params):
            return self._backend.submit(method, params, source, scope)
        planning = self._backend.submit(_PLANS[method], params, None, scope)
        return _Stream(self._thread, partial(self._cache.start, planning, method, params, scope))

    def close(self) -> Channel:
        # Not on the thread for lookups, which may be waiting for a worker that has hung.
        with suppress(RuntimeError):  # no thread starts once Python is exiting
            return QueuedCall(ThreadPoolExecutor(1, "llamarunner-prompt-cache"), self._cache.close)
        return self._backend.close()
