import os
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..descriptors import lock

assert sys.platform != "win32"


@contextmanager
def holding(folder: Path) -> Iterator[None]:
    """Marks a folder as in use, until this process ends at the latest. Raises `OSError`."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        lock(descriptor)
        yield
    finally:
        os.close(descriptor)


def remove_unless_held(folder: Path) -> None:
    """Raises `OSError` if it is held."""
    with holding(folder):
        shutil.rmtree(folder)


def take_over_access(old: Path, new: Path, widest_mode: int) -> None:
    """Gives `new` the owner and mode of `old`, if that exists, as far as `widest_mode` allows."""
    with suppress(FileNotFoundError):
        status = old.stat()
        with suppress(OSError):  # only root may give a file away
            os.chown(new, status.st_uid if os.geteuid() == 0 else -1, status.st_gid)
        with suppress(PermissionError):  # some file systems have no modes
            new.chmod(stat.S_IMODE(status.st_mode) & widest_mode)


def make_private(path: Path) -> None:
    """Only its owner may then open the file, unless it is another's or its disk has no modes."""
    with suppress(PermissionError):
        path.chmod(0o600)


def is_private(path: Path, status: os.stat_result) -> bool:
    """Whether it is a plain file that no other user can have written."""
    is_own = status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    return is_own and stat.S_ISREG(status.st_mode)


def replace(new: Path, old: Path) -> None:
    """Gives `new` the name of `old` in one step."""
    new.replace(old)


def with_room(folder: Path) -> Path:
    """The same folder, named so that paths within it may be long."""
    return folder


def is_device_name(name: str) -> bool:
    """Whether a file of this name would be a device, in whichever folder."""
    return False
