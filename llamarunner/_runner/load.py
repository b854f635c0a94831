"""`load`: from a model's name to a tuned, running `LlamaRunner`."""

import os
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeGuard, TypeVar

from typing_extensions import Unpack

from .._backends.choice import Folder
from .._backends.source import ModelSource
from .._errors import ModelError, OptionError, refusal
from .._loop.preparation import warn_at_caller
from .._models import (
    ONLY_ON_THE_HUB,
    OnProgress,
    in_thread,
    resolve_adapter,
    resolve_model,
    resolve_with_companions,
    short_name,
)
from .._options import METHODS, Sandbox
from ..types import LlamaContextOptions, LlamaModelOptions
from .fitting import STARTING_CONTEXT, default_gpu_layers
from .runner import LlamaRunner

_T = TypeVar("_T")
Companion = ModelSource | Literal[False] | None

_TUNED_CONTEXT: LlamaContextOptions = {"flashAttn": True, "speculation": True}
_UNFITTED_CONTEXT: LlamaContextOptions = STARTING_CONTEXT | {"nCtxAutoMax": 8192}


def tuned_options(
    options: object, sandbox: Sandbox = False, context: object = None
) -> LlamaModelOptions:
    check = METHODS["initialize"].params.check
    given, over = check({} if options is None else options, ""), check({"context": context}, "")
    tuned: LlamaModelOptions = {"fit": True} | given
    tuned["context"] = _TUNED_CONTEXT | given.get("context", {}) | over.get("context", {})
    if not tuned["fit"]:
        tuned.setdefault("nGpuLayers", default_gpu_layers(sandbox))
        tuned["context"] = _UNFITTED_CONTEXT | tuned["context"]
    return tuned


class FoundHead(NamedTuple):
    """A draft head that nobody asked for by name, so the model can do without it."""

    path: Path


class Recipe(NamedTuple):
    """What to load: the arguments of `load`, kept for later."""

    model: ModelSource
    options: LlamaModelOptions | None = None
    projector: Companion = None
    draft: Companion | FoundHead = None
    adapters: Sequence[ModelSource] = ()
    sandbox: Sandbox = False
    memory_limit_mib: int | None = None
    prompt_cache: Folder | None = None
    prompt_cache_mib: int | None = None
    revision: str | None = None
    on_progress: OnProgress | None = None

    def load(self) -> "_Loading":
        return load(**self._asdict())


async def _resolved(
    given: _T, resolver: Callable[..., Path] = resolve_model, **more: Any
) -> _T | Path:
    is_name = isinstance(given, str | os.PathLike)
    return await in_thread(resolver, given, **more) if is_name else given


async def find_files(recipe: Recipe) -> Recipe:
    """The small files first, so that a mistyped name does not wait for the model's download."""
    model, find = recipe.model, partial(_resolved, on_progress=recipe.on_progress)
    adapters = [await find(each, resolve_adapter, model=model) for each in recipe.adapters]
    projector, draft = await find(recipe.projector), await find(recipe.draft)
    if isinstance(model, str | os.PathLike):
        wanted = {"projector": projector is None, "draft": draft is None}
        model, found, head = await in_thread(
            resolve_with_companions, model, recipe.on_progress, revision=recipe.revision, **wanted
        )
        projector = found or projector
        draft = FoundHead(head) if head else draft
    elif recipe.revision is not None:
        raise refusal("revision", ONLY_ON_THE_HUB)
    return recipe._replace(
        model=model, projector=projector, draft=draft, adapters=adapters, revision=None
    )


def _is_given(companion: Companion) -> TypeGuard[ModelSource]:
    return companion is not None and companion is not False


def companions_mib(recipe: Recipe) -> int:
    """Room for what is loaded after the model: its files, and about as much again to compute."""
    size = 0
    draft = recipe.draft.path if isinstance(recipe.draft, FoundHead) else recipe.draft
    for part in (recipe.projector, draft, *recipe.adapters):
        with suppress(TypeError, OSError):
            size += part.stat().st_size if isinstance(part, Path) else memoryview(part).nbytes  # type: ignore[arg-type]
    return (size + min(size, 512 << 20)) >> 20


class _Loading:
    def __init__(self, runner: LlamaRunner, recipe: Recipe, options: LlamaModelOptions) -> None:
        self._runner = runner
        self._recipe = recipe
        self._options = options

    def __await__(self) -> Generator[Any, None, LlamaRunner]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> LlamaRunner:
        # An `async with` keeps this object, which must not keep a model's bytes.
        recipe, self._recipe = self._recipe, Recipe(b"")
        try:
            found = await find_files(recipe)
            margin = self._options.get("fitMarginMiB", 0) + companions_mib(found)
            await self._runner.initialize(self._options | {"fitMarginMiB": margin}, found.model)
            if isinstance(recipe.model, str | os.PathLike):
                # A cached file's name, such as Q8_0.c3-1f.gguf, would not say which model it is.
                self._runner._session.rename(short_name(recipe.model))  # noqa: SLF001
            if self._options.get("dryRun"):
                return self._runner
            if _is_given(found.projector):
                await self._runner.loadProjector(found.projector)
            if isinstance(found.draft, FoundHead):
                await self._try_head(found.draft.path)
            elif _is_given(found.draft):
                await self._runner.loadDraftModel(found.draft)
            for adapter in found.adapters:
                await self._runner.loadAdapter(adapter)
        except BaseException:
            await self._runner.aclose()
            raise
        return self._runner

    async def _try_head(self, path: Path) -> None:
        try:
            await self._runner.loadDraftModel(path)
        except (ModelError, OptionError) as error:
            warn_at_caller(f"running without the draft head: {error}")

    async def __aexit__(self, *exception: object) -> None:
        await self._runner.aclose()


def load(
    model: ModelSource,
    options: LlamaModelOptions | None = None,
    *,
    projector: Companion = None,
    draft: Companion = None,
    adapters: Sequence[ModelSource] = (),
    sandbox: Sandbox = False,
    memory_limit_mib: int | None = None,
    prompt_cache: Folder | None = None,
    prompt_cache_mib: int | None = None,
    revision: str | None = None,
    on_progress: OnProgress | None = None,
    **context: Unpack[LlamaContextOptions],
) -> _Loading:
    """Find a model, and load it with the fastest safe settings. Use `async with`, or `await` it.

    Raises `ModelError`, `OptionError`, `SandboxError` and `WorkerCrashedError`.

    Args:
        model: Whatever `LlamaRunner.initialize` takes, a hub name such as `owner/repo:Q4_K_M`, or a
            safetensors folder. The next three take the same forms.
        projector: Reads images or audio. Left out, it is the one that a hub or folder model comes
            with; `False` declines it.
        draft: A small model, or a draft head, that guesses ahead. Left out, it is the head that
            the model comes with; `False` declines that.
        adapters: LoRA adapters, which may be in PEFT's form. An adapter's id for `lora` is its
            place in the list.
        options: Override, key by key, the context and caches that are fitted to the memory.
        sandbox: As for `LlamaRunner`.
        memory_limit_mib: As for `LlamaRunner`.
        prompt_cache: As for `LlamaRunner`.
        prompt_cache_mib: As for `LlamaRunner`.
        revision: A branch, a tag or a commit of a hub model. No other is used in its place.
        on_progress: Gets a `LoadProgress` several times a second while files are downloaded or
            converted. It may be async.
        **context: `n_ctx`, `n_threads` and the rest of `LlamaContextOptions`. They override those
            in `options`.

    Example:
        >>> async with load("HuggingFaceTB/SmolLM2-135M-Instruct") as runner:
        ...     print(await runner.ask("Name a pelican."))
    """
    runner = LlamaRunner(
        sandbox=sandbox,
        memory_limit_mib=memory_limit_mib,
        prompt_cache=prompt_cache,
        prompt_cache_mib=prompt_cache_mib,
    )
    if not isinstance(adapters, list | tuple):
        raise refusal("adapters", f"expected a list, got {type(adapters).__name__}")
    if on_progress is not None and not callable(on_progress):
        raise refusal("on_progress", f"expected a function, got {type(on_progress).__name__}")
    tuned = tuned_options(options, sandbox, context)
    if draft is None and not tuned["context"]["speculation"]:
        draft = False
    tuned["context"].setdefault("ownDraftHead", draft is None)
    recipe = Recipe(model, tuned, projector, draft, tuple(adapters))
    return _Loading(runner, recipe._replace(revision=revision, on_progress=on_progress), tuned)
