"""Makes values plain before a library reads them.

What was copied as written takes its standard form, and a Decimal's number becomes a string, since
pydantic would read it through a float.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any, Protocol

import msgspec

from ..schemas.moments import days_within
from ..schemas.numerals import plain_amount
from ..schemas.shape import FORMAT_BOUNDS
from ..schemas.written import WRITTEN, in_iso, split_date
from .dates import Dates
from .finishing import resolved
from .keywords import AS_TEXT, FLOAT_TOLERANCE, Schema

_KEEPING_DIGITS = msgspec.json.Decoder(float_hook=msgspec.Raw)
# A string that has none of these is read as it is.
_NARROWING = frozenset(("format", "pattern", "minLength", "maxLength"))
_TYPE_OF_CLASS: dict[type, str] = {
    dict: "object",
    list: "array",
    str: "string",
    msgspec.Raw: "number",
    int: "integer",
    bool: "boolean",
    type(None): "null",
}
_DATES = frozenset(("date", "date-time", "iso-date-time", "date-time-local"))
_NEEDS_CARE = re.compile(rf'"format":"(decimal|amount|written-|date)|"multipleOf"|"{AS_TEXT}"')


class Reader(Protocol):
    def __call__(self, text: str, dates: Dates | None = None, /) -> Any:
        """Validates and converts. `dates` are those of the prompt. Raises `ValueError`."""


def _options(schema: Any, root: Schema) -> Iterator[Schema]:
    schema = resolved(schema, root)
    branches = [each for key in ("anyOf", "oneOf", "allOf") for each in schema.get(key, ())]
    if "type" in schema or AS_TEXT in schema or not branches:
        yield schema
    else:
        for each in branches:
            yield from _options(each, root)


def _may_be(value: Any, schema: Schema) -> bool:
    """Enough to tell the members of a union apart."""
    kind = _TYPE_OF_CLASS.get(type(value))
    if schema.get("type", kind) not in (kind, "number" if kind == "integer" else kind):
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


def _plain(text: str, schema: Schema, dates: Dates | None) -> str | None:
    given: str = schema.get("format", "")
    if (name := WRITTEN.get(given, given)) not in _DATES:
        if given in WRITTEN:
            return in_iso(name, text)
        return plain_amount(text) if given == "amount" else None
    if not dates or not (parts := split_date(text)):
        return None
    bounds = [(word, schema[key]) for key, word in FORMAT_BOUNDS.items() if key in schema]
    return dates.day(parts[0], days_within(name, bounds)[1]).isoformat() + parts[1]


def _number(value: int | msgspec.Raw, options: list[Schema]) -> object:
    digits = msgspec.json.encode(value).decode()
    if {each.get("format") for each in options} == {"decimal"}:
        return digits
    if len(options) == 1 and options[0].get("type") == "number" and "multipleOf" in options[0]:
        # Pydantic multiplies in binary, which in the millions can miss by the last bit.
        number, step = float(digits), options[0]["multipleOf"]
        if abs((product := round(number / step) * step) - number) > FLOAT_TOLERANCE:
            return product
    return value


class _Conversion:
    def __init__(self, root: Schema, dates: Dates | None) -> None:
        self._root = root
        self._dates = dates

    def of(self, value: Any, schemas: list[Any], path: tuple[object, ...] = ()) -> Any:
        options = [o for each in schemas for o in _options(each, self._root) if _may_be(value, o)]
        if options and all(AS_TEXT in each for each in options):
            inner = self.of(value, [each["allOf"][0] for each in options], path)
            return msgspec.json.encode(inner).decode()
        if isinstance(value, dict):
            for name, inner in value.items():
                found = [
                    each.get("properties", {}).get(name, each.get("additionalProperties"))
                    for each in options
                ]
                value[name] = self.of(inner, [o for o in found if o is not None], (*path, name))
        elif isinstance(value, list):
            for at, inner in enumerate(value):
                found = [[*o.get("prefixItems", ())[at:], o.get("items")][0] for o in options]
                value[at] = self.of(inner, found, (*path, at))
        elif isinstance(value, str) and not any(_NARROWING.isdisjoint(each) for each in options):
            try:
                return next(filter(None, (_plain(value, o, self._dates) for o in options)), value)
            except ValueError as error:
                field = ".".join(map(str, path))
                raise ValueError(f"{field}: {error}" if path else error) from None
        elif type(value) in (int, msgspec.Raw):
            return _number(value, options)
        return value


def exact_reader(schema: Schema, read: Callable[[str], Any], *, as_written: bool) -> Reader:
    needs_care = _NEEDS_CARE.search(msgspec.json.encode(schema).decode())

    def read_exactly(text: str, dates: Dates | None = None) -> Any:
        if not needs_care:
            return read(text)
        dates = (dates or Dates()).or_those_of(text) if as_written else None
        value = _Conversion(schema, dates).of(_KEEPING_DIGITS.decode(text), [schema])
        return read(msgspec.json.encode(value).decode())

    return read_exactly
