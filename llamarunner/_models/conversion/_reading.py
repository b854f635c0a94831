"""Reads a model's JSON files into checked structures, and the two ways that reading fails."""

import json
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec

_T = TypeVar("_T")

# Bounded far above real models, so that a wrong number is an error and not a huge allocation.
Size = Annotated[int, msgspec.Meta(ge=1, le=1 << 24)]
Count = Annotated[int, msgspec.Meta(ge=1, le=512)]
Positive = Annotated[float, msgspec.Meta(gt=0, le=1e30)]


class UnsupportedError(Exception):
    """The model uses something that has not been verified. The message is a noun phrase."""


class DamagedError(Exception):
    """The model's files are malformed or contradict each other."""


def read_json(path: Path, shape: type[_T]) -> _T:
    return parse_json(path.read_bytes(), shape, path.name)


def read_optional_json(path: Path, shape: type[_T]) -> _T:
    """As `read_json`, but a missing file gives the shape's defaults."""
    return read_json(path, shape) if path.is_file() else shape()


def parse_json(data: bytes, shape: type[_T], name: str) -> _T:
    try:
        # The standard parser, because it takes a BOM, UTF-16 and the Infinity that Python writes.
        return msgspec.convert(json.loads(data), shape, strict=False)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise DamagedError(f"{name} is malformed: {error}") from None
