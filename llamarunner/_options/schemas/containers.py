"""The arrays and objects that a shape allows. Throughout, None stands for "no value fits"."""

import math
from collections.abc import Callable
from typing import Any

from .document import Document
from .properties import schemas_of
from .shape import UNMATCHED, Derived, Node, Part, Shape
from .strings import Patterns

Form = dict[str, Any]
_STRING = Node(Derived(type="string"), "")
_MOST_ITEMS = 2**31


def _counts(least: int, most: float) -> Form:
    return ({"least": least} if least else {}) | ({"most": int(most)} if most < _MOST_ITEMS else {})


def _needs(shape: Shape) -> dict[str, set[str]]:
    """For each property, the others that must come with it, however indirectly."""
    direct: dict[str, list[str]] = {}
    for part in shape.parts:
        for name, (needed, _) in part.dependencies:
            if isinstance(needed, list):
                direct.setdefault(name, []).extend(needed)
    needs = {}
    for name, pending in direct.items():
        needs[name], pending = set[str](), pending.copy()
        while pending:
            if (other := pending.pop()) not in needs[name]:
                needs[name].add(other)
                pending += direct.get(other, ())
    return needs


class Containers:
    def __init__(
        self, document: Document, patterns: Patterns, value: Callable[[list[Node]], int | None]
    ) -> None:
        self._document = document
        self._patterns = patterns
        self._value = value
        self._is_free = document.layout == "free"
        self._key_conditions: dict[tuple[str, str], Derived] = {}

    def array(self, shape: Shape) -> Form | None:
        least, most = shape.counts("Items")
        layouts = [part.items() for part in shape.parts]
        rest = [node for _, others in layouts for node in others]
        first: list[int] = []
        for index in range(int(min(most, max((len(each) for each, _ in layouts), default=0)))):
            nodes = [n for each, others in layouts for n in each[index : index + 1] or others]
            if (item := self._value(nodes)) is None:
                most = index
                break
            first.append(item)
        wanted = [node for part in shape.parts for node in part.child("contains")]
        is_tuple = any(part.items()[0] for part in shape.written())
        if is_tuple and not rest and not self._is_free:
            most = min(most, max(least, len(first) + len(wanted)))
        other = self._value(rest) if most > len(first) else None
        members = [self._value([*rest, node]) for node in wanted]
        is_unique = any(shape.each("uniqueItems")) and most > 1
        if other is None:
            most = min(most, len(first))
        elif is_unique and not first and (values := self._document.shape(rest).listed_values()):
            most = min(most, len(values))
        if max(least, len(first) + len(members) if members else 0) > most or None in members:
            return None
        return _counts(least, most) | {
            "array": first,
            "members": [{"value": each, "required": True} for each in members],
            "others": [] if other is None else [{"value": other}],
            "unique": is_unique,
        }

    def is_open(self, shape: Shape) -> bool:
        """Whether keys may be written that the schema neither names nor matches."""
        written = Shape(shape.written())
        if self._is_free or any(each is not False for each in written.each("additionalProperties")):
            return True
        if any(written.each("patternProperties")):
            return False
        if not written.having("properties") and not written.names():
            return True
        return bool(shape.having("minProperties")) and shape.counts("Properties")[0] > len(
            shape.names()
        )

    def object(self, shape: Shape, tags: list[str]) -> Form | None:
        needs = _needs(shape)
        self._document.budget.spend(sum(map(len, needs.values())) // 8)
        names = shape.names()
        required = {*shape.required(), *tags}
        required = required.union(*(needs.get(name, ()) for name in required))
        keys = [node for part in shape.parts for node in part.child("propertyNames")]
        values = {}
        self._document.budget.spend(len(names) // 2 + sum(map(len, names)) // 80)
        for name in names:
            is_allowed = not keys or self._value([*keys, Node(Derived(const=name), "")]) is not None
            value = self._value(schemas_of(self._patterns, shape, name)) if is_allowed else None
            if value is not None:
                values[name] = value
            elif name in required:
                return None
        values = {name: v for name, v in values.items() if needs.get(name, set()) <= values.keys()}
        others = self._others(shape, [_STRING, *keys], [], self._key_patterns(shape))
        least, most = shape.counts("Properties")
        if not required <= values.keys():
            return None
        if max(least, len(required)) > min(most, math.inf if others else len(values)):
            return None
        places = {name: at for at, name in enumerate(values)}
        members: list[Form] = [{"key": name, "value": value} for name, value in values.items()]
        for name in required:
            members[places[name]]["required"] = True
        for name in needs.keys() & values.keys():
            members[places[name]]["needs"] = sorted(places[other] for other in needs[name])
        forbidden = [name for name in names if name not in values] if others else []
        return _counts(least, most) | {"object": forbidden, "members": members, "others": others}

    def _key_patterns(self, shape: Shape) -> list[tuple[Part, str]]:
        parts = shape.having("patternProperties")
        return [(part, text) for part in parts for text in part.keywords["patternProperties"]]

    def _others(
        self,
        shape: Shape,
        keys: list[Node],
        matched: list[tuple[Part, str]],
        undecided: list[tuple[Part, str]],
    ) -> list[Form]:
        """The keys that no schema names, in one group for each set of patterns that they match."""
        if undecided:
            (part, text), *later = undecided
            path, found = part.named("patternProperties", text).path, []
            for keyword, more in (("pattern", undecided[:1]), (UNMATCHED, [])):
                condition = self._key_conditions.setdefault(
                    (keyword, text), Derived({keyword: text})
                )
                narrowed = [*keys, Node(condition, path)]
                if not later or self._value(narrowed) is not None:
                    found += self._others(shape, narrowed, matched + more, later)
            return found
        if not matched and not self.is_open(shape):
            return []
        nodes = [part.named("patternProperties", text) for part, text in matched]
        for part in shape.having("additionalProperties"):
            if all(part is not each for each, _ in matched):
                nodes += part.child("additionalProperties")
        if (value := self._value(nodes)) is None or (key := self._value(keys)) is None:
            return []
        return [{"key": key, "value": value}]
