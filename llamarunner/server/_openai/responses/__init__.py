"""/v1/responses: OpenAI's Responses API, without the tools that OpenAI runs itself."""

from functools import partial

from ...._errors import ContextOverflowError
from ...._loop.preparation import prepare, run_on_thread
from ..._http.errors import HttpError
from ..._http.exchange import Exchange
from ..._requests.conversation import count_prompt_tokens
from ..._requests.generation import generate
from ..._requests.request import read_request
from .history import History
from .reply import ResponsesDialect
from .request import read_chat, refuse_hosted_features
from .tools import Tools


async def respond(exchange: Exchange) -> object:
    refuse_hosted_features(exchange.body)
    history, tools = History(exchange), Tools(exchange)
    dialect = ResponsesDialect(exchange, history, tools)  # it pings while the model loads
    await exchange.open_model()
    # Even a small body may refer to a long conversation.
    chat, renamed = await prepare(partial(read_chat, history, tools, exchange))
    try:
        return await generate(dialect, await read_request(exchange, [chat], renamed))
    except ContextOverflowError:
        if exchange.streams:  # Codex knows this error only as an event, and then shortens the chat
            exchange.events.send(*dialect.start())
        raise


async def delete_response(exchange: Exchange) -> object:
    name, store = exchange.request.path_params["id"], exchange.service.responses
    if not await run_on_thread(partial(store.delete, exchange.caller, name)):
        raise HttpError(404, f"{name[:100]} is not among the recent responses")
    return {"id": name, "object": "response", "deleted": True}


async def count_input_tokens(exchange: Exchange) -> object:
    chat, _ = await prepare(partial(read_chat, History(exchange), Tools(exchange), exchange))
    count = await count_prompt_tokens(exchange, chat)
    return {"object": "response.input_tokens", "input_tokens": count}
