"""Embeddings and reranking."""

import base64
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._options.rules import Choice, Integer, List, refusal
from ..types import LlamaArray, LlamaRankings
from ._endpoint import Exchange
from ._fields import COUNT, FLAG, TEXT
from ._prompts import read_prompts

MAX_INPUTS = 2048

_ENCODINGS = Choice("float", "base64")
_DOCUMENTS = List(TEXT, 1, MAX_INPUTS)


def _heading(exchange: Exchange, tokens: int) -> dict[str, Any]:
    return {
        "model": exchange.body.get("model", TEXT, exchange.model_name),
        "object": "list",
        "usage": {"prompt_tokens": tokens, "total_tokens": tokens},
    }


async def _vectors(exchange: Exchange, inputs: list[Any]) -> tuple[NDArray[np.float32], int]:
    """The rows, and how many tokens were read."""
    body, pooling = exchange.body, exchange.settings.pooling
    norm = body.get("embd_normalize", Integer(-1, 2**31 - 1), 2)
    if norm not in (-1, 2):
        raise refusal("embd_normalize", "must be 2 (Euclidean) or -1 (none)")
    body.refuse_if_set("dimensions", f"vectors have {exchange.info.nEmbd}", exchange.info.nEmbd)
    options = {"inputs": inputs, "pooling": pooling, "normalize": norm == 2 and pooling != "none"}
    reply = await exchange.runner._session.call("embed", options).result()
    array: LlamaArray = reply.decode(LlamaArray)
    rows = np.frombuffer(memoryview(reply.blob or b""), "<f4").reshape(-1, array.shape[-1])
    return rows, array.promptTokens


async def embed(exchange: Exchange) -> object:
    """llama-server's own form: a list of rows for each input."""
    name = "content" if "content" in exchange.body else "input"
    inputs = await read_prompts(exchange, name, MAX_INPUTS)
    if exchange.settings.pooling == "none":
        each = [(await _vectors(exchange, [one]))[0] for one in inputs]
    else:
        each = [row[None] for row in (await _vectors(exchange, inputs))[0]]
    return [{"index": index, "embedding": rows.tolist()} for index, rows in enumerate(each)]


def _refuse_foreign_tokens(exchange: Exchange, inputs: list[str | list[int]]) -> None:
    """LangChain sends the ids of OpenAI's tokenizer, which would give meaningless vectors."""
    info, model = exchange.info, exchange.body.get("model", TEXT, "")
    names_openai = model.startswith("text-embedding-") and model != exchange.model_name
    opening = [info.specialTokens.bos] if info.addsBos and not info.canGenerate else []
    for tokens in inputs:
        if isinstance(tokens, str) or not tokens:
            continue
        if names_openai:
            sign = f"is meant for {model[:100]}"
        elif max(tokens) >= info.nVocab:
            sign = f"has token {max(tokens)}, which is outside the vocabulary"
        elif tokens[: len(opening)] != opening:
            sign = f"lacks the model's opening token, {opening[0]}"
        else:
            continue
        advice = "send text (in LangChain, set check_embedding_ctx_length=False)"
        raise refusal("input", f"{sign}, so it seems to come from another tokenizer; {advice}")


async def embed_for_openai(exchange: Exchange) -> object:
    if exchange.settings.pooling == "none":
        raise refusal("--pooling none", "gives a row for each token, which only /embedding returns")
    encoding = exchange.body.get("encoding_format", _ENCODINGS, "float")
    inputs = await read_prompts(exchange, "input", MAX_INPUTS)
    _refuse_foreign_tokens(exchange, inputs)
    rows, tokens = await _vectors(exchange, inputs)
    data = [
        {"index": index, "object": "embedding"}
        | (
            {"embedding": row.tolist()}
            if encoding == "float"
            else {
                "embedding": base64.b64encode(row.tobytes()).decode(),
                "encoding_format": encoding,
            }
        )
        for index, row in enumerate(rows)
    ]
    return _heading(exchange, tokens) | {"data": data}


async def rerank(exchange: Exchange) -> object:
    """Jina's form, or for `texts` that of Text Embeddings Inference."""
    body = exchange.body
    name = "texts" if "texts" in body else "documents"
    options = {
        "query": body.require("query", TEXT),
        "documents": (documents := body.require(name, _DOCUMENTS)),
        "topN": body.get("top_n", COUNT),
    }
    returns_text = name == "texts" and body.get("return_text", FLAG)
    reply = await exchange.runner._session.call("rerank", options).result()
    result: LlamaRankings = reply.decode(LlamaRankings)
    if name == "texts":
        return [
            {"index": one.index, "score": one.score}
            | ({"text": documents[one.index]} if returns_text else {})
            for one in result.rankings
        ]
    results = [{"index": one.index, "relevance_score": one.score} for one in result.rankings]
    return _heading(exchange, result.promptTokens) | {"results": results}
