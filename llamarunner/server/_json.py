"""JSON on the wire: reading a request's body within limits, and writing replies."""

import json
from collections.abc import Mapping
from typing import Any

import anyio
import msgspec
from starlette.requests import Request
from starlette.responses import Response

from .._options.rules import well_formed
from ._errors import HttpError

MAX_DEPTH = 100
MAX_SILENCE_SECONDS = 60


async def read_json(request: Request, max_bytes: int) -> Any:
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
    return _parse(body)


def _parse(body: bytearray) -> Any:
    too_deep = HttpError(400, f"the body is nested more than {MAX_DEPTH} deep")
    try:
        # Unlike msgspec, this reads a BOM, UTF-16, lone surrogates and a bias of -Infinity.
        value = json.loads(body or b"{}")
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise HttpError(400, f"the body is not JSON: {error}") from None
    if body.count(b"[") + body.count(b"{") > MAX_DEPTH and _is_deeper(value, MAX_DEPTH):
        raise too_deep
    return value


def _is_deeper(value: Any, depth: int) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(depth):
        level = [
            item
            for container in level
            for item in (container.values() if isinstance(container, dict) else container)
            if isinstance(item, (dict, list))
        ]
    return bool(level)


def encode(value: object) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:  # a lone surrogate, echoed from the request
        return well_formed(json.dumps(value, ensure_ascii=False)).encode()


def json_response(
    value: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(encode(value), status, headers, "application/json; charset=utf-8")


def error_response(error: HttpError) -> Response:
    return json_response(error.body, error.status, error.headers)
