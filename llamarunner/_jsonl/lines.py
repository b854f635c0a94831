"""Cuts input into lines of text, whatever its encoding and line ends, with a bounded buffer."""

import codecs
import io
from typing import NamedTuple

from .._fields.decoding import MAX_LINE_CHARACTERS, encoding_of


class Line(NamedTuple):
    number: int
    text: str | None
    """None if it is too long. Bytes that are not UTF-8 show as lone surrogates."""


class LineReader:
    def __init__(self, limit: int = MAX_LINE_CHARACTERS) -> None:
        self._limit = limit
        self._opening = b""
        self._decoder: io.IncrementalNewlineDecoder | None = None
        self._parts: list[str] = []
        self._length = 0
        self._number = 1

    def feed(self, data: bytes) -> list[Line]:
        """The lines that `data` completes, without the blank ones. No data ends the input."""
        *whole, partial = (self._decode(data) + ("" if data else "\n")).split("\n")
        lines = []
        for part in whole:
            lines += self._extend(part)
            # Files that were joined each bring their byte order mark.
            if text := "".join(self._parts).lstrip("\ufeff").rstrip():
                lines.append(Line(self._number, text))
            self._parts, self._length = [], 0
            self._number += 1
        return lines + self._extend(partial)

    def _extend(self, part: str) -> list[Line]:
        """Reports a long line as soon as it passes the limit, and drops the rest of it."""
        if self._length > self._limit:
            return []
        self._length += len(part)
        self._parts.append(part)
        if self._length <= self._limit:
            return []
        self._parts.clear()
        return [Line(self._number, None)]

    def _decode(self, data: bytes) -> str:
        is_final = not data
        if self._decoder is None:
            data = self._opening = self._opening + data
            is_plain = len(data) > 1 and data.isascii() and b"\0" not in data
            if len(data) < 4 and not is_plain and not is_final:
                return ""
            encoding = encoding_of(data)
            errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
            decoder = codecs.getincrementaldecoder(encoding)(errors)
            self._decoder, self._opening = io.IncrementalNewlineDecoder(decoder, True), b""
        return self._decoder.decode(data, is_final)
