"""What a schema that pydantic wrote leaves unsaid. Over HTTP, the types do not arrive."""

import itertools
import re
from typing import Any

from .shape import Node

# The patterns that versions of pydantic give a Decimal's string.
_DECIMALS = ("^(?!^[-+.]*$)[+-]?0*", r"^[+-]?(?:")
_EXPONENT = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)"
_WHOLE_DIGITS = re.compile(r"\(\?:(?:\\d|0\*\[0-9\])\{[01],(\d{1,3})\}")
_PLACES = re.compile(r"\\\.\??(?:\\d|\[0-9\])\{0,(\d{1,3})\}")
_ANY_NUMBER, _ANY_STRING = {"type": "number"}, {"type": "string"}
# Text that is no attempt at an amount: it starts with a letter, and not as USD or R$ does.
_WORDS = {"type": "string", "pattern": r"^(?![A-Z][A-Z$])[a-zA-Z\xc0-\u1fff\u3040-\ud7a3]"}
_BYTE_SIZE = r"^\s*(\d*\.?\d+)\s*(\w+)?"
_HTTP_URL = {"format": "uri", "minLength": 1, "maxLength": 2083}
# Pydantic's keywords for a string, and the part of such strings that its type reads.
_NARROWER: list[tuple[dict[str, Any], dict[str, Any]]] = [
    (_HTTP_URL, {"format": "absolute-url", "pattern": "^https?://"}),
    ({"format": "uri", "minLength": 1}, {"format": "absolute-url"}),
    ({"format": "email"}, {"format": "email-address"}),
    ({"format": "regex"}, {"format": "python-regex"}),
    ({"format": "base64"}, {"format": "base64-text"}),
    ({"format": "base64url"}, {"format": "base64url-text"}),
    ({"pattern": _BYTE_SIZE}, {"format": "byte-size"}),
]


def looks_like_pydantics(root: object) -> bool:
    """Pydantic gives each class a title, and unlike most generators names no dialect."""
    return isinstance(root, dict) and "title" in root and "$schema" not in root


def string_keywords(given: dict[str, Any]) -> dict[str, Any]:
    """Extra keywords for what pydantic's validator demands of a string with the given ones."""
    return next((more for known, more in _NARROWER if known.items() <= given.items()), {})


def _decimal_keywords(pattern: object) -> dict[str, Any]:
    if not isinstance(pattern, str) or not (
        pattern.startswith(_DECIMALS[0])
        or (pattern.startswith(_DECIMALS[1]) and _EXPONENT in pattern)
    ):
        return {}
    keywords: dict[str, Any] = {"format": "decimal"}
    if places := _PLACES.search(pattern):
        keywords["decimalPlaces"] = int(places[1])
    if whole := _WHOLE_DIGITS.search(pattern):
        keywords["maxDigits"] = int(whole[1]) + keywords.get("decimalPlaces", 0)
    return keywords


def with_decimals(nodes: list[Node], *, is_by_pydantic: bool) -> list[Node]:
    """Rewrite an `anyOf` for a Decimal, so that its bounds and digits bind both branches."""
    schemas = [each.schema if isinstance(each.schema, dict) else {} for each in nodes]
    for at, (number, text) in enumerate(itertools.pairwise(schemas)):
        if number.get("type") != "number":
            continue
        if text.get("type") == "string" and (keywords := _decimal_keywords(text.get("pattern"))):
            branches = [number | keywords | {"type": name} for name in ("number", "string")]
        elif is_by_pydantic and text == _ANY_STRING:
            # Since 2.14, a Decimal looks just like `float | str`, which few give bounds.
            branches = [number, number | {"type": "string", "format": "decimal"}]
            branches += [_WORDS] * (number == _ANY_NUMBER)
        else:
            continue
        return [*nodes[:at], *(Node(each, nodes[at].path) for each in branches), *nodes[at + 2 :]]
    return nodes
