"""Tells the engine how much memory there is, and which options it may choose to fit it."""

import os
import weakref
from collections import Counter
from typing import Any

from .. import _native
from .._backends.interface import Backend
from .._backends.source import OpenedSource
from .._host.memory import ADDRESS_SPACE, MEMORY_AT_IMPORT, Memory, measure_memory, untouched_bytes
from ..types import LlamaContextOptions, LlamaMemoryEstimate

STARTING_CONTEXT: LlamaContextOptions = {
    "nCtx": 0,
    "nCtxAutoMax": 131072,
    "nCtxTotal": 8192,
    "nSeqMax": 8,
    "nUbatch": 512,
    "ramCacheMiB": 512,
    "swaFull": True,
}
"""What `fit` starts from. csrc/model/fitting.h says how it goes on."""

# Caches are touched only as they fill, so the system counts as free what these have been promised.
_promises: weakref.WeakKeyDictionary[Backend, LlamaMemoryEstimate] = weakref.WeakKeyDictionary()


def default_gpu_layers(sandbox: object) -> int:
    # A confined worker cannot reach a GPU's driver.
    return -1 if _native.has_gpu_backend() and sandbox is not True else 0


def _caches(estimate: LlamaMemoryEstimate) -> int:
    return estimate.kvCacheBytes + estimate.computeBytes


def _still_to_fill(models: dict[Backend, LlamaMemoryEstimate]) -> int:
    """The bytes of the models' caches that are not yet touched, and so still count as free."""
    by_process = Counter[int | None]()
    for backend, estimate in models.items():
        by_process[backend.pid] += _caches(estimate)
    return sum(
        size if (untouched := untouched_bytes(pid)) is None else min(size, untouched)
        for pid, size in by_process.items()
    )


def memory_for(model: object, source: OpenedSource, replaced: Backend | None) -> Memory:
    """What the loaded models leave. Blocks.

    A sandbox may forbid opening files, so it opens some only for a model's path.
    """
    loaded = dict(_promises.copy())
    staying = {backend: each for backend, each in loaded.items() if backend is not replaced}
    if isinstance(model, str | os.PathLike):
        free, limit = measure_memory()
        limit -= _still_to_fill(staying)
    else:
        # A model that was given as bytes has been copied into a file with no name.
        files = map(os.fstat, source.descriptors)
        held = len(source.data or b"") + sum(file.st_size for file in files if file.st_nlink == 0)
        held += sum(each.weightBytes + each.otherBytes for each in loaded.values())
        free, limit = (size - held for size in MEMORY_AT_IMPORT)
        limit -= sum(map(_caches, staying.values()))
    return Memory(free - sum(_caches(each) + each.ramCacheBytes for each in loaded.values()), limit)


def promise(backend: Backend, estimate: LlamaMemoryEstimate) -> None:
    _promises[backend] = estimate


def release(backend: Backend) -> None:
    _promises.pop(backend, None)


class Fitting:
    def __init__(self, sandbox: object, memory_limit_mib: int | None) -> None:
        self._sandbox = sandbox
        self._address_space = memory_limit_mib << 20 if memory_limit_mib else ADDRESS_SPACE

    def load_params(self, options: dict[str, Any], memory: Memory) -> dict[str, Any]:
        """The IDL's `LlamaLoadParams`, from validated options."""
        bound = options.get("fitMemoryMiB", 0) << 20 or memory.limit
        params = options | {
            "freeBytes": max(1, min(memory.free, bound)),
            "limitBytes": max(1, min(memory.limit, bound)),
            "addressBytes": self._address_space,
        }
        if not options.get("fit"):
            return params
        given = options["context"]
        context = {**STARTING_CONTEXT, **given}
        unset = STARTING_CONTEXT.keys() - given.keys() - {"nCtx"}
        if context["nCtx"] == 0 and context["nCtxAutoMax"] != 0:
            unset.add("nCtx")
        if "nGpuLayers" not in options:
            params["nGpuLayers"] = default_gpu_layers(self._sandbox)
            unset.add("nGpuLayers")
        return params | {"context": context, "unset": sorted(unset)}
