"""Our own converter, which needs no torch. NumPy and gguf are imported only once there is work."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from .._job import Job
from .._quantize import run_quantizer
from .._sources import DESCRIPTION_FILES, ModelFiles, fetch_required
from ._engine_driver import set_metadata
from ._reading import weight_names
from ._settings import Settings

if TYPE_CHECKING:
    from ._blueprint import Blueprint

MODEL_TYPES = ("llama", "bert", "idefics3")


class OwnConverter:
    def __init__(
        self, source: ModelFiles, model_type: str, settings: Settings, job: Job, *, projector: bool
    ) -> None:
        self._settings = settings
        self._source = source
        self._model_type = model_type
        self._job = job
        self._is_projector = projector
        self._descriptions = [name for name in DESCRIPTION_FILES if name in source.files]
        self._descriptions += settings.files

    def fetch_inputs(self) -> list[Path]:
        _ = self._blueprint  # Any refusal comes before the large download.
        return [self._folder / name for name in self._descriptions] + self._weight_files

    def write(self, destination: Path, type_name: str) -> None:
        from ._safetensors import read_tensors
        from ._writer import DIRECT_TYPES, write_gguf

        tensors = self._blueprint.bind(read_tensors(self._weight_files))
        if type_name in DIRECT_TYPES:
            write_gguf(destination, self._blueprint, tensors, type_name, self._job)
            return
        # The engine quantizes from a GGUF, which keeps the source's precision.
        stored = {tensor.dtype for spec, tensor in tensors if spec.is_reducible}
        lossless = stored.pop() if len(stored) == 1 else "F32"
        unquantized = destination.with_name("unquantized.gguf")
        write_gguf(unquantized, self._blueprint, tensors, lossless, self._job)
        run_quantizer(unquantized, destination, type_name)

    @cached_property
    def _folder(self) -> Path:
        return fetch_required(self._source, sorted({*self._descriptions, "tokenizer.json"}))

    @cached_property
    def _blueprint(self) -> "Blueprint":
        from . import _bert, _idefics3, _llama

        describe = {
            "llama": _llama.describe,
            "bert": _bert.describe,
            "idefics3": _idefics3.describe_projector if self._is_projector else _idefics3.describe,
        }[self._model_type]
        blueprint = describe(self._folder, Path(self._source.label).name)
        if not self._is_projector:
            set_metadata(blueprint.writer, self._settings.metadata)
        return blueprint

    @cached_property
    def _weight_files(self) -> list[Path]:
        names = weight_names(self._source)
        folder = fetch_required(self._source, names)
        return [folder / name for name in names]
