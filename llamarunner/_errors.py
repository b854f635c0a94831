"""The exceptions that llamarunner raises, and their stable codes."""

from typing import ClassVar


class LlamaError(Exception):
    """Base of every llamarunner error. `code` is the same in every release and transport."""

    code: ClassVar[str] = "engine-error"


class OptionError(LlamaError, TypeError, ValueError):
    """An option is unknown, of the wrong type or out of range. The message gives its path."""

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
    """The input has more tokens than the context holds. The message gives both counts."""

    code = "context-overflow"


class SandboxError(LlamaError):
    """The worker process cannot be confined on this system."""

    code = "sandbox-unavailable"


class WorkerCrashedError(LlamaError):
    """The worker process died. The next call starts a new one."""

    code = "worker-crashed"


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


def error_from_code(code: str, message: str) -> LlamaError:
    return _BY_CODE.get(code, LlamaError)(message)
