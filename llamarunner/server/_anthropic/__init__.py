"""Anthropic's Messages API: /v1/messages and its count_tokens."""

from typing import Any

from ..._errors import ContextOverflowError
from .._http.endpoint import Exchange
from .._http.errors import HttpError, with_errors_as
from .._requests.conversation import prompt_only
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
    503: "overloaded_error",
}


def _error(error: HttpError) -> dict[str, Any]:
    kind = _ERROR_TYPES.get(error.status, "invalid_request_error")
    return {"type": "error", "error": error.body["error"] | {"type": kind}}


@with_errors_as(_error)
async def create_message(exchange: Exchange) -> object:
    chat = await exchange.read(read_chat)
    dialect = MessagesDialect(exchange, shows_thinking=shows_thinking(exchange))
    renamed = read_generation_fields(exchange.body)
    return await generate(dialect, await read_request(exchange, [chat], renamed))


@with_errors_as(_error)
async def count_tokens(exchange: Exchange) -> object:
    chat = await exchange.read(read_chat)
    try:
        chunks = await prompt_only(exchange, chat | {"dropOldTurns": False})
    except ContextOverflowError as error:
        # Clients count in order to learn just this, and then shorten the chat.
        return {"input_tokens": error.details["tokens"]}
    return {"input_tokens": sum(len(chunk.tokens) for chunk in chunks)}
