"""Tells what a line asks for. A line that asks for nothing valid becomes a `Refusal`."""

from typing import Any, NamedTuple

from .._fields.decoding import MAX_LINE_CHARACTERS, parse_json_line
from .._options.rules import well_formed
from .lines import Line

VERSION = 1
MAX_ID_CHARACTERS = 256

RequestId = int | str


class Request(NamedTuple):
    id: RequestId | None
    line: int
    fields: dict[str, Any]


class Cancellation(NamedTuple):
    target: RequestId


class Refusal(NamedTuple):
    id: RequestId | None
    line: int
    code: str
    message: str


def _as_id(value: object) -> RequestId | None:
    if isinstance(value, str) and len(value) <= MAX_ID_CHARACTERS:
        return well_formed(value)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if type(value) is int and abs(value) < 2**63 else None


def parse(line: Line) -> Request | Cancellation | Refusal:
    def refuse(code: str, message: str, request_id: RequestId | None = None) -> Refusal:
        return Refusal(request_id, line.number, code, message)

    if line.text is None:
        return refuse("line-too-long", f"a line may have {MAX_LINE_CHARACTERS:,} characters")
    try:
        fields = parse_json_line(line.text)
    except ValueError as error:
        return refuse("invalid-json", f"not a line of JSON: {error}")
    if not isinstance(fields, dict):
        return refuse("invalid-request", 'expected an object, such as {"prompt": "Hello"}')

    an_id = f"expected an integer or a string of up to {MAX_ID_CHARACTERS} characters"
    given_id = fields.pop("id", None)
    if (request_id := _as_id(given_id)) is None and given_id is not None:
        return refuse("invalid-request", f"id: {an_id}")
    if fields.pop("version", None) not in (None, VERSION):
        return refuse("unsupported-version", f"version: only {VERSION} is spoken", request_id)
    if "cancel" not in fields:
        return Request(request_id, line.number, fields)
    if (target := _as_id(fields["cancel"])) is None or len(fields) > 1 or given_id is not None:
        return refuse("invalid-request", 'expected {"cancel": ID} and nothing else')
    return Cancellation(target)
