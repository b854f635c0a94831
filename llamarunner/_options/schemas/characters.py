"""Sets of characters, as sorted ranges of code points."""

import functools
import itertools
import re
import struct
import unicodedata
from collections.abc import Iterable

Ranges = tuple[tuple[int, int], ...]
_LAST = 0x10FFFF
# Half of a surrogate pair is no character.
_SURROGATES: Ranges = ((0xD800, 0xDFFF),)
EVERY: Ranges = ((0, 0xD7FF), (0xE000, _LAST))
# Later planes hold only tags, selectors and private characters.
_ASSIGNED = 0x34000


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
    return union((first, last) for each, first, last in _categories() if each.startswith(name))
