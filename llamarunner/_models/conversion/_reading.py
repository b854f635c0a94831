"""Reads a model's JSON files into checked structures, and the ways that reading fails."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec

from ..._errors import ModelError, OptionError
from .._sources import WEIGHTS, WEIGHTS_INDEX, ModelFiles

_T = TypeVar("_T")

# Bounded far above real models, so that a wrong number is an error and not a huge allocation.
Size = Annotated[int, msgspec.Meta(ge=1, le=1 << 24)]
Count = Annotated[int, msgspec.Meta(ge=1, le=512)]
Positive = Annotated[float, msgspec.Meta(gt=0, le=1e30)]


class UnsupportedError(Exception):
    """The model uses something that has not been verified. The message is a noun phrase."""

    def __init__(self, what: str, *, by_engine: bool = False) -> None:
        super().__init__(what)
        self.by_engine = by_engine
        """Whether llama.cpp cannot run it at all, so that no GGUF of it would help."""


class NeedsEngineError(UnsupportedError):
    """Our converter lacks it. llama.cpp's either converts it correctly or says that it cannot."""


class DamagedError(Exception):
    """The model's files are malformed or contradict each other."""


class MissingExtraError(ModelError):
    """The model would convert if the convert extra were installed."""


class Metadata(msgspec.Struct):
    """What a repository's settings add to a GGUF."""

    keys: dict[str, Any] = {}
    ours: dict[str, Any] = {}
    """Those that GGUF has no keys for."""


class _Index(msgspec.Struct):
    weight_map: dict[str, str]


def setting(file: str, key: str, value: object) -> str:
    """Names a setting in a message."""
    return f"{key}: {json.dumps(value)[:80]} in {file}"


def has_extra() -> bool:
    return all(map(find_spec, ("torch", "transformers", "sentencepiece")))


def require_extra(what: str) -> None:
    if not has_extra():
        raise NeedsEngineError(what)


@contextmanager
def reporting(label: str, advice: str = "use a GGUF of this model") -> Iterator[None]:
    try:
        yield
    except NeedsEngineError as error:
        raise MissingExtraError(
            f"cannot convert {label}: {error} needs the convert extra; "
            "run `pip install 'llamarunner[convert]'`, or use a GGUF of it"
        ) from None
    except UnsupportedError as error:
        reason = f"{error} is not supported" + (
            " by llama.cpp" if error.by_engine else f"; {advice}"
        )
    except (DamagedError, OptionError) as error:
        reason = str(error)
    else:
        return
    raise ModelError(f"cannot convert {label}: {reason}")


def weight_names(source: ModelFiles) -> list[str]:
    return [WEIGHTS] if WEIGHTS in source.files else sorted(set(weight_map(source).values()))


def weight_map(source: ModelFiles) -> dict[str, str]:
    """The file of each tensor of a sharded model."""
    return read_json(source.fetch([WEIGHTS_INDEX]) / WEIGHTS_INDEX, _Index).weight_map


def read_json(path: Path, shape: type[_T]) -> _T:
    return parse_json(path.read_bytes(), shape, path.name)


def read_optional_json(path: Path, shape: type[_T]) -> _T:
    """As `read_json`, but a missing file gives the shape's defaults."""
    return read_json(path, shape) if path.is_file() else shape()


def parse_json(data: bytes, shape: type[_T], name: str) -> _T:
    with suppress(ValueError, RecursionError, msgspec.DecodeError):
        return msgspec.json.decode(data, type=shape)  # It skips what the shape leaves out.
    try:
        # The standard parser takes a BOM, UTF-16 and the Infinity that Python writes.
        return checked(json.loads(data), shape, name)
    except (ValueError, RecursionError) as error:
        raise DamagedError(f"{name} is malformed: {error}") from None


def checked(value: object, shape: type[_T], name: str) -> _T:
    """`value` is a part of the file `name`."""
    try:
        return msgspec.convert(value, shape, strict=False, str_keys=True)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise DamagedError(f"{name} is malformed: {error}") from None
