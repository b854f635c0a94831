"""The models that `llm` lists. Making one loads nothing."""

import asyncio
import importlib
from collections.abc import AsyncGenerator, Iterable, Iterator
from contextlib import aclosing
from typing import Any, cast

import llm
from llm.models import EmbeddingModel
from llm.parts import StreamEvent

from ._errors import reporting_errors
from ._options import Options
from ._registry import PREFIX, Entry

_ATTACHMENT_TYPES = {
    "image": tuple(
        f"image/{kind}"
        for kind in ["png", "jpeg", "webp", "avif", "gif", "bmp", "x-ms-bmp", "tiff"]
    ),
    "audio": ("audio/wav", "audio/x-wav", "audio/mpeg", "audio/mp3", "audio/flac", "audio/x-flac"),
}


class _Chat:
    can_stream = True
    supports_schema = True
    supports_tools = True
    Options: Any = Options

    def __init__(self, name: str, entry: Entry) -> None:
        self.model_id = PREFIX + name
        self.attachment_types: set[str] | frozenset[str] = {
            kind for modality in entry.modalities for kind in _ATTACHMENT_TYPES[modality]
        }
        self._entry = entry


class LlamaRunner(_Chat, llm.Model):
    def execute(
        self,
        prompt: llm.Prompt,
        stream: bool,
        response: llm.Response,
        conversation: llm.Conversation | None,
    ) -> Iterator[StreamEvent]:
        from ._reply import blocking_events

        with reporting_errors():
            yield from blocking_events(self.model_id, self._entry, prompt, response)


class AsyncLlamaRunner(_Chat, llm.AsyncModel):
    async def execute(
        self,
        prompt: llm.Prompt,
        stream: bool,
        response: llm.AsyncResponse,
        conversation: llm.AsyncConversation | None,
    ) -> AsyncGenerator[StreamEvent, None]:
        # The first import takes too long for an event loop.
        await asyncio.to_thread(importlib.import_module, "._reply", __package__)
        from ._reply import events

        with reporting_errors():
            async with aclosing(events(self.model_id, self._entry, prompt, response)) as reply:
                async for event in reply:
                    yield event


class LlamaRunnerEmbedding(EmbeddingModel):
    batch_size = 64

    def __init__(self, name: str, entry: Entry) -> None:
        self.model_id = PREFIX + name
        self._entry = entry

    def embed_batch(
        self, items: Iterable[str | bytes | llm.Attachment], *, key: str | None = None
    ) -> Iterator[list[float]]:
        from ._embedding import embed
        from ._runners import loading_of

        with reporting_errors():
            runner = loading_of(self.model_id, self._entry, {}).result().runner
            # llm refuses bytes and attachments for a model that does not declare them.
            return iter(embed(runner, self._entry, cast("list[str]", list(items))))
