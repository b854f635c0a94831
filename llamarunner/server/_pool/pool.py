"""Loads models when they are asked for, and unloads them when idle or in the way.

One task, `run`, does all loading and unloading, so a client that leaves interrupts neither. A
request for a model that is not loaded waits. If there is no room for the model that has been waited
for longest, the least recently used ones are *drained*: their new requests wait too, and they are
unloaded when their last live one ends. Without that, busy models would keep another out for ever.
All requests that wait for a model start together, so a load serves as many as it can.
"""

import itertools
import math
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field, replace

import anyio
import anyio.to_thread

from ..._errors import InvalidStateError, LlamaError, OptionError, refusal
from ..._host.memory import measure_memory
from ..._runner.runner import LlamaRunner
from .planning import share_memory
from .served import ServedModel
from .spec import ModelSpec

KEEP_ALIVE_SECONDS = 300


class UnknownModelError(OptionError):
    pass


@dataclass(eq=False)
class _Waiter:
    model: ServedModel
    answered: anyio.Event = field(default_factory=anyio.Event)
    failure: LlamaError | None = None


def _number_equal_file_names(models: Sequence[ServedModel]) -> None:
    """Requests are routed by these too, and two folders may each have a `model.gguf`."""
    taken = {name for model in models for name in (model.spec.name, *model.spec.other_names)}
    for model in models:
        if (name := model.file_name) and name != model.spec.name:
            numbered = (f"{name}-{number}" for number in itertools.count(2))
            model.file_name = next(n for n in itertools.chain([name], numbered) if n not in taken)
            taken.add(model.file_name)


class ModelPool:
    def __init__(
        self,
        models: Sequence[ServedModel],
        *,
        most_loaded: int = 0,
        memory_mib: int = 0,
        report: Callable[[str], None] = lambda _: None,
    ) -> None:
        """A limit of 0 means as many models as fit, or the memory that is free at the start."""
        self.models = models
        _number_equal_file_names(models)
        self._most_loaded = most_loaded or len(models)
        self._budget = memory_mib << 20
        self._report = report
        self._has_started = models[0].is_borrowed
        self._is_closed = False
        self._waiting: list[_Waiter] = []
        self._changed: anyio.Event | None = None

    @property
    def only(self) -> ServedModel | None:
        return self.models[0] if len(self.models) == 1 else None

    @property
    def loaded(self) -> list[ServedModel]:
        return [model for model in self.models if model.runner]

    async def start(self) -> None:
        """Finds every model's files, so that a wrong name fails now. A lone model is loaded."""
        for model in self.models:
            await model.find()
        if self.only:
            if self._budget:
                self.only.options = self.only.options | {"fitMemoryMiB": self._budget >> 20}
            await self._load(self.only)
        else:
            self._budget = self._budget or (await anyio.to_thread.run_sync(measure_memory)).free
            await share_memory(self.models, self._budget, self._most_loaded)
            self._report(f"serving {self._names()}")
        self._has_started = True

    async def ready(self) -> None:
        if not self._has_started:
            raise InvalidStateError("Loading model")
        if (model := self.models[0]).is_borrowed and model.runner:
            model.describe(await model.runner.info())  # its owner may have loaded another

    def _names(self) -> str:
        return ", ".join(model.bare_name for model in self.models)

    def named(self, name: object) -> ServedModel:
        """A lone model answers to any name."""
        if self.only:
            return self.only
        if not isinstance(name, str) or not name:
            raise refusal("model", f"is required, as the server has several: {self._names()}")
        # Ollama's clients add this tag to a name that has none.
        for spelling in (name, name.removesuffix(":latest")):
            if found := next((each for each in self.models if spelling in each.names), None):
                return found
        message = f"model {name[:200]!r} not found; the server has {self._names()}"
        raise UnknownModelError(message, path="model")

    def _notify(self) -> None:
        if self._changed:
            self._changed.set()

    @contextmanager
    def peeking(self, model: ServedModel) -> Iterator[LlamaRunner | None]:
        """Its runner if it is loaded. This does not count as a use."""
        model.users += 1
        try:
            yield model.runner
        finally:
            model.users -= 1
            self._notify()

    @asynccontextmanager
    async def using(self, model: ServedModel) -> AsyncIterator[LlamaRunner]:
        if self._is_closed:
            raise InvalidStateError("the server is stopping")
        waiter = _Waiter(model)
        self._waiting.append(waiter)
        try:
            if model.runner and not model.is_draining:
                self._answer(waiter)
            else:
                self._notify()
                await waiter.answered.wait()
            if waiter.failure or not model.runner:
                raise waiter.failure or InvalidStateError("the server is stopping")
            yield model.runner
        finally:
            if not waiter.answered.is_set():
                self._waiting.remove(waiter)
            elif not waiter.failure:
                model.users -= 1
                model.last_used = time.monotonic()
            self._notify()

    def keep_for(self, model: ServedModel, seconds: float) -> None:
        """Set how long a loaded model stays after each request. Unloading resets this."""
        if model.runner:
            model.keep_alive = seconds
            self._notify()

    def _answer(self, waiter: _Waiter, failure: LlamaError | None = None) -> None:
        self._waiting.remove(waiter)
        waiter.failure = failure
        if not failure:
            waiter.model.users += 1
            waiter.model.last_used = time.monotonic()
        waiter.answered.set()

    def _in_the_way_of(self, wanted: ServedModel) -> list[ServedModel]:
        # Prefer a model that is already draining, or two busy ones would alternate and never end.
        staying = sorted(self.loaded, key=lambda m: (m.users > 0, not m.is_draining, m.last_used))
        leaving = []
        while staying and (
            len(staying) >= self._most_loaded
            or sum(model.needed_bytes for model in (*staying, wanted)) > self._budget
        ):
            leaving.append(staying.pop(0))
        return leaving

    async def _load(self, model: ServedModel) -> None:
        await model.load()
        model.keep_alive = math.inf if model.spec.keep_alive is None else model.spec.keep_alive
        self._report(f"loaded {model.name}")

    async def _load_for_waiters(self, model: ServedModel) -> None:
        failure = None
        try:
            await self._load(model)
        except Exception as error:
            self._report(f"cannot load {model.name}: {error}")
            failure = LlamaError(
                f"{model.bare_name} cannot be loaded; the server's log has the cause"
            )
        for waiter in [each for each in self._waiting if each.model is model]:
            self._answer(waiter, failure)

    async def _step(self) -> bool:
        """Loads or unloads one model. False if there is none to."""
        wanted = next((each.model for each in self._waiting if not each.model.runner), None)
        leaving = self._in_the_way_of(wanted) if wanted else []
        for model in self.models:
            model.is_draining = model in leaving
        for waiter in list(self._waiting):
            if waiter.model.runner and not waiter.model.is_draining:
                self._answer(waiter)
        for model in self.loaded:
            if model.expiry <= time.monotonic() or (model.is_draining and not model.users):
                await model.unload()
                self._report(f"unloaded {model.name}")
                return True
        if wanted and not leaving:
            await self._load_for_waiters(wanted)
            return True
        return False

    async def run(self) -> None:
        """After `start`, until it is cancelled."""
        while not self._is_closed:
            self._changed = anyio.Event()
            if not await self._step():
                expiry = min((model.expiry for model in self.loaded), default=math.inf)
                with anyio.move_on_after(expiry - time.monotonic()):
                    await self._changed.wait()

    async def aclose(self) -> None:
        """Requests that wait or run end with an error."""
        self._is_closed = True
        for waiter in list(self._waiting):
            self._answer(waiter, InvalidStateError("the server is stopping"))
        for model in self.models:
            await model.unload()


def served_models(specs: Sequence[ModelSpec]) -> list[ServedModel]:
    """Check the specs together, and fill in the defaults that depend on the number of models."""
    names = [name for spec in specs for name in (spec.name, *spec.other_names)]
    for name in {name for name in names if names.count(name) > 1}:
        raise OptionError(f"two models are named {name}; give each its own alias")
    if len(specs) > 1:
        specs = [
            replace(
                spec,
                sandbox="process" if spec.sandbox is None else spec.sandbox,
                keep_alive=KEEP_ALIVE_SECONDS if spec.keep_alive is None else spec.keep_alive,
            )
            for spec in specs
        ]
    for spec in specs:
        LlamaRunner(  # checks
            sandbox=spec.sandbox or False,
            memory_limit_mib=spec.memory_limit_mib,
            prompt_cache=spec.prompt_cache,
            prompt_cache_mib=spec.prompt_cache_mib,
        )
    return [ServedModel(spec) for spec in specs]
