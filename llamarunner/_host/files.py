"""Writes a file so that it appears whole or not at all."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from typing_extensions import Buffer

from .._errors import refusal
from .access import holding, remove_unless_held, replace, take_over_access, with_room

PRIVATE = 0o600

_SCRATCH_FOLDERS = ".*.llamarunner.partial-????????"
_in_use: set[str] = set()


def _remove_abandoned_drafts(parent: Path) -> None:
    for folder in parent.glob(_SCRATCH_FOLDERS):
        with suppress(OSError):
            # An empty one may be so new that its writer has yet to lock it.
            if any(folder.iterdir()):
                remove_unless_held(folder)


@contextmanager
def writing(destination: Path, widest_mode: int = 0o7777) -> Iterator[Path]:
    """Yields a path to write, which replaces `destination` if the block succeeds.

    It takes over the old file's mode, as far as `widest_mode` allows.
    The path is alone in a private scratch folder, which the block may use for other files. The
    folders that killed writers left beside `destination` are removed first.
    """
    parent = with_room(destination.parent)
    _remove_abandoned_drafts(parent)
    prefix = f".{destination.name[:48]}.llamarunner.partial-"
    with ExitStack() as stack:
        folder = stack.enter_context(TemporaryDirectory(prefix=prefix, dir=parent))
        _in_use.add(folder)
        stack.callback(_in_use.discard, folder)
        with suppress(OSError):  # where there are no locks, nothing is removed either
            stack.enter_context(holding(Path(folder)))
        draft = Path(folder, "draft" + destination.suffix[:16])
        yield draft
        # Otherwise a power cut could leave the final name on an incomplete file.
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        take_over_access(destination, draft, widest_mode)
        replace(draft, destination)


def discard_drafts() -> None:
    """For a process that is about to end while another of its threads still writes."""
    for folder in _in_use.copy():
        shutil.rmtree(folder, ignore_errors=True)


def link_or_copy(target: Path, path: Path) -> None:
    """Windows lets few users make symbolic links, and some disks have no links at all."""
    for link in (os.symlink, os.link):
        with suppress(OSError):
            link(target.resolve(), path)
            return
    shutil.copyfile(target, path)


def holds_something_else(path: Path, signature: bytes) -> bool:
    """Whether there is a file that is not empty, and does not start as files of our kind do."""
    if not os.path.isfile(path):
        return False
    with path.open("rb") as file:
        return not signature.startswith(file.read(len(signature)))


def write_atomically(
    path: str | os.PathLike[str], data: Buffer, *, signature: bytes = b"", mode: int = PRIVATE
) -> None:
    """Replaces only a file that starts with `signature`. The result allows no more than `mode`."""
    destination = Path(path).expanduser().resolve()
    # Renaming over a device or a pipe would replace it.
    if destination.exists() and not destination.is_file():
        raise refusal("path", f"{destination} is not a regular file")
    if signature and holds_something_else(destination, signature):
        reason = "a file of another kind has this name; remove it, or choose another name"
        raise FileExistsError(errno.EEXIST, reason, str(destination))
    with writing(destination, mode) as draft:
        draft.touch(mode)
        draft.write_bytes(data)
