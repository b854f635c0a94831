"""Layers that were asked for on a GPU never stay on the CPU unannounced."""

from .. import _native
from .._loop.preparation import warn_at_caller


def warn_of_no_gpu(*, is_chosen: bool) -> None:
    """`is_chosen` says that `fit` asked for the layers, and not the caller."""
    if not _native.has_gpu_backend():
        cause = "this build has no GPU back end (see docs/install.md)"
    elif is_chosen:
        cause = "no GPU with free memory was found (is its driver installed?)"
    else:
        cause = "no GPU was found (is its driver installed?)"
    warn_at_caller(f"nGpuLayers: {cause}, so the model runs on the CPU")
