"""Which backend the `sandbox` argument asks for."""

from collections.abc import Callable
from functools import partial

from .._errors import refusal
from .._options.rules import Integer
from .interface import Backend
from .local import LocalBackend
from .source import OpenedSource


def choose_backend(
    sandbox: object, memory_limit_mib: object
) -> Callable[[bytes, OpenedSource], Backend]:
    if not isinstance(sandbox, bool) and sandbox != "process":
        raise refusal("sandbox", f'expected False, True or "process", got {sandbox!r}')
    limit = None
    if memory_limit_mib is not None:
        limit = Integer(1, 2**32).check(memory_limit_mib, "memory_limit_mib")
    if not sandbox:
        if limit:
            raise refusal(
                "memory_limit_mib", "limits a worker process, so it needs sandbox", "sandbox"
            )
        return LocalBackend
    from .sandbox.backend import WorkerBackend
    from .sandbox.messages import Settings

    return partial(WorkerBackend, Settings(confined=sandbox is True, memory_limit_mib=limit))
