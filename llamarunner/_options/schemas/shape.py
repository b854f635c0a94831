"""Several schemas that one value must satisfy together, and what they add up to."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

# "fraction" is a number that is not an integer.
KINDS_OF_TYPE = {name: {name} for name in ("object", "array", "string", "integer")}
KINDS_OF_TYPE |= {"number": {"integer", "fraction"}, "boolean": {"boolean"}, "null": {"null"}}
_ALL_KINDS = frozenset[str]().union(*KINDS_OF_TYPE.values())
_KEYWORDS_OF_TYPE = {
    "object": "properties required additionalProperties patternProperties propertyNames "
    "minProperties maxProperties",
    "array": "items prefixItems minItems maxItems uniqueItems",
    "string": "pattern format minLength maxLength",
    "number": "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf",
}
_TYPE_OF_KEYWORD = {key: name for name, keys in _KEYWORDS_OF_TYPE.items() for key in keys.split()}


class Node(NamedTuple):
    """A schema that has not been read yet."""

    schema: object
    path: str


@dataclass(eq=False)
class Part:
    """One schema's well-formed keywords."""

    keywords: dict[str, Any]
    path: str
    weight: int = 0  # the steps that it takes to look through its lists

    def child(self, key: str) -> list[Node]:
        return [Node(self.keywords[key], f"{self.path}.{key}")] if key in self.keywords else []

    def children(self, key: str) -> list[Node]:
        schemas = enumerate(self.keywords.get(key, ()))
        return [Node(schema, f"{self.path}.{key}[{index}]") for index, schema in schemas]

    def property(self, name: str) -> list[Node]:
        if name in self.keywords.get("properties", ()):
            path = f"{self.path}.properties.{name[:100]}"
            return [Node(self.keywords["properties"][name], path)]
        return [] if self.keywords.get("patternProperties") else self.child("additionalProperties")

    def items(self) -> tuple[list[Node], list[Node]]:
        """The schemas of the first items, and the schema, if any, of the others."""
        if isinstance(self.keywords.get("items"), list):
            return self.children("items"), self.child("additionalItems")
        return self.children("prefixItems"), self.child("items")


class Union(NamedTuple):
    part: Part
    keyword: str

    def branches(self) -> list[Node]:
        return self.part.children(self.keyword)


class Bound(NamedTuple):
    value: float
    is_open: bool


def kind_of(value: object) -> str:
    if isinstance(value, float):
        return "integer" if value.is_integer() else "fraction"
    kinds = {dict: "object", list: "array", str: "string", int: "integer", bool: "boolean"}
    return kinds.get(type(value), "null")


def identity(value: object) -> Hashable:
    """Equal for values that JSON Schema calls equal: 1 and 1.0, but not 1 and true."""
    if isinstance(value, list):
        return tuple(map(identity, value))
    if isinstance(value, dict):
        return frozenset((key, identity(inner)) for key, inner in value.items())
    return (bool, value) if isinstance(value, bool) else value


@dataclass
class Shape:
    parts: list[Part] = field(default_factory=list)
    unions: list[Union] = field(default_factory=list)  # whose branch is still to be chosen
    seen: set[int] = field(default_factory=set)
    is_false: bool = False

    def copy(self) -> "Shape":
        return Shape(self.parts.copy(), self.unions.copy(), self.seen.copy(), self.is_false)

    def having(self, key: str) -> list[Part]:
        return [part for part in self.parts if key in part.keywords]

    def each(self, key: str) -> list[Any]:
        return [part.keywords[key] for part in self.parts if key in part.keywords]

    def kinds(self) -> set[str]:
        kinds = set() if self.is_false else set(_ALL_KINDS)
        for names in self.each("type"):
            listed = [names] if isinstance(names, str) else names
            kinds &= {kind for name in listed for kind in KINDS_OF_TYPE[name]}
        return kinds

    def constrained_kinds(self) -> set[str]:
        names = {_TYPE_OF_KEYWORD.get(key) for part in self.parts for key in part.keywords}
        return {kind for name in names if name for kind in KINDS_OF_TYPE[name]}

    def intended_kinds(self) -> set[str]:
        """A schema with `properties` and no `type` allows any number too, but means an object."""
        return self.kinds() & (
            _ALL_KINDS if self.having("type") else self.constrained_kinds() or _ALL_KINDS
        )

    def counts(self, unit: str) -> tuple[int, float]:
        least = int(max(self.each(f"min{unit}"), default=0))
        return least, min(map(int, self.each(f"max{unit}")), default=math.inf)

    def bounds(self) -> tuple[Bound, Bound]:
        lows, highs = [Bound(-math.inf, False)], [Bound(math.inf, False)]
        for part in self.parts:
            for bounds, key in ((lows, "Minimum"), (highs, "Maximum")):
                # In draft 4 this is a flag on the plain bound.
                exclusive = part.keywords.get(f"exclusive{key}", False)
                if key.lower() in part.keywords:
                    bounds.append(Bound(part.keywords[key.lower()], exclusive is True))
                if not isinstance(exclusive, bool):
                    bounds.append(Bound(exclusive, True))
        return max(lows), min(highs, key=lambda bound: (bound.value, not bound.is_open))

    def required(self) -> dict[str, None]:
        return dict.fromkeys(name for names in self.each("required") for name in names)

    def names(self) -> dict[str, None]:
        declared = dict.fromkeys(name for names in self.each("properties") for name in names)
        return declared | self.required()

    def property(self, name: str) -> list[Node]:
        return [node for part in self.parts for node in part.property(name)]

    def listed_values(self) -> list[Any] | None:
        """What `enum` and `const` leave, less what has the wrong type, size or length."""
        lists = self.each("enum") + [[value] for value in self.each("const")]
        if not lists:
            return None
        values = {identity(value): value for value in lists[0]}
        for others in lists[1:]:
            shared = set(map(identity, others))
            values = {key: value for key, value in values.items() if key in shared}
        kinds, (low, high), (least, most) = self.kinds(), self.bounds(), self.counts("Length")

        def fits(value: Any) -> bool:
            if isinstance(value, str):
                return least <= len(value) <= most
            if kind_of(value) not in KINDS_OF_TYPE["number"]:
                return True
            return low.value <= value <= high.value and (value, True) not in (low, high)

        return [value for value in values.values() if kind_of(value) in kinds and fits(value)]
