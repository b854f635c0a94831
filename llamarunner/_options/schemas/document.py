"""Reading a schema: checking its keywords, and following `$ref` and `allOf`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

from ..._errors import refusal
from .budget import Budget
from .pydantics import looks_like_pydantics
from .references import References
from .shape import FORMAT_BOUNDS, KINDS_OF_TYPE, Derived, Node, Part, Rival, Shape, Union


def _is_schema(value: object) -> bool:
    return isinstance(value, dict | bool)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _is_type(value: object) -> bool:
    names = value if isinstance(value, list) else [value]
    return all(isinstance(name, str) and name in KINDS_OF_TYPE for name in names)


def _are_names(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(name, str) for name in value)


def _are_dependencies(value: object) -> bool:
    return isinstance(value, dict) and all(_is_schema(v) or _are_names(v) for v in value.values())


@dataclass
class _Form:
    keywords: str
    expected: str
    accepts: Callable[[Any], bool]


_FORMS = {
    keyword: form
    for form in (
        _Form("type", "one of " + ", ".join(KINDS_OF_TYPE) + ", or a list of them", _is_type),
        _Form("const", "a value", lambda value: True),
        _Form("enum allOf anyOf oneOf prefixItems", "a list", lambda v: isinstance(v, list)),
        _Form("$ref pattern format", "a string", lambda value: isinstance(value, str)),
        _Form(" ".join(FORMAT_BOUNDS), "a string", lambda value: isinstance(value, str)),
        _Form("properties patternProperties", "a dictionary", lambda v: isinstance(v, dict)),
        _Form("required", "a list of names", _are_names),
        _Form("uniqueItems", "true or false", lambda value: isinstance(value, bool)),
        _Form("additionalProperties additionalItems propertyNames", "a schema", _is_schema),
        _Form("unevaluatedProperties not if then else contains", "a schema", _is_schema),
        _Form("dependencies dependentRequired dependentSchemas", "a dictionary", _are_dependencies),
        _Form("items", "a schema", lambda value: isinstance(value, dict | bool | list)),
        _Form("minimum maximum", "a number", _is_number),
        _Form(
            "exclusiveMinimum exclusiveMaximum", "a number", lambda v: isinstance(v, int | float)
        ),
        _Form("multipleOf", "a number above 0", lambda value: _is_number(value) and value > 0),
        _Form(
            "minLength maxLength minItems maxItems minProperties maxProperties "
            "maxDigits decimalPlaces",
            "a count",
            lambda value: _is_number(value) and value >= 0 and value == int(value),
        ),
    )
    for keyword in form.keywords.split()
}
# The standard does not have these, so another author may mean something else by them.
_EXTENSIONS = frozenset((*FORMAT_BOUNDS, "maxDigits", "decimalPlaces"))
_MOST_PARTS = 128
_APPLICATORS = frozenset(("$ref", "allOf", "anyOf", "oneOf", "not", "if", "then", "else"))
_UNSUPPORTED = frozenset(
    ("minContains", "maxContains", "unevaluatedItems", "$dynamicRef", "$recursiveRef")
)
_LEAF = frozenset(
    ["$ref", "type", "format", "pattern", "minLength", "maxLength", "minimum", "maximum"]
)
# What is still enforced of a schema that is too intricate to enforce in full.
_OUTLINE = frozenset(("type", "properties", "required", "items", "additionalProperties", "$ref"))


def _weight(keywords: dict[str, Any]) -> int:
    items = sum(len(value) for value in keywords.values() if isinstance(value, list | dict))
    if "enum" in keywords or "const" in keywords:
        items += len(msgspec.json.encode([keywords.get("enum"), keywords.get("const")])) // 8
    return items // 8


class _Entry(NamedTuple):
    """What a schema adds to a shape."""

    number: int
    part: Part
    own: list[Part]  # `part`, or empty if the schema only refers to others
    unions: list[Union]
    rivals: list[Rival]
    others: list[Node]  # from `$ref` and `allOf`, in reverse order


class Document:
    """Any keyword that is not named above is an annotation, as the standard has it.

    The `layout` is "fixed" or "free", as for a response, or "arguments" for a tool's.
    """

    def __init__(
        self, root: Node, budget: Budget, layout: str, *, strict: bool, is_outline: bool = False
    ) -> None:
        self.root = root
        self.budget = budget
        self.layout = layout
        self.skipped: dict[str, str] = {}  # by path, the reason
        self.is_strict = strict
        self.is_by_pydantic = layout != "free" and looks_like_pydantics(root.schema)
        self._known_keys = _OUTLINE if is_outline else _FORMS.keys() | _UNSUPPORTED
        self._entries: dict[int, _Entry] = {}  # by the schema's id
        self._kept: list[object] = []  # so that no other schema takes one of those ids
        self._leaves: dict[object, _Entry] = {}
        self._references = References(root, budget)
        self.dialect = str(root.schema.get("$schema")) if isinstance(root.schema, dict) else ""

    def skip(self, path: str, reason: str) -> None:
        """Go on without a constraint, if best effort is enough."""
        if self.is_strict:
            raise refusal(path, reason)
        self.skipped[path] = reason

    def shape(self, nodes: Iterable[Node], base: Shape | None = None) -> Shape:
        """What a value must be, to satisfy all the nodes and the base."""
        shape = base.copy() if base else Shape()
        pending = list(nodes)[::-1]
        steps = 1 + len(shape.seen) // 8 + sum([part.weight for part in shape.parts])
        while pending:
            schema, path = pending.pop()
            steps += 1
            if not isinstance(schema, dict):
                if not isinstance(schema, bool):
                    self.skip(path, "expected a schema, which is a dictionary or a boolean")
                shape.is_false |= schema is False
            elif (
                entry := self._entries.get(id(schema)) or self._read(schema, path)
            ) and entry.number not in shape.seen:
                shape.seen.add(entry.number)
                steps += entry.part.weight
                if len(shape.parts) >= _MOST_PARTS:
                    raise refusal(path, f"is one of more than {_MOST_PARTS} schemas for one value")
                shape.parts += entry.own
                shape.unions += entry.unions
                shape.rivals += entry.rivals
                pending += entry.others
        self.budget.spend(steps)
        return shape

    def _read(self, schema: dict[str, Any], path: str) -> _Entry:
        is_derived = isinstance(schema, Derived)
        keywords = schema if is_derived else self._keywords(schema, path)
        # Most of a large schema is the same few leaves and references, which one entry serves.
        is_leaf = not is_derived and _LEAF.issuperset(keywords)
        content = (repr(keywords), self._references.base_of(schema)) if is_leaf else None
        if not (entry := self._leaves.get(content)):
            entry = self._entry(schema, Part(keywords, path, _weight(keywords), is_derived))
            if content:
                self._leaves[content] = entry
        self._entries[id(schema)] = entry
        self._kept.append(schema)
        return entry

    def _entry(self, schema: dict[str, Any], part: Part) -> _Entry:
        keywords = part.keywords
        own = [] if _APPLICATORS.issuperset(keywords) else [part]
        needs = enumerate(part.dependencies)
        unions = [
            Union(part, "dependencies", at)
            for at, (_, node) in needs
            if not isinstance(node.schema, list)
        ]
        if _APPLICATORS.isdisjoint(keywords):
            return _Entry(id(schema), part, own, unions, [], [])
        unions += [Union(part, key) for key in ("anyOf", "oneOf", "if") if key in keywords]
        others = self.target_of(schema, part) + part.children("allOf")
        return _Entry(
            id(schema), part, own, unions, list(map(Rival, part.child("not"))), others[::-1]
        )

    def part(self, schema: dict[str, Any], path: str) -> Part:
        return (self._entries.get(id(schema)) or self._read(schema, path)).part

    def number(self, node: Node) -> object:
        """Equal for nodes that are known to say the same."""
        if not isinstance(node.schema, dict):
            return node.schema if isinstance(node.schema, bool) else node.path
        return (self._entries.get(id(node.schema)) or self._read(node.schema, node.path)).number

    def _keywords(self, schema: dict[str, Any], path: str) -> dict[str, Any]:
        # The old drafts ignore what stands beside a reference, though few authors mean that.
        if "$ref" in schema and self.layout == "free" and "draft-0" in self.dialect:
            schema = {"$ref": schema["$ref"]}
        keywords = {}
        for key in [key for key in schema if key in self._known_keys]:
            value = schema[key]
            if key in _FORMS and _FORMS[key].accepts(value):
                keywords[key] = value
            elif key in _FORMS and key not in _EXTENSIONS:
                self.skip(f"{path}.{key}", f"expected {_FORMS[key].expected}")
            elif key in _UNSUPPORTED:
                self.skip(f"{path}.{key}", "cannot be enforced")
        if "if" in keywords and "then" not in keywords and "else" not in keywords:
            del keywords["if"]
        if "unevaluatedProperties" in keywords:
            if _APPLICATORS.isdisjoint(keywords) and "dependentSchemas" not in keywords:
                keywords.setdefault("additionalProperties", keywords["unevaluatedProperties"])
            else:
                self.skip(f"{path}.unevaluatedProperties", "cannot be enforced beside subschemas")
        return keywords

    def target_of(self, schema: dict[str, Any], part: Part) -> list[Node]:
        """What its `$ref` points to, if it has one."""
        if (reference := part.keywords.get("$ref")) is None:
            return []
        if target := self._references.follow(reference, schema):
            return [target]
        self.skip(f"{part.path}.$ref", f"{reference[:100]!r} points to nothing in this schema")
        return []
