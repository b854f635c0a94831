"""The strings that a shape allows."""

import math
from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import NamedTuple

from ..._errors import OptionError
from .automata import ANYTHING, Automaton, all_but, both, either, listing
from .budget import Budget
from .document import Document
from .formats import FORMATS, in_format, longest_in_format
from .matching import matching
from .moments import within_bounds
from .numerals import NUMERALS, byte_sizes, numerals
from .pydantics import string_keywords
from .python_formats import in_python_format, longest_in_python_format
from .regex import Pattern, read_pattern, repeats, sequence
from .shape import EXCLUDED, FORMAT_BOUNDS, UNFORMATTED, UNMATCHED, Part, Shape
from .written import WRITTEN, as_written

_LONGEST = 2**31
_DISCOUNT = 5
_NUMBER_LIMITS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")


class Strings(NamedTuple):
    automaton: Automaton
    least: int = 0
    most: float = math.inf

    def holds(self, text: str) -> bool:
        return self.least <= len(text) <= self.most and self.automaton.accepts(text)


def _counted(pattern: Pattern) -> tuple[Pattern, int, float]:
    """The repeats of `^[a-z]{2,500}$` are only a length, which is cheaper to count."""
    if [item.form for item in pattern.items] == ["start", "repeats", "end"]:
        start, middle, end = pattern.items
        if (item := middle.items[0]).form == "characters":
            return sequence(start, repeats(item, 0, math.inf), end), middle.least, middle.most
    return pattern, 0, math.inf


class Patterns:
    """A document's patterns, each read once."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._read: dict[tuple[str, bool], Strings | None] = {}
        self._combined: dict[object, Automaton] = {}
        self._made: dict[object, Automaton] = {}

    def matched_by(self, text: str, path: str, *, is_wide: bool = False) -> Strings | None:
        """None for a pattern that is skipped."""
        if (text, is_wide) not in self._read:
            self._document.budget.spend(len(text) // 2)
            self._read[text, is_wide] = None
            try:
                pattern = read_pattern(text, is_wide=is_wide)
                pattern, least, most = (pattern, 0, math.inf) if is_wide else _counted(pattern)
                spare = 0 if self._document.is_strict else self._document.budget.left // 2
                with self._document.budget.sparing(spare) as budget:
                    automaton = matching(pattern, budget, is_wide=is_wide)
                self._read[text, is_wide] = Strings(automaton, least, most)
            except OptionError:
                self._document.skip(path, "is too large or too intricate to enforce")
            except ValueError as error:
                self._document.skip(path, str(error))
        return self._read[text, is_wide]

    def _combine(self, wanted: list[Automaton], unwanted: list[Automaton]) -> Automaton:
        budget = self._document.budget
        key = (*map(id, wanted), None, *map(id, unwanted))
        if key not in self._combined:
            combined = ANYTHING
            for automaton in (*wanted, *(all_but(each, budget) for each in unwanted)):
                combined = both(combined, automaton, budget)
            self._combined[key] = combined
        return self._combined[key]

    def _made_once(self, key: object, make: Callable[[Budget], Automaton]) -> Automaton:
        if key not in self._made:
            with self._document.budget.discounted(_DISCOUNT) as budget:
                self._made[key] = make(budget)
        return self._made[key]

    def _in_format(self, name: str, shape: Shape) -> Iterator[Strings]:
        """The conditions that a format sets, with the keywords that go with it."""
        is_standard = self._document.layout == "free" and name in FORMATS
        if not is_standard and (automaton := in_python_format(name)):
            yield Strings(automaton, 0, longest_in_python_format(name))
        elif name in FORMATS:
            yield Strings(in_format(name), 0, longest_in_format(name))
        bounds = [(word, text) for key, word in FORMAT_BOUNDS.items() for text in shape.each(key)]
        if name in NUMERALS:
            counts = [tuple(shape.each(k)) for k in ("multipleOf", "maxDigits", "decimalPlaces")]
            key = (name, shape.bounds(), *counts)
            yield Strings(self._made_once(key, partial(numerals, name, shape)))
        elif name == "byte-size" and any(map(shape.having, _NUMBER_LIMITS)):
            key = (name, shape.bounds(), tuple(shape.each("multipleOf")))
            yield Strings(self._made_once(key, partial(byte_sizes, shape)))
        elif name in WRITTEN:
            plain = [each.automaton for each in self._in_format(WRITTEN[name], shape)]

            def make(budget: Budget) -> Automaton:
                iso = reduce(partial(both, budget=budget), plain)
                return either([iso, as_written(WRITTEN[name], bounds, budget)], budget)

            yield Strings(self._made_once((name, *bounds), make))
        elif bounds:
            yield Strings(self._made_once((name, *bounds), partial(within_bounds, name, bounds)))

    def allowed_by(self, shape: Shape) -> Strings | None:
        budget = self._document.budget
        if self._document.is_by_pydantic:
            added = [Part(string_keywords(part.keywords), part.path) for part in shape.parts]
            shape = Shape(shape.parts + added)
        wanted, unwanted = [Strings(ANYTHING, *shape.counts("Length"))], []
        for part in shape.parts:
            keywords, path = part.keywords, f"{part.path}.pattern"
            if "pattern" in keywords and (found := self.matched_by(keywords["pattern"], path)):
                wanted.append(found)
            if UNMATCHED in keywords:
                found = self.matched_by(keywords[UNMATCHED], path, is_wide=True)
                unwanted += [found.automaton] if found else []
            if keywords.get(UNFORMATTED) in FORMATS:
                unwanted.append(in_format(keywords[UNFORMATTED]))
        names = dict.fromkeys(shape.each("format"))
        formats = [each for name in names for each in self._in_format(name, shape)]
        words = [word for each in shape.each(EXCLUDED) for word in each if isinstance(word, str)]
        # A pattern outranks a format that contradicts it, as validators need not check formats.
        for conditions in (wanted + formats, wanted)[: 1 + (len(wanted) > 1 and bool(formats))]:
            least = max(each.least for each in conditions)
            most = min(each.most for each in conditions)
            automaton = self._combine([each.automaton for each in conditions[1:]], unwanted)
            if words:
                automaton = both(automaton, all_but(listing(words, budget), budget), budget)
            if automaton.has_length(least, most, budget):
                return Strings(automaton, least, most if most < _LONGEST else math.inf)
        return None
