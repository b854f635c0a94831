"""What either library's schema still needs: for keys, sets, Decimals and its root."""

import itertools
import json
import math
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from ..schemas.written import WRITTEN
from .keywords import AS_TEXT, NUMBER_KEYWORDS, SCALARS, Schema, is_binary, with_pattern

_AS_WRITTEN = {"decimal": "amount"} | {plain: name for name, plain in WRITTEN.items()}
_ONE_SPELLING = {"date": r"^\d{4}-", "uuid": "^[^A-F]*$", "decimal": r"^[^.]*(\.\d*[1-9])?$"}
_ALWAYS_ONE_SPELLING = re.compile(
    "|base64.*|binary|ipv4|password|payment-card|whole-number|zoneinfo"
)
_LARGEST_TOLERATED = 1_000_000  # a float's rounding is within pydantic's tolerance up to here


def _inner(schema: Schema) -> Iterator[Any]:
    for key in ("properties", "$defs"):
        yield from schema.get(key, {}).values()
    for key in ("anyOf", "oneOf", "allOf", "prefixItems"):
        yield from schema.get(key, ())
    yield from (schema.get(key) for key in ("items", "additionalProperties"))


def _all_in(schema: Any) -> Iterator[Schema]:
    """A schema may be edited before those within it are reached. Keys' schemas are left out."""
    if isinstance(schema, dict):
        yield schema
        for each in _inner(schema):
            yield from _all_in(each)


def resolved(schema: Any, root: Schema) -> Schema:
    if not isinstance(schema, dict):
        return {}
    if (reference := schema.get("$ref")) is None:
        return schema
    target = root.get("$defs", {}).get(reference.rpartition("/")[2], {})
    return resolved(target, root) | {key: schema[key] for key in schema.keys() - {"$ref"}}


def _as_key(given: Schema, root: Schema) -> Schema:
    """The strings that stand for such values, since JSON's keys are strings."""
    schema = {key: value for key, value in resolved(given, root).items() if key != "title"}
    kind, numeric = schema.pop("type", None), NUMBER_KEYWORDS.values()
    if "anyOf" in schema:
        options = [_as_key(each, root) for each in schema["anyOf"] if each.get("type") != "null"]
        distinct = list({json.dumps(each): each for each in options}.values())
        return distinct[0] if len(distinct) == 1 else {"anyOf": distinct}
    if "enum" in schema or "const" in schema or kind == "boolean":
        values = schema.get("enum") or ([schema["const"]] if "const" in schema else [True, False])
        return {"enum": [each if isinstance(each, str) else json.dumps(each) for each in values]}
    if kind in ("array", "object"):
        raise TypeError(f"a key in JSON cannot be an {kind}")
    if kind == "integer":
        return {"format": "whole-number"} | {key: schema[key] for key in numeric if key in schema}
    if kind == "number" and "format" not in schema:
        return {"format": "decimal", "maxDigits": 15} | schema  # as many as a float keeps
    return schema


def _is_decimal(schema: Schema) -> bool:
    return [each.get("format") for each in schema.get("anyOf", ())] == ["decimal"] * 2


def _spelled_one_way(given: Any, root: Schema, within: tuple[str, ...] = ()) -> Schema:
    """For what is counted after it is read, where two spellings of a value would count once."""
    schema = resolved(given, root)
    if isinstance(given, dict) and "$ref" in given:
        if given["$ref"] in within:
            raise TypeError("min_length cannot be enforced on a set of a recursive type")
        within = (*within, given["$ref"])

    if schema.get("uniqueItems"):
        raise TypeError("min_length cannot be enforced on a set of sets; use a list")

    def inner(each: Any) -> Any:
        return each and _spelled_one_way(each, root, within)

    if _is_decimal(schema):  # the grammar compares numbers by their value
        return {key: schema[key] for key in schema if key != "anyOf"} | dict(schema["anyOf"][0])
    schema = schema | {
        key: list(map(inner, schema[key]))
        for key in ("anyOf", "oneOf", "prefixItems")
        if key in schema
    }
    if any(each.get("type") == "boolean" for each in schema.get("anyOf", ())):
        other = {"not": {"enum": [0, 1]}}  # to Python, True is 1
        schema["anyOf"] = [
            o | other if o.get("type") in ("integer", "number") else o for o in schema["anyOf"]
        ]
    if "items" in schema:
        schema["items"] = inner(schema["items"])
    if fields := schema.get("properties"):  # a default may be left out, or written
        schema |= {"properties": {k: inner(v) for k, v in fields.items()}, "required": [*fields]}
    name = schema.get("format", "") if schema.get("type") != "number" else ""
    if pattern := _ONE_SPELLING.get(name.rstrip("12345678")):
        return with_pattern(schema, pattern)
    if not _ALWAYS_ONE_SPELLING.fullmatch(name):
        raise TypeError(
            f"min_length cannot be enforced on a set's items or a dictionary's keys of the format "
            f"{name}, where two texts can be one value; use a list"
        )
    return schema


def _with_root_at_top(schema: Schema) -> Schema:
    """With a class's own properties at the top, where chat templates look for them."""
    if set(schema) != {"$ref", "$defs"}:
        return schema
    reference, definitions = schema["$ref"], dict(schema["$defs"])
    name = reference.rpartition("/")[2]
    own: Schema = definitions[name]
    if msgspec.json.encode(reference) not in msgspec.json.encode(definitions):
        del definitions[name]
    return own | {"$defs": definitions} if definitions else own


def finished(root: Schema, *, as_written: bool) -> Schema:
    root = json.loads(json.dumps(root))  # a user's hook may have given its own dictionaries
    for schema in _all_in(root):
        if keys := _as_key(schema.pop("propertyNames", {}), root):
            is_counted = schema.get("minProperties", 0) > 1
            schema["propertyNames"] = _spelled_one_way(keys, root) if is_counted else keys
        if schema.get("uniqueItems"):
            items = schema.get("items") or SCALARS  # a list or a dict cannot be in a set
            is_counted = schema.get("minItems", 0) > 1
            schema["items"] = _spelled_one_way(items, root) if is_counted else items
        # Left bare, this would be taken for pydantic's description of a Decimal.
        for number, text in itertools.pairwise(schema.get("anyOf", ())):
            if number.get("type") == "number" and text == {"type": "string"}:
                text["title"] = "Text"
        # A string keeps each digit, whoever reads it. But where `null` or `]` could come instead,
        # a model that is denied a number often takes that.
        for field in schema.get("properties", {}).values():
            if isinstance(field, dict) and _is_decimal(field):
                field |= field.pop("anyOf")[1] | field
        is_plain = schema.get("type") == "string" and "pattern" not in schema
        if as_written and is_plain and schema.get("format") in _AS_WRITTEN:
            schema["format"] = _AS_WRITTEN[schema["format"]]
    return _with_root_at_top(root)


def check_needs_no_reader(root: Schema) -> None:
    """For a caller who hands the JSON straight to the library. Raises `TypeError`."""
    for schema in _all_in(root):
        if AS_TEXT in schema:
            raise TypeError("Json[...] works only in an `output` or a function; use the inner type")
        step = schema.get("multipleOf", 1)
        if schema.get("type") != "number" or "format" in schema or is_binary(step):
            continue
        low: Any = schema.get("minimum", schema.get("exclusiveMinimum", -math.inf))
        high: Any = schema.get("maximum", schema.get("exclusiveMaximum", math.inf))
        if max(-low, high) > _LARGEST_TOLERATED:
            raise TypeError(
                f"pydantic refuses some large floats that are multiples of {step}; "
                f"use a Decimal, or bounds within ±{_LARGEST_TOLERATED:,}"
            )
