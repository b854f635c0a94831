"""Grammars for strings with a pattern, a format or a length."""

import functools
import math

from .characters import in_json
from .document import Document
from .gbnf import MOST_REPEATS, Budget, Rules
from .regex import ANY_TEXT, Pattern, choice, read_pattern, repeats, sequence
from .shape import Shape

_LEAP_YEAR = r"\d\d(0[48]|[2468][048]|[13579][26])|(0[48]|[2468][048]|[13579][26])00"
_DAY = r"(0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31"
_DATE = rf"([1-9]\d{{3}}-({_DAY})|({_LEAP_YEAR})-02-29)"
_HOUR = r"([01]\d|2[0-3]):[0-5]\d"
_TIME = rf"{_HOUR}:[0-5]\d(\.\d{{1,6}})?(Z|[+-]{_HOUR})"
_CLOCK = r"T(\d{1,4}H(\d{1,4}M(\d{1,4}S)?)?|\d{1,4}M(\d{1,4}S)?|\d{1,6}S)"
_HEX = "[0-9a-fA-F]"
_OCTET = r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_HOST = r"([a-z0-9]{1,20}(-[a-z0-9]{1,20})?\.){1,4}[a-z]{2,12}"
_FORMATS = {
    "date": _DATE,
    "time": _TIME,
    "date-time": f"{_DATE}T{_TIME}",
    "duration": rf"P(\d{{1,4}}D({_CLOCK})?|{_CLOCK})",
    "email": rf"[a-zA-Z0-9]{{1,20}}([._+-][a-zA-Z0-9]{{1,20}}){{0,2}}@{_HOST}",
    "hostname": _HOST,
    "ipv4": rf"{_OCTET}(\.{_OCTET}){{3}}",
    "ipv6": rf"{_HEX}{{1,4}}(:{_HEX}{{1,4}}){{7}}",
    "uri": rf"https?://{_HOST}(:[1-9]\d{{1,3}})?(/([\w.~/?=&+-]|%{_HEX}{_HEX})*)?",
    "uuid": rf"{_HEX}{{8}}(-{_HEX}{{4}}){{3}}-{_HEX}{{12}}",
} | {
    f"uuid{n}": rf"{_HEX}{{8}}-{_HEX}{{4}}-{n}{_HEX}{{3}}-[89ab]{_HEX}{{3}}-{_HEX}{{12}}"
    for n in range(1, 9)
}


@functools.cache
def _format(name: str) -> Pattern:
    return read_pattern(f"^{_FORMATS[name]}$")


def _fit_sequence(pattern: Pattern, low: int, high: float, budget: Budget) -> Pattern | None:
    """Shares the spare length out, first to the items that can use least of it."""
    items = list(pattern.items)
    spare, lacking = high - pattern.shortest, low - pattern.shortest
    order = sorted(range(len(items)), key=lambda at: items[at].longest - items[at].shortest)
    for rank, at in enumerate(order):
        item, waiting = items[at], len(items) - rank
        fair = spare if math.isinf(spare) else spare // waiting
        share = min(item.longest - item.shortest, fair)
        raised = int(min(share, max(lacking, 0) // waiting))
        fitted = _fit(item, item.shortest + raised, item.shortest + share, budget)
        if fitted is None:
            return None
        items[at] = fitted
        lacking -= fitted.shortest - item.shortest
        spare -= 0 if math.isinf(spare) else fitted.longest - item.shortest
    return sequence(*items) if lacking <= 0 else None


def _fit_repeats(pattern: Pattern, low: int, high: float, budget: Budget) -> Pattern | None:
    item: Pattern | None = pattern.items[0]
    assert item
    if item.shortest != item.longest:
        # As many repeats as each has characters to spare, roughly.
        room = high if math.isinf(high) else math.isqrt(int(high) // max(item.shortest, 1))
        count = min(pattern.most, max(pattern.least, room, 1))
        each = high if math.isinf(high) else high // count
        item = _fit(item, max(math.ceil(low / count), min(low, 1)), each, budget)
    if item is None or not item.longest:
        return sequence() if low == 0 and (item or not pattern.least) else None
    least = max(pattern.least, math.ceil(low / item.shortest) if low else 0)
    most = pattern.most if math.isinf(high) else min(pattern.most, high // item.longest)
    return repeats(item, least, most) if least <= most else None


def _fit(pattern: Pattern, low: int, high: float, budget: Budget) -> Pattern | None:
    """A part of the pattern's strings, all from `low` to `high` characters long."""
    budget.spend()
    if low <= pattern.shortest and pattern.longest <= high:
        return pattern
    if max(low, pattern.shortest) > min(high, pattern.longest):
        return None
    if pattern.form == "choice":
        fitting = [fit for item in pattern.items if (fit := _fit(item, low, high, budget))]
        return choice(*fitting) if fitting else None
    fit_form = _fit_sequence if pattern.form == "sequence" else _fit_repeats
    return fit_form(pattern, low, high, budget)


def _write(rules: Rules, pattern: Pattern) -> str | None:
    rules.budget.spend()
    if pattern.form == "characters":
        return in_json(rules, pattern.ranges)
    items = [_write(rules, item) for item in pattern.items]
    if pattern.form == "choice":
        return rules.either(items)
    written = [item for item in items if item is not None]
    if len(written) < len(items):
        return "" if pattern.form == "repeats" and not pattern.least else None
    if pattern.form == "sequence":
        return " ".join(written)
    if pattern.least > MOST_REPEATS:
        return None
    return rules.repeat(written[0], pattern.least, pattern.most)


def _pattern(document: Document, shape: Shape) -> tuple[Pattern, str]:
    """A pattern outranks a format, which validators need not check."""
    parts = {part.keywords["pattern"]: part for part in shape.having("pattern")}
    for index, (text, part) in enumerate(reversed(parts.items())):
        document.budget.spend(len(text[:5000]))
        try:
            if index < len(parts) - 1:
                raise ValueError("cannot be enforced together with another pattern")
            return read_pattern(text), f"{part.path}.pattern"
        except ValueError as error:
            document.skip(f"{part.path}.pattern", str(error))
    for part in shape.having("format"):
        if part.keywords["format"] in _FORMATS:
            return _format(part.keywords["format"]), f"{part.path}.format"
    return ANY_TEXT, ""


def strings(document: Document, rules: Rules, shape: Shape) -> str | None:
    pattern, path = _pattern(document, shape)
    least, most = shape.counts("Length")
    if least > min(most, MOST_REPEATS):
        return None
    most = most if math.isinf(most) else min(most, MOST_REPEATS)
    fitted = _fit(pattern, least, most, rules.budget)
    if fitted is None:
        document.skip(path, "cannot be enforced together with minLength and maxLength")
    body = _write(rules, fitted or pattern)
    return None if body is None else rules.add(f'"\\"" {body} "\\""')
