"""Writes a file so that it appears whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from typing_extensions import Buffer

from ._errors import OptionError


def draft_prefix(destination: Path) -> str:
    return f".{destination.name[:48]}.partial-"


@contextmanager
def writing(destination: Path) -> Iterator[Path]:
    """Yields a path to write, which replaces `destination` if the block succeeds.

    The path is alone in a scratch folder, which the block may use for other files.
    """
    prefix = draft_prefix(destination)
    with tempfile.TemporaryDirectory(prefix=prefix, dir=destination.parent) as folder:
        draft = Path(folder, "draft" + destination.suffix[:16])
        yield draft
        # Otherwise a power cut could leave the final name on an incomplete file.
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(destination)


def write_atomically(path: str | os.PathLike[str], data: Buffer) -> None:
    destination = Path(path).expanduser().resolve()
    # Renaming over a device or a pipe would replace it.
    if destination.exists() and not destination.is_file():
        raise OptionError(f"path: {destination} is not a regular file")
    with writing(destination) as draft:
        draft.write_bytes(data)
