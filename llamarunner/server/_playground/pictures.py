"""Tries a picture when the user adds it, so that a bad one never enters a conversation."""

from .._http.exchange import Exchange
from .._http.fields import TEXT
from .._requests.conversation import prompt_of


async def check_picture(exchange: Exchange) -> object:
    picture = {"type": "image", "data": exchange.body.require("data", TEXT)}
    chat = {"messages": [{"role": "user", "content": [picture]}]}
    await prompt_of(exchange, chat | {"chatTemplate": exchange.spec.chat_template})
    return {}
