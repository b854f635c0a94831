"""Checks and tidies the place where a model is written."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .._errors import ModelError, OptionError
from .._files import draft_prefix
from ._names import path_text


def check_destination(destination: str | os.PathLike[str]) -> Path:
    path = Path(path_text(destination, "destination")).absolute()
    # Renaming over a device or a pipe would replace it.
    if os.path.exists(path) and not os.path.isfile(path):
        raise OptionError(f"destination: {path} is not a regular file; name the GGUF to write")
    if not os.path.isdir(path.parent):
        raise OptionError(f"destination: no such folder: {path.parent}")
    return path


def refuse_overwriting(destination: Path, inputs: Iterable[Path]) -> None:
    if os.path.exists(destination) and any(destination.samefile(path) for path in inputs):
        raise OptionError(f"destination: {destination} is the source; write to another file")


def remove_leftovers(destination: Path) -> None:
    """Deletes the drafts of killed writers. Nobody else may be writing `destination`."""
    for path in destination.parent.iterdir():
        if path.name.startswith(draft_prefix(destination)):
            shutil.rmtree(path, ignore_errors=True)


@contextmanager
def reporting_os_errors(action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        where = f": {error.filename}" if error.filename else ""
        raise ModelError(f"cannot {action}: {error.strerror or error}{where}") from error
