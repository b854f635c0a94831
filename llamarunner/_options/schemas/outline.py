"""The bare structure of a tool's parameters, for call formats that are not JSON."""

from typing import Any

from .document import Document
from .shape import KINDS_OF_TYPE, Shape

_DEEPEST = 6


def outline(document: Document) -> dict[str, Any]:
    return _object(document, document.shape([document.root]), 0)


def _object(document: Document, shape: Shape, depth: int) -> dict[str, Any]:
    if not shape.names():
        return {"type": "object"}
    properties = {
        name: _value(document, document.shape(shape.property(name)), depth + 1)
        for name in shape.names()
    }
    return {"type": "object", "properties": properties, "required": list(shape.required())}


def _value(document: Document, shape: Shape, depth: int) -> dict[str, Any]:
    if depth > _DEEPEST:
        return {}
    if values := shape.listed_values():
        return {"enum": values}
    if shape.unions:
        shapes = [document.shape([branch], shape) for branch in shape.unions.pop(0).branches()]
        options = [_value(document, each, depth + 1) for each in shapes]
    else:
        kinds = shape.intended_kinds()
        if all(wanted <= kinds for wanted in KINDS_OF_TYPE.values()):
            return {}
        options = [{"type": name} for name, wanted in KINDS_OF_TYPE.items() if wanted <= kinds]
        if "fraction" in kinds:
            options.remove({"type": "integer"})
        for option in options:
            if option["type"] == "object":
                option |= _object(document, shape, depth)
            if option["type"] == "array":
                items = [node for part in shape.parts for node in part.items()[1]]
                option["items"] = _value(document, document.shape(items), depth + 1)
    return {"anyOf": options} if len(options) > 1 else next(iter(options), {})
