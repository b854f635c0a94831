"""Anthropic's Messages API: /v1/messages and its count_tokens."""

from typing import Any

from .._http.endpoint import Route
from .._http.errors import HttpError
from .._http.events import WireFormat, named_frame
from .._http.exchange import Exchange
from .._requests.conversation import count_prompt_tokens
from .._requests.generation import generate
from .._requests.request import read_request
from .reply import MessagesDialect
from .request import read_chat, read_generation_fields, shows_thinking

_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    500: "api_error",
    501: "api_error",
    503: "overloaded_error",
}


def _error(error: HttpError) -> dict[str, Any]:
    kind = _ERROR_TYPES.get(error.status, "invalid_request_error")
    return {"type": "error", "error": error.body["error"] | {"type": kind}}


async def create_message(exchange: Exchange) -> object:
    chat = await exchange.read(read_chat)
    dialect = MessagesDialect(exchange, shows_thinking=shows_thinking(exchange.body, chat))
    renamed = read_generation_fields(exchange.body)
    return await generate(dialect, await read_request(exchange, [chat], renamed))


async def count_tokens(exchange: Exchange) -> object:
    return {"input_tokens": await count_prompt_tokens(exchange, await exchange.read(read_chat))}


_WIRE = WireFormat(_error, named_frame, ping=named_frame({"type": "ping"}), statuses={501: 500})
ROUTES = [
    Route("POST", "/v1/messages", create_message, _WIRE, can_stream=True),
    Route("POST", "/v1/messages/count_tokens", count_tokens, _WIRE),
]
