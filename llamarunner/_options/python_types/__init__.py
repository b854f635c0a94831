"""A Python type's JSON Schema, and the reader of such JSON: from pydantic, or else from msgspec.

The libraries' own schemas allow much that they then refuse to read, such as any string for a
Decimal. These allow only what can be read, and say so with the names of formats, which are short
enough to show a model.
"""

import dataclasses
import functools
import sys
import typing
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from typing_extensions import is_typeddict

from ..._loop.preparation import LOOP_ALLOWANCE, foresee, spend
from .finishing import check_needs_no_reader, finished
from .keywords import Schema
from .reading import Reader, exact_reader

_Described = tuple[Schema, Callable[[str], Any]]


class Codec(NamedTuple):
    schema: dict[str, Any]
    read: Reader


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


def _by_msgspec(kind: Any) -> _Described:
    from .by_msgspec import described

    return described(kind)


def _by_pydantic(kind: Any) -> _Described:
    if "pydantic.type_adapter" not in sys.modules:
        foresee(LOOP_ALLOWANCE + 1)  # importing it is too slow for the event loop
    from .by_pydantic import described

    return described(kind)


def _by_its_library(kind: object) -> _Described:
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


def _made(kind: object, as_written: bool) -> Codec:
    spend(1000)
    schema, read = _by_its_library(kind)
    schema = finished(schema, as_written=as_written)
    return Codec(schema, exact_reader(schema, read, as_written=as_written))


@functools.lru_cache(maxsize=1024)
def _cached(kind: object, spelling: str, as_written: bool) -> Codec:
    """Unions that differ only in their order are equal, so the key has the spelling too."""
    return _made(kind, as_written)


def codec_for(kind: Any, *, as_written: bool = False) -> Codec:
    """Slow the first time, so call it on a thread. Raises `TypeError`. Do not edit the schema.

    `as_written` also allows "$3,802.94", "3 May 2024" and "90 minutes". Only `read` takes those.
    """
    try:
        hash(kind)
        make = functools.partial(_cached, kind, repr(kind))
    except TypeError:
        make = functools.partial(_made, kind)
    try:
        return make(as_written)
    except Exception as error:  # the libraries run the type's own hooks
        raise TypeError(str(error).partition("\n")[0]) from error


def schema_of(cls: type) -> dict[str, Any]:
    """For a class that is given in place of a schema. Raises `TypeError`."""
    is_record = dataclasses.is_dataclass(cls) or issubclass(cls, msgspec.Struct)
    if not is_record and not hasattr(cls, "__pydantic_core_schema__"):
        raise TypeError("it is not a pydantic model, a dataclass or a msgspec Struct")
    schema = codec_for(cls).schema
    check_needs_no_reader(schema)
    return schema
