"""A row of a batch, and how it becomes a prompt."""

import json
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable
from difflib import get_close_matches
from typing import Any, NamedTuple

from ..._errors import OptionError

RESULT_NAMES = ("response", "finish_reason", "error")

_LONGEST_TYPED = 1000
_BRACES = re.compile(r"\{([^{}]+)\}")
_PLAIN_NAME = re.compile(r"\w[\w -]*")


def folded(name: str) -> str:
    """A column's name, without what differs when people type it."""
    if len(name) <= _LONGEST_TYPED:  # a long run of accents would take minutes
        name = unicodedata.normalize("NFKC", name)
    return " ".join(name.casefold().split())


def carried_name(name: str, others: Collection[str], key: Callable[[str], str] = str) -> str:
    """Rename an input column that clashes with a result's, as when batches are chained."""
    if key(name) not in RESULT_NAMES:
        return name
    while key(name) in map(key, others):
        name = f"input_{name}"
    return name


class Row(NamedTuple):
    line: int
    fields: dict[str, Any]
    prompt: Any = None
    fault: str | None = None


class Answer(NamedTuple):
    row: Row
    result: dict[str, Any]
    has_crashed: bool
    """The worker died, which may be another row's fault, or nobody's."""


class Template:
    """Text in which `{name}` stands for a column. Other braces are text, as is what fills it.

    Plain words in braces must be a column. Anything else in braces is one if the file has it.
    """

    def __init__(self, text: str | None) -> None:
        self._is_default = text is None
        self._text = "{prompt}" if text is None else text
        braced: list[str] = [name for name in _BRACES.findall(self._text) if name.strip()]
        self.names = [name for name in braced if _PLAIN_NAME.fullmatch(name)]
        self._others = [name for name in braced if name not in self.names]
        self.has_other_braces = bool(self._others)
        if not braced:
            raise OptionError(
                "--prompt names no column, so every row would be the same; add {NAME}"
            )

    def lacking(self, columns: Iterable[str]) -> str | None:
        """A column that the template needs and `columns` lacks, if there is one."""
        known = set(map(folded, columns))
        if not self.names and known.isdisjoint(map(folded, self._others)):
            return self._others[0]
        return next((name for name in self.names if folded(name) not in known), None)

    def bind(self, columns: Iterable[str]) -> None:
        known = set(map(folded, columns))
        for name in self._others:
            if folded(name) in known:
                self.names.append(name)
            elif '"' not in name and (close := get_close_matches(folded(name), known, 1, 0.9)):
                raise OptionError(f"--prompt: {{{name}}} is no column; did you mean {close[0]!r}?")
        self.names = self.names or self._others[:1]  # which every row then lacks

    def row(self, line: int, fields: dict[str, Any]) -> Row:
        values = {folded(name): value for name, value in fields.items()}
        # The keys of a JSON object may differ only in case.
        named = {name: fields.get(name, values.get(folded(name))) for name in self.names}
        if self._is_default and isinstance(messages := values.get("messages"), list):
            if values.get("prompt") is not None:
                return Row(line, fields, fault="has both prompt and messages; give one")
            return Row(line, fields, messages)
        if missing := [name for name, value in named.items() if value is None]:
            return Row(line, fields, fault=f"has no {missing[0]}")
        if self._is_default and isinstance(named["prompt"], list):
            return Row(line, fields, named["prompt"])
        texts = {name: _as_text(value) for name, value in named.items()}
        if not any(text.strip() for text in texts.values()):
            return Row(line, fields, fault=f"its {self.names[0]} is empty")
        return Row(
            line, fields, _BRACES.sub(lambda found: texts.get(found[1], found[0]), self._text)
        )


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
