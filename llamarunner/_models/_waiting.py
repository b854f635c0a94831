"""Gets a model from async code."""

import inspect
import sys
import threading
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import anyio
import anyio.to_thread

from ._job import LoadProgress

_T = TypeVar("_T")
OnProgress = Callable[[LoadProgress], object]

_SECONDS_BETWEEN_REPORTS = 0.1


async def in_thread(
    resolver: Callable[..., _T],
    name: object,
    on_progress: OnProgress | None = None,
    **keywords: object,
) -> _T:
    """Calls a resolver of this package, which can be cancelled.

    `on_progress` is called in this task. Without it, a terminal gets progress bars.
    """
    cancelled, ended = threading.Event(), anyio.Event()
    latest: dict[tuple[str, str], LoadProgress] = {}
    find = partial(
        resolver,
        name,
        progress=not on_progress and sys.stderr is not None and sys.stderr.isatty(),
        cancelled=cancelled.is_set,
        report=lambda news: latest.__setitem__(news[:2], news),
        **keywords,
    )
    results: list[_T] = []
    failures: list[Exception] = []  # raised below, outside an exception group

    async def work() -> None:
        try:
            results.append(await anyio.to_thread.run_sync(find, abandon_on_cancel=True))
        except Exception as error:
            failures.append(error)
        ended.set()

    async def relay(tell: OnProgress) -> None:
        while latest or not ended.is_set():
            for step in list(latest):
                if inspect.isawaitable(told := tell(latest.pop(step))):
                    await told
            with anyio.move_on_after(_SECONDS_BETWEEN_REPORTS):
                await ended.wait()

    try:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(work)
            try:
                await (relay(on_progress) if on_progress else ended.wait())
            except Exception as error:
                failures.append(error)
                tasks.cancel_scope.cancel()
    finally:
        cancelled.set()
    if failures:
        raise failures[0]
    return results[0]
