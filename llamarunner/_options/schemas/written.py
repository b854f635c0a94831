"""Dates, times and durations as documents print them, for a reader that makes ISO 8601 of them.

A small model copies such a value. If only ISO 8601 may follow, "11 Jan" becomes the year 1112.
"""

import calendar
import functools
import re
from collections.abc import Iterator, Sequence
from datetime import date, time, timedelta
from typing import NamedTuple

from ..._loop.preparation import foresee, spend
from .automata import Automaton, either
from .budget import Budget
from .formats import LEAP_YEAR
from .matching import matching, spelling
from .moments import Bounds, days_within, seconds_within
from .regex import Pattern, counting, read_pattern, sequence

# Each `written-` format also allows all that its plain ISO 8601 format does.
WRITTEN = {
    f"written-{name}": name
    for name in (
        *("date", "iso-date-time", "date-time-local", "iso-time", "time-local"),
        *("iso-duration", "day-time-duration"),
    )
}

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NAMES = [rf"{n[:3]}({n[3:]}|{'t?' * (n == 'september')}\.?)" for n in _MONTHS.split()]
_ORDINAL = "(st|nd|rd|th)?"
_DATES = (
    f"{{name}} {{day}}{_ORDINAL},? {{year}}",
    "{year}[-/.]{month}[-/.]{day}",
)
# What may come before a year of four digits or of two.
_NAMED = f"{{day}}{_ORDINAL}( of |[ -]){{name}}(, |[ -])"
_IN_EITHER_ORDER = "({day}[-/.]{month}|{month}[-/.]{day})[-/.]"
_YEARS_AHEAD = 20  # how far a year of two digits may be in the future
_FIRST_DAY = date(1000, 1, 1)  # so that a year has four digits
_MINUTES = r":[0-5]\d(:[0-5]\d)?"
_CLOCK = rf"(([01]?\d|2[0-3]){_MINUTES}|(0?[1-9]|1[0-2])({_MINUTES})? ?[ap](m|\.m\.))"
_THEN = "(,? | at )"
_SECONDS = {"week": 604_800, "day": 86_400, "hour": 3600, "minute": 60, "second": 1}
_UNITS = {"hour": "h(ours?|rs?)?", "minute": "min(ute)?s?", "second": "s(ec(ond)?s?)?"}
_MOST_OF_A_UNIT = 99_999
_MOST_AFTER = {"day": 6, "hour": 23, "minute": 59, "second": 59}  # a larger unit

Days = tuple[tuple[int, int], Sequence[int], str]  # days, months and a pattern of years


class Printed(NamedTuple):
    """A date as it is printed in a text."""

    text: str
    year: str
    days: dict[str, tuple[int, int]]  # by order, "DMY" or "MDY": the month and the day
    separator: str  # empty unless either the day or the month may come first


def _unit(name: str) -> str:
    return _UNITS.get(name, f"{name}s?")


def _padded(first: int, last: int) -> str:
    return "(" + f"0{counting(first, min(last, 9))}|" * (first < 10) + f"{counting(first, last)})"


def _spans(first: date, last: date) -> Iterator[Days]:
    whole = range(first.year + (first != date(first.year, 1, 1)), last.year + (last == date.max))
    if whole:
        years = counting(whole[0], whole[-1])
        yield (1, 28), range(1, 13), years
        yield (29, 30), (1, *range(3, 13)), years
        yield (31, 31), (1, 3, 5, 7, 8, 10, 12), years
        yield (29, 29), (2,), f"(?={years})({LEAP_YEAR})"
    for year in sorted({first.year, last.year} - {*whole}):
        start, end = max(first, date(year, 1, 1)), min(last, date(year, 12, 31))
        months: dict[tuple[int, int], list[int]] = {}
        for month in range(start.month, end.month + 1):
            low = start.day if month == start.month else 1
            high = end.day if month == end.month else calendar.monthrange(year, month)[1]
            months.setdefault((low, high), []).append(month)
        yield from ((days, each, str(year)) for days, each in months.items())


def full_year(digits: str, last: date) -> int:
    latest = min(last.year, date.today().year + _YEARS_AHEAD)
    return int(digits) if len(digits) > 2 else latest - (latest - int(digits)) % 100


def _shortened(years: str, last: date) -> str:
    """The pairs of digits that stand for those years."""
    is_meant = re.compile(years).fullmatch
    options = []
    for tens in range(10):
        ones = [str(n) for n in range(10) if is_meant(str(full_year(f"{tens}{n}", last)))]
        options += [f"|{tens}[{''.join(ones)}]"] * bool(ones)
    return "".join(options)


def _dates(name: str, first: date, last: date, budget: Budget) -> Automaton:
    options = []
    for days, months, years in _spans(first, last):
        names = "|".join(_MONTH_NAMES[month - 1] for month in months)
        numbers = "|".join(f"{'0?' * (month < 10)}{month}" for month in months)
        parts = {"day": _padded(*days), "name": f"({names})", "month": f"({numbers})"}
        texts = [each.format(year=years, **parts) for each in _DATES]
        starts = f"{_NAMED}|{_IN_EITHER_ORDER}".format(**parts)
        texts.append(f"({starts})({years}{_shortened(years, last)})")
        options.append(read_pattern(f"(?i){'|'.join(texts)}"))
    ending = read_pattern("" if name == "date" else f"(?i){_THEN}{_CLOCK}")
    whole = sequence(Pattern("start"), Pattern("choice", tuple(options)), ending, Pattern("end"))
    return matching(whole, budget)


def _durations(low: int, high: int, budget: Budget) -> Automaton:
    """Smaller units or a fraction may follow where they cannot cross a bound."""
    options = ["[]"]
    for name, size in _SECONDS.items():
        first, last = -(-max(low, 0) // size), min(high // size, _MOST_OF_A_UNIT)
        if first > last:
            continue
        options.append(f"{counting(first, last)} ?{_unit(name)}")
        later = [each for each in _SECONDS if _SECONDS[each] < size]
        rest = "".join(
            rf"((,? | and ){counting(0, _MOST_AFTER[each])} ?{_unit(each)})?" for each in later
        )
        if first <= (last := last - 1):
            options.append(
                rf"{counting(first, last)}(\.\d\d? ?{_unit(name)}| ?{_unit(name)}{rest})"
            )
    return spelling("|".join(options), budget)


@functools.cache
def _unbounded(name: str) -> Automaton:
    if "date" in name:
        return _dates(name, _FIRST_DAY, date.max, Budget(name))
    return spelling(f"(?i:{_CLOCK})", Budget(name))


def as_written(name: str, bounds: Bounds, budget: Budget) -> Automaton:
    """The other ways to write values of a format. Some that are close to a bound are left out."""
    if name.endswith("duration"):
        return _durations(*seconds_within(bounds), budget)
    if not bounds:
        return _unbounded(name)
    if "date" in name:
        first, last = days_within(name, bounds)
        if (first := max(first, _FIRST_DAY)) <= last:
            return _dates(name, first, last, budget)
    return either([], budget)


@functools.cache
def _finders() -> list[re.Pattern[str]]:
    parts = {
        "day": r"(?<!\d)(?P<day>\d\d?)",
        "month": r"(?P<month>\d\d?)",
        "name": f"(?P<month>{'|'.join(_MONTH_NAMES)})",
    }
    numbers = r"(?<!\d[./]){day}(?P<separator>[-/.]){month}[-/.]"
    texts = [each.format(year=r"(?<!\d)(?P<year>\d{4})", **parts) for each in _DATES]
    texts += [each.format(**parts) + r"(?P<year>\d{4}|\d\d)" for each in (_NAMED, numbers)]
    return [re.compile(each + r"(?![./]?\d)", re.I | re.ASCII) for each in texts]


def _printed(found: re.Match[str]) -> Printed | None:
    day, month, separator = int(found["day"]), found["month"], found.groupdict().get("separator")
    starts = [name[:3] for name in _MONTHS.split()]
    number = int(month) if month.isdigit() else starts.index(month[:3].lower()) + 1
    readings = {"DMY": (number, day)} | ({"MDY": (day, number)} if separator else {})
    days = {order: (m, d) for order, (m, d) in readings.items() if 0 < m <= 12 and 0 < d <= 31}
    return Printed(found[0], found["year"], days, separator or "") if days else None


def dates_in(text: str) -> Iterator[Printed]:
    foresee(len(text))
    for finder in _finders():
        spend(len(text) // 4)
        for found in finder.finditer(text):
            spend(20)
            if printed := _printed(found):
                yield printed


def split_date(text: str) -> tuple[Printed, str] | None:
    """A date or a date with a time, in any form: its date, and what follows that in ISO 8601."""
    starts = filter(None, (finder.match(text) for finder in _finders()))
    if not (printed := next(filter(None, map(_printed, starts)), None)):
        return None
    rest = text[len(printed.text) :]
    if re.fullmatch(_THEN + _CLOCK, rest, re.I):
        return printed, f"T{_iso_time(rest)}"
    return (printed, rest) if re.fullmatch(r"|[Tt ][\d:.Zz+-]+", rest) else None


def _iso_time(text: str) -> str:
    hour, *rest = map(int, re.findall(r"\d+", text))
    if half := re.search(r"([ap])\.?m", text, re.I):
        hour = hour % 12 + 12 * (half[1] in "pP")
    minute, second, *_ = *rest, 0, 0
    return time(hour, minute, second).isoformat()


def _iso_duration(text: str) -> str | None:
    total = timedelta()
    for number, unit in re.findall(r"([\d.]+) ?([a-z]+)", text):
        names = [name for name in _SECONDS if re.fullmatch(_unit(name), unit)]
        if not names:
            return None
        total += timedelta(seconds=float(number) * _SECONDS[names[0]])
    return f"P{total.days}DT{total.seconds}.{total.microseconds:06}S"


def in_iso(name: str, text: str) -> str | None:
    """None unless the text is one of the other ways to write a time or a duration."""
    if name.endswith("duration"):
        is_written = re.fullmatch(r"(\d{1,5}(\.\d\d?)? ?[a-z]+(,? | and |$))+", text)
        return _iso_duration(text) if is_written else None
    return _iso_time(text) if re.fullmatch(_CLOCK, text, re.I) else None
