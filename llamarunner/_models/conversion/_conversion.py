"""Chooses a model's converter: ours where it knows the model in full, or else the engine's."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from ..._errors import ModelError
from .._job import Job
from .._quantize import check_type
from .._sources import ModelFiles, fetch_required
from ._engine_models import Config, EngineConverter, small_files
from ._own_converter import MODEL_TYPES, OwnConverter
from ._reading import (
    NeedsEngineError,
    UnsupportedError,
    has_extra,
    read_json,
    reporting,
    require_extra,
)
from ._settings import Settings

_CANNOT_RUN = re.compile(r"(U?M)?T5(?!Encoder)\w+|(Dream|LLaDA|RND1)\w*")
_T = TypeVar("_T")

# Encoders are small, and their vectors suffer more from quantization than sampled text does.
DECODER_TYPE, ENCODER_TYPE = "Q8_0", "F16"
PROJECTOR_TYPE = "F16"


class Conversion:
    """Cheap to construct: it reads only config.json and modules.json."""

    def __init__(
        self, source: ModelFiles, type_name: str | None, job: Job, *, projector: bool = False
    ) -> None:
        self._source = source
        self._job = job
        self._is_projector = projector
        requested = type_name and check_type(type_name, "model")
        with reporting(source.label):
            config = read_json(fetch_required(source, ["config.json"]) / "config.json", Config)
            self._settings = Settings(source)
        self._config = config
        self._own = OwnConverter(
            source, config.model_type, self._settings, job, projector=projector
        )
        is_ours = config.model_type in MODEL_TYPES
        self.inputs = [] if is_ours else small_files(source)
        """The files that version 1 read besides the weights and `DESCRIPTION_FILES`."""
        self.later_inputs = self._settings.files
        is_encoder = "bert" in config.model_type or (not is_ours and "modules.json" in source.files)
        self.type_name = requested or (ENCODER_TYPE if is_encoder else DECODER_TYPE)

    @property
    def has_projector(self) -> bool:
        return bool(self._config.vision_config or self._config.audio_config)

    def was_right_in(self, version: int) -> bool:
        """Raises `ModelError` if the model has a setting that is now refused."""
        with reporting(self._source.label):
            return self._settings.are_known_to(version)

    def fetch_inputs(self) -> list[Path]:
        """Every file that `write` reads."""
        return self._with_converter(lambda converter: converter.fetch_inputs())

    def write(self, destination: Path) -> None:
        """Writes the GGUF. The destination's folder serves as scratch space."""
        self._with_converter(lambda converter: converter.write(destination, self.type_name))

    def _with_converter(self, use: Callable[[OwnConverter | EngineConverter], _T]) -> _T:
        config = self._config
        with reporting(self._source.label):
            try:
                self._require_ours()
                return use(self._own)
            except NeedsEngineError as error:
                what = str(error)
            if not config.is_known_to_engine(projector=self._is_projector):
                part = "the projector of " if self._is_projector else ""
                name = (config.architectures or [config.model_type])[0]
                raise UnsupportedError(f"{part}the architecture {name}", by_engine=True)
            if _CANNOT_RUN.fullmatch(name := (config.architectures or [""])[0]) and not has_extra():
                raise ModelError(
                    f"cannot run {self._source.label}: {name} is an encoder-decoder or diffusion "
                    "model, and those are not supported"
                )
            require_extra(what)
            return use(
                EngineConverter(
                    self._source, self._settings, self._job, projector=self._is_projector
                )
            )

    def _require_ours(self) -> None:
        files = self._source.files
        if self._config.model_type not in MODEL_TYPES:
            raise NeedsEngineError(f"the architecture '{self._config.model_type}'")
        if self._config.quantization_config:
            raise NeedsEngineError("a model whose safetensors are already quantized")
        if "tokenizer.json" not in files and "tokenizer.model" in files:
            raise NeedsEngineError("a SentencePiece tokenizer")
