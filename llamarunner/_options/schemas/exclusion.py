"""Proofs that no value fits a shape. `oneOf` needs them: one branch must rule out the others."""

from .document import Document
from .shape import Shape

_DEEPEST = 4


def is_empty(document: Document, shape: Shape, depth: int = 0) -> bool:
    """False if in doubt."""
    if shape.listed_values() == []:
        return True
    if all(_has_none(document, shape, kind, depth) for kind in shape.kinds()):
        return True
    if not shape.unions or depth >= _DEEPEST:
        return False
    rest = shape.copy()
    rest.unions = []
    return any(
        all(is_empty(document, document.shape([one], rest), depth + 1) for one in union.branches())
        for union in shape.unions
    )


def _has_none(document: Document, shape: Shape, kind: str, depth: int) -> bool:
    if kind in ("integer", "fraction"):
        low, high = shape.bounds()
        return low.value > high.value or (low.value == high.value and (low.is_open or high.is_open))
    if kind in ("string", "array"):
        least, most = shape.counts("Length" if kind == "string" else "Items")
        return least > most
    if kind != "object" or depth >= _DEEPEST:
        return False
    # Only a property that two schemas speak of can make them clash.
    properties = (shape.property(name) for name in shape.required())
    return any(
        is_empty(document, document.shape(nodes), depth + 1)
        for nodes in properties
        if len(nodes) > 1 or any(node.schema is False for node in nodes)
    )
