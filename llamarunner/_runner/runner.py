"""The public runner: typed methods over a `Session`."""

from __future__ import annotations

import copy
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import anyio.to_thread
from typing_extensions import Buffer, Self

from .. import types
from .._asking import Asking
from .._backends.call import Call
from .._backends.choice import Folder, choose_backend, with_prompt_cache
from .._backends.logits import LogitsProcessor
from .._backends.source import ModelSource
from .._backends.stream import ChatStream, GenerationStream
from .._errors import LlamaError, refusal
from .._host.files import write_atomically
from .._models import in_thread, is_peft_path, resolve_adapter
from .._native import STATE_SIGNATURE, copy_bytes
from .._options import METHODS, Sandbox
from .._options.cache_scope import narrowed
from .._options.rules import OneOf
from .fitting import Fitting
from .session import Session, read_source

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


def _with_keywords(name: str, first: object, keywords: Mapping[str, object]) -> Mapping[str, Any]:
    """`first` is the option `name`, or a dictionary of options."""
    if not isinstance(first, Mapping | Sequence):
        raise refusal("", f"expected the {name} or a dictionary, got {type(first).__name__}")
    options = first if isinstance(first, Mapping) else {name: first}
    given = {key: value for key, value in keywords.items() if value is not None}
    for twice in given.keys() & options.keys():
        raise refusal(twice, "is given both in the dictionary and beside it")
    return {**options, **given}


class LlamaRunner(Asking):
    """Runs one model. Use it with `async with`, or call `aclose`.

    `load` makes one with the best settings. `ask`, `chat`, `choose` and `ask_each` cover most uses.
    The other methods are Firefox's interface and its extensions, whose options are dictionaries.

    Every method raises `OptionError` for bad options, and `InvalidStateError` before `initialize`,
    after closing, or in a forked child. None of them blocks the event loop.

    Args:
        sandbox: True runs the model in a confined worker process, or raises `SandboxError` from
            `initialize`. `"process"` uses a worker without confining it. Either way, calls raise
            `WorkerCrashedError` if it dies.
        memory_limit_mib: Bounds the worker's address space.
        prompt_cache: A folder in which long prompts are kept, so that they need not be read again
            after a restart. Whoever can read its files can read those prompts.
        prompt_cache_mib: Bounds the size of those files. 4096 if left out.

    Example:
        >>> async with LlamaRunner() as runner:
        ...     await runner.initialize({}, "model.gguf")
        ...     print(await runner.ask("Name a pelican."))
    """

    def __init__(
        self,
        *,
        sandbox: Sandbox = False,
        memory_limit_mib: int | None = None,
        prompt_cache: Folder | None = None,
        prompt_cache_mib: int | None = None,
    ) -> None:
        start_backend = choose_backend(sandbox, memory_limit_mib)
        start_backend = with_prompt_cache(start_backend, prompt_cache, prompt_cache_mib)
        self._session = Session(start_backend, Fitting(sandbox, memory_limit_mib))
        self._sandbox = sandbox
        self._scope = ""

    def __repr__(self) -> str:
        sandbox = f", sandbox={self._sandbox!r}" if self._sandbox else ""
        return f"<LlamaRunner {self._session.state}{sandbox}>"

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        """Stop all work and free the model. Unfinished calls raise `InvalidStateError`."""
        await self._session.aclose()

    def scoped(self, name: str) -> Self:
        """This runner, with caches that only the calls under the same `name` share.

        A prompt that is cached is answered sooner, so users who share a cache can find out what
        others have sent. Everything else is still shared: closing either runner closes both.

        Args:
            name: Any text, such as a user's id. A scope within a scope shares with neither.

        Example:
            >>> await runner.scoped(user.id).ask(question)
        """
        if not isinstance(name, str):
            raise refusal("name", f"expected a string, got {type(name).__name__}")
        view = copy.copy(self)
        view._scope = narrowed(self._scope, name)  # noqa: SLF001 (its own class)
        return view

    async def initialize(self, options: types.LlamaModelOptions, model: ModelSource) -> None:
        """Load a GGUF from bytes, a buffer, a binary file, a descriptor or a path.

        A second call replaces the model, and keeps the old one if it fails. Other calls that are
        under way finish on the old one. Raises `ModelError` for a model that cannot be loaded, and
        `InvalidStateError` while a stream is live.

        Args:
            options: `nGpuLayers`, `context` and the rest of `LlamaModelOptions`.
            model: The GGUF. You may close or drop it afterwards.

        Example:
            >>> await runner.initialize({"context": {"nCtx": 4096}}, "model.gguf")
        """
        await self._session.initialize(options, model)

    async def formatChat(self, options: types.LlamaFormatChatOptions) -> str:
        """Apply the model's chat template. Raises `ModelError` if it has none.

        Marker text inside a message stays text: it gets a U+FDD0, which tokenizing drops.

        Args:
            options: `messages`, and optionally `tools` and `templateArgs`.

        Example:
            >>> await runner.formatChat({"messages": [{"role": "user", "content": "Hi"}]})
        """
        chat: types.LlamaFormattedChat = await self._result("formatChat", options)
        return chat.text

    def createGenerationStream(
        self, options: types.LlamaChatOptions, *, logits_processor: LogitsProcessor | None = None
    ) -> GenerationStream:
        """Start continuing a prompt. Raises `QueueFullError` if too many calls are unfinished.

        Args:
            options: `prompt`, `samplers` and the rest of `LlamaChatOptions`. Left to its
                defaults, it is greedy and stops after 512 tokens.
            logits_processor: Gets the tokens so far and the next one's logits, as NumPy arrays, and
                returns the logits for the samplers. It runs in the task that reads the stream.

        Example:
            >>> await runner.createGenerationStream({"prompt": "Once upon"}).text()
        """
        call = self._start("createGenerationStream", options, logits_processor)
        return GenerationStream(call, logits_processor)

    def createChatStream(
        self,
        options: types.LlamaChatStreamOptions,
        *,
        logits_processor: LogitsProcessor | None = None,
    ) -> ChatStream:
        """Start the assistant's reply to a conversation. Raises as `createGenerationStream`.

        Args:
            options: `messages`, `tools`, and those of `createGenerationStream` but `prompt`.
            logits_processor: As for `createGenerationStream`.

        Example:
            >>> messages.append(await runner.createChatStream({"messages": messages}).message())
        """
        call = self._start("createChatStream", options, logits_processor)
        return ChatStream(call, logits_processor)

    async def tokenize(
        self, text: str, options: types.LlamaTokenizationOptions | None = None
    ) -> list[int]:
        """The token ids that `text` has as a prompt.

        Args:
            text: Any text. Markers in it become control tokens, unless `options` say otherwise.
            options: Whether to add BOS and EOS, and whether to read markers.

        Example:
            >>> await runner.tokenize("Hello", {"addBosAndEos": False})
        """
        tokens: list[int] = await self._result("tokenize", _with_argument("text", text, options))
        return tokens

    async def detokenize(
        self, tokens: Sequence[int], options: types.LlamaDeTokenizationOptions | None = None
    ) -> str:
        """The text of `tokens`. Bytes that make no character become U+FFFD.

        Args:
            tokens: Token ids.
            options: Whether control tokens are shown.

        Example:
            >>> await runner.detokenize(tokens, {"renderSpecialTokens": False})
        """
        text: str = await self._result("detokenize", _with_argument("tokens", tokens, options))
        return text

    async def tokenPieces(self, tokens: Sequence[int]) -> list[bytes]:
        """The exact bytes of each token, which may be part of a character.

        Args:
            tokens: Token ids.

        Example:
            >>> b"".join(await runner.tokenPieces(tokens))
        """
        return list(map(bytes, await self._result("tokenPieces", {"tokens": tokens})))

    async def traceSamplers(
        self, options: types.LlamaChatOptions | types.LlamaTraceOptions
    ) -> list[types.LlamaStageTrace]:
        """The candidates that each stage of `samplers` leaves for the token after the prompt.

        Args:
            options: As for `createGenerationStream`, and `follow`: tokens to report at each stage.

        Example:
            >>> await runner.traceSamplers({"prompt": "Once", "samplers": [{"type": "min-p"}]})
        """
        traces: list[types.LlamaStageTrace] = await self._result("traceSamplers", options)
        return traces

    async def evaluate(self, options: types.LlamaEvaluateOptions) -> NDArray[np.float32]:
        """Logits or log-probabilities for a prompt. Raises `ContextOverflowError`.

        Args:
            options: `prompt`, and in `output` which scores to return.

        Example:
            >>> (await runner.evaluate({"prompt": "The capital of France is"})).argmax()
        """
        return await self._array("evaluate", options)

    async def embed(
        self,
        options: types.LlamaEmbedOptions | Sequence[str | Sequence[int]],
        *,
        pooling: types.LlamaPooling | None = None,
        prompt_name: str | None = None,
        normalize: bool | None = None,
        truncate: bool | None = None,
    ) -> NDArray[np.float32]:
        """A row for each input. Raises `ContextOverflowError` unless `truncate` is set.

        Args:
            options: A list of texts. Or a dictionary, with them in `inputs` and the rest beside.
            pooling: How an input's tokens become one row. Left out, it is the model's own way.
            prompt_name: Which of the model's own prefixes to put before each text.
            normalize: False leaves each row at its own length, and not 1.
            truncate: Cut an input that is too long.

        Example:
            >>> first, second = await runner.embed(["a cat", "a kitten"])
        """
        more: dict[str, object] = {"pooling": pooling, "promptName": prompt_name}
        more |= {"normalize": normalize, "truncate": truncate}
        return await self._array("embed", _with_keywords("inputs", options, more))

    async def rerank(
        self,
        options: types.LlamaRerankOptions | str,
        documents: Sequence[str] | None = None,
        *,
        top_n: int | None = None,
        truncate: bool | None = None,
    ) -> list[types.LlamaRanking]:
        """Documents by relevance, best first. Raises `ModelError` unless the model reranks.

        Args:
            options: The query. Or a dictionary, with it in `query` and the rest beside.
            documents: The texts to rank.
            top_n: How many to return. Left out: all.
            truncate: Cut a document that is too long.

        Example:
            >>> best, *_ = await runner.rerank("tides", pages)
        """
        more = {"documents": documents, "topN": top_n, "truncate": truncate}
        params = _with_keywords("query", options, more)
        result: types.LlamaRankings = await self._result("rerank", params)
        return result.rankings

    async def saveState(self, options: types.LlamaPromptOptions) -> bytes:
        """Read a prompt, and return the model's state after it. Raises `ContextOverflowError`.

        Args:
            options: The `prompt`, as text or tokens.

        Example:
            >>> state = await runner.saveState({"prompt": manual})
        """
        reply = await self._session.call(self._scope, "saveState", options).result()
        return await anyio.to_thread.run_sync(copy_bytes, reply.blob or b"")

    async def saveStateFile(
        self, options: types.LlamaPromptOptions, path: str | os.PathLike[str]
    ) -> None:
        """`saveState` into a private file, whole or not at all. Raises `OSError` too.

        Args:
            options: As for `saveState`.
            path: Where to write it. A file that is there must be a saved state, or empty.

        Example:
            >>> await runner.saveStateFile({"prompt": manual}, "manual.state")
        """
        reply = await self._session.call(self._scope, "saveState", options).result()
        await anyio.to_thread.run_sync(
            lambda: write_atomically(path, reply.blob or b"", signature=STATE_SIGNATURE)
        )

    async def loadState(self, data: ModelSource) -> types.LlamaLoadedState:
        """Put a saved state into the cache, where prompts that start with it find it.

        Raises `ModelError` for a damaged state or another model's.

        Args:
            data: What `saveState` gave, in any form that `initialize` takes.

        Example:
            >>> await runner.loadState("manual.state")
        """
        loaded: types.LlamaLoadedState = await self._result("loadState", {}, data)
        return loaded

    async def loadAdapter(self, source: ModelSource) -> int:
        """Load a LoRA adapter, and return its id for `lora`. Raises `ModelError`.

        It is a GGUF, or the path of a PEFT adapter's folder, which is converted first.

        Args:
            source: In any form that `initialize` takes.

        Example:
            >>> lora = [{"id": await runner.loadAdapter("adapter.gguf"), "scale": 0.8}]
        """
        if isinstance(source, str | os.PathLike) and is_peft_path(source):
            source = await in_thread(resolve_adapter, source)
        adapter: int = await self._result("loadAdapter", {}, source)
        return adapter

    async def loadDraftModel(self, source: ModelSource) -> None:
        """Load a small model with the same vocabulary, for speculation. Raises `ModelError`.

        Args:
            source: In any form that `initialize` takes.

        Example:
            >>> await runner.loadDraftModel("small.gguf")
        """
        await self._result("loadDraftModel", {}, source)

    async def loadProjector(self, source: ModelSource) -> None:
        """Load the model's mmproj GGUF, so that chats can hold images or audio.

        A second call replaces it for later streams. Raises `ModelError`.

        Args:
            source: In any form that `initialize` takes.

        Example:
            >>> await runner.loadProjector("mmproj-F16.gguf")
        """
        await self._result("loadProjector", {}, source)

    async def info(self) -> types.LlamaInfo:
        """Facts about the model, the context and the system.

        Example:
            >>> (await runner.info()).context.nCtx
        """
        info: types.LlamaInfo = await self._result("info", {})
        return info

    async def metrics(self) -> types.LlamaMetrics:
        """Load, cache occupancy and running totals, as of the last step. It never waits.

        Example:
            >>> (await runner.metrics()).queuedStreams
        """
        metrics: types.LlamaMetrics = await self._result("metrics", {})
        return metrics

    async def call(
        self, method: str, params: Mapping[str, Any] | None = None, data: ModelSource | None = None
    ) -> CallResult:
        """Call a method by its name, and get all that the engine replies. It is for transports.

        Args:
            method: Any of the interface's but `initialize` and the two that stream.
            params: Those of JSON lines. So is the result: `embed` also tells the tokens it read.
            data: For the methods that load something.

        Example:
            >>> result, blob = await runner.call("embed", {"inputs": ["a cat"]})
        """
        described = METHODS[_CALLABLE.check(method, "method")]
        if data is not None and not described.takes_blob:
            raise refusal("data", f"{method} takes none")
        source = await read_source(data) if described.takes_blob else None
        reply = await self._session.call(
            self._scope, method, {} if params is None else params, source
        ).result()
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

    def _start(self, method: str, options: object, processor: object) -> Call:
        if processor is None:
            return self._session.call(self._scope, method, options)
        if not callable(processor):
            kind = type(processor).__name__
            raise refusal("logits_processor", f"expected a function, got {kind}")
        return self._session.call(self._scope, method, options, sharesLogits=True)

    async def _result(self, method: str, params: Any, data: ModelSource | None = None) -> Any:
        return (await self.call(method, params, data)).result

    async def _array(self, method: str, params: object) -> NDArray[np.float32]:
        import numpy as np

        reply = await self._session.call(self._scope, method, params).result()
        shape = reply.decode(types.LlamaArray).shape
        try:
            return np.frombuffer(memoryview(reply.blob or bytearray()), np.float32).reshape(shape)
        except ValueError as error:
            raise LlamaError(f"the engine's reply is malformed: {error}") from error
