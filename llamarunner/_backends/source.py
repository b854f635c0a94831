"""Turns every form of binary input into descriptors that the engine can map."""

import contextlib
import io
import os
import re
import stat
import tempfile
from collections.abc import Iterable
from typing import IO, Any

from typing_extensions import Buffer

from .._errors import ModelError, OptionError, refusal
from .._host.descriptors import blocks_at, new_unnamed_file, open_shared, reopen_to_read, seal

ModelSource = Buffer | IO[bytes] | int | str | os.PathLike[str]

_COPY_BLOCK = 16 * 2**20
_MAP_ALIGNMENT = 32
_SPLIT_NAME = re.compile(r"(.*)-\d{5}-of-(\d{5})(\.gguf)", re.IGNORECASE | re.DOTALL)


class OpenedSource:
    """Owns its descriptors. `data` stands in for them where memory cannot be given one."""

    def __init__(self, name: str) -> None:
        self.name = name.encode(errors="replace").decode()
        self.descriptors: list[int] = []
        self.offset = 0
        self.data: bytes | None = None
        self.is_shared = False  # with the caller, whose descriptor it duplicates

    def close(self) -> None:
        while self.descriptors:
            os.close(self.descriptors.pop())

    __del__ = close


def _from_blocks(name: str, blocks: Iterable[Buffer]) -> OpenedSource:
    source = OpenedSource(name)
    rest = iter(blocks)
    first = memoryview(next(rest, b""))
    first = first.cast("B") if first.nbytes else memoryview(b"")
    is_gguf = b"GGUF".startswith(first[:4])
    if (descriptor := new_unnamed_file(is_for_the_engine=is_gguf)) is None:
        source.data = b"".join([first, *rest])
        return source
    source.descriptors.append(descriptor)
    with open(descriptor, "wb", closefd=False) as file:
        file.write(first)
        file.writelines(rest)
    seal(descriptor)
    return source


def _from_descriptor(name: str, descriptor: int, position: int | None = None) -> OpenedSource:
    mode = os.fstat(descriptor).st_mode
    if stat.S_ISDIR(mode):
        raise ModelError(f"{name} is a folder; load() can find or convert the model in it")
    if stat.S_ISCHR(mode):
        raise ModelError(f"{name} is a device, not a file")
    if not stat.S_ISREG(mode):
        with open(descriptor, "rb", buffering=0, closefd=False):  # which makes it binary
            return _from_blocks(name, iter(lambda: os.read(descriptor, _COPY_BLOCK), b""))
    if position is None:
        position = os.lseek(descriptor, 0, os.SEEK_CUR)
    # A model inside a larger file starts at the position. Otherwise the whole file is meant.
    offset = position if next(blocks_at(descriptor, position, 4), b"") == b"GGUF" else 0
    if offset % _MAP_ALIGNMENT:
        return _from_blocks(name, blocks_at(descriptor, offset, _COPY_BLOCK))
    source = OpenedSource(name)
    source.descriptors.append(os.dup(descriptor))
    source.offset = offset
    source.is_shared = True
    return source


def _from_path(path: str) -> OpenedSource:
    path = os.path.expanduser(path)
    parts = [path]
    if split := _SPLIT_NAME.fullmatch(path):
        stem, count, suffix = split.groups()
        parts = [f"{stem}-{n + 1:05}-of-{count}{suffix}" for n in range(int(count))] or parts
    with open(parts[0], "rb", buffering=0, opener=open_shared) as first:
        source = _from_descriptor(path, first.fileno())
    source.is_shared = False
    for part in parts[1:]:
        source.descriptors.append(open_shared(part, os.O_RDONLY))
    return source


def _from_file(file: Any) -> OpenedSource:
    given_name = getattr(file, "name", None)
    name = given_name if isinstance(given_name, str) and given_name else "the file object"
    if isinstance(file, tempfile._TemporaryFileWrapper):  # noqa: SLF001
        file = file.file
    if isinstance(file, io.TextIOBase):
        raise refusal("model", f"{name} is open as text; open it with 'rb'")
    if isinstance(file, io.BytesIO):
        position, whole = file.tell(), file.getbuffer()
        is_embedded = bytes(whole[position : position + 4]) == b"GGUF"
        return _from_blocks(name, [whole[position:] if is_embedded else whole])
    # A wrapper such as gzip's has a descriptor too, but not of the bytes that it reads.
    if isinstance(getattr(file, "raw", file), io.FileIO) and file.seekable():
        file.flush()
        return _from_descriptor(name, file.fileno(), file.tell())
    return _from_blocks(name, iter(lambda: file.read(_COPY_BLOCK), b""))


def private_copy(source: OpenedSource) -> OpenedSource:
    """The same bytes for another process, which can neither write them nor move our position."""
    if source.data is not None:
        return source
    copy = OpenedSource(source.name)
    copy.offset = source.offset
    try:
        for descriptor in source.descriptors:
            copy.descriptors.append(reopen_to_read(descriptor))
    except OSError:
        if not source.is_shared:
            return source
        return _from_blocks(
            source.name, blocks_at(source.descriptors[0], source.offset, _COPY_BLOCK)
        )
    return copy


def open_source(given: object) -> OpenedSource:
    """Blocks, so call it in a thread. The caller may drop or close `given` afterwards."""
    try:
        if isinstance(given, str | os.PathLike):
            return _from_path(os.fsdecode(given))
        if isinstance(given, int) and not isinstance(given, bool):
            return _from_descriptor(f"descriptor {given}", given)
        with contextlib.suppress(TypeError), memoryview(given) as view:  # type: ignore[arg-type]
            return _from_blocks("the data", [view if view.c_contiguous else view.tobytes()])
        if hasattr(given, "read"):
            return _from_file(given)
    except IsADirectoryError as error:
        folder = error.filename
        raise ModelError(f"{folder} is a folder; load() can find the model in it") from error
    except OptionError:
        raise
    except (OSError, ValueError, OverflowError) as error:
        name = getattr(error, "filename", None) or "the model"
        reason = getattr(error, "strerror", None) or error
        raise ModelError(f"{name} cannot be read: {reason}") from error
    kinds = "bytes, a buffer, a binary file, a descriptor or a path"
    raise refusal("model", f"expected {kinds}, got {type(given).__name__}")
