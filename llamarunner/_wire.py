"""The JSON-lines protocol's reply to a method call, which a worker sends too."""

import msgspec


class Failure(msgspec.Struct, omit_defaults=True):
    code: str
    message: str
    line: int | None = None


class Answer(msgspec.Struct, omit_defaults=True):
    """A request's last answer, and no other, has `end`."""

    id: int | str | None = None
    result: msgspec.Raw = msgspec.Raw()
    error: Failure | None = None
    end: bool = False
