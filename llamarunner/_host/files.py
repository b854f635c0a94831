"""Writes a file so that it appears whole or not at all."""

import errno
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from typing_extensions import Buffer

from .._errors import refusal
from .descriptors import lock

PRIVATE = 0o600

_SCRATCH_FOLDERS = ".*.llamarunner.partial-????????"
_in_use: set[str] = set()


@contextmanager
def _locked(folder: str | Path) -> Iterator[None]:
    """The lock ends with its process, however that ends. Raises `BlockingIOError` if it is held."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        lock(descriptor)
        yield
    finally:
        os.close(descriptor)


def _remove_abandoned_drafts(parent: Path) -> None:
    for folder in parent.glob(_SCRATCH_FOLDERS):
        with suppress(OSError):
            # An empty one may be so new that its writer has yet to lock it.
            if any(folder.iterdir()):
                with _locked(folder):
                    shutil.rmtree(folder)


def _keep_access(destination: Path, draft: Path, widest: int) -> None:
    with suppress(FileNotFoundError):
        old = destination.stat()
        with suppress(OSError):  # only root may give a file away
            os.chown(draft, old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
        with suppress(PermissionError):  # some file systems have no modes
            draft.chmod(stat.S_IMODE(old.st_mode) & widest)


@contextmanager
def writing(destination: Path, widest_mode: int = 0o7777) -> Iterator[Path]:
    """Yields a path to write, which replaces `destination` if the block succeeds.

    It takes over the old file's mode, as far as `widest_mode` allows.
    The path is alone in a private scratch folder, which the block may use for other files. The
    folders that killed writers left beside `destination` are removed first.
    """
    _remove_abandoned_drafts(destination.parent)
    prefix = f".{destination.name[:48]}.llamarunner.partial-"
    with ExitStack() as stack:
        folder = stack.enter_context(TemporaryDirectory(prefix=prefix, dir=destination.parent))
        _in_use.add(folder)
        stack.callback(_in_use.discard, folder)
        with suppress(OSError):  # where there are no locks, nothing is removed either
            stack.enter_context(_locked(folder))
        draft = Path(folder, "draft" + destination.suffix[:16])
        yield draft
        # Otherwise a power cut could leave the final name on an incomplete file.
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        _keep_access(destination, draft, widest_mode)
        draft.replace(destination)


def discard_drafts() -> None:
    """For a process that is about to end while another of its threads still writes."""
    for folder in _in_use.copy():
        shutil.rmtree(folder, ignore_errors=True)


def is_private(status: os.stat_result) -> bool:
    """Whether it is a plain file that no other user can have written."""
    is_own = status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    return is_own and stat.S_ISREG(status.st_mode)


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
