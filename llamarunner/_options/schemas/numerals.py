"""Numbers that are written as strings, to which the keywords for numbers then apply too."""

import functools
import re
from typing import Any

from .automata import Automaton, either, followed_by, read_as
from .budget import Budget
from .matching import spelling, unfolded
from .numbers import Numbers
from .shape import Shape

NUMERALS = frozenset(("decimal", "whole-number", "amount"))

# An `amount` is a decimal as documents print it. A model that may copy it makes fewer mistakes.
_CURRENCY = "([A-Z]{3}|[A-Z]{0,2}[$¢£¥\u20a0-\u20c0])"
_WITH_POINT = r"(\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d+)?"
_WITH_COMMA = r"(\d+|[1-9]\d{0,2}(\.\d{3})+),\d{1,2}"
_BEFORE, _AFTER = f"(-?{_CURRENCY} ?|{_CURRENCY} ?-|-)?", f"( ?{_CURRENCY})?"
_DIGITS = {each: each for each in "-0123456789"}
_STYLES = {_WITH_POINT: _DIGITS | {".": "."}, _WITH_COMMA: _DIGITS | {",": "."}}

# The patterns that versions of pydantic give a Decimal's string.
_PYDANTICS = ("^(?!^[-+.]*$)[+-]?0*", r"^[+-]?(?:")
_PYDANTICS_EXPONENT = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)"
_WHOLE_DIGITS = re.compile(r"\(\?:(?:\\d|0\*\[0-9\])\{[01],(\d{1,3})\}")
_PLACES = re.compile(r"\\\.\??(?:\\d|\[0-9\])\{0,(\d{1,3})\}")


@functools.cache
def _spelled(text: str) -> Automaton:
    return spelling(text, Budget("amount"))


def numerals(name: str, shape: Shape, budget: Budget) -> Automaton:
    numbers = Numbers(budget, is_free=False)
    if not (rule := numbers.decimals(shape, is_whole=name == "whole-number")):
        return Automaton([[]], frozenset())
    plain = unfolded(numbers.pattern(rule), budget)
    if name != "amount":
        return plain
    styled = [read_as(_spelled(_BEFORE + each), plain, _STYLES[each], budget) for each in _STYLES]
    return followed_by(either(styled, budget), _spelled(_AFTER), budget)


def plain_amount(text: str) -> str | None:
    """An amount as a decimal. None for any other text."""
    for style, kept in _STYLES.items():
        if re.fullmatch(_BEFORE + style + _AFTER, text, re.ASCII):
            return "".join(kept.get(each, "") for each in text)
    return None


def decimal_keywords(pattern: object) -> dict[str, Any]:
    """What a pattern says, if it is one that pydantic writes for a Decimal."""
    if not isinstance(pattern, str) or not (
        pattern.startswith(_PYDANTICS[0])
        or (pattern.startswith(_PYDANTICS[1]) and _PYDANTICS_EXPONENT in pattern)
    ):
        return {}
    keywords: dict[str, Any] = {"format": "decimal"}
    if places := _PLACES.search(pattern):
        keywords["decimalPlaces"] = int(places[1])
    if whole := _WHOLE_DIGITS.search(pattern):
        keywords["maxDigits"] = int(whole[1]) + keywords.get("decimalPlaces", 0)
    return keywords
