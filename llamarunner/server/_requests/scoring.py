"""What the routes that embed and rerank have in common."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._errors import ContextOverflowError, refusal, reworded
from ..._options.rules import Integer
from .._http.exchange import Exchange
from .._http.fields import FLAG, TEXT

MAX_INPUTS = 2048


def heading(exchange: Exchange, tokens: int) -> dict[str, Any]:
    return {
        "model": exchange.model_name,
        "object": "list",
        "usage": {"prompt_tokens": tokens, "total_tokens": tokens},
    }


def require_pooling(exchange: Exchange) -> None:
    if exchange.spec.pooling == "none":
        raise refusal("--pooling none", "gives a row for each token, which only /embedding returns")


def truncates(exchange: Exchange, *, by_default: bool = False) -> bool:
    """Whether to cut long inputs. In vLLM's field for this, -1 means the model's limit."""
    body, limit = exchange.body, exchange.info.context.nCtx
    body.refuse_if_set("truncate_prompt_tokens", "give -1, for the model's limit", -1, limit)
    return bool(body.get("truncate", FLAG, by_default) or body.get("truncate_prompt_tokens"))


def _lengths(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(np.linalg.norm(rows, axis=1, keepdims=True))


async def vectors(
    exchange: Exchange, inputs: list[Any], *, truncate: bool = False, norm: int | None = None
) -> tuple[NDArray[np.float32], int]:
    """The rows, and how many tokens were read. The request may override the keywords."""
    body, pooling = exchange.body, exchange.spec.pooling
    norm = body.get("embd_normalize", Integer(-1, 2**31 - 1), norm)
    if norm not in (None, -1, 2):
        raise refusal("embd_normalize", "must be 2 (Euclidean) or -1 (none)")
    size = body.get("dimensions", Integer(0, exchange.info.nEmbd))
    options: dict[str, Any] = {"inputs": inputs, "pooling": pooling}
    if norm is not None or pooling == "none":
        options["normalize"] = norm == 2 and pooling != "none"
    options["truncate"] = truncates(exchange, by_default=truncate)
    options["promptName"] = body.get("prompt_name", TEXT)
    try:
        array, blob = await exchange.runner.call("embed", options)
    except ContextOverflowError as error:
        # llama-server's clients know the error by these words, and then split the text.
        raise reworded(error, f"{error}; the input is too large, unless truncate is set") from None
    rows = np.frombuffer(memoryview(blob or b""), "<f4").reshape(-1, array.shape[-1])
    if size and size < rows.shape[-1]:
        # By default the model decides, and its rows tell how.
        are_scaled = options.get("normalize", np.isclose(_lengths(rows), 1, atol=1e-4))
        rows = rows[:, :size]
        rows = np.where(are_scaled, rows / np.maximum(_lengths(rows), 1e-30), rows)
    return rows, array.promptTokens
