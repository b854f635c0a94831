"""Reads a table as spreadsheets save it.

Nothing is sniffed. The header is the first line that names the prompt's columns, and the delimiter
is the one with which it does.
"""

import csv
from collections.abc import Callable, Iterator
from itertools import islice

from ..._errors import OptionError
from .rows import Row, Template, folded

Lines = Callable[[], Iterator[str]]

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"  # in a table of one column, a comma is text
_MOST_LINES_ABOVE = 50


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


class Table:
    def __init__(self, lines: Lines, name: str, template: Template) -> None:
        self._lines, self._name, self._template = lines, name, template
        self._above, self.delimiter, header = self._find_header()
        self._width = len(header)
        self._splits_at = self.delimiter if len(header) > 1 else _NO_DELIMITER
        # Spreadsheets pad a table with columns that have neither a name nor a value.
        used = {at for _, cells in self._records() for at, cell in enumerate(cells) if cell.strip()}
        self._columns = {
            at: title.strip() or f"column {at + 1}"
            for at, title in enumerate(header)
            if title.strip() or at in used
        }
        self.names = list(self._columns.values())
        titles = list(map(folded, self.names))
        if twice := [title for title in titles if titles.count(title) > 1]:
            raise OptionError(f"{name}, line {self._above + 1}: two columns are named {twice[0]!r}")

    def _find_header(self) -> tuple[int, str, list[str]]:
        wanted, widest = set(self._template.names), list[str]()
        for number, line in enumerate(islice(self._lines(), _MOST_LINES_ABOVE)):
            splits = [(delimiter, _cells(line, delimiter)) for delimiter in _DELIMITERS]
            for delimiter, cells in sorted(splits, key=lambda split: -len(split[1])):
                if wanted <= set(map(folded, cells)):
                    return number, delimiter, cells
                widest = max(widest, list(filter(None, cells)), key=len)
        missing = next(name for name in self._template.names if name not in map(folded, widest))
        raise OptionError(
            f"{self._name} has no column {missing!r}, only {', '.join(widest)!r:.200}; "
            "name yours as in -p '{question}'"
        )

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        lines = islice(self._lines(), self._above + 1, None)
        reader = csv.reader(lines, delimiter=self._splits_at, skipinitialspace=True, strict=True)
        line = self._above + 2
        try:
            for cells in reader:
                if any(cell.strip() for cell in cells):
                    yield line, cells
                line = self._above + 2 + reader.line_num
        except csv.Error as error:
            # After a stray quote, there is no telling where rows begin.
            raise OptionError(
                f"{self._name}, line {line}: not valid CSV ({error}); "
                'put a cell that has quotes in quotes, and double its own: "a ""b"" c"'
            ) from None

    def rows(self) -> Iterator[Row]:
        for line, cells in self._records():
            fields = {name: "".join(cells[at : at + 1]) for at, name in self._columns.items()}
            if len(cells) < max(self._columns) + 1 or any(map(str.strip, cells[self._width :])):
                fault = f"has {len(cells)} cells, and the header {self._width}"
                yield Row(line, fields, fault=fault)
            else:
                yield self._template.row(line, fields)
