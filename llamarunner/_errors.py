"""The exceptions that llamarunner raises, and their stable codes."""

from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar

_Error = TypeVar("_Error", bound="LlamaError")


class LlamaError(Exception):
    """Base of every llamarunner error.

    The message is for people, and its wording may change. Programs read the fields, which are the
    same in every release and on every transport. docs/api.md lists the details.
    """

    code: ClassVar[str] = "engine-error"
    path: str | None = None
    """The option at fault, such as `samplers[1].topP`, if one is."""
    details: Mapping[str, Any] = {}
    """Further facts, such as the token counts of a `ContextOverflowError`."""

    def __init__(
        self, *args: object, path: str | None = None, details: Mapping[str, Any] | None = None
    ) -> None:
        super().__init__(*args)
        self.path = path
        self.details = dict(details or {})


class OptionError(LlamaError, TypeError, ValueError):
    """An option is unknown, of the wrong type or out of range. `path` names it."""

    code = "invalid-option"


class InvalidStateError(LlamaError):
    """The call cannot be made now: no model, a closed runner, or a forked process."""

    code = "invalid-state"


class QueueFullError(InvalidStateError):
    """Too many calls are waiting. Try again when some have finished."""

    code = "queue-full"


class ModelError(LlamaError):
    """A model, adapter or saved state cannot be found, read or used for this call."""

    code = "invalid-model"


class ContextOverflowError(LlamaError):
    """The input has more tokens than the context holds. `details` has `tokens` and `limit`."""

    code = "context-overflow"


class SandboxError(LlamaError):
    """The worker process cannot be confined on this system."""

    code = "sandbox-unavailable"


class WorkerCrashedError(LlamaError):
    """The worker process died. The next call starts a new one."""

    code = "worker-crashed"


class ToolError(LlamaError):
    """Raise it in a chat's tool to tell the model what went wrong.

    The text of any other exception may hold a secret, so it goes only to the log.
    """

    code = "tool-error"


_BY_CODE = {
    kind.code: kind
    for kind in (
        OptionError,
        InvalidStateError,
        QueueFullError,
        ModelError,
        ContextOverflowError,
        SandboxError,
        WorkerCrashedError,
    )
}


def error_from_code(
    code: str, message: str, path: str | None = None, details: Mapping[str, Any] | None = None
) -> LlamaError:
    return _BY_CODE.get(code, LlamaError)(message, path=path, details=details)


def refusal(path: str, reason: str, *related: str) -> OptionError:
    """An empty path is the options as a whole. `related` could be changed instead of `path`."""
    details = {"related": list(related)} if related else None
    return OptionError(f"{path or 'options'}: {reason}", path=path or None, details=details)


def reworded(error: _Error, message: str, path: str | None = None) -> _Error:
    """The same error in other words, and at another path if one is given."""
    return type(error)(message, path=path or error.path, details=error.details)
