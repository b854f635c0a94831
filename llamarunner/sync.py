"""The same API for scripts and notebooks: every call blocks. docs/api.md is the guide."""

from __future__ import annotations

import copy
import functools
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Concatenate, ParamSpec, TypeVar

from typing_extensions import Self, Unpack

from . import types
from ._asking.blocking import Asking, Chat, PendingReply
from ._backends import stream as _stream
from ._backends.choice import Folder
from ._backends.logits import LogitsProcessor
from ._backends.source import ModelSource
from ._errors import ToolError
from ._loop.blocking import block_on, on_calling_thread
from ._models import OnProgress
from ._options import Sandbox
from ._runner import load as _load
from ._runner import runner as _runner

__all__ = [
    "Chat",
    "ChatStream",
    "GenerationStream",
    "LlamaRunner",
    "PendingReply",
    "ToolError",
    "load",
]

_P = ParamSpec("_P")
_T = TypeVar("_T")


class GenerationStream:
    """An iterator of `LlamaChatResponse` chunks. It raises what the async stream raises.

    The work stops however the stream is left: by `break`, an exception, Ctrl-C or garbage
    collection.
    """

    def __init__(self, stream: _stream.GenerationStream) -> None:
        self._stream = stream

    @property
    def finishReason(self) -> types.LlamaFinishReason | None:
        """Why generation ended, once the last chunk has been read."""
        return self._stream.finishReason

    finish_reason = finishReason

    @property
    def usage(self) -> types.LlamaUsage | None:
        """The token counts, once the last chunk has been read."""
        return self._stream.usage

    def __repr__(self) -> str:
        return repr(self._stream)

    def __iter__(self) -> Iterator[types.LlamaChatResponse]:
        # `for` drops a generator at once on `break`, even while the stream is still referred to.
        try:
            while (chunk := next(self, None)) is not None:
                yield chunk
        finally:
            self.cancel()

    def __next__(self) -> types.LlamaChatResponse:
        chunk = self._read(lambda: anext(self._stream, None))
        if chunk is None:
            raise StopIteration
        return chunk

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.cancel()

    def cancel(self) -> None:
        """Stop the work and drop unread chunks. Any thread may call it."""
        self._stream.cancel()

    def close(self) -> None:
        """The same as `cancel`."""
        self.cancel()

    def text(self) -> str:
        """Read the rest of the stream, and return its generated text."""
        return self._read(self._stream.text)

    def _read(self, read: Callable[[], Awaitable[_T]]) -> _T:
        try:
            return block_on(read)
        except KeyboardInterrupt:
            self.cancel()  # the read may have taken a chunk that nobody got
            raise


class ChatStream(GenerationStream):
    """A stream whose chunks keep content (`piece`), `reasoning` and `toolCalls` apart."""

    _stream: _stream.ChatStream

    def message(self) -> types.LlamaChatMessage:
        """Read the rest of the stream, and return the whole reply, ready to add to `messages`."""
        return self._read(self._stream.message)


def _blocking(
    method: Callable[Concatenate[_runner.LlamaRunner, _P], Awaitable[_T]],
) -> Callable[Concatenate[LlamaRunner, _P], _T]:
    @functools.wraps(method)
    def call(self: LlamaRunner, /, *arguments: _P.args, **keywords: _P.kwargs) -> _T:
        return block_on(lambda: method(self._runner, *arguments, **keywords))

    return call


class LlamaRunner(Asking):
    """`llamarunner.LlamaRunner` without `await`. Use it with `with`, or call `close`.

    Several threads may share one, and their streams are batched. Ctrl-C cancels the call that it
    interrupts, and leaves the runner usable.
    """

    def __init__(
        self,
        *,
        sandbox: Sandbox = False,
        memory_limit_mib: int | None = None,
        prompt_cache: Folder | None = None,
        prompt_cache_mib: int | None = None,
    ) -> None:
        self._runner = _runner.LlamaRunner(
            sandbox=sandbox,
            memory_limit_mib=memory_limit_mib,
            prompt_cache=prompt_cache,
            prompt_cache_mib=prompt_cache_mib,
        )

    @classmethod
    def _over(cls, runner: _runner.LlamaRunner) -> Self:
        blocking = cls.__new__(cls)
        blocking._runner = runner
        return blocking

    def _asker(self) -> _runner.LlamaRunner:
        return self._runner

    def __repr__(self) -> str:
        return repr(self._runner)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @functools.wraps(_runner.LlamaRunner.scoped, assigned=["__doc__"])
    def scoped(self, name: str) -> Self:
        view = copy.copy(self)
        view._runner = self._runner.scoped(name)
        return view

    def createGenerationStream(
        self, options: types.LlamaChatOptions, *, logits_processor: LogitsProcessor | None = None
    ) -> GenerationStream:
        """Start continuing a prompt. Raises `QueueFullError` if too many calls are unfinished."""
        create, processor = self._runner.createGenerationStream, on_calling_thread(logits_processor)
        return GenerationStream(block_on(lambda: create(options, logits_processor=processor)))

    def createChatStream(
        self,
        options: types.LlamaChatStreamOptions,
        *,
        logits_processor: LogitsProcessor | None = None,
    ) -> ChatStream:
        """Start the assistant's reply to a conversation. Raises as `createGenerationStream`."""
        create, processor = self._runner.createChatStream, on_calling_thread(logits_processor)
        return ChatStream(block_on(lambda: create(options, logits_processor=processor)))

    close = _blocking(_runner.LlamaRunner.aclose)
    initialize = _blocking(_runner.LlamaRunner.initialize)
    formatChat = format_chat = _blocking(_runner.LlamaRunner.formatChat)
    tokenize = _blocking(_runner.LlamaRunner.tokenize)
    detokenize = _blocking(_runner.LlamaRunner.detokenize)
    tokenPieces = token_pieces = _blocking(_runner.LlamaRunner.tokenPieces)
    traceSamplers = trace_samplers = _blocking(_runner.LlamaRunner.traceSamplers)
    call = _blocking(_runner.LlamaRunner.call)
    evaluate = _blocking(_runner.LlamaRunner.evaluate)
    embed = _blocking(_runner.LlamaRunner.embed)
    rerank = _blocking(_runner.LlamaRunner.rerank)
    saveState = save_state = _blocking(_runner.LlamaRunner.saveState)
    saveStateFile = save_state_file = _blocking(_runner.LlamaRunner.saveStateFile)
    loadState = load_state = _blocking(_runner.LlamaRunner.loadState)
    loadAdapter = load_adapter = _blocking(_runner.LlamaRunner.loadAdapter)
    loadDraftModel = load_draft_model = _blocking(_runner.LlamaRunner.loadDraftModel)
    loadProjector = load_projector = _blocking(_runner.LlamaRunner.loadProjector)
    info = _blocking(_runner.LlamaRunner.info)
    metrics = _blocking(_runner.LlamaRunner.metrics)
    create_generation_stream = createGenerationStream
    create_chat_stream = createChatStream


def load(
    model: ModelSource,
    options: types.LlamaModelOptions | None = None,
    *,
    projector: _load.Companion = None,
    draft: _load.Companion = None,
    adapters: Sequence[ModelSource] = (),
    sandbox: Sandbox = False,
    memory_limit_mib: int | None = None,
    prompt_cache: Folder | None = None,
    prompt_cache_mib: int | None = None,
    revision: str | None = None,
    on_progress: OnProgress | None = None,
    **context: Unpack[types.LlamaContextOptions],
) -> LlamaRunner:
    """As `llamarunner.load`: find a model, and load it with the fastest safe settings."""
    runner = block_on(
        lambda: _load.load(
            model,
            options,
            projector=projector,
            draft=draft,
            adapters=adapters,
            sandbox=sandbox,
            memory_limit_mib=memory_limit_mib,
            prompt_cache=prompt_cache,
            prompt_cache_mib=prompt_cache_mib,
            revision=revision,
            on_progress=on_calling_thread(on_progress),
            **context,
        )
    )
    return LlamaRunner._over(runner)
