"""The JSON Schema of a pydantic model, a dataclass or a msgspec Struct."""

import dataclasses
import functools
from typing import Any

import msgspec

from .._preparation import spend


def _generate(cls: type) -> dict[str, Any]:
    if hasattr(cls, "__pydantic_core_schema__"):
        from pydantic import TypeAdapter  # installed, since the class was made with it

        return TypeAdapter(cls).json_schema()
    if dataclasses.is_dataclass(cls) or issubclass(cls, msgspec.Struct):
        return msgspec.json.schema(cls)
    raise TypeError("it is not a pydantic model, a dataclass or a msgspec Struct")


@functools.lru_cache(maxsize=1024)
def schema_of(cls: type) -> dict[str, Any]:
    spend(500)
    return with_root_at_top(_generate(cls))


def with_root_at_top(schema: dict[str, Any]) -> dict[str, Any]:
    """With a class's own properties at the top, where chat templates look for them."""
    if set(schema) != {"$ref", "$defs"}:
        return schema
    reference, definitions = schema["$ref"], dict(schema["$defs"])
    name = reference.rpartition("/")[2]
    own: dict[str, Any] = definitions[name]
    if msgspec.json.encode(reference) not in msgspec.json.encode(definitions):
        del definitions[name]
    return own | {"$defs": definitions} if definitions else own
