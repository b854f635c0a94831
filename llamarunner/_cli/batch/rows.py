"""A row of a batch, and how it becomes a prompt."""

import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..._errors import OptionError

RESULT_NAMES = ("response", "finish_reason", "error")

_PLACEHOLDER = re.compile(r"\{(\w[\w -]*)\}")


def folded(name: str) -> str:
    """A column's name, without what differs when people type it."""
    return name.strip().casefold()


def carried_name(name: str, others: Mapping[str, Any]) -> str:
    """One batch's results are often the next one's input, and then keep out of the way."""
    if name not in RESULT_NAMES:
        return name
    while name in others:
        name = f"input_{name}"
    return name


class Row(NamedTuple):
    line: int
    fields: dict[str, Any]
    prompt: Any = None
    fault: str | None = None

    def carried(self) -> dict[str, Any]:
        return {carried_name(name, self.fields): value for name, value in self.fields.items()}


class Template:
    """Text in which `{name}` stands for a column. Other braces are text, as is what fills it."""

    def __init__(self, text: str | None) -> None:
        self._is_default = text is None
        self._text = "{prompt}" if text is None else text
        self.names = list(dict.fromkeys(map(folded, _PLACEHOLDER.findall(self._text))))
        if not self.names:
            raise OptionError(
                "--prompt names no column, so every row would be the same; add {NAME}"
            )

    def row(self, line: int, fields: dict[str, Any]) -> Row:
        values = {folded(name): value for name, value in fields.items()}
        if self._is_default and isinstance(messages := values.get("messages"), list):
            if values.get("prompt") is not None:
                return Row(line, fields, fault="has both prompt and messages; give one")
            return Row(line, fields, messages)
        if missing := [name for name in self.names if values.get(name) is None]:
            return Row(line, fields, fault=f"has no {missing[0]}")
        if self._is_default and isinstance(values["prompt"], list):
            return Row(line, fields, values["prompt"])
        texts = {name: _as_text(values[name]) for name in self.names}
        if not any(text.strip() for text in texts.values()):
            return Row(line, fields, fault=f"its {self.names[0]} is empty")
        return Row(
            line, fields, _PLACEHOLDER.sub(lambda found: texts[folded(found[1])], self._text)
        )


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
