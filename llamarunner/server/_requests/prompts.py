"""The forms that a prompt may take."""

from functools import partial
from typing import Any

import anyio.lowlevel

from ..._errors import refusal
from ..._loop.preparation import prepare
from ..._options.rules import Either, List
from ...types import LlamaTokenizationOptions
from .._http.exchange import Exchange
from .._http.fields import COUNT, TEXT, TEXT_OR_LIST, Fields

MAX_PARTS = 4096

_PART = Either(TEXT, COUNT)
_TOKENS = List(COUNT, 0, 2**20)


async def tokens_of(
    exchange: Exchange, given: Any, path: str, *, add_special: bool, parse_special: bool
) -> list[int]:
    """For a text, or a list that mixes texts and token ids."""
    given = TEXT_OR_LIST.check(given, path)
    parts = [given] if isinstance(given, str) else given
    if str not in map(type, parts):
        checked: list[int] = await prepare(partial(_TOKENS.check, parts, path))
        return checked
    if (texts := list(map(type, parts)).count(str)) > MAX_PARTS:
        raise refusal(path, f"has {texts:,} texts, and the limit is {MAX_PARTS:,}")
    tokens: list[int] = []
    for index, part in enumerate(parts):
        if isinstance(part, str):
            options: LlamaTokenizationOptions = {
                "addBosAndEos": add_special and index == 0,
                "parseSpecilControlTokens": parse_special,
            }
            more = await exchange.runner.tokenize(part, options)
            if len(parts) == 1:
                return more
            tokens += more
        else:
            tokens.append(_PART.check(part, f"{path}[{index}]"))
            if index % 1024 == 0:
                await anyio.lowlevel.checkpoint()
    return tokens


def _text_in(given: Any, path: str) -> Any:
    """llama-server also takes a text in an object."""
    if not isinstance(given, dict):
        return given
    holder = Fields(given, path)
    holder.refuse_if_set("multimodal_data", "use image_data, or a chat's content parts")
    if "content" not in holder:
        return holder.require("prompt_string", TEXT)
    return "".join(part.require("text", TEXT) for part in holder.nested_list("content"))


async def read_prompts(exchange: Exchange, name: str, limit: int) -> list[str | list[int]]:
    """A field that holds one prompt or a list of them. A list with a token id in it is one."""
    given = await prepare(partial(_text_in, exchange.body.require(name), name))
    given = TEXT_OR_LIST.check(given, name)
    is_one = isinstance(given, str) or any(isinstance(item, int | float) for item in given)
    if not is_one and not 1 <= len(given) <= limit:
        raise refusal(name, f"has {len(given):,} items, and must have from 1 to {limit:,}")
    prompts: list[str | list[int]] = []
    for index, item in enumerate([given] if is_one else given):
        path = name if is_one else f"{name}[{index}]"
        if isinstance(item, dict):
            item = await prepare(partial(_text_in, item, path))
            await anyio.lowlevel.checkpoint()
        if not isinstance(item, str):
            item = await tokens_of(exchange, item, path, add_special=True, parse_special=True)
            await anyio.lowlevel.checkpoint()
        prompts.append(item)
    return prompts
