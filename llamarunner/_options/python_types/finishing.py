"""What either library's schema still needs: for keys, sets, Decimals and its root."""

import json
from collections.abc import Iterator
from typing import Any

import msgspec

from ..schemas.written import WRITTEN
from .keywords import NUMBER_KEYWORDS, SCALARS, Schema, with_pattern

_AS_WRITTEN = {"decimal": "amount"} | {plain: name for name, plain in WRITTEN.items()}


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


def _spelled_one_way(schema: Schema) -> Schema:
    """For what is counted after it is read, where two spellings of a value would count once."""
    if _is_decimal(schema):  # the grammar compares numbers by their value
        return {key: schema[key] for key in schema if key != "anyOf"} | dict(schema["anyOf"][0])
    if "anyOf" in schema:
        options = list(map(_spelled_one_way, schema["anyOf"]))
        if any(each.get("type") == "boolean" for each in options):  # to Python, True is 1
            other = {"not": {"enum": [0, 1]}}
            options = [o | other if o.get("type") in ("integer", "number") else o for o in options]
        return schema | {"anyOf": options}
    name = schema.get("format", "")
    if name == "date":
        return with_pattern(schema, r"^\d{4}-")
    if name.startswith("uuid"):
        return with_pattern(schema, "^[^A-F]*$")
    if name == "decimal" and schema.get("type") != "number":
        return with_pattern(schema, r"^[^.]*(\.\d*[1-9])?$")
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
            schema["propertyNames"] = _spelled_one_way(keys) if is_counted else keys
        if schema.get("uniqueItems"):
            items = schema.get("items") or SCALARS  # a list or a dict cannot be in a set
            schema["items"] = _spelled_one_way(items) if schema.get("minItems", 0) > 1 else items
        # A string keeps each digit, whoever reads it. But where `null` or `]` could come instead,
        # a model that is denied a number often takes that.
        for field in schema.get("properties", {}).values():
            if isinstance(field, dict) and _is_decimal(field):
                field |= field.pop("anyOf")[1] | field
        is_plain = schema.get("type") == "string" and "pattern" not in schema
        if as_written and is_plain and schema.get("format") in _AS_WRITTEN:
            schema["format"] = _AS_WRITTEN[schema["format"]]
    return _with_root_at_top(root)
