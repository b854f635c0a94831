"""Reads safetensors files a few rows at a time.

The safetensors package cannot give NumPy a BF16 tensor, and most models are stored as that.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from ._reading import DamagedError, UnsupportedError, checked, parse_json

Floats = NDArray[np.float32]

_STORAGE: dict[str, np.dtype[Any]] = {
    "F32": np.dtype("<f4"),
    "F16": np.dtype("<f2"),
    "BF16": np.dtype("<u2"),
}
_LENGTH_BYTES = 8
_MOST_AXES = 8
_LONGEST_HEADER = 100_000_000  # The format's own limit.


class _Entry(msgspec.Struct):
    dtype: str
    shape: tuple[int, ...]
    data_offsets: tuple[int, int]


@dataclass(frozen=True)
class StoredTensor:
    name: str
    dtype: str
    shape: tuple[int, ...]
    path: Path
    offset: int
    size: int

    @property
    def is_float(self) -> bool:
        return self.dtype in _STORAGE

    def check(self) -> None:
        if not self.is_float:
            raise UnsupportedError(f"the type {self.dtype} of {self.name}")
        if not (1 <= len(self.shape) <= _MOST_AXES and min(self.shape) > 0):
            raise DamagedError(f"{self.name} in {self.path.name} has a shape that no weight has")
        if self.size != math.prod(self.shape) * _STORAGE[self.dtype].itemsize:
            raise DamagedError(f"the size of {self.name} in {self.path.name} is not its shape's")

    def blocks(self, rows: int) -> Iterator[Floats]:
        """The tensor in slices of `rows` along its first axis."""
        storage = _STORAGE[self.dtype]
        row_bytes = self.size // self.shape[0]
        with self.path.open("rb") as file:
            file.seek(self.offset)
            for start in range(0, self.shape[0], rows):
                wanted = min(rows, self.shape[0] - start) * row_bytes
                data = file.read(wanted)
                if len(data) < wanted:
                    raise DamagedError(f"{self.path.name} shrank while it was being read")
                values = np.frombuffer(data, storage).reshape(-1, *self.shape[1:])
                if self.dtype == "BF16":  # The upper half of a float32.
                    yield (values.astype(np.uint32) << 16).view(np.float32)
                else:
                    yield values.astype(np.float32)


def read_tensors(paths: list[Path]) -> list[StoredTensor]:
    return [tensor for path in paths for tensor in _read_header(path)]


def _read_header(path: Path) -> Iterator[StoredTensor]:
    file_size = path.stat().st_size
    with path.open("rb") as file:
        prefix = file.read(_LENGTH_BYTES)
        length = int.from_bytes(prefix, "little")
        if prefix == b"version ":
            raise DamagedError(f"{path.name} is a Git LFS pointer; run `git lfs pull`")
        if not 0 < length <= min(_LONGEST_HEADER, file_size - _LENGTH_BYTES):
            raise DamagedError(f"{path.name} is cut short or is not a safetensors file")
        header = parse_json(file.read(length), dict[str, Any], path.name)
    header.pop("__metadata__", None)
    entries = checked(header, dict[str, _Entry], path.name)
    start = _LENGTH_BYTES + length
    for name, entry in entries.items():
        first, end = entry.data_offsets
        if not 0 <= first <= end <= file_size - start:
            raise DamagedError(f"{path.name} is cut short: {name} lies past its end")
        yield StoredTensor(name, entry.dtype, entry.shape, path, start + first, end - first)
