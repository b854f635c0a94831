"""JSON on the wire: reading a request's body within limits, and writing replies."""

import json
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import anyio
import msgspec
from starlette.requests import Request
from starlette.responses import Response

from ..._fields.decoding import encoding_of, metered_loads
from ..._loop.preparation import encoded_in_blocks, prepare, run_on_thread, spend
from ..._options.rules import well_formed
from .errors import HttpError

MAX_DEPTH = 100
MAX_VALUES = 500_000
MAX_SILENCE_SECONDS = 60

_TOO_DEEP = f"the body is nested more than {MAX_DEPTH} deep"
_TOO_MANY = f"the body has more than {MAX_VALUES:,} values"
_LARGEST_ON_LOOP = 2**14
_BLOCK = 2**15


async def read_json(request: Request, max_bytes: int) -> tuple[Any, bool]:
    """The body's value, and whether it is too large to walk on the event loop."""
    too_large = HttpError(413, f"the body is larger than the limit of {max_bytes:,} bytes")
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > max_bytes:
        raise too_large
    body = bytearray()
    with anyio.move_on_after(MAX_SILENCE_SECONDS) as patience:
        async for part in request.stream():
            patience.deadline = anyio.current_time() + MAX_SILENCE_SECONDS
            body += part
            if len(body) > max_bytes:
                raise too_large
    if patience.cancelled_caught:
        raise HttpError(408, f"no more of the body came for {MAX_SILENCE_SECONDS} seconds")
    if len(body) <= _LARGEST_ON_LOOP:
        return _parse(body, json.loads), False
    return await run_on_thread(partial(_parse, body, _loads_within_limits)), True


def _loads_within_limits(body: bytearray) -> Any:
    text = body.decode(encoding_of(body), "surrogatepass")
    # The decoder would build millions of values before they could be counted.
    if text.count(",") > MAX_VALUES:
        unescaped = text.replace("\\\\", "").replace('\\"', "")
        commas = quotes = 0
        for start in range(0, len(unescaped), _BLOCK):
            parts = unescaped[start : start + _BLOCK].split('"')
            commas += "".join(parts[quotes % 2 :: 2]).count(",")
            quotes += len(parts) - 1
            spend(_BLOCK // 64)
            if commas > MAX_VALUES:
                raise HttpError(400, _TOO_MANY)
    return metered_loads(text)


def _parse(body: bytearray, loads: Callable[[bytearray], Any]) -> Any:
    try:
        # Unlike msgspec, this reads a BOM, UTF-16, lone surrogates and a bias of -Infinity.
        value = loads(body) if body else {}
    except RecursionError:
        raise HttpError(400, _TOO_DEEP) from None
    except ValueError as error:
        raise HttpError(400, f"the body is not JSON: {error}") from None
    _check_structure(value)
    return value


def _check_structure(value: Any) -> None:
    """Handlers look at each value in Python, which takes microseconds."""
    level: list[Any] = [[value]]
    count = -1
    for _ in range(MAX_DEPTH + 1):
        deeper = []
        for container in level:
            items = container.values() if type(container) is dict else container
            count += len(items)
            if count > MAX_VALUES:
                raise HttpError(400, _TOO_MANY)
            deeper += [item for item in items if type(item) in (dict, list)]
            spend(1 + len(items) // 16)
        if not (level := deeper):
            return
    raise HttpError(400, _TOO_DEEP)


def encode(value: object) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:  # a lone surrogate, echoed from the request
        return well_formed(json.dumps(value, ensure_ascii=False)).encode()


async def encoded_list(
    items: Callable[[], Iterable[object]], values_in_each: int = 1
) -> msgspec.Raw:
    """A long list for a reply."""
    size = max(1, 2048 // values_in_each)
    return await prepare(lambda: encoded_in_blocks(items(), size, encode))


def json_response(
    value: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(encode(value), status, headers, "application/json; charset=utf-8")
