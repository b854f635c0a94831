"""The cache of converted models.

    <cache>/models/v1/<source key>/<revision>/<TYPE>.c3-<hash>.gguf

3 is the version of the converters, and version 2 named its files alike. Version 1 wrote
<TYPE>.c1.gguf, and read fewer files, which is why <revision> does not cover them all and <hash>
does. A projector lies beside its model, as mmproj-<TYPE>.c1.gguf, since its conversion has not
changed.

Users' disks hold this layout, so later releases must keep opening it: a new layout takes a new
folder beside `v1`. A file that has its final name is complete.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from .._host.files import writing
from ._job import Job

_LOCK_POLL_SECONDS = 0.1


def entry_path(key: str, revision: str, type_name: str, inputs_hash: str) -> Path:
    return _root() / key / revision / f"{type_name}.c3-{inputs_hash}.gguf"


def _version_1_beside(entry: Path, type_name: str) -> Path:
    return entry.with_name(f"{type_name}.c1.gguf")


def earlier_beside(entry: Path, type_name: str) -> tuple[int, Path]:
    """The last earlier version that may have made this conversion, and where it would be."""
    second = entry.with_name(entry.name.replace(".c3-", ".c2-"))
    return (2, second) if second.is_file() else (1, _version_1_beside(entry, type_name))


def newest_entry(key: str, type_name: str) -> Path | None:
    """The last conversion of any revision and version, for when the source is out of reach."""
    entries = (_root() / key).glob(f"*/{type_name}.c[123]*.gguf")
    return max(entries, key=lambda path: path.stat().st_mtime, default=None)


def projector_beside(entry: Path, type_name: str) -> Path:
    return _version_1_beside(entry, f"mmproj-{type_name}")


def entries() -> Iterator[tuple[str, str, Path]]:
    """The source key, type and path of each conversion."""
    for path in _root().glob("*/*/*/*.c*.gguf"):
        yield path.parents[1].relative_to(_root()).as_posix(), path.name.partition(".")[0], path


def remove(entry: Path) -> None:
    entry.unlink(missing_ok=True)
    lock = entry.with_suffix(".lock")
    # A lock that is held belongs to a conversion that is under way, and keeps its folders too.
    with suppress(Timeout, PermissionError), FileLock(lock, timeout=0):
        lock.unlink(missing_ok=True)
    with suppress(OSError):
        entry.parent.rmdir()
        entry.parents[1].rmdir()


def fill(entry: Path, write: Callable[[Path], None], job: Job) -> None:
    """Has `write` make the entry, unless another thread or process does so first."""
    entry.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(entry.with_suffix(".lock"))
    while not lock.is_locked:
        job.checkpoint()
        try:
            lock.acquire(timeout=_LOCK_POLL_SECONDS)
        except Timeout:
            continue
    try:
        if not entry.is_file():
            with writing(entry) as draft:
                write(draft)
    finally:
        lock.release()


def _root() -> Path:
    shared = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    cache = os.environ.get("LLAMARUNNER_CACHE") or shared / "llamarunner"
    return Path(os.path.expanduser(cache)).absolute() / "models" / "v1"
