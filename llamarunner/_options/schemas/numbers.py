"""Grammars for numbers within bounds, digit by digit."""

import math
from decimal import Decimal
from fractions import Fraction

from .gbnf import Rules
from .shape import Bound

_USUAL_LARGEST = 10**18 - 1
_USUAL_DECIMALS = 15
_EXACT_IN_FLOAT = 2**53
_MOST_MULTIPLES = 1000


def _digits(rules: Rules, low: str, high: str, *, may_stop: bool = False) -> str:
    """Digit strings from `low` to `high`, which are equally long.

    With `may_stop`, trailing zeros can be left out.
    """
    rules.budget.spend(len(low) // 2)
    # Built from the right: the rest when it is tied to neither bound, to one, or to both.
    free = above = below = between = ""
    for at in reversed(range(len(low))):
        first, last, left = int(low[at]), int(high[at]), len(low) - at
        stop = "?" if may_stop and at else ""
        low_stop = "" if low[at:].strip("0") else stop
        if low[:at] == high[:at] and first == last:
            between = rules.add(f'"{first}" {between}') + low_stop
        elif low[:at] == high[:at]:
            middle = f" | [{first + 1}-{last - 1}] {free}" if last - first > 1 else ""
            between = rules.add(f'"{first}" {above} | "{last}" {below}{middle}') + low_stop
        else:
            anything = f"[0-9]{{{0 if may_stop else left},{left}}}"
            higher = f" | [{first + 1}-9] {free}" if first < 9 else ""
            lower = f" | [0-{last - 1}] {free}" if last > 0 else ""
            is_floor, is_ceiling = not low[at:].strip("0"), not high[at:].strip("9")
            above = anything if is_floor else rules.add(f'"{first}" {above}{higher}')
            below = anything if is_ceiling else rules.add(f'"{last}" {below}{lower}') + stop
            free = anything
    return between


def _naturals(rules: Rules, low: int, high: int) -> str | None:
    if low > high:
        return None
    first, last = str(low), str(high)
    if len(first) == len(last):
        return _digits(rules, first, last)
    between = f"[1-9] [0-9]{{{len(first)},{len(last) - 2}}}" if len(last) > len(first) + 1 else None
    shortest = _digits(rules, first, "9" * len(first))
    return rules.either([shortest, between, _digits(rules, "1".ljust(len(last), "0"), last)])


def _unsigned(rules: Rules, low: int, high: int, decimals: int) -> str | None:
    """From `low` to `high`, which count units of the last decimal place."""
    if low > high or not decimals:
        return _naturals(rules, low, high)
    unit = 10**decimals

    def span(first: int, last: int, least: int, most: int) -> str | None:
        if (whole := _naturals(rules, first, last)) is None:
            return None
        limits = (str(limit).zfill(decimals) for limit in (least, most))
        return f'{whole} ("." {_digits(rules, *limits, may_stop=True)}){"" if least else "?"}'

    (first, least), (last, most) = divmod(low, unit), divmod(high, unit)
    if first == last:
        return span(first, last, least, most)
    ends = [span(first, first, least, unit - 1), span(last, last, 0, most)]
    return rules.either([*ends, span(first + 1, last - 1, 0, unit - 1)])


def _signed(rules: Rules, low: int, high: int, decimals: int) -> str | None:
    negative = _unsigned(rules, max(-high, 1), -low, decimals)
    positive = _unsigned(rules, max(low, 0), high, decimals)
    return rules.either([positive, negative and f'"-" {negative}'])


def _usual_range(low: float, high: float) -> tuple[float, float]:
    """Bounds that are absent or vast would let a model write digits for ever."""
    reach: float = max(_USUAL_LARGEST, 1000 * math.ceil(max(low, -high, 0)))
    reach = min(reach, max(10**308, low, -high))
    return max(low, -reach), min(high, reach)


def integers(rules: Rules, low: Bound, high: Bound, step: int = 1) -> str | None:
    """Raises `ValueError` for a step that no grammar of a fair size keeps to."""
    least, most = _usual_range(low.value, high.value)
    first = math.floor(least) + 1 if low == (least, True) else math.ceil(least)
    last = math.ceil(most) - 1 if high == (most, True) else math.floor(most)
    if step == 1:
        return _signed(rules, first, last, 0)
    first += -first % step
    if (last - first) // step < _MOST_MULTIPLES:
        return rules.either(f'"{value}"' for value in range(first, last + 1, step))
    # A divisor of 1000 shows in the last three digits.
    unit = next((unit for unit in (10, 100, 1000) if unit % step == 0), None)
    if unit is None:
        raise ValueError(f"must divide 1000, or have at most {_MOST_MULTIPLES} multiples in range")
    endings = rules.either(f'"{end:0{len(str(unit)) - 1}}"' for end in range(0, unit, step))
    options: list[str | None] = []
    for sign, start, end in (("", max(first, 0), last), ("-", max(-last, step), -first)):
        start += -start % step
        head, tail = max(-(-start // unit), 1), (end + 1) // unit
        edges = [*range(start, min(head * unit, end + 1), step)]
        edges += range(max(tail, head) * unit, end + 1, step)
        options += [f'"{sign}{value}"' for value in edges]
        if whole := _naturals(rules, head, tail - 1):
            options.append(f'"{sign}" {whole} {endings}')
    return rules.either(options)


def _inside(bound: Bound, inwards: float) -> float:
    """A bound that still holds after a reader has rounded the digits to a float."""
    if bound.is_open or _EXACT_IN_FLOAT <= abs(bound.value) < math.inf:
        return math.nextafter(bound.value, inwards)
    return bound.value


def reals(rules: Rules, low: Bound, high: Bound) -> str | None:
    if math.isinf(low.value) and math.isinf(high.value):
        whole = '"-"? ("0" | [1-9] [0-9]{0,17})'
        return rules.add(whole + ' ("." [0-9]{1,17})? ([eE] [-+]? [0-9]{1,2})?')
    least, most = _inside(low, math.inf), _inside(high, -math.inf)
    if least > most:
        return None
    given = (Decimal(repr(bound.value)).as_tuple().exponent for bound in (low, high))
    decimals = max([_USUAL_DECIMALS, *(3 - each for each in given if isinstance(each, int))])
    first, last = (Fraction(repr(limit)) * 10**decimals for limit in _usual_range(least, most))
    return _signed(rules, math.ceil(first), math.floor(last), decimals)
