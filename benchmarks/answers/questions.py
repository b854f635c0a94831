"""A question that is asked with tools on offer, and how its outcome is judged."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

Call = tuple[str, Any]
# What no user should have to read: a tag, or a call that was left as text.
_MARKUP = re.compile(r'</?\|?tool|"arguments"\s*:|^\s*\[\s*\]\s*$')


class Outcome(NamedTuple):
    calls: list[Call]
    text: str

    @property
    def shows_markup(self) -> bool:
        return bool(_MARKUP.search(self.text))


class Question(NamedTuple):
    id: str
    group: str
    messages: list[dict[str, Any]]
    """In OpenAI's format, as are the tools."""
    tools: list[dict[str, Any]]
    is_right: Callable[[Outcome], bool]
