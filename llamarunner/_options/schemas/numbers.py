"""GBNF rules for numbers within bounds, digit by digit."""

import math
import re
from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction

from .budget import Budget
from .regex import Pattern, read_pattern
from .shape import Bound, Shape

_USUAL_LARGEST = 10**18 - 1
_DECIMAL_DIGITS = 30  # on either side of the point
_DECIMAL_PRECISION = 28  # of arithmetic on a Python Decimal
_MOST_POWER = 307
_EXACT_IN_FLOAT = 2**53
_GBNF_WORD = re.compile(r'"([^"]*)"|n(\d+)| ')
_FIRST_RULE = 0x10000  # in a pattern, the characters from here on stand for rules
_WHOLE = '"-"? ("0" | [1-9] [0-9]{})'


def _decimals(value: float) -> int:
    exponent = Decimal(repr(value)).normalize().as_tuple().exponent
    return max(-exponent, 0) if isinstance(exponent, int) else 0


def exactly(value: float) -> Fraction:
    """As it was written, and not as the nearest float."""
    return Fraction(repr(value))


def _usual_range(low: float, high: float, usual: int = _USUAL_LARGEST) -> tuple[float, float]:
    """Bounds that are absent or vast would let a model write digits for ever."""
    reach: float = max(usual, 1000 * math.ceil(max(low, -high, 0)))
    given = [abs(each) for each in (low, high) if abs(each) <= 2**64]
    reach = min(max([reach, *given]), max(10**308, low, -high))
    return max(low, -reach), min(high, reach)


def _inside(bound: Bound, inwards: float) -> float:
    """A bound that still holds after a reader has rounded the digits to a float."""
    if bound.is_open or _EXACT_IN_FLOAT <= abs(bound.value) < math.inf:
        return math.nextafter(bound.value, inwards)
    return bound.value


def _in_units(
    low: Bound, high: Bound, steps: list[float], point: int, usual: int = _USUAL_LARGEST
) -> tuple[int, int, int]:
    """The first and last value and the step, in units of the last decimal place."""
    least, most = _usual_range(low.value, high.value, usual)
    start, end = exactly(least) * 10**point, exactly(most) * 10**point
    first = math.floor(start) + 1 if low == (least, True) else math.ceil(start)
    last = math.ceil(end) - 1 if high == (most, True) else math.floor(end)
    return first, last, math.lcm(*((exactly(each) * 10**point).numerator for each in steps))


class Numbers:
    """Each method gives a rule's name, or None if no number fits. Equal bodies share one rule."""

    def __init__(self, budget: Budget, *, is_free: bool) -> None:
        self._budget = budget
        self._is_free = is_free
        self._names: dict[str, str] = {}
        self._tails: dict[tuple[int, ...], str | None] = {}

    def text(self) -> str:
        return "".join(f"{name} ::= {body}\n" for body, name in self._names.items())

    def either(self, bodies: Iterable[str | None]) -> str | None:
        if not (body := " | ".join(filter(None, bodies))):
            return None
        self._budget.spend(1 + len(body) // 40)
        return self._names.setdefault(body, f"n{len(self._names)}")

    def _tail(
        self, low: int, high: int, places: int, rest: int, step: int, point: int
    ) -> str | None:
        """The last `places` digits: a number in range, which leaves `rest` when divided by `step`.

        The last `point` of all digits come after the point, and may be left out if they are zeros.
        """
        first = low + (rest - low) % step
        if first > high or places == 0:
            return None if first > high else ""
        key = (low, high, places, rest, step, point)
        if key not in self._tails:
            unit, digits = 10 ** (places - 1), dict[str, str]()
            for digit in range(low // unit, high // unit + 1):
                base = digit * unit
                least, most = max(low - base, 0), min(high - base, unit - 1)
                tail = self._tail(least, most, places - 1, (rest - base) % step, step, point)
                if tail is not None:
                    digits[tail] = digits.get(tail, "") + str(digit)
            rule = self.either(f"[{each}] {tail}" for tail, each in digits.items())
            rule = f'("." {rule})' if places == point else rule
            self._tails[key] = f"{rule}?" if places <= point and first == 0 else rule
        return self._tails[key]

    def _unsigned(self, low: int, high: int, step: int, point: int) -> str | None:
        """The bounds and the step are in units of the last of `point` decimal places."""
        lengths = range(max(len(str(low)), point + 1), max(len(str(high)), point + 1) + 1)
        tails = []
        for places in lengths if low <= high else ():
            shortest = 10 ** (places - 1) if places > point + 1 else 0
            least, most = max(low, shortest), min(high, 10**places - 1)
            tails.append(self._tail(least, most, places, 0, step, point))
        return self.either(tails)

    def _signed(self, low: int, high: int, step: int, point: int) -> str | None:
        negative = self._unsigned(max(-high, 1), -low, step, point)
        positive = self._unsigned(max(low, 0), high, step, point)
        return self.either([positive, negative and f'"-" {negative}'])

    def multiples(
        self, low: Bound, high: Bound, steps: list[float], spare: int, *, is_float: bool = False
    ) -> str | None:
        """Common multiples of the steps. `spare` zeros may follow their last decimal."""
        if steps == [1] and math.isinf(low.value) and math.isinf(high.value):
            whole = _WHOLE.format("*" if self._is_free else "{0,18}")
            return self.either([whole + f' ("." "0"{{1,{spare}}})?' * bool(spare)])
        point = max(map(_decimals, steps))
        # A reader takes a number with a point for a float, which must hold it exactly.
        small = max(low, Bound(-(10**15), False)), min(high, Bound(10**15, False))
        padded = self._multiples(*small, steps, point + spare, is_float) if spare else None
        return self.either([self._multiples(low, high, steps, point, is_float), padded])

    def _multiples(
        self, low: Bound, high: Bound, steps: list[float], point: int, is_float: bool
    ) -> str | None:
        # A float has only so many digits.
        usual = _USUAL_LARGEST if self._is_free or not is_float else 10 ** max(15 - point, 0)
        return self._signed(*_in_units(low, high, steps, point, usual), point)

    def decimals(self, shape: Shape, *, is_whole: bool = False) -> str | None:
        """For a reader that keeps each digit. `maxDigits` and `decimalPlaces` are as in SQL."""
        steps = shape.each("multipleOf") + [1] * is_whole
        digits, places = (
            int(min(*given, _MOST_POWER)) if (given := shape.each(key)) else None
            for key in ("maxDigits", "decimalPlaces")
        )
        # Zeros may follow the last decimal, as in a price.
        point = max(2, places or 0, *map(_decimals, steps)) * (not is_whole)
        if not steps and places is None:
            point = min(digits or _DECIMAL_DIGITS, _DECIMAL_DIGITS)
        reach = _DECIMAL_PRECISION - 1 - point if steps else _DECIMAL_DIGITS
        first, last, step = _in_units(*shape.bounds(), steps, point, 10 ** max(reach, 1) - 1)
        options: list[str | None] = []
        for used in range(min(digits, point) + 1) if digits and places is None else [places]:
            unit = step if used is None else math.lcm(step, 10 ** max(point - used, 0))
            if digits is None or used is None:
                options.append(self._signed(first, last, unit, point))
                continue
            unit = math.lcm(unit, 10 ** max(point - digits, 0))
            limit = 10 ** (max(digits - used, 0) + point) - 1
            low, high = max(first, -limit), min(last, limit)
            spans = [(low, high)]
            if used >= digits and low <= 0 <= high:  # a plain 0 counts as a digit before the point
                spans = [(low, -1), (1, high)]
                options.append(f'"0.{"0" * digits}"')
            options += [self._signed(*span, unit, point) for span in spans]
        return self.either(options)

    def pattern(self, rule: str) -> Pattern:
        """The same numbers as a pattern, in which each rule is one shared object."""
        made: list[Pattern] = []

        def translated(found: re.Match[str]) -> str:
            return chr(_FIRST_RULE + int(found[2])) if found[2] else re.escape(found[1] or "")

        def linked(item: Pattern) -> Pattern:
            if item.ranges and item.ranges[0][0] >= _FIRST_RULE:
                return made[item.ranges[0][0] - _FIRST_RULE]
            return item._replace(items=tuple(map(linked, item.items)))

        for body in self._names:
            self._budget.spend(1 + len(body) // 8)
            made.append(linked(read_pattern(_GBNF_WORD.sub(translated, body))))
        return made[int(rule[1:])]

    def fractions(self, low: Bound, high: Bound) -> str | None:
        """Non-integers, far enough from any integer that no reader rounds them to one."""
        least, most = max(_inside(low, math.inf), -(10**9)), min(_inside(high, -math.inf), 10**9)
        point, options = 20, list[str | None]()
        unit, margin = 10**point, 10 ** (point - 6)
        for sign, start, end in (("", max(least, 0), most), ('"-"', max(-most, 0), -least)):
            if start > end:
                continue
            first, last = math.ceil(exactly(start) * unit), math.floor(exactly(end) * unit)
            if self._is_free and start < 0.5 and (tiny := self._scientific(start, min(end, 0.5))):
                options.append(f"{sign} {tiny}")
            (a, above), (b, below) = divmod(first, unit), divmod(last, unit)
            spans = [(a, a, above, unit), (a + 1, b - 1, 0, unit), (b, b, 0, below)]
            for lowest, highest, small, large in spans if a < b else [(a, b, above, below)]:
                whole = self._unsigned(lowest, highest, 1, 0)
                tail = self._tail(max(small, margin), min(large, unit - margin), point, 0, 1, point)
                options.append(whole and tail and f"{sign} {whole} {tail}")
        return self.either(options)

    def _scientific(self, least: float, most: float) -> str | None:
        """Positive numbers with one digit before the point, and an exponent."""
        if most < (least := max(least, math.ulp(0))):
            return None
        lowest = Decimal(repr(least)).adjusted()
        highest = min(Decimal(repr(min(most, 1e308))).adjusted(), _MOST_POWER)
        unit, options = 10**17, []
        for first, last in ((lowest, lowest), (lowest + 1, highest - 1), (highest, highest)):
            scale = unit / Fraction(10) ** first
            low = max(unit, math.ceil(exactly(least) * scale))
            high = min(10 * unit - 1, math.floor(exactly(min(most, 1e308)) * scale))
            below = self._unsigned(max(-last, 1), -first, 1, 0)
            above = self._unsigned(max(first, 0), last, 1, 0)
            powers = self.either([below and f'"-" "0"? {below}', above and f'"+"? "0"? {above}'])
            digits = self._unsigned(low, high, 1, 17)
            options.append(digits and powers and f"{digits} [eE] {powers}")
        return self.either(dict.fromkeys(options))

    def reals(self, low: Bound, high: Bound, *, takes_exponent: bool) -> str | None:
        if math.isinf(low.value) and math.isinf(high.value):
            if self._is_free:
                return self.either([_WHOLE.format("*") + ' ("." [0-9]+)? ([eE] [-+]? [0-9]+)?'])
            rest = ' ("." [0-9]{1,20})? ([eE] [-+]? [0-9]{1,2})?'
            return self.either([_WHOLE.format("{0,18}") + rest])
        least, most = _inside(low, math.inf), _inside(high, -math.inf)
        if least > most or math.inf in (least, -most):
            return None
        point = max(22 if takes_exponent else 15, *(_decimals(b.value) + 3 for b in (low, high)))
        first, last = (exactly(limit) * 10**point for limit in _usual_range(least, most))
        options = [self._signed(math.ceil(first), math.floor(last), 1, point)]
        if takes_exponent:
            negative = self._scientific(-most, -least)
            options += [self._scientific(least, most), negative and f'"-" {negative}']
        return self.either(options)
