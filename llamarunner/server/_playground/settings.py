"""Checks what the user has set in the page, and reads the sampler files that they import."""

import binascii
from collections.abc import Callable, Iterator
from functools import partial

import anyio.to_thread

from ..._errors import OptionError, refusal
from ..._fields.decoding import decode_text
from ..._fields.input_files import parse_samplers
from ..._fields.server.names import read_fields
from ..._loop.preparation import run_on_thread
from ..._options import tables, validate
from ..._options.rules import Text
from ..._options.stacks import MAX_STAGES
from .._http.exchange import Exchange
from .._http.fields import LIST, TEXT
from .._requests.request import Json
from .chat import SEED, as_run

MAX_FILE_BYTES = 2**18


def _checks(given: Json) -> Iterator[Callable[[], object]]:
    """Validation stops at its first error, so each field gets a check of its own."""
    samplers = given.get("samplers", [])
    for index, stage in enumerate(LIST.check(samplers, "samplers")[:MAX_STAGES]):
        for key in (
            list(stage)[: len(tables.LlamaSamplerConfig.keys)] if type(stage) is dict else ()
        ):
            alone = {"type": stage.get("type"), key: stage[key]}
            yield partial(tables.LlamaSamplerConfig.check, alone, f"samplers[{index}]")
    yield partial(as_run, samplers)
    if "seed" in given:
        yield partial(SEED.check, given["seed"], "seed")
    yield partial(read_fields, {"max_tokens": given.get("max_tokens")})
    tools = {key: given.get(key) for key in ("tools", "tool_choice")}
    messages = [{"role": "user", "content": ""}]
    yield partial(validate, "createChatStream", tools | {"messages": messages})


def _errors(given: Json) -> list[Json]:
    errors: dict[str | None, str] = {}
    for run in _checks(given):
        try:
            run()
        except OptionError as error:
            errors.setdefault(error.path, str(error))
    return [{"path": path, "message": message} for path, message in errors.items()]


async def check(exchange: Exchange) -> object:
    given = exchange.body.pick("samplers", "seed", "max_tokens", "tools", "tool_choice")
    return {"errors": await run_on_thread(partial(_errors, given))}


async def import_stack(exchange: Exchange) -> object:
    """The file comes in base64, since telling its encoding is the reader's job."""
    name, encoded = exchange.body.require("name", Text(1, 255)), exchange.body.require("data", TEXT)
    if len(encoded) > (MAX_FILE_BYTES + 2) // 3 * 4:
        raise OptionError(f"{name} is larger than the limit of {MAX_FILE_BYTES >> 10} KiB")
    try:
        data = binascii.a2b_base64(encoded)
    except ValueError:
        raise refusal("data", "is not base64") from None
    stack = await anyio.to_thread.run_sync(lambda: parse_samplers(decode_text(data, name), name))
    return {"samplers": stack}
