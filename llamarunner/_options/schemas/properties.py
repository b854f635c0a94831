"""Which schemas apply to an object's property."""

from .shape import Node, Part, Shape
from .strings import Patterns


def schemas_in_part(patterns: Patterns, part: Part, name: str) -> tuple[list[Node], bool]:
    """The part's schemas for a property, and whether `additionalProperties` applies to it."""
    is_declared = name in part.keywords.get("properties", ())
    nodes, is_additional = [part.named("properties", name)] if is_declared else [], not is_declared
    for text in part.keywords.get("patternProperties", ()):
        node = part.named("patternProperties", text)
        surely = patterns.matched_by(text, node.path)
        is_additional &= surely is not None and not surely.holds(name)
        # Validators agree on plain names, and the wide reading is slow to make.
        is_wide = not (name.isascii() and name.isprintable())
        perhaps = patterns.matched_by(text, node.path, is_wide=is_wide)
        if perhaps and perhaps.holds(name):
            nodes.append(node)
    return nodes, is_additional


def schemas_of(patterns: Patterns, shape: Shape, name: str) -> list[Node]:
    found = []
    for part in shape.parts:
        keywords = part.keywords
        if "patternProperties" not in keywords:
            if name in keywords.get("properties", ()):
                found.append(part.named("properties", name))
            elif "additionalProperties" in keywords:
                found += part.child("additionalProperties")
            continue
        nodes, is_additional = schemas_in_part(patterns, part, name)
        found += nodes + (part.child("additionalProperties") if is_additional else [])
    return found
