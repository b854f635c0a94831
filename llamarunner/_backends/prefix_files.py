"""The prompt cache's folder: saved states, each named by a hash of its group and its tokens.

A *group* stands for all that a state's bytes depend on, and for the cache scope. A file appears
whole or not at all and never changes, so processes need no lock. Its time says when it was used.
"""

import hashlib
import os
import re
import struct
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from typing_extensions import Buffer

from .._errors import refusal
from .._host.access import is_private
from .._host.files import write_atomically

_NAME = re.compile(r"[0-9a-f]{32}-[0-9a-f]{32}\.state")
_HEADER = struct.Struct("<12xI32x")  # the count of tokens: see docs/state.md
TOKEN_BYTES = 4
_MOST_FILES = 1024  # a lookup lists them all
_MOST_TOKENS = 2**24


class Prefix(NamedTuple):
    name: str
    tokens: bytes
    """As int32, which are quick to compare."""

    @classmethod
    def of(cls, group: str, tokens: bytes) -> "Prefix":
        return cls(f"{group}-{digest(tokens)}.state", tokens)


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


class PrefixFiles:
    def __init__(self, folder: Path, most_bytes: int) -> None:
        self.folder = folder
        self.most_bytes = most_bytes
        self._known: dict[str, Prefix] = {}

    def create(self) -> None:
        try:
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
        except OSError as error:
            reason = f"{self.folder} cannot be made a folder: {error.strerror}"
            raise refusal("prompt_cache", reason) from error
        if not os.access(self.folder, os.R_OK | os.W_OK | os.X_OK):
            raise refusal("prompt_cache", f"{self.folder} cannot be written")

    def _files(self) -> dict[str, os.stat_result]:
        """Whatever else the folder holds is left alone, and so is what another user put there."""
        found = {}
        with suppress(FileNotFoundError):
            for name in filter(_NAME.fullmatch, os.listdir(self.folder)):
                with suppress(FileNotFoundError):
                    if is_private(path := self.folder / name, status := path.lstat()):
                        found[name] = status
        return found

    def _read(self, name: str) -> Prefix | None:
        with suppress(FileNotFoundError, struct.error), (self.folder / name).open("rb") as file:
            (count,) = _HEADER.unpack(file.read(_HEADER.size))
            tokens = file.read(min(count, _MOST_TOKENS) * TOKEN_BYTES)
            if (prefix := Prefix.of(name.partition("-")[0], tokens)).name == name:
                return prefix
        self.remove(name)
        return None

    def in_group(self, group: str) -> list[Prefix]:
        names = self._files()
        self._known = {name: each for name, each in self._known.items() if name in names}
        for name in names.keys() - self._known.keys():
            if name.startswith(group) and (prefix := self._read(name)):
                self._known[name] = prefix
        return [each for name, each in self._known.items() if name.startswith(group)]

    def touch(self, name: str) -> None:
        with suppress(FileNotFoundError):
            os.utime(self.folder / name)

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError, PermissionError):  # it may be open in another process
            (self.folder / name).unlink()

    def _shrink(self, most_bytes: int) -> None:
        files = sorted(self._files().items(), key=lambda each: -each[1].st_mtime_ns)
        total = sum(status.st_size for _, status in files)
        while files and (total > most_bytes or len(files) > _MOST_FILES):
            name, status = files.pop()
            self.remove(name)
            total -= status.st_size

    def write(self, name: str, state: Buffer) -> None:
        if (size := memoryview(state).nbytes) > self.most_bytes:
            return
        self.create()
        self._shrink(self.most_bytes - size)
        write_atomically(self.folder / name, state)
        self._shrink(self.most_bytes)  # another process may have written meanwhile
