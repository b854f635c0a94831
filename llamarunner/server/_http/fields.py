"""Typed reading of a JSON object that remembers which of its fields nobody asked for."""

import sys
from typing import Any

from ..._errors import refusal
from ..._loop.preparation import spend
from ..._options.rules import Boolean, Either, Integer, Rule, Text

FLAG = Boolean()
TEXT = Text(0, sys.maxsize)
COUNT = Integer(0, 2**31 - 1)


class Container(Rule):
    """A list or an object, whatever it holds."""

    def __init__(self, kind: type) -> None:
        self._kind = kind
        self.expected = "a list" if kind is list else "an object"

    def accepts(self, value: Any) -> bool:
        return isinstance(value, self._kind)

    def convert(self, value: Any, path: str) -> Any:
        return value


LIST = Container(list)
OBJECT = Container(dict)
TEXT_OR_LIST = Either(TEXT, LIST)


class Fields:
    """As in llama-server, a field that is null counts as left out."""

    def __init__(self, value: Any, path: str = "", unread: set[str] | None = None) -> None:
        self._values: dict[str, Any] = OBJECT.check(value, path or "the body")
        spend(4 + len(self._values))
        self.place = path
        self._prefix = f"{path}." if path else ""
        self._nested: dict[str, Fields] = {}
        # Shared with nested objects, so that the body knows of theirs too.
        self.unread = set() if unread is None else unread
        self.unread.update(self.path(name) for name in self._values if name in self)

    def __contains__(self, name: str) -> bool:
        return self._values.get(name) is not None

    def path(self, name: str) -> str:
        return self._prefix + name

    def get(self, name: str, rule: Rule | None = None, default: Any = None) -> Any:
        if name not in self:
            return default
        self.unread.discard(self.path(name))
        return rule.check(self._values[name], self.path(name)) if rule else self._values[name]

    def require(self, name: str, rule: Rule | None = None) -> Any:
        if name not in self:
            raise refusal(self.path(name), "is required")
        return self.get(name, rule)

    def pick(self, *names: str) -> dict[str, Any]:
        """Those of the fields that are given, unchecked."""
        return {name: self.get(name) for name in names if name in self}

    def pick_unread(self) -> dict[str, Any]:
        return self.pick(*(name for name in self._values if self.path(name) in self.unread))

    def nested(self, name: str) -> "Fields":
        if name not in self._nested:  # a second one would take what was read for unread
            self._nested[name] = Fields(self.get(name, default={}), self.path(name), self.unread)
        return self._nested[name]

    def nested_list(self, name: str) -> list["Fields"]:
        items = enumerate(self.get(name, LIST, []))
        return [Fields(item, f"{self.path(name)}[{index}]", self.unread) for index, item in items]

    def refuse_if_set(self, name: str, reason: str, *neutral: Any) -> None:
        """For a field that cannot take effect. Zero, empty and `neutral` values ask for nothing."""
        if (value := self.get(name)) and value not in neutral:
            raise refusal(self.path(name), f"is not supported; {reason}")
