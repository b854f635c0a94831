"""Hands Decimals to a library as plain strings. Pydantic would read a number through a float."""

from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from ..schemas.numerals import plain_amount
from .finishing import resolved
from .keywords import Schema

_KEEPING_DIGITS = msgspec.json.Decoder(float_hook=msgspec.Raw)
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
    elif options and all(each.get("format") in ("decimal", "amount") for each in options):
        if isinstance(value, str):
            return plain_amount(value)
        return bytes(value).decode() if isinstance(value, msgspec.Raw) else value
    return value


def exact_reader(schema: Schema, read: Callable[[str], Any]) -> Callable[[str], Any]:
    encoded = msgspec.json.encode(schema)
    if b'"format":"decimal"' not in encoded and b'"format":"amount"' not in encoded:
        return read

    def read_exactly(text: str) -> Any:
        return read(
            msgspec.json.encode(_exact(_KEEPING_DIGITS.decode(text), [schema], schema)).decode()
        )

    return read_exactly
