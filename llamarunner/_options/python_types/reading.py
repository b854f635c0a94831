"""Makes values plain before a library reads them.

What was copied as written takes its standard form, and a Decimal's number becomes a string, since
pydantic would read it through a float.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from ..schemas.numerals import plain_amount
from ..schemas.written import WRITTEN, in_iso
from .finishing import resolved
from .keywords import Schema

_KEEPING_DIGITS = msgspec.json.Decoder(float_hook=msgspec.Raw)
# A string that has none of these is read as it is.
_NARROWING = frozenset(("format", "pattern", "minLength", "maxLength"))
_TYPE_OF_CLASS: dict[type, str] = {
    dict: "object",
    list: "array",
    str: "string",
    msgspec.Raw: "number",
}


def _options(schema: Any, root: Schema) -> Iterator[Schema]:
    schema = resolved(schema, root)
    branches = [each for key in ("anyOf", "oneOf", "allOf") for each in schema.get(key, ())]
    if "type" in schema or not branches:
        yield schema
    else:
        for each in branches:
            yield from _options(each, root)


def _may_be(value: Any, schema: Schema) -> bool:
    """Enough to tell the members of a union apart."""
    kind = _TYPE_OF_CLASS.get(type(value))
    if schema.get("type", kind) != kind:
        return False
    if "const" in schema or "enum" in schema:
        return value in schema.get("enum", [schema.get("const")])
    if kind != "object":
        return True
    return all(name in value for name in schema.get("required", ())) and all(
        value[name] in each.get("enum", [each.get("const", value[name])])
        for name, each in schema.get("properties", {}).items()
        if isinstance(each, dict) and isinstance(value.get(name), str | int)
    )


def _plain(text: str, name: str) -> str | None:
    if name in WRITTEN:
        return in_iso(WRITTEN[name], text)
    return plain_amount(text) if name == "amount" else None


def _exact(value: Any, schemas: list[Any], root: Schema) -> Any:
    options = [one for each in schemas for one in _options(each, root) if _may_be(value, one)]
    if isinstance(value, dict):
        for name, inner in value.items():
            found = [
                o.get("properties", {}).get(name, o.get("additionalProperties")) for o in options
            ]
            value[name] = _exact(inner, [each for each in found if each is not None], root)
    elif isinstance(value, list):
        for at, inner in enumerate(value):
            found = [[*o.get("prefixItems", ())[at:], o.get("items")][0] for o in options]
            value[at] = _exact(inner, found, root)
    elif isinstance(value, str) and not any(_NARROWING.isdisjoint(each) for each in options):
        return next(
            filter(None, (_plain(value, each.get("format", "")) for each in options)), value
        )
    elif isinstance(value, msgspec.Raw) and {o.get("format") for o in options} == {"decimal"}:
        return bytes(value).decode()
    return value


def exact_reader(schema: Schema, read: Callable[[str], Any]) -> Callable[[str], Any]:
    if not re.search(rb'"format":"(decimal|amount|written-)', msgspec.json.encode(schema)):
        return read

    def read_exactly(text: str) -> Any:
        return read(
            msgspec.json.encode(_exact(_KEEPING_DIGITS.decode(text), [schema], schema)).decode()
        )

    return read_exactly
