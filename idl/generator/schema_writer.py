"""Writes the JSON Schema of every dictionary, in IDL spelling."""

import json
from typing import Any

from .model import FLOAT_MAX, INTEGER_RANGES, NOTICE, Interface, Member, Type

_PLAIN = {"boolean": "boolean", "object": "object", "record": "object", "double": "number"}


def _schema(kind: Type, member: Member) -> dict[str, Any]:
    if kind.name in _PLAIN:
        return {"type": _PLAIN[kind.name]}
    if kind.name == "union":
        return {"anyOf": [_schema(part, member) for part in kind.of]}
    if kind.name == "sequence":
        shortest, longest = member.lengths(kind)
        items = _schema(kind.of[0], member)
        return {"type": "array", "items": items, "minItems": shortest, "maxItems": longest}
    if kind.name == "UTF8String":
        shortest, longest = member.lengths(kind)
        return {"type": "string", "minLength": shortest, "maxLength": longest}
    if kind.name == "float" or kind.name in INTEGER_RANGES:
        low, high = member.bounds(kind)
        bounds = {"exclusiveMinimum" if "Above" in member.attributes else "minimum": low}
        bounds["maximum"] = high
        number: dict[str, Any] = {"type": "number" if kind.name == "float" else "integer"}
        number |= {key: bound for key, bound in bounds.items() if abs(bound) != FLOAT_MAX}
        return {"anyOf": [number, {"const": "-inf"}]} if "AllowBan" in member.attributes else number
    return {"$ref": f"#/$defs/{kind.name}"}


def document(interface: Interface) -> str:
    definitions: dict[str, Any] = {
        enum.name: {"description": enum.doc, "enum": enum.values}
        for enum in interface.enums.values()
    }
    for dictionary in interface.dictionaries.values():
        properties = {}
        for member in dictionary.members:
            schema = {"description": member.doc, **_schema(member.type, member)}
            if member.default is not None:
                schema["default"] = member.default
            for name in filter(None, (member.name, member.attributes.get("Alias"))):
                properties[name] = schema
        definitions[dictionary.name] = {
            "description": dictionary.doc,
            "type": "object",
            "properties": properties,
            "required": [member.name for member in dictionary.members if member.required],
            # Later releases may add to a result.
            "additionalProperties": dictionary.is_result,
        }
    header = {"$schema": "https://json-schema.org/draft/2020-12/schema", "$comment": NOTICE}
    return json.dumps(header | {"$defs": definitions}, indent=1) + "\n"
