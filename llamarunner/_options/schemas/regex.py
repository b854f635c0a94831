"""Reads a regular expression as the strings that it finds a match in.

Validators differ on `\\d`, `\\w` and `\\s`, so only what they all accept is kept.
"""

import importlib
import math
import re
import sys
import warnings
from dataclasses import dataclass
from typing import Any

from .characters import EVERY, Ranges, complement, of

_parser: Any = importlib.import_module("re._parser" if sys.version_info >= (3, 11) else "sre_parse")

_LONGEST_PATTERN = 4096
_DEEPEST = 32


@dataclass(frozen=True)
class Pattern:
    """Characters, a sequence, a choice, or repeats of its one item."""

    form: str
    shortest: int
    longest: float
    items: tuple["Pattern", ...] = ()
    ranges: Ranges = ()
    least: int = 0
    most: float = 0


def characters(ranges: Ranges) -> Pattern:
    return Pattern("characters", 1, 1, ranges=ranges)


def sequence(*items: Pattern) -> Pattern:
    if len(items) == 1:
        return items[0]
    return Pattern("sequence", sum(i.shortest for i in items), sum(i.longest for i in items), items)


def choice(*items: Pattern) -> Pattern:
    return Pattern("choice", min(i.shortest for i in items), max(i.longest for i in items), items)


def repeats(item: Pattern, least: int, most: float) -> Pattern:
    if not item.longest or not most:
        return sequence()
    return Pattern("repeats", item.shortest * least, item.longest * most, (item,), (), least, most)


ANY_TEXT = repeats(characters(EVERY), 0, math.inf)

_DIGIT: Ranges = ((0x30, 0x39),)
_WORD: Ranges = (*_DIGIT, (0x41, 0x5A), (0x5F, 0x5F), (0x61, 0x7A))
_WIDE: Ranges = ((0x80, 0x10FFFF),)
_SPACE_RANGES = ((9, 13), (0x1C, 0x20), (0x2000, 0x200A))
_OTHER_SPACES = of("\x85\xa0\u1680\u180e\u2028\u2029\u202f\u205f\u3000\ufeff")
# What a class holds for every validator, and what it holds for some.
_CLASSES = {
    "DIGIT": (_DIGIT, _DIGIT + _WIDE),
    "WORD": (_WORD, _WORD + _WIDE),
    "SPACE": (of(" \t\n\r"), _SPACE_RANGES + _OTHER_SPACES),
}
_FEATURES = {"ASSERT": "a lookaround", "ASSERT_NOT": "a lookaround", "GROUPREF": "a backreference"}


def _set(members: list[tuple[Any, Any]]) -> Ranges:
    is_negated = str(members[0][0]) == "NEGATE"
    ranges: list[tuple[int, int]] = []
    for code, value in members[is_negated:]:
        if str(code) == "CATEGORY":
            is_opposite = "_NOT_" in str(value)
            held = _CLASSES[str(value).rpartition("_")[2]][is_negated != is_opposite]
            ranges += complement(held) if is_opposite else held
        else:
            ranges.append(value if str(code) == "RANGE" else (value, value))
    return complement(ranges if is_negated else complement(ranges))


def _anchor(item: tuple[Any, Any]) -> str:
    return str(item[1]).removesuffix("_STRING") if str(item[0]) == "AT" else ""


def _has_anchor(item: tuple[Any, Any], anchor: str) -> bool:
    code, value = str(item[0]), item[1]
    inner = value[1] if code == "BRANCH" else [value[3]] if code == "SUBPATTERN" else []
    return _anchor(item) == anchor or any(_has_anchor(i, anchor) for each in inner for i in each)


def _read(parsed: Any, at_start: bool, at_end: bool, depth: int) -> Pattern:
    """At the pattern's start or end, any text may stand unless an anchor forbids it."""
    if depth > _DEEPEST:
        raise ValueError("is nested too deeply")
    items = list(parsed)
    if at_start and items and _anchor(items[0]) == "AT_BEGINNING":
        items, at_start = items[1:], False
    if at_end and items and _anchor(items[-1]) == "AT_END":
        items, at_end = items[:-1], False
    # A group with anchors of its own decides for each of its branches.
    inner_start = at_start and bool(items) and _has_anchor(items[0], "AT_BEGINNING")
    inner_end = at_end and bool(items) and _has_anchor(items[-1], "AT_END")
    read = [
        _item(item, inner_start and index == 0, inner_end and index == len(items) - 1, depth + 1)
        for index, item in enumerate(items)
    ]
    before, after = at_start and not inner_start, at_end and not inner_end
    return sequence(*[ANY_TEXT] * before, *read, *[ANY_TEXT] * after)


def _item(item: tuple[Any, Any], at_start: bool, at_end: bool, depth: int) -> Pattern:
    code, value = str(item[0]), item[1]
    if code == "LITERAL":
        return characters(((value, value),))
    if code in ("NOT_LITERAL", "ANY"):
        return characters(complement(of("\n\r\u2028\u2029" if code == "ANY" else chr(value))))
    if code == "IN":
        return characters(_set(value))
    if code == "BRANCH":
        return choice(*(_read(branch, at_start, at_end, depth) for branch in value[1]))
    if code == "SUBPATTERN" and not value[1] and not value[2]:
        return _read(value[3], at_start, at_end, depth)
    if code in ("MAX_REPEAT", "MIN_REPEAT"):
        most = math.inf if value[1] == _parser.MAXREPEAT else value[1]
        return repeats(_read(value[2], False, False, depth), value[0], most)
    feature = "a word boundary or an inner anchor" if code == "AT" else _FEATURES.get(code)
    raise ValueError(f"has {feature or 'a special group'}, which cannot be enforced")


def read_pattern(text: str) -> Pattern:
    """Raises `ValueError` with the reason."""
    if len(text) > _LONGEST_PATTERN:
        raise ValueError(f"is longer than {_LONGEST_PATTERN} characters")
    # JavaScript's named groups.
    text = re.sub(r"(\\.|\[(?:\\.|[^\]\\])*\]?)|\(\?<\w+>", lambda found: found[1] or "(?:", text)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            parsed = _parser.parse(text)
        if parsed.state.flags & ~re.UNICODE:
            raise ValueError("has flags, which cannot be enforced")
        return _read(parsed, True, True, 0)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"cannot be read: {error}") from None
