"""Run language models from async Python. docs/asking.md and docs/api.md are the guides."""

import typing as _typing

try:
    from . import _native as _native
except ImportError as error:
    from importlib.util import find_spec

    if find_spec("llamarunner._native"):
        raise
    raise ImportError(
        f"{__path__[0]} is llamarunner's source, without its compiled extension. Run "
        "`make build` there and use .venv/bin/python, or start Python from another folder."
    ) from error

from ._host.helpers import run_helper_if_asked as _run_helper_if_asked

_run_helper_if_asked()  # before the imports that a helper has no need of

from . import types
from ._asking import AskOptions, Chat, ChooseOptions, PendingReply, Reply, Span, ToolCall
from ._backends.machine import machine_info
from ._backends.stream import ChatStream, GenerationStream
from ._errors import (
    ContextOverflowError,
    InvalidStateError,
    LlamaError,
    ModelError,
    OptionError,
    QueueFullError,
    SandboxError,
    ToolError,
    WorkerCrashedError,
)
from ._models import LoadProgress, quantize
from ._runner.load import load
from ._runner.preload import preload as _preload_for_sandboxes
from ._runner.runner import CallResult, LlamaRunner

_preload_for_sandboxes()

__version__: str

if not _typing.TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> str:
        if name != "__version__":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from importlib.metadata import version  # slow, so it waits until it is wanted

        return version(__name__)


__all__ = [
    "AskOptions",
    "CallResult",
    "Chat",
    "ChatStream",
    "ChooseOptions",
    "ContextOverflowError",
    "GenerationStream",
    "InvalidStateError",
    "LlamaError",
    "LlamaRunner",
    "LoadProgress",
    "ModelError",
    "OptionError",
    "PendingReply",
    "QueueFullError",
    "Reply",
    "SandboxError",
    "Span",
    "ToolCall",
    "ToolError",
    "WorkerCrashedError",
    "load",
    "machine_info",
    "quantize",
    "types",
]
