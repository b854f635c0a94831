"""Reads a table as spreadsheets save it.

Nothing is sniffed. The header is the first row that names the prompt's columns, and the delimiter
is the one with which it does.
"""

import csv
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from ..._errors import OptionError
from .rows import Row, Template, folded

Lines = Callable[[], Iterator[str]]

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"  # in a table of one column, a comma is text
_MOST_LINES_ABOVE = 50


class _Record(NamedTuple):
    line: int
    last_line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell.strip()]


class Table:
    def __init__(self, lines: Lines, name: str, template: Template) -> None:
        self._lines, self._name, self._template = lines, name, template
        self.delimiter, (line, self._above, header) = self._find_header()
        self._width = len(header)
        self._splits_at = self.delimiter if len(header) > 1 else _NO_DELIMITER
        # Spreadsheets pad a table with columns that have neither a name nor a value.
        used = {at for row in self._records() for at, cell in enumerate(row.cells) if cell.strip()}
        self._columns = {
            at: title.strip() or f"column {at + 1}"
            for at, title in enumerate(header)
            if title.strip() or at in used
        }
        self.names = list(self._columns.values())
        titles = Counter(map(folded, self.names))
        if twice := [title for title, count in titles.items() if count > 1]:
            raise OptionError(f"{name}, line {line}: two columns are named {twice[0]!r}")
        template.bind(self.names)

    def _find_header(self) -> tuple[str, _Record]:
        head = list(islice(self._lines(), 2 * _MOST_LINES_ABOVE))  # a header may span lines
        splits = [
            (delimiter, record)
            for delimiter in _DELIMITERS
            for record in self._parse(head, delimiter, 0, is_strict=False)
            if record.line <= _MOST_LINES_ABOVE
        ]
        splits.sort(key=lambda split: (split[1].line, -len(split[1].cells)))
        for delimiter, record in splits:
            if not self._template.lacking(record.cells):
                self._refuse_rivals(delimiter, record, splits)
                return delimiter, record
        widest = max((each.filled for _, each in splits), key=len, default=[])
        raise OptionError(
            f"{self._name} has no column {self._template.lacking(widest)!r}, "
            f"only {', '.join(widest)!r:.200}; name yours as in -p '{{question}}'"
        )

    def _refuse_rivals(
        self, delimiter: str, header: _Record, splits: list[tuple[str, _Record]]
    ) -> None:
        """A row of data may happen to hold a column's name, and so may a title."""
        width = len(header.filled)
        after = min((each.line for _, each in splits if each.line > header.last_line), default=0)
        for its_delimiter, other in splits:
            if width > 1:
                is_above = its_delimiter == delimiter and other.last_line == header.line - 1
                is_rival = is_above and len(other.filled) >= width
            else:
                is_wider = other.line == after and len(other.filled) > 1
                is_rival = is_wider and not self._template.lacking(other.cells)
            if is_rival:
                raise OptionError(
                    f"{self._name}: the header could be line {header.line}, which has the prompt's "
                    f"names, or line {other.line}; check the names, or delete what is above it"
                )

    def _records(self) -> Iterator[_Record]:
        return self._parse(self._lines(), self._splits_at, self._above, is_strict=True)

    def _parse(
        self, lines: Iterable[str], delimiter: str, above: int, *, is_strict: bool
    ) -> Iterator[_Record]:
        below = islice(lines, above, None)
        reader = csv.reader(below, delimiter=delimiter, skipinitialspace=True, strict=is_strict)
        line = above + 1
        try:
            for cells in reader:
                if any(cell.strip() for cell in cells):
                    yield _Record(line, above + reader.line_num, cells)
                line = above + 1 + reader.line_num
        except csv.Error as error:
            # After a stray quote, there is no telling where rows begin.
            raise OptionError(
                f"{self._name}, line {line}: not valid CSV ({error}); "
                'put a cell that has quotes in quotes, and double its own: "a ""b"" c"'
            ) from None

    def rows(self) -> Iterator[Row]:
        for line, _, cells in self._records():
            fields = {name: "".join(cells[at : at + 1]) for at, name in self._columns.items()}
            if len(cells) < max(self._columns) + 1 or any(map(str.strip, cells[self._width :])):
                fault = f"has {len(cells)} cells, and the header {self._width}"
                yield Row(line, fields, fault=fault)
            else:
                yield self._template.row(line, fields)
