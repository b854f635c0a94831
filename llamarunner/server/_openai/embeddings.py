"""/v1/embeddings."""

import base64

from ..._errors import refusal
from ..._options.rules import OneOf
from .._http.bodies import encoded_list
from .._http.exchange import Exchange
from .._http.fields import TEXT
from .._requests.prompts import read_prompts
from .._requests.scoring import MAX_INPUTS, heading, require_pooling, vectors

_ENCODINGS = OneOf("float", "base64")


def _refuse_foreign_tokens(exchange: Exchange, inputs: list[str | list[int]]) -> None:
    """LangChain sends the ids of OpenAI's tokenizer, which would give meaningless vectors."""
    info, model = exchange.info, exchange.body.get("model", TEXT, "")
    names_openai = model.startswith("text-embedding-") and model != exchange.model.name
    # LangChain always names a model, so the ids of a request that does not are meant as they are.
    needs_opening = model and info.addsBos and not info.canGenerate
    opening = [info.specialTokens.bos] if needs_opening else []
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


async def embed(exchange: Exchange) -> object:
    require_pooling(exchange)
    exchange.body.get("user")
    encoding = exchange.body.get("encoding_format", _ENCODINGS, "float")
    inputs = await read_prompts(exchange, "input", MAX_INPUTS)
    _refuse_foreign_tokens(exchange, inputs)
    rows, tokens = await vectors(exchange, inputs)

    def entry(index: int) -> dict[str, object]:
        named = {"index": index, "object": "embedding"}
        if encoding == "float":
            return named | {"embedding": rows[index].tolist()}
        text = base64.b64encode(rows[index].tobytes()).decode()
        return named | {"embedding": text, "encoding_format": encoding}

    data = await encoded_list(lambda: map(entry, range(len(rows))), 2 * rows.shape[-1])
    return heading(exchange, tokens) | {"data": data}
