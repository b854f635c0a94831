"""Builds JSON from the SDKs' own request types: one value for each alternative of each union."""

import itertools
import types
import typing
from base64 import b64encode
from collections.abc import Mapping

import pydantic
import typing_extensions as extensions

_WRAPPERS = (extensions.Required, extensions.NotRequired, typing.Annotated)


def fields_of(kind):
    """Of a TypedDict or a pydantic model, or else None."""
    if extensions.is_typeddict(kind):
        return extensions.get_type_hints(kind, include_extras=True)
    if isinstance(kind, type) and issubclass(kind, pydantic.BaseModel):
        return {field.alias or name: field.annotation for name, field in kind.model_fields.items()}
    return None


def _each_once(choices):
    """Rows in which every choice of every column appears."""
    rows = max(map(len, choices.values()), default=1)
    return [{name: all[row % len(all)] for name, all in choices.items()} for row in range(rows)]


class Maker:
    """Every string is a word of its own, and `words` says in which field it stands."""

    def __init__(self, **fixed):
        self._fixed = fixed
        self._numbers = itertools.count()
        self.words = {}

    def _word(self, name):
        word = f"w{next(self._numbers)}w"
        self.words[word] = name
        if name == "file_data":
            return f"data:text/plain;base64,{b64encode(word.encode()).decode()}"
        return word

    def values(self, kind, name="", within=()):
        if name in self._fixed:
            return self._fixed[name]
        origin, arguments = extensions.get_origin(kind), extensions.get_args(kind)
        if origin in _WRAPPERS:
            return self.values(arguments[0], name, within)
        if origin in (typing.Union, types.UnionType):
            # The others are the SDKs' ways to give a file, and replies that are sent back.
            sent = [each for each in arguments if each is not type(None) and _is_json(each)]
            return [value for each in sent for value in self.values(each, name, within)]
        if origin in (typing.Literal, extensions.Literal):
            return list(arguments)
        if kind in within:
            return []
        if (fields := fields_of(kind)) is not None:
            inner = {key: self.values(each, key, (*within, kind)) for key, each in fields.items()}
            return _each_once({key: found for key, found in inner.items() if found})
        if kind in (object, typing.Any) or (origin and issubclass(origin, Mapping)):
            return [{"description": self._word(name)}]
        if origin:
            return [[value] for value in self.values(arguments[0], name, within)]
        return {bool: [True, False], int: [2], float: [0.5]}.get(kind) or [self._word(name)]


def _is_json(kind):
    origin = extensions.get_origin(kind)
    if origin in (typing.Union, types.UnionType):
        return True
    return getattr(origin or kind, "__name__", "") not in ("IO", "PathLike", "Path", "bytes")
