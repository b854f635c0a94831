"""Runs a caller's logits processor on a row that the engine lent: see logits_exchange.h."""

import inspect
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeAlias

from typing_extensions import Buffer

from .._errors import LlamaError, refusal

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike, NDArray

LogitsProcessor: TypeAlias = Callable[
    ["NDArray[np.int32]", "NDArray[np.float32]"], "ArrayLike | Awaitable[ArrayLike]"
]


async def processed(processor: LogitsProcessor, lent: Buffer) -> bytes:
    import numpy as np

    try:
        words = np.frombuffer(memoryview(lent), np.int32)
        size = int(words[0])
    except (ValueError, IndexError) as error:
        raise LlamaError(f"the engine's reply is malformed: {error}") from error
    result = processor(words[1 + size :], words[1 : 1 + size].view(np.float32))
    if inspect.isawaitable(result):
        result = await result
    if (logits := np.asarray(result)).shape != (size,) or logits.dtype.kind not in "fiu":
        got = f"{logits.dtype} of shape {logits.shape}" if logits.ndim else type(result).__name__
        raise refusal("logits_processor", f"must return {size} numbers, but gave {got}")
    with np.errstate(over="ignore"):
        logits = logits.astype(np.float32, copy=False)
    if not np.isfinite(largest := logits.max()):
        reason = "banned every token" if largest < 0 else f"returned a logit of {largest}"
        raise refusal("logits_processor", reason)
    return logits.tobytes()
