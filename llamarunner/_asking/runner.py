"""The public methods of `LlamaRunner` that this package is built on."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

from .. import types
from .._backends.logits import LogitsProcessor
from .._backends.stream import ChatStream

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


class Runner(Protocol):
    def createChatStream(
        self,
        options: types.LlamaChatStreamOptions,
        *,
        logits_processor: LogitsProcessor | None = None,
    ) -> ChatStream: ...

    async def formatChat(self, options: types.LlamaFormatChatOptions) -> str: ...

    async def tokenize(
        self, text: str, options: types.LlamaTokenizationOptions | None = None
    ) -> list[int]: ...

    async def evaluate(self, options: types.LlamaEvaluateOptions) -> NDArray[np.float32]: ...

    async def info(self) -> types.LlamaInfo: ...
