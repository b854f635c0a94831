"""Which backend a runner's arguments ask for."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from .._errors import refusal
from .._options.rules import Integer
from .interface import Backend
from .local import LocalBackend
from .source import OpenedSource

StartBackend = Callable[[bytes, OpenedSource], Backend]
Folder = str | os.PathLike[str]

_PROMPT_CACHE_MIB = 4096


def choose_backend(sandbox: object, memory_limit_mib: object) -> StartBackend:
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


def with_prompt_cache(start_backend: StartBackend, folder: object, mib: object) -> StartBackend:
    if folder is None:
        if mib is not None:
            raise refusal("prompt_cache_mib", "limits a folder that was not named", "prompt_cache")
        return start_backend
    if not isinstance(folder, str | os.PathLike) or not os.fspath(folder):
        raise refusal("prompt_cache", f"expected the path of a folder, got {folder!r}")
    size = Integer(1, 2**32).check(_PROMPT_CACHE_MIB if mib is None else mib, "prompt_cache_mib")
    from .prompt_cache import PromptCacheBackend

    path = Path(os.fsdecode(folder)).expanduser().absolute()
    return partial(PromptCacheBackend, start_backend, path, size << 20)
