"""/v1/responses: OpenAI's Responses API, without the tools that OpenAI runs itself."""

from functools import partial

from ...._preparation import prepare
from ..._http.endpoint import Exchange
from ..._requests.generation import generate
from ..._requests.request import read_request
from .history import History
from .reply import ResponsesDialect
from .request import read_chat, read_generation_fields, refuse_hosted_features
from .tools import Tools


async def respond(exchange: Exchange) -> object:
    refuse_hosted_features(exchange.body)
    history, tools = History(exchange), Tools(exchange)
    # Even a small body may refer to a long conversation.
    chat = await prepare(partial(read_chat, history, tools, exchange))
    dialect = ResponsesDialect(exchange, history, tools)
    renamed = read_generation_fields(exchange.body)
    return await generate(dialect, await read_request(exchange, [chat], renamed))
