"""A *shape* is all the schemas (its *parts*) that one value must satisfy together."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

# "fraction" is a number that is not an integer.
KINDS_OF_TYPE = {
    name: frozenset([name])
    for name in ["object", "array", "string", "integer", "number", "boolean", "null"]
}
KINDS_OF_TYPE["number"] = frozenset(["integer", "fraction"])
ALL_KINDS = frozenset[str]().union(*KINDS_OF_TYPE.values())
_KEYWORDS_OF_TYPE = {
    "object": "properties required additionalProperties patternProperties propertyNames "
    "minProperties maxProperties dependencies dependentRequired dependentSchemas",
    "array": "items prefixItems minItems maxItems uniqueItems contains",
    "string": "pattern format minLength maxLength",
    "number": "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf",
}
_DEPENDENCIES = ("dependencies", "dependentRequired", "dependentSchemas")
_SIZES = ("minLength", "maxLength", *_KEYWORDS_OF_TYPE["number"].split())
_KIND_OF_CLASS = {dict: "object", list: "array", str: "string", int: "integer", bool: "boolean"}
_TYPE_OF_KEYWORD = {key: name for name, keys in _KEYWORDS_OF_TYPE.items() for key in keys.split()}

# Bounds on a date, a time or a duration, as the validator Ajv names them.
FORMAT_BOUNDS = {
    "formatMinimum": "ge",
    "formatExclusiveMinimum": "gt",
    "formatMaximum": "le",
    "formatExclusiveMaximum": "lt",
}

# Keywords of the schemas that we derive, which the standard has no short way to say.
KINDS = "$kinds"
EXCLUDED = "$excluded"  # values
UNMATCHED = "$unmatched"  # a pattern
UNFORMATTED = "$unformatted"  # a format


class Derived(dict[str, Any]):
    """A schema that we made. It adds conditions, but is ignored in guessing the author's intent."""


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
    is_derived: bool = False
    kinds: frozenset[str] = field(init=False)
    # Each property with what it calls for: a list of other names, or a schema.
    dependencies: list[tuple[str, Node]] = field(default_factory=list)

    def __post_init__(self) -> None:
        names = self.keywords.get("type")
        if isinstance(names, list):
            self.kinds = frozenset(kind for name in names for kind in KINDS_OF_TYPE[name])
        else:
            self.kinds = KINDS_OF_TYPE[names] if names else ALL_KINDS
        if KINDS in self.keywords:
            self.kinds &= self.keywords[KINDS]
        for key in _DEPENDENCIES:
            if key in self.keywords:
                self.dependencies += [(name, self.named(key, name)) for name in self.keywords[key]]

    def child(self, key: str) -> list[Node]:
        return [Node(self.keywords[key], f"{self.path}.{key}")] if key in self.keywords else []

    def children(self, key: str) -> list[Node]:
        schemas = enumerate(self.keywords.get(key, ()))
        return [Node(schema, f"{self.path}.{key}[{index}]") for index, schema in schemas]

    def named(self, key: str, name: str) -> Node:
        return Node(self.keywords[key][name], f"{self.path}.{key}.{name[:100]}")

    def items(self) -> tuple[list[Node], list[Node]]:
        """The schemas of the first items, and the schema, if any, of the others."""
        if isinstance(self.keywords.get("items"), list):
            return self.children("items"), self.child("additionalItems")
        return self.children("prefixItems"), self.child("items")


class Union(NamedTuple):
    """A choice among schemas."""

    part: Part
    keyword: str
    place: int = 0  # among the part's dependencies

    def branches(self) -> list[Node]:
        part, keywords = self.part, self.part.keywords
        if self.keyword == "if":
            condition = keywords["if"]
            cases = {"then": condition, "else": Derived({"not": condition})}
            return [
                Node(Derived(allOf=[case, keywords.get(key, True)]), f"{part.path}.{key}")
                for key, case in cases.items()
            ]
        if self.keyword == "dependencies":
            name, (schema, path) = part.dependencies[self.place]
            present = Derived({KINDS: {"object"}}, required=[name], allOf=[schema])
            return [Node(Derived(properties={name: False}), path), Node(present, path)]
        return part.children(self.keyword)


class Rival(NamedTuple):
    """A schema that the value must not match: that of a `not`, or another branch of a `oneOf`."""

    node: Node
    is_branch: bool = False


class Bound(NamedTuple):
    value: float
    is_open: bool


def kind_of(value: object) -> str:
    if isinstance(value, float):
        return "integer" if value.is_integer() else "fraction"
    return _KIND_OF_CLASS.get(type(value), "null")


def identity(value: object) -> Hashable:
    """Equal for values that JSON Schema calls equal: 1 and 1.0, but not 1 and true."""
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        return tuple(map(identity, value))
    if isinstance(value, dict):
        return frozenset((key, identity(inner)) for key, inner in value.items())
    return (bool, value) if isinstance(value, bool) else value


@dataclass
class Shape:
    parts: list[Part] = field(default_factory=list)
    unions: list[Union] = field(default_factory=list)  # whose branch is still to be chosen
    rivals: list[Rival] = field(default_factory=list)
    seen: set[int] = field(default_factory=set)
    is_false: bool = False
    is_spelled_out: bool = False  # its one `enum` value has been added to the parts as a schema

    def copy(self) -> "Shape":
        lists = self.parts.copy(), self.unions.copy(), self.rivals.copy()
        return Shape(*lists, self.seen.copy(), self.is_false, self.is_spelled_out)

    def key(self) -> Hashable:
        rivals = [id(rival.node.schema) for rival in self.rivals]
        return (*self.parts, *self.unions, *rivals, self.is_false)

    def written(self) -> list[Part]:
        return [part for part in self.parts if not part.is_derived]

    def having(self, key: str) -> list[Part]:
        return [part for part in self.parts if key in part.keywords]

    def each(self, key: str) -> list[Any]:
        return [part.keywords[key] for part in self.parts if key in part.keywords]

    def kinds(self) -> frozenset[str]:
        kinds = frozenset() if self.is_false else ALL_KINDS
        for part in self.parts:
            kinds &= part.kinds
        return kinds

    def intended_kinds(self) -> frozenset[str]:
        """A schema with `properties` and no `type` allows any number too, but means an object."""
        if self.having("type"):
            return self.kinds()
        names = {_TYPE_OF_KEYWORD.get(key) for part in self.written() for key in part.keywords}
        meant = {kind for name in names if name for kind in KINDS_OF_TYPE[name]}
        return self.kinds() & (meant or ALL_KINDS)

    def counts(self, unit: str) -> tuple[int, float]:
        least, most = 0, math.inf
        for part in self.parts:
            least = max(least, int(part.keywords.get("min" + unit, 0)))
            if "max" + unit in part.keywords:
                most = min(most, int(part.keywords["max" + unit]))
        return least, most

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
        for part in self.parts:
            for name, (needed, _) in part.dependencies:
                declared |= dict.fromkeys([name, *needed] if isinstance(needed, list) else [])
        return declared | self.required()

    def excluded(self) -> set[Hashable]:
        return {identity(value) for values in self.each(EXCLUDED) for value in values}

    def listed_values(self) -> list[Any] | None:
        """What `enum` and `const` leave, less what has the wrong type, size or length."""
        lists = [part.keywords["enum"] for part in self.parts if "enum" in part.keywords]
        lists += [[part.keywords["const"]] for part in self.parts if "const" in part.keywords]
        if not lists:
            return None
        values = {identity(value): value for value in lists[0]}
        for key in self.excluded():
            values.pop(key, None)
        for others in lists[1:]:
            shared = set(map(identity, others))
            values = {key: value for key, value in values.items() if key in shared}
        kinds = self.kinds()
        if all(part.keywords.keys().isdisjoint(_SIZES) for part in self.parts):
            return [value for value in values.values() if kind_of(value) in kinds]
        (low, high), (least, most) = self.bounds(), self.counts("Length")

        def fits(value: Any) -> bool:
            if isinstance(value, str):
                return least <= len(value) <= most
            if kind_of(value) not in KINDS_OF_TYPE["number"]:
                return True
            return low.value <= value <= high.value and (value, True) not in (low, high)

        return [value for value in values.values() if kind_of(value) in kinds and fits(value)]
