"""Writing to people and to pipes. A model's text is data: a terminal must show it, not obey it."""

import logging
import os
import sys
from typing import TextIO

import typer

from .._host.pipes import write_at_once

CLOSED_PIPE = 141  # what a shell reports for a program that SIGPIPE ended

_CONTROLS = [*range(0x20), *range(0x7F, 0xA0)]
_ESCAPED = {code: f"\\x{code:02x}" for code in _CONTROLS}
_IN_PROSE = _ESCAPED | {ord("\n"): "\n", ord("\t"): "\t", ord("\r"): ""}
_IN_A_LINE = _ESCAPED | {ord("\n"): "\\n", ord("\t"): "\\t", ord("\r"): "\\r"}


def one_line(text: str) -> str:
    """The text with every control character spelled out."""
    return text.translate(_IN_A_LINE)


def is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty()


def write(text: str) -> None:
    """Writes trusted text to stdout at once: as a terminal can show it, and otherwise as UTF-8."""
    if sys.stdout is None:
        raise typer.Exit(CLOSED_PIPE)
    if sys.stdout.isatty():
        data = text.encode(sys.stdout.encoding, "replace")
    else:
        data = text.encode("utf-8", "surrogateescape")  # a path keeps its bytes
    # Unbuffered, so that nothing is left to fail again at exit.
    try:
        write_at_once(sys.stdout, data)
    except (BrokenPipeError, ConnectionResetError):
        raise typer.Exit(CLOSED_PIPE) from None
    except OSError as error:
        raise OSError(error.errno, error.strerror, "stdout") from None


def write_text(text: str, *, dim: bool = False) -> None:
    """Writes anybody's text: exactly to a pipe or file, and without escapes to a terminal."""
    if text and is_terminal(sys.stdout):
        text = text.translate(_IN_PROSE)
        if dim and os.environ.get("TERM") != "dumb" and not os.environ.get("NO_COLOR"):
            text = f"\x1b[2m{text}\x1b[0m"
    write(text)


def note(message: str) -> None:
    """One line on stderr."""
    if sys.stderr is not None:
        print(one_line(" ".join(message.strip().split("\n"))), file=sys.stderr, flush=True)


def report(kind: str, message: object) -> None:
    note(f"llamarunner: {kind}: {message}")


class LogLines(logging.Handler):
    """Logs to stderr. A line may quote a model's metadata, or a client's request."""

    def emit(self, record: logging.LogRecord) -> None:
        note(self.format(record))
