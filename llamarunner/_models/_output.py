"""Checks the place where a model is written."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .._errors import ModelError, refusal
from .._host.files import holds_something_else
from ._names import path_text


def check_destination(destination: str | os.PathLike[str]) -> Path:
    path = Path(path_text(destination, "destination")).absolute()
    # Renaming over a device or a pipe would replace it.
    if os.path.exists(path) and not os.path.isfile(path):
        raise refusal("destination", f"{path} is not a regular file; name the GGUF to write")
    if not os.path.isdir(path.parent):
        raise refusal("destination", f"no such folder: {path.parent}")
    return path


def refuse_overwriting(destination: Path, inputs: Iterable[Path]) -> None:
    if os.path.exists(destination) and any(destination.samefile(path) for path in inputs):
        raise refusal("destination", f"{destination} is the source; write to another file")
    if holds_something_else(destination, b"GGUF"):
        reason = "exists, and is not a GGUF file; remove it, or write to another file"
        raise refusal("destination", f"{destination} {reason}")


@contextmanager
def reporting_os_errors(action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        where = f": {error.filename}" if error.filename else ""
        raise ModelError(f"cannot {action}: {error.strerror or error}{where}") from error
