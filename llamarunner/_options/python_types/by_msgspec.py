"""Msgspec's schema for a type, narrowed to what msgspec reads."""

from collections.abc import Callable, Iterator
from typing import Any

import msgspec
from msgspec import inspect

from .keywords import Schema, base64_length, clock_format, decimal, is_binary, number_keywords

_BYTES = inspect.BytesType | inspect.ByteArrayType | inspect.MemoryViewType


def _bare(info: Any) -> Any:
    return _bare(info.type) if isinstance(info, inspect.Metadata) else info


def _within(info: Any, seen: set[int]) -> Iterator[Any]:
    """The type, and each type within it."""
    if id(info := _bare(info)) in seen:
        return
    seen.add(id(info))
    yield info
    inner = [field.type for field in getattr(info, "fields", ())]
    inner += [*getattr(info, "types", ()), *getattr(info, "item_types", ())]
    inner += [getattr(info, name, None) for name in ("item_type", "key_type", "value_type")]
    for each in filter(None, inner):
        yield from _within(each, seen)


def _of_keys(info: Any, references: dict[type, Schema]) -> Schema:
    """Msgspec describes few kinds of key."""
    if hasattr(info := _bare(info), "cls"):
        return dict(references[info.cls])
    if isinstance(info, inspect.LiteralType):
        return {"enum": list(info.values)}
    plain = {
        inspect.IntType: {"type": "integer"},
        inspect.FloatType: {"type": "number"},
        inspect.BoolType: {"type": "boolean"},
        inspect.DateType: {"type": "string", "format": "date"},
        inspect.UUIDType: {"type": "string", "format": "uuid"},
    }
    schema = plain.get(type(info), {"type": "string"})
    _narrow(info, schema, references)
    return schema


def _narrow(info: Any, schema: Schema, references: dict[type, Schema]) -> None:
    """Edits the schema of a type, as far as the classes that it refers to."""
    info, inner = _bare(info), []
    if isinstance(info, inspect.DecimalType):
        schema.pop("format", None)
        del schema["type"]
        schema |= decimal({})
    elif isinstance(info, inspect.IntType | inspect.FloatType):
        schema |= number_keywords(msgspec.structs.asdict(info))
        if not is_binary(step := schema.get("multipleOf", 1)):
            raise TypeError(f"msgspec refuses most floats that are multiples of {step}")
    elif isinstance(info, inspect.DateTimeType):
        schema["format"] = clock_format("date-time", has_offset=info.tz)
    elif isinstance(info, inspect.TimeType):
        schema["format"] = clock_format("time", has_offset=info.tz)
    elif isinstance(info, inspect.TimeDeltaType):
        schema["format"] = "day-time-duration"
    elif isinstance(info, _BYTES):
        for key in ("minLength", "maxLength", "contentEncoding"):
            schema.pop(key, None)
        schema |= {"format": "base64-bytes"} | base64_length(info.min_length, info.max_length)
    elif isinstance(info, inspect.CollectionType):
        inner = [(info.item_type, schema.get("items", {}))]
        if isinstance(info, inspect.SetType | inspect.FrozenSetType):
            schema["uniqueItems"] = True
    elif isinstance(info, inspect.TupleType):
        inner = list(zip(info.item_types, schema.get("prefixItems", ()), strict=True))
    elif hasattr(info, "key_type"):
        inner = [(info.value_type, schema.get("additionalProperties", {}))]
        if "propertyNames" not in schema:
            schema["propertyNames"] = _of_keys(info.key_type, references)
    elif isinstance(info, inspect.UnionType):
        # Pair up only the members that are not classes: msgspec reorders the classes.
        kinds = [each for each in map(_bare, info.types) if not hasattr(each, "cls")]
        kinds = [each for each in kinds if not isinstance(each, inspect.NoneType)]
        options = [each for each in schema["anyOf"] if each.keys().isdisjoint(("$ref", "anyOf"))]
        inner = list(zip(kinds, [o for o in options if o.get("type") != "null"], strict=True))
    for each in inner:
        _narrow(*each, references)


def described(kind: Any) -> tuple[Schema, Callable[[str], Any]]:
    root = inspect.type_info(kind)
    classes = {each.cls: each for each in _within(root, set()) if hasattr(each, "cls")}
    (schema, *pointers), definitions = msgspec.json.schema_components([kind, *classes])
    references = dict(zip(classes, pointers, strict=True))
    _narrow(root, schema, references)
    for cls, info in classes.items():
        own = definitions[references[cls]["$ref"].rpartition("/")[2]]
        fields = getattr(info, "fields", ())
        if "properties" in own:
            schemas = [own["properties"][field.encode_name] for field in fields]
        else:  # an array, which may start with a tag
            schemas = own.get("prefixItems", [])[-len(fields) :]
        for field, each in zip(fields, schemas, strict=False):
            _narrow(field.type, each, references)
    decoder = msgspec.json.Decoder(kind, strict=False)
    return schema | {"$defs": definitions} if definitions else schema, decoder.decode
