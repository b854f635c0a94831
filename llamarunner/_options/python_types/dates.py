"""Which day an answer's date means, where the prompt has one such as 03/05/2024.

A model may copy such a date, or guess its order and write 2024-03-05. Neither says what was meant.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from datetime import date

from ..schemas.written import Printed, dates_in, full_year


def _key(printed: Printed) -> Hashable:
    """The same whichever way round a date is read."""
    return printed.year[-2:], *sorted(min(printed.days.values()))


class Dates:
    """The dates in some texts. `order` is "DMY" or "MDY", if the program knows it."""

    def __init__(self, texts: Iterable[str] = (), order: str | None = None) -> None:
        self._order = order
        self._found: dict[Hashable, list[Printed]] = defaultdict(list)
        for text in texts:
            # 15/03/2024 shows the order of the dates that look like it, in that text alone.
            found, shown = list(dates_in(text)), defaultdict[str, set[str]](set)
            for each in found:
                shown[each.separator].update(each.days if len(each.days) == 1 else ())
            for each in found:
                self._found[_key(each)].append(self._settled(each, shown[each.separator]))

    def _settled(self, printed: Printed, shown: set[str]) -> Printed:
        usual = {"DMY"} if printed.separator == "." else set()
        orders = {self._order} if self._order else shown or usual
        days = {order: day for order, day in printed.days.items() if order in orders}
        return printed._replace(days=days or printed.days)

    def or_those_of(self, answer: str) -> "Dates":
        """The dates of a picture are only in the answer."""
        return self if self._found else Dates([answer], self._order)

    def day(self, printed: Printed, last: date) -> date:
        """`last` is the latest day that is allowed. Raises `ValueError` if there is doubt."""
        own = self._settled(printed, set())
        alike = [
            each
            for each in self._found.get(_key(own), ())
            if each.year.endswith(own.year) or own.year.endswith(each.year)
        ]
        if not alike and own.separator and len(own.year) == 2:  # such as 24-03-05 for 3/5/24
            raise ValueError(f"{own.text} is no date of the prompt, and its year may come first")
        sources = (
            [each for each in alike if each.text == own.text]
            or [each for each in alike if {*each.days.values()} == {*own.days.values()}]
            or [each for each in alike if each.separator or own.separator]
            or [own]
        )
        year = full_year(own.year, last)
        first, *others = sorted({date(year, *day) for one in sources for day in one.days.values()})
        if others:
            raise ValueError(
                f"{sources[0].text} could be {first} or {others[0]}; "
                'pass date_order="DMY" if the day comes first, or "MDY" if the month does'
            )
        return first
