"""Dates, times and durations within bounds. A bound is in ISO 8601, or is the word "now"."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta, timezone

import msgspec

from .automata import ANYTHING, Automaton, both, either
from .budget import Budget
from .matching import matching, spelling
from .regex import counting, read_pattern

Bounds = list[tuple[str, str]]  # each is ge, gt, le or lt, and a text
_SECOND, _DAY = timedelta(seconds=1), timedelta(days=1)
# A compiled schema is used for a minute, and the answer takes time to write.
_SOON = timedelta(minutes=2)
_UNITS = (("D", 86_400), ("H", 3600), ("M", 60), ("S", 1))
_MOST_OF_A_UNIT = 999_999
_WRITTEN_AS = {
    "date": (date, slice(0, 10)),
    **dict.fromkeys(("date-time", "iso-date-time", "date-time-local"), (datetime, slice(0, 19))),
    **dict.fromkeys(("time", "iso-time", "time-local"), (time, slice(11, 19))),
}


def _beyond(text: str, *, is_upper: bool) -> str:
    """A pattern for starts on the allowed side of `text`. An upper bound takes no fraction."""
    rest = "([^.]|$)" if is_upper else ""
    for each in reversed(text):
        if each.isdigit():
            digits = "0123456789".split(each)[not is_upper]
            rest = f"({each}{rest}{f'|[{digits}]' * bool(digits)})"
        else:
            rest = f".{rest}"
    return rest


def _read(text: str, kind: type, word: str) -> datetime:
    if text == "now":
        now = datetime.now().astimezone() + _SOON * word.startswith("g")
        return datetime.combine(now.date(), time()) if kind is date else now
    value: date | time = msgspec.convert(
        text, date if kind is datetime and len(text) == len("2000-01-01") else kind
    )
    if isinstance(value, time):
        return datetime.combine(date(2000, 1, 2), value)
    return value if isinstance(value, datetime) else datetime.combine(value, time())


def _inclusive(word: str, moment: datetime, step: timedelta) -> datetime:
    if moment.microsecond:
        return moment.replace(microsecond=0) + step * word.startswith("g")
    return moment + step * {"gt": 1, "lt": -1}.get(word, 0)


def _endings(moment: datetime, kind: type, *, is_upper: bool) -> Iterator[tuple[datetime, str]]:
    """The bound as a clock shows it, with a pattern for the offsets of such clocks."""
    if not moment.tzinfo:
        yield moment, ".*"
        return
    yield moment, rf"(.*T)?[\d:.]*({re.escape(moment.isoformat()[19:])})?"
    in_utc = moment.astimezone(timezone.utc)
    if kind is datetime or in_utc.date() == moment.date():
        yield in_utc, r".*(Z|\+00:00)"
    if kind is datetime:  # any other offset is allowed where none could cross the bound
        with suppress(OverflowError):
            yield in_utc + (-_DAY if is_upper else _DAY), r".*[+-]\d\d:\d\d"


def _moments(name: str, word: str, text: str, budget: Budget) -> Automaton:
    (kind, shown), is_upper = _WRITTEN_AS[name], word.startswith("l")
    moment = _inclusive(word, _read(text, kind, word), _DAY if kind is date else _SECOND)
    options = []
    for bound, ending in _endings(moment, kind, is_upper=is_upper):
        start = _beyond(bound.isoformat()[shown], is_upper=is_upper)
        options.append(matching(read_pattern(f"^(?={start})({ending})$"), budget))
    return either(options, budget)


def _parts(low: int, high: int, at: int) -> str:
    """A pattern for `low` to `high` seconds, written in `_UNITS[at:]`."""
    if at == len(_UNITS):
        return ""
    letter, size = _UNITS[at]
    (a, above), (b, below) = divmod(low, size), divmod(high, size)
    spans = [(a, a, above, below)]
    if a < b:
        spans = [(a + bool(above), b - (below < size - 1), 0, size - 1)]
        spans += [(a, a, above, size - 1)] * bool(above) + [(b, b, 0, below)] * (below < size - 1)
    options = [
        f"({'T?' * bool(at)}{counting(first, last)}{letter}){'?' * (first == 0)}"
        + _parts(least, most, at + 1)
        for first, last, least, most in spans
        if first <= last
    ]
    return f"({'|'.join(options)})"


def days_within(name: str, bounds: Bounds) -> tuple[date, date]:
    """The first and the last day that is wholly within the bounds, as a local clock shows them."""
    kind, first, last = _WRITTEN_AS[name][0], date.min, date.max
    for word, text in bounds:
        with suppress(msgspec.ValidationError, OverflowError):
            is_closed = kind is date and word.endswith("e")
            day = _read(text, kind, word).date()
            if word.startswith("g"):
                first = max(first, day + _DAY * (not is_closed))
            else:
                last = min(last, day - _DAY * (not is_closed))
    return first, last


def seconds_within(bounds: Bounds) -> tuple[int, int]:
    high = _MOST_OF_A_UNIT * _UNITS[0][1]
    low = -high
    for word, text in bounds:
        try:
            seconds = msgspec.convert(text, timedelta).total_seconds()
        except msgspec.ValidationError:
            continue
        if word.startswith("g"):
            low = max(low, math.floor(seconds) + 1 if word == "gt" else math.ceil(seconds))
        else:
            high = min(high, math.ceil(seconds) - 1 if word == "lt" else math.floor(seconds))
    return low, high


def _durations(bounds: Bounds, budget: Budget) -> Automaton:
    low, high = seconds_within(bounds)
    options, week = [], 7 * _UNITS[0][1]
    for sign, least, most in (("", max(low, 0), high), ("-", max(-high, 1), -low)):
        # The first unit may exceed the next larger one, as in PT90M.
        for at, (_, size) in enumerate(_UNITS):
            if least <= (top := min(most, _MOST_OF_A_UNIT * size)):
                # Without this, a number of minutes could pass for months.
                options.append(f"(?![^T]*M){sign}P{_parts(least, top, at)}")
        if (first := -(-least // week)) <= most // week:
            options.append(f"{sign}P{counting(first, most // week)}W")
    return either([spelling(each, budget) for each in options], budget)


def within_bounds(name: str, bounds: Bounds, budget: Budget) -> Automaton:
    """Strings within the bounds, to intersect with the format. Unreadable bounds are ignored."""
    found = ANYTHING
    if name.endswith("duration"):
        return _durations(bounds, budget)
    for word, text in bounds if name in _WRITTEN_AS else ():
        with suppress(msgspec.ValidationError, OverflowError):
            found = both(found, _moments(name, word, text, budget), budget)
    return found
