"""Writes a batch's results a row at a time, and finds where an interrupted run ended.

The results are their own record of progress: each starts with its input row, and a run goes on
after the last whole one. Until the batch is done, a small file beside them says which input and
settings they belong to.
"""

import csv
import io
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

from ..._errors import LlamaError, OptionError
from ..._host.access import make_private
from ..._host.descriptors import lock, open_shared
from ..._host.files import PRIVATE, write_atomically
from ..terminal import write_text
from .inputs import TABLE_NAMES, InputFile
from .rows import RESULT_NAMES, carried_name, folded

_PROGRESS_VERSION = 1
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?\d[\d.,]*([eE][+-]?\d+)?%?")
_QUOTED = '"[^"]*"'


def _as_cell(value: str | None) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    text = (value or "").replace("\0", "\ufffd")
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


class _JsonLines:
    header = ""

    def record(self, result: dict[str, Any]) -> str:
        return json.dumps(result, ensure_ascii=False) + "\n"

    def opening(self, carried: dict[str, Any]) -> str:
        return self.record(carried | {"response": None}).removesuffix("null}\n")

    def records(self, file: IO[bytes]) -> Iterator[bytes]:
        return iter(file)

    def is_whole(self, record: bytes) -> bool:
        with suppress(ValueError, RecursionError):
            return bool(json.loads(record))
        return False

    def is_cut_short(self, record: bytes) -> bool:
        """Whether a row is only unfinished, and not damaged by another row on its line."""
        text = record.decode(errors="replace")
        with suppress(ValueError, RecursionError):
            return json.JSONDecoder().raw_decode(text)[1] == len(text)
        return True

    def has_failed(self, record: bytes) -> bool:
        return not record.rstrip().endswith(b'"error": null}')


class _Csv:
    def __init__(self, names: list[str], delimiter: str) -> None:
        self._delimiter = delimiter
        cell, others = (
            f"(?:(?:{_QUOTED})+{re.escape(delimiter)})",
            len(names) + len(RESULT_NAMES) - 1,
        )
        self._whole = re.compile(f"\ufeff?{cell}{{{others}}}(?:{_QUOTED})+\r?\n")
        self._cut_short = re.compile(f'{cell}{{0,{others}}}(?:{_QUOTED})*(?:"[^"]*)?')
        carried = [carried_name(each, names, folded) for each in names]
        self.header = self._line([*carried, *RESULT_NAMES])

    def _line(self, values: Iterable[str | None]) -> str:
        text = io.StringIO()
        writer = csv.writer(text, delimiter=self._delimiter, quoting=csv.QUOTE_ALL)
        writer.writerow(map(_as_cell, values))
        return text.getvalue()

    def record(self, result: dict[str, Any]) -> str:
        return self._line(result.values())

    def opening(self, carried: dict[str, Any]) -> str:
        return self.record(carried).removesuffix("\r\n") + self._delimiter

    def records(self, file: IO[bytes]) -> Iterator[bytes]:
        """Every cell is quoted, so a line feed after an even number of quotes ends a row."""
        record, quotes = bytearray(), 0
        for line in file:
            record += line
            quotes += line.count(b'"')
            if quotes % 2 == 0 and line.endswith(b"\n"):
                yield bytes(record)
                record.clear()
        if record:
            yield bytes(record)

    def is_whole(self, record: bytes) -> bool:
        return bool(self._whole.fullmatch(record.decode(errors="replace")))

    def is_cut_short(self, record: bytes) -> bool:
        """Whether a row is only unfinished, and not run into later rows by a lost quote."""
        return bool(self._cut_short.fullmatch(record.decode(errors="replace")))

    def has_failed(self, record: bytes) -> bool:
        return not record.rstrip().endswith(f'{self._delimiter}""'.encode())


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


class Output:
    def __init__(self, form: _JsonLines | _Csv, file: IO[bytes] | None) -> None:
        self._form, self._file = form, file
        self.is_file = file is not None
        self.rows = self.failures = self.size = 0
        # Without a byte order mark, Excel does not read UTF-8.
        self._header = "\ufeff" + form.header if file and form.header else form.header

    def resume(self, file: IO[bytes], source: InputFile) -> None:
        """Checks that the file holds the first rows' results, and cuts off a half-written one."""
        file.seek(0)
        records = self._form.records(file)
        if self._header:
            header = next(records, b"")
            if header.endswith(b"\n") and self._form.is_whole(header) and b'"error"' in header:
                self._header, self.size = "", len(header)
            elif not _encoded(self._header).startswith(header.rstrip(b"\0")):
                raise self._edited(file, "its header")
        rows = source.rows()
        for record in records:
            if (row := next(rows, None)) is None:
                raise self._edited(file, f"row {self.rows + 1:,}")
            opening = _encoded(self._form.opening(source.carried(row)))
            # An editor may add a line feed, and a power cut zeros.
            written = record.rstrip(b"\0\r\n")
            is_whole = record.endswith(b"\n") and self._form.is_whole(record)
            is_sound = is_whole or (self._form.is_cut_short(written) and not next(records, None))
            if not (is_sound and opening.startswith(written[: len(opening)])):
                raise self._edited(file, f"row {self.rows + 1:,}")
            if is_whole:
                self._count(record)
                self.size += len(record)
        file.truncate(self.size)

    def _edited(self, file: IO[bytes], place: str) -> OptionError:
        return OptionError(
            f"{file.name} was edited: {place} does not match the input; undo the edit, or delete "
            "everything from there on, which is then answered again"
        )

    def _count(self, record: bytes) -> None:
        self.rows += 1
        self.failures += self._form.has_failed(record)

    def add(self, result: dict[str, Any]) -> None:
        record = _encoded(self._form.record(result))
        data, self._header = self._header.encode() + record, ""
        if self._file:
            self._file.write(data)
            self._file.flush()
            self.size += len(data)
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
    is_new = not os.path.lexists(path)
    with open(path, "a+b", opener=partial(open_shared, mode=PRIVATE)) as file, ExitStack() as undo:

        def discard(made: Path) -> None:
            if not os.fstat(file.fileno()).st_size:  # there is nothing to go on from
                made.unlink(missing_ok=True)

        try:
            lock(file.fileno())
        except BlockingIOError:
            raise LlamaError(f"another batch is writing {path}") from None
        if is_new:
            undo.callback(discard, path)
        output = Output(form, file)
        if os.fstat(file.fileno()).st_size:
            _require_same_batch(path, progress, expected)
            output.resume(file, source)
        else:
            text = json.dumps(expected) + "\n"
            write_atomically(progress, text.encode(), signature=b'{"version": 1, "input"')
            undo.callback(discard, progress)
        make_private(path)
        yield output
        os.fsync(file.fileno())
        status = os.fstat(file.fileno())
        is_in_place = status.st_nlink and path.exists() and os.path.samestat(status, path.stat())
        if not is_in_place or status.st_size != output.size:
            raise LlamaError(f"{path} was changed or moved while it was written; run this again")
        progress.unlink(missing_ok=True)
