"""The engine. A prompt comes from the model's template, or from a pipeline or a subclass."""

import asyncio
import os
import random
import threading
from collections.abc import AsyncIterator
from typing import Any

from kani.ai_function import AIFunction
from kani.engines.base import BaseCompletion, BaseEngine, Completion
from kani.exceptions import PromptTooLong
from kani.models import ChatMessage, ChatRole
from kani.prompts.pipeline import PromptPipeline

from ..._backends.stream import ChatStream
from ..._errors import ModelError, OptionError, refusal
from ..._loop.blocking import block_on
from ..._options.rules import Integer
from ..._runner.runner import LlamaRunner
from .._loading import BackgroundLoad
from ._built_prompts import built_tokens, with_bos
from ._hyperparameters import chat_options, generation_options, read_hyperparameters
from ._load_arguments import model_name, read_load_arguments
from ._messages import chat_input, reply_message
from ._model import Model

_NOTHING_SAID = ChatMessage(role=ChatRole.USER, content="")


def _is_on_a_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def _starts_inside_a_round(messages: list[ChatMessage]) -> bool:
    roles = [message.role for message in messages if message.role is not ChatRole.SYSTEM]
    return ChatRole.USER in roles and roles[0] is not ChatRole.USER


class LlamaRunnerEngine(BaseEngine):
    """Takes the arguments of kani's `LlamaCppEngine`. Chats that share one are batched.

    Outside an event loop, the constructor waits for the model. Inside one it returns at once, and
    the coroutines wait. Raises `OptionError` for an argument that cannot be honoured, and
    `ModelError` from whatever waits for a model that cannot be loaded.
    """

    def __init__(
        self,
        repo_id: str | None = None,
        filename: str | None = None,
        model_path: str | os.PathLike[str] | None = None,
        max_context_size: int = 0,
        prompt_pipeline: PromptPipeline[Any] | None = None,
        *,
        model_load_kwargs: dict[str, Any] | None = None,
        **hyperparams: Any,
    ) -> None:
        rest: tuple[Any, ...] = (model_path, max_context_size, prompt_pipeline)
        if isinstance(rest[0], int):
            # Before kani had model_path, the two arguments after it stood one place earlier.
            rest = (None, rest[0], rest[1] or rest[2])
        self.repo_id = repo_id
        self.filename = filename
        self.model_path, size, self.pipeline = rest
        self.hyperparams = hyperparams
        self._size: int = Integer(0, 2**24).check(size or 0, "max_context_size")
        if self.pipeline is not None and not callable(self.pipeline):
            raise refusal("prompt_pipeline", f"expected a PromptPipeline, got {self.pipeline!r}")
        self._refuse_unread(read_hyperparameters(hyperparams).chat)
        self._arguments = read_load_arguments(
            model_name(repo_id, filename, self.model_path),
            self._size,
            model_load_kwargs or {},
            builds_prompts=self._builds_prompts,
        )
        self._seeds = random.Random(self._arguments.seed)
        self._one_builder = threading.Lock()
        self._loading = BackgroundLoad(self._arguments.recipe)
        self.model = Model(self._loading)
        if not _is_on_a_loop():
            try:
                self._loading.result()
            finally:
                self._loading.cancel()  # after Ctrl-C

    async def ready(self) -> LlamaRunner:
        """Wait for the model without blocking, and return its runner. Raises `ModelError`."""
        return (await self._loading.wait()).runner

    async def close(self) -> None:
        """Stop all work, loading included, and free the model."""
        await self._loading.aclose()

    @property
    def max_context_size(self) -> int:
        """Blocks only while the model loads, and then only if no size was given."""
        n_ctx = self._arguments.n_ctx
        if self._loading.is_ready or not (n_ctx or self._size):
            n_ctx = self.model.n_ctx()
        return min(filter(None, (n_ctx, self._size)))

    @max_context_size.setter
    def max_context_size(self, size: int) -> None:
        self._size = size

    def build_prompt(
        self, messages: list[ChatMessage], functions: list[AIFunction] | None = None
    ) -> str | list[int]:
        """The pipeline's prompt, or else the template's. It blocks.

        A subclass may override it. The coroutines then call it in a thread, one call at a time.
        """
        if self.pipeline is not None:
            prompt: str | list[int] = self.pipeline(messages, functions)
            return prompt
        loaded = self._loading.result()
        formatted = block_on(lambda: self._format(messages, functions, {}))
        return block_on(lambda: with_bos(loaded, formatted))

    async def prompt_len(  # type: ignore[override]  # kani allows either kind of function
        self, messages: list[ChatMessage], functions: list[AIFunction] | None = None, **kwargs: Any
    ) -> int:
        """The number of tokens in the prompt."""
        runner = await self.ready()
        if self._builds_prompts:
            return len(await self._build(messages, functions))
        try:
            return len(await runner.tokenize(await self._format(messages, functions, kwargs)))
        except (ModelError, OptionError) as error:
            # kani trims a history one message at a time, and many templates want whole rounds.
            if _starts_inside_a_round(messages):
                raise PromptTooLong(str(error)) from error
            raise

    async def predict(
        self,
        messages: list[ChatMessage],
        functions: list[AIFunction] | None = None,
        **hyperparams: Any,
    ) -> BaseCompletion:
        """The next message. `hyperparams` override the constructor's."""
        *_, completion = [item async for item in self._reply(messages, functions, hyperparams)]
        assert isinstance(completion, BaseCompletion)
        return completion

    def stream(
        self,
        messages: list[ChatMessage],
        functions: list[AIFunction] | None = None,
        **hyperparams: Any,
    ) -> AsyncIterator[str | BaseCompletion]:
        """The next message's text as it is written, and then what `predict` returns."""
        return self._reply(messages, functions, hyperparams)

    def message_len(self, message: ChatMessage) -> int:
        """The tokens that a message adds to a prompt. It blocks."""
        if self.pipeline is not None:
            return self._measure([message], None)
        # A template takes only conversations that make sense, so count the text in a user's turn.
        calls = [call.function.model_dump_json() for call in message.tool_calls or ()]
        said = ChatMessage(role=ChatRole.USER, content="".join([message.text or "", *calls]))
        return self._measure([said], None)

    def function_token_reserve(self, functions: list[AIFunction]) -> int:
        """The tokens that describe the functions. It blocks."""
        return self._measure([], functions) - self._measure([], None) if functions else 0

    @property
    def token_reserve(self) -> int:
        """The tokens of a prompt without messages. It blocks."""
        reserve: int | None = vars(self).get("token_reserve")
        return self._measure([], None) if reserve is None else reserve

    @token_reserve.setter
    def token_reserve(self, reserve: int) -> None:
        vars(self)["token_reserve"] = reserve

    @property
    def _builds_prompts(self) -> bool:
        method = getattr(self.build_prompt, "__func__", None)
        return self.pipeline is not None or method is not LlamaRunnerEngine.build_prompt

    def _refuse_unread(self, chat: dict[str, Any]) -> None:
        if chat and self._builds_prompts:
            reason = "is for the model's template, which prompt_pipeline and build_prompt replace"
            raise refusal(next(iter(chat)), reason)

    def _measure(self, messages: list[ChatMessage], functions: list[AIFunction] | None) -> int:
        if isinstance(self.pipeline, PromptPipeline):
            prompt = self.pipeline.execute(messages, functions or [], for_measurement=True)
        else:
            prompt = self.build_prompt(messages, functions)
        if isinstance(prompt, str):
            prompt = self.model.tokenize(prompt.encode(errors="replace"), False, special=True)
        return len(prompt)

    async def _format(
        self, messages: list[ChatMessage], functions: list[AIFunction] | None, given: dict[str, Any]
    ) -> str:
        # kani also measures a prompt that has no turn yet, which templates refuse.
        if all(message.role is ChatRole.SYSTEM for message in messages):
            messages = [*messages, _NOTHING_SAID]
        options: Any = chat_input(messages, functions, chat_options(self.hyperparams | given))
        return await (await self.ready()).formatChat(options)

    async def _build(
        self, messages: list[ChatMessage], functions: list[AIFunction] | None
    ) -> list[int]:
        def build(messages: list[ChatMessage]) -> object:
            with self._one_builder:
                return self.build_prompt(messages, functions)

        runner = await self.ready()
        return await built_tokens(runner, lambda each: asyncio.to_thread(build, each), messages)

    async def _reply(
        self, messages: list[ChatMessage], functions: list[AIFunction] | None, given: dict[str, Any]
    ) -> AsyncIterator[str | BaseCompletion]:
        fields, chat = read_hyperparameters(self.hyperparams | given)
        self._refuse_unread(chat)
        defaults: dict[str, Any] = {
            "seed": self._seeds.getrandbits(31),
            "repeat_last_n": self._arguments.penalty_window,
        }
        runner = await self.ready()
        if self._arguments.recipe.adapters:
            defaults["lora"] = [{"id": 0, "scale": self._arguments.lora_scale}]
        options: Any = await generation_options(runner, fields, defaults)
        if self._builds_prompts:
            prompt = await self._build(messages, functions)
            stream = runner.createGenerationStream(options | {"prompt": prompt})
        else:
            stream = runner.createChatStream(options | chat_input(messages, functions, chat))

        pieces = []
        async with stream:
            async for chunk in stream:
                if chunk.phase == "generation" and chunk.piece:
                    pieces.append(chunk.piece)
                    yield chunk.piece
        reply: Any = {"role": "assistant", "content": "".join(pieces)}
        if isinstance(stream, ChatStream):
            reply = await stream.message()
        assert chunk.usage is not None
        counts = chunk.usage.promptTokens, chunk.usage.generatedTokens
        yield Completion(reply_message(reply, chunk), *counts)
