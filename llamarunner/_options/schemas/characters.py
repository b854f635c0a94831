"""Sets of characters, and how JSON writes them inside a string."""

import json
from collections.abc import Iterable

from .gbnf import Rules, literal

Ranges = tuple[tuple[int, int], ...]
_LAST = 0x10FFFF
EVERY: Ranges = ((0, _LAST),)
_NEVER_BARE: Ranges = ((0, 0x1F), (0x22, 0x22), (0x5C, 0x5C), (0xD800, 0xDFFF))
_SHORT_ESCAPES = '"\\\b\f\n\r\t'


def complement(ranges: Iterable[tuple[int, int]]) -> Ranges:
    gaps, start = [], 0
    for first, last in sorted(ranges):
        if first > start:
            gaps.append((start, first - 1))
        start = max(start, last + 1)
    return (*gaps, (start, _LAST)) if start <= _LAST else tuple(gaps)


def of(characters: str) -> Ranges:
    return tuple((ord(each), ord(each)) for each in characters)


def in_json(rules: Rules, ranges: Ranges) -> str | None:
    bare = complement(complement(ranges) + _NEVER_BARE)
    options = ["[" + "".join(f"\\U{a:08X}-\\U{b:08X}" for a, b in bare) + "]"] if bare else []
    escaped = [c for c in _SHORT_ESCAPES if any(a <= ord(c) <= b for a, b in ranges)]
    if not options and not escaped:
        escaped = [chr(first) for first, _ in ranges if first < 0x20]
    options += [literal(json.dumps(character)[1:-1]) for character in escaped]
    if ranges == EVERY:
        # Half of a surrogate pair is no character.
        digit = "[0-9a-fA-F]"
        single = f"([0-9a-cA-CefEF] {digit} | [dD] [0-7]) {digit}{{2}}"
        pair = rf'[dD] [89abAB] {digit}{{2}} "\\u" [dD] [c-fC-F] {digit}{{2}}'
        options += [r'"\\/"', rf'"\\u" ({single} | {pair})']
    return rules.either(options)
