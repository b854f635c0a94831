"""The public runner: typed methods over a `Session`."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import anyio.to_thread
from typing_extensions import Buffer, Self

from . import types
from ._backend_choice import choose_backend
from ._backends.source import ModelSource
from ._errors import LlamaError, refusal
from ._files import write_atomically
from ._fitting import Fitting
from ._models import in_thread, is_peft_path, resolve_adapter
from ._native import copy_bytes
from ._options import METHODS, Sandbox
from ._options.formatted_prompt import FormattedPrompt
from ._options.rules import OneOf
from ._session import Session, read_source
from ._stream import ChatStream, GenerationStream

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


__all__ = ["CallResult", "LlamaRunner", "ModelSource", "Sandbox"]

_CALLABLE = OneOf(
    *(name for name, each in METHODS.items() if not each.streams and name != "initialize")
)


class CallResult(NamedTuple):
    """What `LlamaRunner.call` returns."""

    result: Any
    """As JSON lines give it, decoded into the types of `llamarunner.types`."""
    blob: Buffer | None
    """The bytes that come with it: an array's floats, or a saved state."""


def _with_argument(name: str, value: object, options: object) -> dict[str, Any]:
    if options is not None and not isinstance(options, Mapping):
        raise refusal("", f"expected a dictionary, got {type(options).__name__}")
    if options and name in options:
        raise refusal(name, "unknown key; it is the first argument")
    return {**(options or {}), name: value}


class LlamaRunner:
    """Runs one model. Use it with `async with`, or call `aclose`.

    Every method raises `OptionError` for bad options, and `InvalidStateError` before `initialize`,
    after closing, or in a forked child. None of them blocks the event loop.

    `sandbox=True` runs the model in a confined worker process, or raises `SandboxError` from
    `initialize`. `sandbox="process"` uses a worker without confining it. Either way, calls raise
    `WorkerCrashedError` if it dies, and `memory_limit_mib` bounds its address space.
    """

    def __init__(self, *, sandbox: Sandbox = False, memory_limit_mib: int | None = None) -> None:
        start_backend = choose_backend(sandbox, memory_limit_mib)
        self._session = Session(start_backend, Fitting(sandbox, memory_limit_mib))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        """Stop all work and free the model. Unfinished calls raise `InvalidStateError`."""
        await self._session.aclose()

    async def initialize(self, options: types.LlamaModelOptions, model: ModelSource) -> None:
        """Load a GGUF from bytes, a buffer, a binary file, a descriptor or a path.

        A second call replaces the model, and keeps the old one if it fails. Other calls that are
        under way finish on the old one. Raises `ModelError` for a model that cannot be loaded, and
        `InvalidStateError` while a stream is live.
        """
        await self._session.initialize(options, model)

    async def formatChat(self, options: types.LlamaFormatChatOptions) -> str:
        """Apply the model's chat template. Raises `ModelError` if it has none.

        Marker text inside a message stays text, as long as the result is passed on unchanged.
        """
        chat: types.LlamaFormattedChat = await self._ask("formatChat", options)
        prompt = FormattedPrompt(chat.text)
        prompt.literal_spans = chat.literalSpans
        return prompt

    def createGenerationStream(self, options: types.LlamaChatOptions) -> GenerationStream:
        """Start continuing a prompt. Raises `QueueFullError` if too many calls are unfinished."""
        return GenerationStream(self._session.call("createGenerationStream", options))

    def createChatStream(self, options: types.LlamaChatStreamOptions) -> ChatStream:
        """Start the assistant's reply to a conversation. Raises as `createGenerationStream`."""
        return ChatStream(self._session.call("createChatStream", options))

    async def tokenize(
        self, text: str, options: types.LlamaTokenizationOptions | None = None
    ) -> list[int]:
        """The token ids that `text` has as a prompt."""
        tokens: list[int] = await self._ask("tokenize", _with_argument("text", text, options))
        return tokens

    async def detokenize(
        self, tokens: Sequence[int], options: types.LlamaDeTokenizationOptions | None = None
    ) -> str:
        """The text of `tokens`. Bytes that make no character become U+FFFD."""
        text: str = await self._ask("detokenize", _with_argument("tokens", tokens, options))
        return text

    async def tokenPieces(self, tokens: Sequence[int]) -> list[bytes]:
        """The exact bytes of each token, which may be part of a character."""
        return list(map(bytes, await self._ask("tokenPieces", {"tokens": tokens})))

    async def traceSamplers(self, options: types.LlamaChatOptions) -> list[types.LlamaStageTrace]:
        """The candidates that each stage of `samplers` leaves for the token after the prompt."""
        traces: list[types.LlamaStageTrace] = await self._ask("traceSamplers", options)
        return traces

    async def evaluate(self, options: types.LlamaEvaluateOptions) -> NDArray[np.float32]:
        """Logits or log-probabilities for a prompt. Raises `ContextOverflowError`."""
        return await self._ask_for_array("evaluate", options)

    async def embed(self, options: types.LlamaEmbedOptions) -> NDArray[np.float32]:
        """A row for each input. Raises `ContextOverflowError` unless `truncate` is set."""
        return await self._ask_for_array("embed", options)

    async def rerank(self, options: types.LlamaRerankOptions) -> list[types.LlamaRanking]:
        """Documents by relevance, best first. Raises `ModelError` unless the model reranks."""
        result: types.LlamaRankings = await self._ask("rerank", options)
        return result.rankings

    async def saveState(self, options: types.LlamaPromptOptions) -> bytes:
        """Read a prompt, and return the model's state after it. Raises `ContextOverflowError`."""
        reply = await self._session.call("saveState", options).result()
        return await anyio.to_thread.run_sync(copy_bytes, reply.blob or b"")

    async def saveStateFile(
        self, options: types.LlamaPromptOptions, path: str | os.PathLike[str]
    ) -> None:
        """`saveState` into a file, which is replaced whole or not at all. Raises `OSError` too."""
        reply = await self._session.call("saveState", options).result()
        await anyio.to_thread.run_sync(write_atomically, path, reply.blob or b"")

    async def loadState(self, data: ModelSource) -> types.LlamaLoadedState:
        """Put a saved state into the cache, where prompts that start with it find it.

        Takes what `initialize` takes. Raises `ModelError` for a damaged state or another model's.
        """
        loaded: types.LlamaLoadedState = await self._ask("loadState", {}, data)
        return loaded

    async def loadAdapter(self, source: ModelSource) -> int:
        """Load a LoRA adapter, and return its id for `lora`. Raises `ModelError`.

        It is a GGUF, or the path of a PEFT adapter's folder, which is converted first.
        """
        if isinstance(source, str | os.PathLike) and is_peft_path(source):
            source = await in_thread(resolve_adapter, source)
        adapter: int = await self._ask("loadAdapter", {}, source)
        return adapter

    async def loadDraftModel(self, source: ModelSource) -> None:
        """Load a small model with the same vocabulary, for speculation. Raises `ModelError`."""
        await self._ask("loadDraftModel", {}, source)

    async def loadProjector(self, source: ModelSource) -> None:
        """Load the model's mmproj GGUF, so that chats can hold images or audio.

        A second call replaces it for later streams. Raises `ModelError`.
        """
        await self._ask("loadProjector", {}, source)

    async def info(self) -> types.LlamaInfo:
        """Facts about the model, the context and the system."""
        info: types.LlamaInfo = await self._ask("info", {})
        return info

    async def metrics(self) -> types.LlamaMetrics:
        """Load, cache occupancy and running totals, as of the last step. It never waits."""
        metrics: types.LlamaMetrics = await self._ask("metrics", {})
        return metrics

    async def call(
        self, method: str, params: Mapping[str, Any] | None = None, data: ModelSource | None = None
    ) -> CallResult:
        """Call a method by its name, and get all that the engine replies. It is for transports.

        `method` is any of the interface's but `initialize` and the two that stream. `params` and
        the result are those of JSON lines, so `embed` also tells how many tokens it read. `data` is
        for the methods that load something.
        """
        described = METHODS[_CALLABLE.check(method, "method")]
        if data is not None and not described.takes_blob:
            raise refusal("data", f"{method} takes none")
        source = await read_source(data) if described.takes_blob else None
        reply = await self._session.call(method, {} if params is None else params, source).result()
        return CallResult(await reply.decode_any_size(described.result), reply.blob)

    format_chat = formatChat
    token_pieces = tokenPieces
    trace_samplers = traceSamplers
    create_generation_stream = createGenerationStream
    create_chat_stream = createChatStream
    save_state = saveState
    save_state_file = saveStateFile
    load_state = loadState
    load_adapter = loadAdapter
    load_draft_model = loadDraftModel
    load_projector = loadProjector

    async def _ask(self, method: str, params: Any, data: ModelSource | None = None) -> Any:
        return (await self.call(method, params, data)).result

    async def _ask_for_array(self, method: str, params: object) -> NDArray[np.float32]:
        import numpy as np

        reply = await self._session.call(method, params).result()
        shape = reply.decode(types.LlamaArray).shape
        try:
            return np.frombuffer(memoryview(reply.blob or bytearray()), np.float32).reshape(shape)
        except ValueError as error:
            raise LlamaError(f"the engine's reply is malformed: {error}") from error
