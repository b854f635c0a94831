"""Reads a batch's file a row at a time, after checking all of it once."""

import csv
import hashlib
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any

from ..._errors import OptionError
from ..._fields.decoding import MAX_LINE_CHARACTERS, parse_json_line, text_lines
from ..._host.descriptors import open_shared
from .rows import Row, Template, carried_name
from .tables import Table

_JSON_NAMES = (".jsonl", ".ndjson", ".json")
TABLE_NAMES = (".csv", ".tsv")


class InputFile:
    def __init__(self, file: IO[bytes], name: str, template: Template) -> None:
        self._file, self.name, self._template = file, name, template
        digest, first = hashlib.sha256(), ""
        for line in self._lines():
            digest.update(line.encode())
            first = first or line.strip()
        self.digest = digest.hexdigest()
        is_named = name.lower().endswith(_JSON_NAMES + TABLE_NAMES)
        is_json = name.lower().endswith(_JSON_NAMES) if is_named else first.startswith(("{", "["))
        if is_json and first.startswith("["):
            raise OptionError(f"{name} is a JSON list; give one row a line, as jq -c '.[]' does")
        self.table = Table(self._lines, name, template) if first and not is_json else None
        self.holds_requests = False
        if is_json and template.has_other_braces:
            template.bind(name for row in self._json_objects() for name in row.fields)
        self.count, first_fault, has_good_row = 0, None, False
        for row in self.rows():
            self.count += 1
            first_fault = first_fault or f"line {row.line}: {row.fault}"
            has_good_row |= row.fault is None
            self.holds_requests |= is_json and row.fields.keys() >= {"custom_id", "body"}
        if not self.count:
            raise OptionError(f"{name} has no rows")
        if not has_good_row and not self.holds_requests:
            raise OptionError(f"{name} has no row that can be used; {first_fault}")

    def _lines(self) -> Iterator[str]:
        return text_lines(self._file, self.name)

    def _json_row(self, number: int, line: str) -> Row:
        try:
            value = parse_json_line(line)
        except ValueError as error:
            return Row(number, {}, fault=f"not a line of JSON: {error}")
        fields = {"prompt": value} if isinstance(value, str) else value
        if not isinstance(fields, dict):
            return Row(number, {}, fault='expected one object a line, such as {"prompt": "Hello"}')
        return Row(number, fields)

    def _json_objects(self) -> Iterator[Row]:
        numbered = enumerate(self._lines(), 1)
        return (self._json_row(number, line) for number, line in numbered if line.strip())

    def rows(self) -> Iterator[Row]:
        if self.table:
            return self.table.rows()
        return (
            row if row.fault or self.holds_requests else self._template.row(row.line, row.fields)
            for row in self._json_objects()
        )

    def carried(self, row: Row) -> dict[str, Any]:
        """What a row's result starts with."""
        if self.holds_requests:
            return {"id": f"batch_req_{row.line}", "custom_id": row.fields.get("custom_id")}
        return {carried_name(name, row.fields): value for name, value in row.fields.items()}


@contextmanager
def open_input(path: str, template: Template) -> Iterator[InputFile]:
    """It reads a copy, which a pipe cannot use up and an editor cannot change midway."""
    csv.field_size_limit(MAX_LINE_CHARACTERS)
    with ExitStack() as stack:
        if path == "-" and (sys.stdin is None or sys.stdin.isatty()):
            raise OptionError("no rows: give a FILE, or pipe one in")
        given = (
            sys.stdin.buffer
            if path == "-"
            else stack.enter_context(open(os.path.expanduser(path), "rb", opener=open_shared))
        )
        copy = stack.enter_context(tempfile.TemporaryFile())
        shutil.copyfileobj(given, copy)
        yield InputFile(copy, "stdin" if path == "-" else path, template)
