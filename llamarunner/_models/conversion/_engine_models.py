"""A model or its projector, through the engine's converter."""

import json
import re
from pathlib import Path
from typing import Any

from msgspec import Struct

from .._job import Job
from .._quantize import run_quantizer
from .._sources import WEIGHTS, WEIGHTS_INDEX, ModelFiles, fetch_required
from ._engine_converter import known_architectures, run_script, stage
from ._families import is_causal_gemma_embedder
from ._reading import UnsupportedError, weight_names
from ._settings import Settings
from ._tied_head import ALWAYS_TIED, HEAD, has_own_head, may_be_dropped
from ._tokenizer_config import FILE as TOKENIZER_CONFIG

_DIRECT_TYPES = ("F32", "F16", "BF16", "Q8_0")
# Configurations, tokenizers and templates. Training leaves large JSON files that play no part.
_SMALL_FILE = re.compile(
    r"(?!\.|trainer_state|.*results\.json)[^/]*\.(json|jinja|model|tiktoken)|(merges|vocab)\.txt"
    r"|(additional_chat_templates/[^/]*\.jinja)|\d_(Pooling|Dense)/(config\.json|model\.safetensors)"
)


class Config(Struct):
    model_type: str = "unknown"
    architectures: list[str] | None = None
    quantization_config: Any = None
    text_config: dict[str, Any] | None = None
    vision_config: Any = None
    audio_config: Any = None

    def is_known_to_engine(self, *, projector: bool = False) -> bool:
        inner = self.vision_config if projector else self.text_config
        names = [self.model_type, *(self.architectures or ())[:1]]
        if isinstance(inner, dict) and isinstance(inner.get("architectures"), list):
            names += map(str, inner["architectures"][:1])
        known = known_architectures("MMPROJ_MODEL_MAP" if projector else "TEXT_MODEL_MAP")
        return not known.isdisjoint(names)


def small_files(source: ModelFiles) -> list[str]:
    # An index that is left over beside a single file of weights names files that are gone.
    unused = WEIGHTS_INDEX if WEIGHTS in source.files else None
    return [name for name in source.files if _SMALL_FILE.fullmatch(name) and name != unused]


class EngineConverter:
    def __init__(
        self, source: ModelFiles, settings: Settings, job: Job, *, projector: bool
    ) -> None:
        self._source = source
        self._settings = settings
        self._job = job
        self._is_projector = projector

    def _metadata(self) -> dict[str, Any]:
        return {} if self._is_projector else self._settings.metadata

    def _flags(self) -> list[str]:
        if self._is_projector:
            return ["--mmproj"]
        has_layers = self._settings.engine_has_dense_layers
        return ["--sentence-transformers-dense-modules"] if has_layers else []

    def _amend(self, folder: Path) -> None:
        """Edits the staged files, where the converter would misread them."""
        settings = self._settings
        if (tokenizer := settings.tokenizer).given:
            (folder / TOKENIZER_CONFIG).write_text(json.dumps(tokenizer.given | tokenizer.special))
        for module in settings.modules[1:2]:  # It refuses some poolings. Ours replaces this.
            (folder / module.files[0]).write_text(json.dumps({"pooling_mode": "mean"}))
        config = dict(settings.config)
        if is_causal_gemma_embedder(config):
            config["architectures"] = ["Gemma3ForCausalLM"]
        if may_be_dropped(settings.config) and self._has_own_head(folder):
            if (kind := settings.config.get("model_type")) in ALWAYS_TIED:
                raise UnsupportedError(
                    f"a {kind} whose {HEAD} differs from its embeddings", by_engine=True
                )
            config["tie_word_embeddings"] = False
        (folder / "config.json").write_text(json.dumps(config))

    def _has_own_head(self, folder: Path) -> bool:
        from ._safetensors import read_tensors

        return has_own_head(read_tensors([folder / name for name in weight_names(self._source)]))

    def _fetch(self) -> tuple[Path, list[str]]:
        self._metadata()  # Any refusal comes before the large download.
        names = sorted({*small_files(self._source), *self._settings.files})
        names += weight_names(self._source)
        return fetch_required(self._source, names), names

    def fetch_inputs(self) -> list[Path]:
        folder, names = self._fetch()
        return [folder / name for name in names]

    def write(self, destination: Path, type_name: str) -> None:
        # The converter names the model after its folder.
        named = destination.with_name("source") / (
            Path(self._source.label).name.strip(".") or "model"
        )
        folder = stage(*self._fetch(), named)
        if not self._is_projector:
            self._amend(folder)
        is_direct = type_name in _DIRECT_TYPES
        written = destination if is_direct else destination.with_name("unquantized.gguf")
        arguments = ["--outtype", type_name.lower() if is_direct else "auto", *self._flags()]
        run_script(
            "convert_hf_to_gguf.py", [*arguments, folder], written, self._job, self._metadata()
        )
        if not is_direct:
            # Some experts are published in MXFP4, and stay so in the first file.
            run_quantizer(written, destination, type_name, allow_requantize=True)
