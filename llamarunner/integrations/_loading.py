"""Loads a model for frameworks whose constructors cannot await."""

import asyncio
from collections.abc import Mapping
from concurrent.futures import CancelledError, Future
from typing import Any, NamedTuple

from .._errors import InvalidStateError
from .._host.signals import result_of
from .._loop.blocking import event_loop
from .._options import tables
from .._options.rules import Dictionary
from .._runner.load import Recipe
from .._runner.runner import LlamaRunner, ModelSource
from ..types import LlamaInfo

_MODEL_KEYS = [key for key in tables.LlamaModelOptions.keys if key.name != "context"]
FLAT_OPTIONS = Dictionary(*_MODEL_KEYS, *tables.LlamaContextOptions.keys)
"""The options of `load`, with those of `context` beside the others."""


def flat_recipe(model: ModelSource, flat_options: Mapping[str, Any], **more: Any) -> Recipe:
    """Raises `OptionError` at once, not from the background."""
    context = FLAT_OPTIONS.check(flat_options, "")
    options: Any = {key.name: context.pop(key.name, None) for key in _MODEL_KEYS}
    recipe = Recipe(model, options | {"context": context}, **more)
    LlamaRunner(sandbox=recipe.sandbox, memory_limit_mib=recipe.memory_limit_mib)  # checks both
    return recipe


class Loaded(NamedTuple):
    runner: LlamaRunner
    info: LlamaInfo


async def _follow(recipe: Recipe) -> Loaded:
    runner = await recipe.load()
    try:
        return Loaded(runner, await runner.info())
    except BaseException:
        await runner.aclose()
        raise


class BackgroundLoad:
    """Starts at once. Any thread or asyncio loop may wait for it, and giving up stops no other."""

    def __init__(self, recipe: Recipe) -> None:
        self._future = asyncio.run_coroutine_threadsafe(_follow(recipe), event_loop())

    @property
    def is_ready(self) -> bool:
        return self._future.done() and not self.has_failed

    @property
    def has_failed(self) -> bool:
        return self._future.cancelled() or (self._future.done() and bool(self._future.exception()))

    def result(self) -> Loaded:
        """Blocks until the model has loaded."""
        try:
            return result_of(self._future)
        except CancelledError:
            raise InvalidStateError("the model was closed before it had loaded") from None

    async def wait(self) -> Loaded:
        if not self._future.done():
            # A future of this waiter's own, because cancelling the task cancels what it wraps.
            ended: Future[None] = Future()

            def wake(_: object) -> None:
                if ended.set_running_or_notify_cancel():
                    ended.set_result(None)

            self._future.add_done_callback(wake)
            await asyncio.wrap_future(ended)
        return self.result()

    def cancel(self) -> None:
        """Stops a load that has not finished."""
        self._future.cancel()

    async def aclose(self) -> None:
        self.cancel()
        if self.is_ready:
            await self.result().runner.aclose()
