"""/api/chat and /api/generate."""

from ..._errors import ContextOverflowError
from .._http.exchange import Exchange
from .._http.fields import LIST, TEXT
from .._requests.generation import generate
from .._requests.request import Json, read_request
from .reply import OllamaDialect
from .request import open_model, read_chat, read_generation_fields, read_keep_alive, read_prompt
from .truncation import explained, shorten

_MOST_CUTS = 8


async def _load_or_unload(exchange: Exchange, dialect: OllamaDialect) -> object:
    """In Ollama's API, a request with no input loads or unloads the model."""
    if unloads := read_keep_alive(exchange) == 0:
        exchange.service.pool.keep_for(exchange.model, 0)
    else:
        await open_model(exchange)
    exchange.body.unread.clear()
    reply = dialect.reply() | {"done": True, "done_reason": "unload" if unloads else "load"}
    if exchange.streams:
        exchange.events.send(reply)
    return reply


async def _answer(exchange: Exchange, dialect: OllamaDialect, given: Json) -> object:
    renamed = read_generation_fields(exchange.body)
    request = await read_request(exchange, [given], renamed)
    cuts = 0
    while True:
        try:
            return await generate(dialect, request)
        except ContextOverflowError as error:  # it comes before any of the reply
            cuts, length = cuts + 1, error.details["tokens"]
            if cuts > _MOST_CUTS or not await shorten(exchange, given, request.options, length):
                raise explained(exchange, error) from None
            dialect.is_truncated = True


async def chat(exchange: Exchange) -> object:
    dialect = OllamaDialect(exchange, is_chat=True)
    if not exchange.body.get("messages", LIST):
        return await _load_or_unload(exchange, dialect)
    await open_model(exchange)
    return await _answer(exchange, dialect, await exchange.read(read_chat))


async def generate_text(exchange: Exchange) -> object:
    body, dialect = exchange.body, OllamaDialect(exchange, is_chat=False)
    if not (body.get("prompt", TEXT) or body.get("suffix") or body.get("images")):
        return await _load_or_unload(exchange, dialect)
    await open_model(exchange)
    return await _answer(exchange, dialect, await read_prompt(exchange))
