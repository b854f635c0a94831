"""Keeps a value from matching a schema, as `not`, `else` and `oneOf` need.

Often the value's own schema rules that out. If not, it must violate one of the other's keywords.
"""

import itertools
import math
from collections.abc import Iterator
from typing import Any

from .document import Document
from .formats import FORMATS
from .properties import schemas_in_part, schemas_of
from .shape import (
    ALL_KINDS,
    EXCLUDED,
    KINDS,
    KINDS_OF_TYPE,
    UNFORMATTED,
    UNMATCHED,
    Derived,
    Node,
    Part,
    Shape,
    kind_of,
)
from .strings import Patterns

_DEEPEST = 4
_NUMBERS = KINDS_OF_TYPE["number"]
_COUNTED = {"Length": "string", "Items": "array", "Properties": "object"}


def _of(kind: str, **keywords: object) -> Derived:
    return Derived({KINDS: KINDS_OF_TYPE[kind]}, **keywords)


def _not(schema: object) -> Derived:
    return Derived({"not": schema})


class Exclusion:
    def __init__(self, document: Document, patterns: Patterns) -> None:
        self._document = document
        self._patterns = patterns
        self._clashes: dict[frozenset[object], bool] = {}

    def is_empty(self, shape: Shape, depth: int = 0) -> bool:
        """Whether no value can satisfy the shape. False if in doubt."""
        if shape.listed_values() == []:
            return True
        if all(self._has_none(shape, kind, depth) for kind in shape.kinds()):
            return True
        if not shape.unions or depth >= _DEEPEST:
            return False
        rest = shape.copy()
        rest.unions = []
        return any(
            all(self.is_empty(self._document.shape([one], rest), depth + 1) for one in branches)
            for branches in (
                each.branches() for each in shape.unions if each.keyword.endswith("Of")
            )
        )

    def _has_none(self, shape: Shape, kind: str, depth: int) -> bool:
        if kind in _NUMBERS:
            low, high = shape.bounds()
            is_open = low.is_open or high.is_open
            return low.value > high.value or (low.value == high.value and is_open)
        if kind in ("string", "array"):
            least, most = shape.counts("Length" if kind == "string" else "Items")
            return least > most
        if kind != "object" or depth >= _DEEPEST:
            return False
        # Only a property that two schemas speak of can make them clash.
        properties = (schemas_of(self._patterns, shape, name) for name in shape.required())
        return any(
            self._clash(nodes, depth + 1)
            for nodes in properties
            if len(nodes) > 1 or any(node.schema is False for node in nodes)
        )

    def _clash(self, nodes: list[Node], depth: int) -> bool:
        if (numbers := frozenset(map(self._document.number, nodes))) not in self._clashes:
            self._clashes[numbers] = self.is_empty(self._document.shape(nodes), depth)
        return self._clashes[numbers]

    def violations(self, node: Node, shape: Shape) -> list[Node]:
        """A value of the shape that matches any of these does not match the node."""
        if not isinstance(node.schema, dict):
            return [] if node.schema is True else [Node(True, node.path)]
        part = self._document.part(node.schema, node.path)
        whole = Shape([part])
        found = [
            *(_not(each.schema) for each in self._document.target_of(node.schema, part)),
            *self._of_logic(part),
            *self._of_values(part, shape),
            *self._of_sizes(whole),
            *(self._of_objects(part, shape) if "object" in shape.kinds() else ()),
            *(self._of_arrays(part) if "array" in shape.kinds() else ()),
        ]
        if others := ALL_KINDS - whole.kinds():
            found.append(Derived({KINDS: others}))
        self._document.budget.spend(len(found))
        return [Node(each, node.path) for each in found]

    def _of_logic(self, part: Part) -> Iterator[object]:
        keywords = part.keywords
        yield from map(_not, keywords.get("allOf", ()))
        for key in keywords.keys() & {"anyOf", "oneOf"}:
            yield Derived(allOf=list(map(_not, keywords[key])))
        for pair in itertools.combinations(keywords.get("oneOf", ()), 2):
            self._document.budget.spend()
            yield Derived(allOf=list(pair))
        if "not" in keywords:
            yield keywords["not"]
        if "if" in keywords:
            yield Derived(allOf=[keywords["if"], _not(keywords.get("then", True))])
            yield Derived(allOf=[_not(keywords["if"]), _not(keywords.get("else", True))])

    def _of_values(self, part: Part, shape: Shape) -> Iterator[Derived]:
        keywords, kinds = part.keywords, shape.kinds()
        for values in (*Shape([part]).each("enum"), *([v] for v in Shape([part]).each("const"))):
            if shape.listed_values() is not None:
                yield Derived({EXCLUDED: values})
                continue
            if kinds & {"object", "array"} & set(map(kind_of, values)):
                self._document.skip(part.path, "a listed array or object cannot be ruled out")
            yield Derived({KINDS: ALL_KINDS - _NUMBERS, EXCLUDED: values})
            numbers = sorted(value for value in values if kind_of(value) in _NUMBERS)
            for low, high in itertools.pairwise([-math.inf, *numbers, math.inf]):
                yield _of("number", exclusiveMinimum=low, exclusiveMaximum=high)
        if "pattern" in keywords:
            yield _of("string", **{UNMATCHED: keywords["pattern"]})
        if keywords.get("format") in FORMATS:
            yield _of("string", **{UNFORMATTED: keywords["format"]})
        if "multipleOf" in keywords and kinds & _NUMBERS:
            self._document.skip(f"{part.path}.multipleOf", "cannot be ruled out")

    def _of_sizes(self, whole: Shape) -> Iterator[Derived]:
        low, high = whole.bounds()
        for bound, key in ((low, "Maximum"), (high, "Minimum")):
            if not math.isinf(bound.value):
                name = key.lower() if bound.is_open else f"exclusive{key}"
                yield _of("number", **{name: bound.value})
        for unit, kind in _COUNTED.items():
            least, most = whole.counts(unit)
            if least:
                yield _of(kind, **{f"max{unit}": least - 1})
            if not math.isinf(most):
                yield _of(kind, **{f"min{unit}": most + 1})

    def _of_objects(self, part: Part, shape: Shape) -> Iterator[Derived]:
        """Ways to violate object keywords. Only named keys can violate `additionalProperties`."""
        keywords: dict[str, Any] = part.keywords
        for name in keywords.get("required", ()):
            yield _of("object", properties={name: False})
        for name in shape.names() | keywords.get("properties", {}):
            nodes, is_additional = schemas_in_part(self._patterns, part, name)
            for node in nodes + (part.child("additionalProperties") if is_additional else []):
                yield _of("object", required=[name], properties={name: _not(node.schema)})
        for name, (needed, _) in part.dependencies:
            schema = Derived(required=needed) if isinstance(needed, list) else needed
            yield _of("object", required=[name], allOf=[_not(schema)])
        if "propertyNames" in keywords:
            self._document.skip(f"{part.path}.propertyNames", "cannot be ruled out")

    def _of_arrays(self, part: Part) -> Iterator[Derived]:
        first, others = part.items()
        for at, node in enumerate(first):
            yield _of("array", prefixItems=[*[True] * at, _not(node.schema)], minItems=at + 1)
        for node in others:
            yield _of("array", contains=_not(node.schema), prefixItems=[True] * len(first))
        for node in part.child("contains"):
            yield _of("array", items=_not(node.schema))
