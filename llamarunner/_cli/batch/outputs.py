"""Writes a batch's results a row at a time, and finds where an interrupted run ended.

The results are their own record of progress: a run goes on after the last whole row. Until the
batch is done, a small file beside them says which input and settings they belong to.
"""

import csv
import fcntl
import io
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from ..._errors import LlamaError, OptionError
from ..._files import write_atomically
from ..terminal import write_text
from .inputs import TABLE_NAMES, InputFile
from .rows import RESULT_NAMES, carried_name

_PROGRESS_VERSION = 1
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?\d[\d.,]*([eE][+-]?\d+)?%?")


def _as_cell(value: str | None) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    text = (value or "").replace("\0", "\ufffd")
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


class _JsonLines:
    header = ""

    def record(self, result: dict[str, Any]) -> str:
        return json.dumps(result, ensure_ascii=False) + "\n"

    def records(self, file: IO[bytes]) -> Iterator[bytes]:
        return (line for line in file if line.endswith(b"\n"))

    def has_failed(self, record: bytes) -> bool:
        return not record.endswith(b'"error": null}\n')


class _Csv:
    def __init__(self, names: list[str], delimiter: str) -> None:
        self._delimiter = delimiter
        columns = dict.fromkeys(names)
        self.header = self._line([*(carried_name(each, columns) for each in names), *RESULT_NAMES])

    def _line(self, values: Iterable[str | None]) -> str:
        text = io.StringIO()
        writer = csv.writer(text, delimiter=self._delimiter, quoting=csv.QUOTE_ALL)
        writer.writerow(map(_as_cell, values))
        return text.getvalue()

    def record(self, result: dict[str, Any]) -> str:
        return self._line(result.values())

    def records(self, file: IO[bytes]) -> Iterator[bytes]:
        """Every cell is quoted, so a line feed after an even number of quotes ends a row."""
        record, quotes = bytearray(), 0
        for line in file:
            record += line
            quotes += line.count(b'"')
            if quotes % 2 == 0 and line.endswith(b"\n"):
                yield bytes(record)
                record.clear()

    def has_failed(self, record: bytes) -> bool:
        return not record.endswith(f'{self._delimiter}""\r\n'.encode())


class Output:
    def __init__(self, form: _JsonLines | _Csv, file: IO[bytes] | None) -> None:
        self._form, self._file = form, file
        self.is_file = file is not None
        self.rows = self.failures = 0
        self._header = form.header
        if file:
            self._resume(file)

    def _resume(self, file: IO[bytes]) -> None:
        file.seek(0)
        records = self._form.records(file)
        end = len(next(records, b"")) if self._header else 0
        # Without a byte order mark, Excel does not read UTF-8.
        self._header = "\ufeff" + self._header if self._header and not end else ""
        for record in records:
            self._count(record)
            end += len(record)
        file.truncate(end)

    def _count(self, record: bytes) -> None:
        self.rows += 1
        self.failures += self._form.has_failed(record)

    def add(self, result: dict[str, Any]) -> None:
        record = self._form.record(result).encode(errors="backslashreplace")
        data, self._header = self._header.encode() + record, ""
        if self._file:
            self._file.write(data)
            self._file.flush()
        else:
            write_text(data.decode())
        self._count(record)


def _form_for(path: str | None, source: InputFile) -> _JsonLines | _Csv:
    suffix = Path(path or "").suffix.lower()
    if suffix in TABLE_NAMES and not source.table:
        raise OptionError(f"{source.name} is JSON lines, and so are its results; not {suffix}")
    if not source.table or suffix in (".jsonl", ".ndjson", ".json"):
        return _JsonLines()
    # The input's delimiter is the one that its owner's spreadsheet expects.
    delimiter = source.table.delimiter
    if suffix in TABLE_NAMES and (delimiter == "\t") != (suffix == ".tsv"):
        delimiter = "\t" if suffix == ".tsv" else ","
    return _Csv(source.table.names, delimiter)


def _require_same_batch(path: Path, progress: Path, expected: dict[str, Any]) -> None:
    if not progress.exists():
        raise OptionError(f"{path} exists, and is not an unfinished batch; remove it or rename it")
    recorded: Any = None
    with suppress(ValueError):
        recorded = json.loads(progress.read_bytes())
    if not isinstance(recorded, dict) or recorded.get("version") != _PROGRESS_VERSION:
        raise OptionError(f"{progress} is damaged, or from a later version of llamarunner")
    for key, what in (("input", "other rows"), ("settings", "another model, prompt or flags")):
        if recorded.get(key) != expected[key]:
            raise OptionError(f"{path} was begun with {what}; go on with those, or remove it")


@contextmanager
def open_output(name: str | None, source: InputFile, settings: str) -> Iterator[Output]:
    form = _form_for(name, source)
    if name is None or name == "-":
        yield Output(form, None)
        return
    path = Path(name).expanduser()
    if path.exists() and not path.is_file():
        raise OptionError(f"{path} is not a regular file; leave out -o to write to stdout")
    progress = path.with_name(f"{path.name}.progress")
    expected = {"version": _PROGRESS_VERSION, "input": source.digest, "settings": settings}
    with path.open("a+b") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise LlamaError(f"another batch is writing {path}") from None
        if os.fstat(file.fileno()).st_size:
            _require_same_batch(path, progress, expected)
        else:
            write_atomically(progress, json.dumps(expected).encode() + b"\n")
        try:
            yield Output(form, file)
        except BaseException:
            if not os.fstat(file.fileno()).st_size:  # there is nothing to go on from
                path.unlink()
                progress.unlink()
            raise
        os.fsync(file.fileno())
        progress.unlink()
