"""Reads a regular expression, in JavaScript's syntax or Python's.

Validators differ on what `.`, `$`, `\\b`, `\\d`, `\\w` and `\\s` match. The *narrow* reading has
only what they all match, and the *wide* one what any of them does.
"""

import math
import re
from typing import NamedTuple

from .characters import EVERY, Ranges, category, complement, in_any_case, of, pythons, union

LONGEST_PATTERN = 8192
_DEEPEST = 32


class Pattern(NamedTuple):
    form: str  # characters, sequence, choice, repeats, start, end, or one of `_LOOKAROUNDS`
    items: tuple["Pattern", ...] = ()
    ranges: Ranges = ()
    least: int = 0
    most: float = 0


def characters(ranges: Ranges) -> Pattern:
    return Pattern("characters", ranges=ranges)


def sequence(*items: Pattern) -> Pattern:
    return Pattern("sequence", items)


def in_turn(pattern: Pattern) -> tuple[Pattern, ...]:
    """A sequence's items, or else the pattern alone."""
    return pattern.items if pattern.form == "sequence" else (pattern,)


def repeats(item: Pattern, least: int, most: float) -> Pattern:
    return Pattern("repeats", (item,), least=least, most=most)


ANY_TEXT = repeats(characters(EVERY), 0, math.inf)

_DIGITS: Ranges = ((0x30, 0x39),)
_WORD: Ranges = (*_DIGITS, (0x41, 0x5A), (0x5F, 0x5F), (0x61, 0x7A))
_SPACES = (*of(" \t\n\r\v\f\xa0\u1680\u2028\u2029\u202f\u205f\u3000"), (0x2000, 0x200A))
_LINE_ENDS = "\n\r\u2028\u2029"
_ODD_SPACES = of("\x1c\x1d\x1e\x1f\x85\u180e\ufeff")
# Beyond ASCII, what is no part of a word to any validator: mostly punctuation, and some emoji.
_NO_WORD = ((0xA0, 0xA9), (0x2010, 0x203E), (0x20A0, 0x20C0), (0x3000, 0x3003), (0x1F300, 0x1F64F))
_MAYBE_WORD = union((*_WORD, *complement(((0, 0x7F), *_NO_WORD, *of("«»")))))
_CONTROLS = dict(zip("tnvfra", "\t\n\v\f\r\a", strict=True))

_COUNT = re.compile(r"[*+?]|\{(\d*),(\d*)\}|\{(\d+)\}")
_GROUP = re.compile(r"\?(<?[=!]|P?<[\w$]+>|([imsu]*)(?:-([ims]*))?:)")
_FLAGS = re.compile(r"\(\?([imsu]+)\)")
_LOOKAROUNDS = {"=": "ahead", "!": "not-ahead", "<=": "behind", "<!": "not-behind"}
# To JavaScript, `[]` and `[^]` are whole sets. To Python they start one, which a later `]` ends.
_BRACKET_AS_MEMBER = re.compile(r"\](\[|(\\.|[^\[\]\\])*)\]", re.S)
_CODE = re.compile(r"x(#{2})|u\{(#{1,6})\}|u(#{4})|U(#{8})".replace("#", "[0-9a-fA-F]"))
_PAIR = re.compile(r"u(d[89ab][\da-f]{2})\\u(d[c-f][\da-f]{2})", re.I)
_OCTAL = re.compile(r"0[0-7]{0,2}|[1-3][0-7]{2}")
_CONTROL = re.compile(r"c([A-Za-z])")
_PROPERTY = re.compile(r"([pP])(?:\{(?:gc=|General_Category=)?([A-Z]\w*)\}|([A-Z]))")
_COMMENT = re.compile(r"\(\?#[^)]*\)")


def _unenforceable(feature: str) -> ValueError:
    return ValueError(f"has {feature}, which cannot be enforced")


def _class(letter: str, *, is_wide: bool) -> Ranges:
    if letter.isupper():
        return complement(_class(letter.lower(), is_wide=not is_wide))
    if letter == "s":
        return _SPACES + (_ODD_SPACES if is_wide else ())
    if is_wide:
        return pythons(letter)
    return _DIGITS if letter == "d" else _WORD


def _around(**sets: Ranges) -> Pattern:
    """Lookarounds at one character, such as `not_ahead`."""
    return sequence(*(Pattern(k.replace("_", "-"), (characters(v),)) for k, v in sets.items()))


def _boundary(*, is_negated: bool, is_wide: bool) -> Pattern:
    word, not_other = (_MAYBE_WORD, _WORD) if is_wide else (_WORD, _MAYBE_WORD)
    if is_negated:
        ways = _around(behind=word, ahead=word), _around(not_behind=not_other, not_ahead=not_other)
    else:
        ways = _around(behind=word, not_ahead=not_other), _around(not_behind=not_other, ahead=word)
    return Pattern("choice", ways)


class _Reader:
    def __init__(self, text: str, *, is_wide: bool) -> None:
        self._text = text
        self._is_wide = is_wide
        self.at = 0
        self._flags = set(found[1] if (found := self._match(_FLAGS)) else "")

    def _take(self, word: str) -> bool:
        is_there = self._text.startswith(word, self.at)
        self.at += len(word) * is_there
        return is_there

    def _match(self, expression: re.Pattern[str]) -> re.Match[str] | None:
        if found := expression.match(self._text, self.at):
            self.at = found.end()
        return found

    def _next(self, wanted: str) -> str:
        if self.at == len(self._text):
            raise ValueError(f"cannot be read: missing {wanted}")
        self.at += 1
        return self._text[self.at - 1]

    def choice(self, depth: int = 0) -> Pattern:
        if depth > _DEEPEST:
            raise ValueError("cannot be read: it is nested too deeply")
        branches: list[list[Pattern]] = [[]]
        while self._text[self.at : self.at + 1] not in ("", ")"):
            if self._take("|"):
                branches.append([])
            elif not self._match(_COMMENT):
                branches[-1] += in_turn(self._repeated(self._item(depth)))
        options = tuple(sequence(*items) for items in branches)
        return options[0] if len(options) == 1 else Pattern("choice", options)

    def _repeated(self, item: Pattern) -> Pattern:
        if not (found := self._match(_COUNT)):
            return item
        signs = {"*": (0, math.inf), "+": (1, math.inf), "?": (0, 1)}
        low, high = found[1] or found[3] or "0", found[2] or found[3]
        least, most = signs.get(found[0]) or (int(low[:12]), int(high[:12]) if high else math.inf)
        if least > most:
            raise ValueError(f"cannot be read: {found[0]} counts down")
        self._take("?")  # a lazy repeat finds a match in the same texts
        return repeats(item, least, most)

    def _item(self, depth: int) -> Pattern:
        if self._match(_COUNT):
            raise ValueError(f"cannot be read: nothing to repeat at {self.at - 1}")
        if self._take("("):
            return self._group(depth)
        in_line = complement(of(_LINE_ENDS if self._is_wide else "\n"))
        if "m" in self._flags and self._take("^"):
            return _around(not_behind=in_line)
        if "m" in self._flags and self._take("$"):
            return _around(not_ahead=in_line)
        if self._take("^") or self._take("\\A"):
            return Pattern("start")
        if self._take("$"):
            last_line = sequence(repeats(characters(of("\n")), 0, 1), Pattern("end"))
            return Pattern("ahead", (last_line,)) if self._is_wide else Pattern("end")
        if self._take("\\Z") or self._take("\\z"):
            return Pattern("end")
        if (is_negated := self._take("\\B")) or self._take("\\b"):
            return _boundary(is_negated=is_negated, is_wide=self._is_wide)
        if self._take("."):
            ends = "" if "s" in self._flags else "\n" if self._is_wide else _LINE_ENDS
            return characters(complement(of(ends)))
        if self._take("["):
            return characters(self._set())
        member = self._member(is_wide=self._is_wide)
        if isinstance(member, int):
            return characters(self._cased([(member, member)], is_wide=self._is_wide))
        return characters(union(member))

    def _cased(self, ranges: list[tuple[int, int]], *, is_wide: bool) -> Ranges:
        return in_any_case(union(ranges), is_wide=is_wide) if "i" in self._flags else union(ranges)

    def _group(self, depth: int) -> Pattern:
        kind = self._match(_GROUP)
        if not kind and self._take("?"):
            features = {"P": "a backreference", ">": "an atomic group"}
            raise _unenforceable(features.get(self._next(")"), "this kind of flag or group"))
        form, outer = _LOOKAROUNDS.get(kind[1] if kind else "", ""), (self._flags, self._is_wide)
        if kind:
            self._flags = (self._flags | set(kind[2] or "")) - set(kind[3] or "")
        self._is_wide ^= form.startswith("not-")  # what must not be there is read the other way
        inner = self.choice(depth + 1)
        self._flags, self._is_wide = outer
        self._next(")")
        return Pattern(form, (inner,)) if form else inner

    def _set(self) -> Ranges:
        is_negated = self._take("^")
        is_wide = self._is_wide != is_negated
        ranges: list[tuple[int, int]] = []
        classes: list[tuple[int, int]] = []
        needs_member = bool(_BRACKET_AS_MEMBER.match(self._text, self.at))
        while needs_member or not self._take("]"):
            needs_member = False
            first = last = self._member(is_wide=is_wide)
            if not self._text.startswith("-]", self.at) and self._take("-"):
                last = self._member(is_wide=is_wide)
                if not isinstance(first, int) or not isinstance(last, int):
                    ranges += of("-")
            if isinstance(first, int) and isinstance(last, int):
                if first > last:
                    raise ValueError(f"cannot be read: the range before {self.at} runs backwards")
                ranges.append((first, last))
            else:
                for each in (first, last):
                    if isinstance(each, int):
                        ranges.append((each, each))
                    else:
                        classes += each
        members = (*self._cased(ranges, is_wide=is_wide), *classes)
        return complement(members) if is_negated else union(members)

    def _member(self, *, is_wide: bool) -> int | Ranges:
        """A character, or a class of them."""
        if (character := self._next("]")) != "\\":
            return ord(character)
        if found := self._match(_PAIR):
            return ord(bytes.fromhex(found[1] + found[2]).decode("utf-16-be"))
        if found := self._match(_CODE):
            return min(int(found[found.lastindex or 0], 16), EVERY[-1][1])
        if found := self._match(_OCTAL):
            return int(found[0], 8)
        if found := self._match(_CONTROL):
            return ord(found[1]) % 32
        if (found := self._match(_PROPERTY)) and (ranges := category(found[2] or found[3])):
            if "i" in self._flags and (found[1] == "P" or is_wide):
                raise _unenforceable("a negated Unicode property in any case")
            return ranges if found[1] == "p" else complement(ranges)
        letter = found[1] if found else self._next("a character after \\")
        if letter in "dDwWsS":
            return _class(letter, is_wide=is_wide)
        if letter in _CONTROLS or letter == "b":
            return ord(_CONTROLS.get(letter, "\b"))
        if letter.isascii() and letter.isalnum():
            is_reference = letter.isdigit() or letter == "k"
            raise _unenforceable("a backreference" if is_reference else f"this kind of \\{letter}")
        return ord(letter)


def read_pattern(text: str, *, is_wide: bool = False) -> Pattern:
    """Raises `ValueError` with the reason."""
    if len(text) > LONGEST_PATTERN:
        raise ValueError(f"is longer than {LONGEST_PATTERN} characters")
    reader = _Reader(text, is_wide=is_wide)
    pattern = reader.choice()
    if reader.at < len(text):
        raise ValueError(f"cannot be read: the ) at {reader.at} closes nothing")
    return pattern


def _padded(low: str, high: str) -> str:
    if not low.strip("0") and not high.strip("9"):
        return rf"\d{{{len(low)}}}" if low else ""
    if low[0] == high[0]:
        return low[0] + _padded(low[1:], high[1:])
    rest, first, last = len(low) - 1, int(low[0]), int(high[0])
    options = [low[0] + _padded(low[1:], "9" * rest), high[0] + _padded("0" * rest, high[1:])]
    options += [rf"[{first + 1}-{last - 1}]\d{{{rest}}}"] * (last - first > 1)
    return f"({'|'.join(options)})"


def counting(low: int, high: int) -> str:
    """The text of a pattern for the whole numbers from `low` to `high`."""
    lengths = range(len(str(low)), len(str(high)) + 1)
    spans = [(max(low, 10 ** (n - 1) * (n > 1)), min(high, 10**n - 1)) for n in lengths]
    return f"({'|'.join(_padded(str(first), str(last)) for first, last in spans)})"
