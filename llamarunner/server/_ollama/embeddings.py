"""/api/embed, and the older /api/embeddings."""

from ..._options.rules import Either, List
from .._http.bodies import encoded_list
from .._http.exchange import Exchange
from .._http.fields import TEXT
from .._requests.scoring import MAX_INPUTS, require_pooling, vectors
from .reply import durations
from .request import open_model

_INPUT = Either(TEXT, List(TEXT, 0, MAX_INPUTS))


async def _open(exchange: Exchange) -> None:
    require_pooling(exchange)
    await open_model(exchange)
    exchange.body.nested("options").pick_unread()  # clients send their sampling settings here too


async def embed(exchange: Exchange) -> object:
    given = await exchange.read(lambda _: exchange.body.get("input", _INPUT))
    await _open(exchange)
    if not given:
        return {"model": exchange.model_name, "embeddings": []}
    inputs = [given] if isinstance(given, str) else given
    rows, tokens = await vectors(exchange, inputs, truncate=True)
    return {
        "model": exchange.model_name,
        "embeddings": await encoded_list(
            lambda: (row.tolist() for row in rows), 2 * rows.shape[-1]
        ),
        **durations(exchange),
        "prompt_eval_count": tokens,
    }


async def embed_one(exchange: Exchange) -> object:
    """The older route, which neither normalizes nor truncates."""
    prompt = exchange.body.get("prompt", TEXT)
    await _open(exchange)
    if not prompt:
        return {"embedding": []}
    rows, _ = await vectors(exchange, [prompt], norm=-1)
    return {"embedding": rows[0].tolist()}
