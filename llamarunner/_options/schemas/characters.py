"""Sets of characters, as sorted ranges of code points."""

import functools
import itertools
import re
import struct
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable

from ..._loop.preparation import foresee, spend

Ranges = tuple[tuple[int, int], ...]
_LAST = 0x10FFFF
# Half of a surrogate pair is no character.
_SURROGATES: Ranges = ((0xD800, 0xDFFF),)
EVERY: Ranges = ((0, 0xD7FF), (0xE000, _LAST))
# Later planes hold only tags, selectors and private characters.
_ASSIGNED = 0x34000
_CASED = 0x1F000
_PROPERTIES: dict[str, Ranges] = {
    "Any": EVERY,
    "ASCII": ((0, 0x7F),),
    "ASCII_Hex_Digit": ((0x30, 0x39), (0x41, 0x46), (0x61, 0x66)),
}
_LONG_NAMES = """L Letter  LC Cased_Letter  Lu Uppercase_Letter  Ll Lowercase_Letter
    Lt Titlecase_Letter  Lm Modifier_Letter  Lo Other_Letter  M Mark  Mn Nonspacing_Mark
    Mc Spacing_Mark  Me Enclosing_Mark  N Number  Nd Decimal_Number  Nl Letter_Number
    No Other_Number  P Punctuation  Pc Connector_Punctuation  Pd Dash_Punctuation
    Ps Open_Punctuation  Pe Close_Punctuation  Pi Initial_Punctuation  Pf Final_Punctuation
    Po Other_Punctuation  S Symbol  Sm Math_Symbol  Sc Currency_Symbol  Sk Modifier_Symbol
    So Other_Symbol  Z Separator  Zs Space_Separator  Zl Line_Separator  Zp Paragraph_Separator
    Cc Control  Cf Format""".split()  # noqa: SIM905
_CATEGORIES = dict(zip(_LONG_NAMES[1::2], _LONG_NAMES[::2], strict=True))


def complement(ranges: Iterable[tuple[int, int]]) -> Ranges:
    gaps, start = [], 0
    for first, last in sorted((*ranges, *_SURROGATES)):
        if first > start:
            gaps.append((start, first - 1))
        start = max(start, last + 1)
    return (*gaps, (start, _LAST)) if start <= _LAST else tuple(gaps)


def union(ranges: Iterable[tuple[int, int]]) -> Ranges:
    return complement(complement(ranges))


@functools.lru_cache(maxsize=4096)
def intersection(one: Ranges, other: Ranges) -> Ranges:
    return complement(complement(one) + complement(other))


@functools.lru_cache(maxsize=4096)
def difference(one: Ranges, other: Ranges) -> Ranges:
    return complement(complement(one) + other)


def of(characters: str) -> Ranges:
    return tuple((ord(each), ord(each)) for each in characters)


@functools.cache
def pythons(letter: str) -> Ranges:
    """What `\\d` or `\\w` matches in Python."""
    every = struct.pack(f"<{_ASSIGNED}I", *range(_ASSIGNED)).decode("utf-32-le", "surrogatepass")
    return tuple((run.start(), run.end() - 1) for run in re.finditer(rf"\{letter}+", every))


@functools.cache
def _categories() -> list[tuple[str, int, int]]:
    runs, first = [], 0
    for name, run in itertools.groupby(map(unicodedata.category, map(chr, range(_ASSIGNED)))):
        runs.append((name, first, (first := first + len(list(run))) - 1))
    return runs


@functools.lru_cache(maxsize=64)
def category(name: str) -> Ranges:
    """One of Unicode's general categories, such as `L` or `Nd`. Empty if there is none such."""
    if name in _PROPERTIES:
        return _PROPERTIES[name]
    short = _CATEGORIES.get(name, name)
    starts = ("Lu", "Ll", "Lt") if short == "LC" else short
    return union((first, last) for each, first, last in _categories() if each.startswith(starts))


@functools.cache
def _cases() -> list[tuple[int, int, bool]]:
    """Pairs of characters that differ only in case, and whether all regex engines agree."""
    foresee(_CASED // 4)
    kin: dict[str, list[str]] = {}
    for each in map(chr, range(_CASED)):
        if each.lower() != each or each.upper() != each:
            upper = each.upper() if len(each.upper()) == 1 else each
            kin.setdefault(upper.lower()[0], []).append(each)
    pairs = (pair for each in kin.values() for pair in itertools.permutations(each, 2))
    return sorted((ord(a), ord(b), a.swapcase() == b and b.swapcase() == a) for a, b in pairs)


@functools.lru_cache(maxsize=256)
def in_any_case(ranges: Ranges, *, is_wide: bool) -> Ranges:
    cases, added = _cases(), list[tuple[int, int]]()
    for first, last in ranges:
        spend(20)
        inside = cases[bisect_left(cases, (first,)) : bisect_left(cases, (last + 1,))]
        spend(len(inside) // 2)
        added += [(other, other) for _, other, is_sure in inside if is_sure or is_wide]
    return union((*ranges, *added))
