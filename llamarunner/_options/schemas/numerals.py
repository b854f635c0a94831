"""Numbers that are written as strings, to which the keywords for numbers then apply too."""

import functools
import math
import re

from .automata import Automaton, either, followed_by, read_as
from .budget import Budget
from .matching import spelling, unfolded
from .numbers import Numbers
from .shape import Bound, Shape

NUMERALS = frozenset(("decimal", "whole-number", "amount"))

# An `amount` is a decimal as documents print it. A model that may copy it makes fewer mistakes.
_CURRENCY = "([A-Z]{3}|[A-Z]{0,2}[$¢£¥\u20a0-\u20c0])"
_WITH_POINT = r"(\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d+)?"
_WITH_COMMA = r"(\d+|[1-9]\d{0,2}(\.\d{3})+),\d{1,2}"
_BEFORE, _AFTER = f"(-?{_CURRENCY} ?|{_CURRENCY} ?-|-)?", f"( ?{_CURRENCY})?"
_DIGITS = {each: each for each in "-0123456789"}
_STYLES = {_WITH_POINT: _DIGITS | {".": "."}, _WITH_COMMA: _DIGITS | {",": "."}}

_BYTE_UNITS = {"[bB]?": 1} | {
    f"[{letter}{letter.upper()}]{binary}[bB]": base**power
    for power, letter in enumerate("kmgtpe", 1)
    for binary, base in (("", 1000), ("i", 1024))
}
_MOST_HUNDREDTHS = 10**14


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


def _hundredths(low: int, high: int, size: int) -> list[Bound]:
    """The bounds in a unit of that size. Pydantic multiplies as a float, and rounds down."""
    first, last = -(-100 * low // size), min(100 * high // size, _MOST_HUNDREDTHS)
    first += first <= last and int(first / 100 * size) < low
    last -= int(last / 100 * size) > high
    return [Bound(min(each, 2 * _MOST_HUNDREDTHS) / 100, False) for each in (first, last)]


def byte_sizes(shape: Shape, budget: Budget) -> Automaton:
    """The sizes with a unit that are within the bounds."""
    (least, is_above), (most, is_below) = shape.bounds()
    low = math.floor(max(least, -1)) + 1 if is_above else math.ceil(max(least, 0))
    high = math.ceil(min(most, 2**63)) - 1 if is_below else math.floor(min(most, 2**63))
    options = []
    for unit, size in _BYTE_UNITS.items() if 0 <= low <= high else ():
        numbers = Numbers(budget, is_free=False)
        first, last = _hundredths(low, high, size)
        if not shape.having("multipleOf") and (rule := numbers.multiples(first, last, [0.01], 0)):
            digits = unfolded(numbers.pattern(rule), budget)
            options.append(followed_by(digits, _spelled(f" ?{unit}"), budget))
    return either(options, budget)


def plain_amount(text: str) -> str | None:
    """An amount as a decimal. None for any other text."""
    for style, kept in _STYLES.items():
        if re.fullmatch(_BEFORE + style + _AFTER, text, re.ASCII):
            return "".join(kept.get(each, "") for each in text)
    return None
