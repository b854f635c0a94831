"""/tokenize and /detokenize."""

from collections.abc import Iterator
from functools import partial

from ..._loop.preparation import prepare, spend
from ..._options.rules import Integer, List
from .._http.bodies import encoded_list
from .._http.exchange import Exchange
from .._http.fields import FLAG
from .._requests.prompts import tokens_of

_BLOCK = 4096


def _distinct(tokens: list[int]) -> list[int]:
    found: set[int] = set()
    for start in range(0, len(tokens), _BLOCK):
        found.update(tokens[start : start + _BLOCK])
        spend(_BLOCK // 16)
    return list(found)


async def _pieces_by_token(exchange: Exchange, tokens: list[int]) -> dict[int, bytes]:
    distinct = await prepare(partial(_distinct, tokens))
    pieces: list[bytes] = []
    for start in range(0, len(distinct), _BLOCK):
        pieces += await exchange.runner.tokenPieces(distinct[start : start + _BLOCK])
    return dict(zip(distinct, pieces, strict=True))


def _text_or_bytes(piece: bytes) -> str | list[int]:
    try:
        return piece.decode()
    except UnicodeDecodeError:
        return list(piece)


async def tokenize(exchange: Exchange) -> object:
    body = exchange.body
    # The second of each pair of names is vLLM's.
    name = "content" if "content" in body else "prompt"
    tokens = await tokens_of(
        exchange,
        body.get(name, default=[]),
        name,
        add_special=body.get("add_special", FLAG, body.get("add_special_tokens", FLAG, False)),
        parse_special=body.get("parse_special", FLAG, True),
    )
    if not body.get("with_pieces", FLAG):
        return {"tokens": await encoded_list(lambda: tokens)}
    pieces = await _pieces_by_token(exchange, tokens)

    def entries() -> Iterator[object]:
        return ({"id": token, "piece": _text_or_bytes(pieces[token])} for token in tokens)

    return {"tokens": await encoded_list(entries, 8)}


async def detokenize(exchange: Exchange) -> object:
    """Unlike the runner's, this keeps a space that the tokenizer put first."""
    rule = List(Integer(0, exchange.info.nVocab - 1), 0, 2**20)
    tokens = await prepare(partial(exchange.body.get, "tokens", rule, []))
    runner, first = exchange.runner, tokens[:1]
    whole = b"".join(await runner.tokenPieces(first)).decode(errors="replace")
    space = " " if whole == " " + await runner.detokenize(first) else ""
    return {"content": space + await runner.detokenize(tokens)}
