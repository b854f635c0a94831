"""A Python type's JSON Schema, and the reader of such JSON: from pydantic, or else from msgspec."""

import dataclasses
import functools
import typing
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from typing_extensions import is_typeddict

from .._options.schema_classes import with_root_at_top


class Codec(NamedTuple):
    schema: dict[str, Any]
    read: Callable[[str], Any]
    """Validates and converts. Raises `ValueError`."""


def _parts_of(kind: object, seen: set[int]) -> Iterator[object]:
    """The type, and every type and annotation within it."""
    yield kind
    inner = [typing.get_origin(kind), *typing.get_args(kind)]
    if hasattr(kind, "__value__") and id(kind) not in seen:  # an alias, which may hold itself
        seen.add(id(kind))
        inner.append(kind.__value__)
    # To Python 3.10, `list[int]` is a class too.
    if isinstance(kind, type) and not typing.get_origin(kind) and id(kind) not in seen:
        seen.add(id(kind))
        if dataclasses.is_dataclass(kind) or is_typeddict(kind) or issubclass(kind, tuple):
            with suppress(NameError):  # the library reports it
                inner += typing.get_type_hints(kind, include_extras=True).values()
        if dataclasses.is_dataclass(kind):
            inner += [field.default for field in dataclasses.fields(kind)]
    for each in filter(None, inner):
        yield from _parts_of(each, seen)


def _libraries_in(kind: object) -> set[str]:
    return {type(part).__module__.partition(".")[0] for part in _parts_of(kind, set())}


def _by_msgspec(kind: Any) -> Codec:
    return Codec(msgspec.json.schema(kind), msgspec.json.Decoder(kind, strict=False).decode)


def _by_pydantic(kind: Any) -> Codec:
    import pydantic

    adapter = pydantic.TypeAdapter(kind)

    def read(text: str) -> Any:
        try:
            return adapter.validate_json(text)
        except pydantic.ValidationError as error:
            faults = [(".".join(map(str, each["loc"])), each["msg"]) for each in error.errors()]
            raise ValueError("; ".join(": ".join(filter(None, one)) for one in faults)) from error

    return Codec(adapter.json_schema(), read)


def _made(kind: object) -> Codec:
    # Each library passes over the other's constraints without a word.
    libraries = _libraries_in(kind)
    needs_pydantic = bool(libraries & {"pydantic", "annotated_types"})
    if "msgspec" in libraries and needs_pydantic:
        raise TypeError("it mixes pydantic's types or constraints with msgspec's")
    if "msgspec" in libraries:
        return _by_msgspec(kind)
    try:
        return _by_pydantic(kind)
    except Exception:
        if not needs_pydantic:
            with suppress(TypeError):  # before Python 3.12, pydantic refuses typing.TypedDict
                return _by_msgspec(kind)
        raise


@functools.lru_cache(maxsize=256)
def _cached(kind: object, spelling: str) -> Codec:
    """Unions that differ only in their order are equal, so the key has the spelling too."""
    return _made(kind)


def codec_for(kind: Any) -> Codec:
    """Slow the first time, so call it on a thread. Raises `TypeError`."""
    try:
        hash(kind)
        make = functools.partial(_cached, kind, repr(kind))
    except TypeError:
        make = functools.partial(_made, kind)
    try:
        schema, read = make()
    except Exception as error:  # the libraries run the type's own hooks
        raise TypeError(str(error).partition("\n")[0]) from error
    return Codec(with_root_at_top(schema), read)
