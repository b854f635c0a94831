"""Follows `$ref` within one document. Nothing is ever fetched."""

import functools
from typing import Any
from urllib.parse import unquote, urldefrag, urljoin

import msgspec

from .budget import Budget
from .shape import Node

_DATA = frozenset(("const", "enum", "default", "examples"))
_BY_NAME = frozenset(("properties", "patternProperties", "$defs", "definitions"))


def _resolve(base: str, reference: str) -> tuple[str, str]:
    """The address and the fragment."""
    address, _, fragment = reference.partition("#")
    try:
        return urldefrag(urljoin(base, address)).url if address else base, unquote(fragment)
    except ValueError:
        return address, fragment


class References:
    def __init__(self, root: Node, budget: Budget) -> None:
        self._root = root
        self._budget = budget
        self._bases: dict[int, str] = {}  # of the schemas with a reference, by their id

    @functools.cached_property
    def _named(self) -> dict[tuple[str, str], Node]:
        """The schemas that `$id` or `$anchor` name, by address and anchor."""
        named = {("", ""): self._root}
        text = msgspec.json.encode(self._root.schema)
        if not any(key in text for key in (b'"$id":"', b'"id":"', b'"$anchor":"')):
            return named
        pending: list[tuple[object, str, bool]] = [(self._root.schema, "", False)]
        for count, (value, base, is_by_name) in enumerate(pending):
            if count % 8 == 0:
                self._budget.spend()
            if isinstance(value, list):
                pending += [(item, base, False) for item in value if isinstance(item, dict)]
                continue
            assert isinstance(value, dict)
            if isinstance(name := value.get("$id", value.get("id")), str):
                base, anchor = _resolve(base, name)
                named.setdefault((base, anchor), self._at(value, name))
                named.setdefault((base, ""), self._at(value, name))
            if isinstance(name := value.get("$anchor"), str):
                named[base, name] = self._at(value, f"#{name}")
            if "$ref" in value:
                self._bases[id(value)] = base
            pending += [
                (inner, base, not is_by_name and key in _BY_NAME)
                for key, inner in value.items()
                if isinstance(inner, dict | list) and (is_by_name or key not in _DATA)
            ]
        return named

    def _at(self, schema: object, name: str) -> Node:
        is_root = schema is self._root.schema
        return self._root if is_root else Node(schema, f"{self._root.path}({name[:100]})")

    def base_of(self, schema: dict[str, Any]) -> str:
        """The address that its reference, if it has one, starts from."""
        return self._bases.get(id(schema), "") if "$ref" in schema and self._named else ""

    def follow(self, reference: str, holder: dict[str, Any]) -> Node | None:
        self._budget.spend(len(reference) // 40)
        named = self._named
        address, fragment = _resolve(self.base_of(holder), reference)
        anchor, *steps = fragment.split("/")
        # Generators give subschemas an `id` of their own, and still point from the root.
        starts = [named.get((address, anchor)), self._root if reference[:2] == "#/" else None]
        return next(filter(None, (_descend(start, steps) for start in starts if start)), None)


def _descend(start: Node, steps: list[str]) -> Node | None:
    target, path = start
    for step in (step.replace("~1", "/").replace("~0", "~") for step in steps):
        if isinstance(target, list) and step.isdecimal() and len(step) < 9:
            target = target[int(step)] if int(step) < len(target) else None
        else:
            target = target.get(step) if isinstance(target, dict) else None
        path += f".{step[:100]}"
    return None if target is None else Node(target, path)
