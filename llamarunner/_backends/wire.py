"""The JSON-lines protocol's reply to a method call, which a worker sends too."""

import msgspec

from .._errors import LlamaError


class Failure(msgspec.Struct, omit_defaults=True):
    code: str
    message: str
    line: int | None = None
    path: str | None = None
    details: dict[str, bool | int | list[str]] = {}

    @classmethod
    def of(cls, error: LlamaError, line: int | None = None) -> "Failure":
        return cls(error.code, str(error), line, error.path, dict(error.details))


class Answer(msgspec.Struct, omit_defaults=True):
    """A request's last answer, and no other, has `end`."""

    id: int | str | None = None
    result: msgspec.Raw = msgspec.Raw()
    error: Failure | None = None
    end: bool = False
