"""A PEFT LoRA adapter, through the engine's converter."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..._errors import refusal
from .._job import Job
from .._sources import ADAPTER_CONFIG, ADAPTER_WEIGHTS, MissingFilesError, ModelFiles
from ._engine_converter import run_script, stage
from ._reading import DamagedError, UnsupportedError, read_json, reporting, require_extra, setting

_ADVICE = "merge it into its model with PEFT's merge_and_unload, and load that"
_TYPES = ("F16", "BF16", "F32", "Q8_0")
# The converter or the engine would leave these out without a word, and so give wrong answers.
_UNSUPPORTED = (
    "alora_invocation_tokens",
    "alpha_pattern",
    "arrow_config",
    "fan_in_fan_out",
    "invocation_string",
    "kasa_config",
    "layer_replication",
    "lora_bias",
    "modules_to_save",
    "target_parameters",
    "trainable_token_indices",
    "use_bdlora",
    "use_dora",
    "use_qalora",
)
# These change the base model's weights too.
_CHANGING_STARTS = ("pissa", "olora", "corda", "loftq", "lora_ga", "astra")


def _checked(config: dict[str, Any]) -> dict[str, Any]:
    if (kind := config.get("peft_type", "LORA")) != "LORA":
        raise UnsupportedError(setting(ADAPTER_CONFIG, "peft_type", kind))
    for key in _UNSUPPORTED:
        if config.get(key):
            raise UnsupportedError(f"{key} in {ADAPTER_CONFIG}")
    if config.get("bias", "none") != "none":
        raise UnsupportedError(setting(ADAPTER_CONFIG, "bias", config["bias"]))
    if str(start := config.get("init_lora_weights")).lower().startswith(_CHANGING_STARTS):
        raise UnsupportedError(setting(ADAPTER_CONFIG, "init_lora_weights", start))
    alpha, rank = config.get("lora_alpha"), config.get("r")
    if not (isinstance(alpha, int | float) and isinstance(rank, int) and rank > 0):
        raise DamagedError(f"{ADAPTER_CONFIG} needs the numbers lora_alpha and r")
    if not config.get("use_rslora"):
        return config
    if config.get("rank_pattern"):
        raise UnsupportedError(f"use_rslora with rank_pattern in {ADAPTER_CONFIG}")
    # The engine scales by alpha / r, and this kind by alpha / sqrt(r).
    return config | {"lora_alpha": alpha * math.sqrt(rank)}


class AdapterConversion:
    """`find_base` gets the base model's name from the adapter, and returns its config.json."""

    def __init__(
        self,
        source: ModelFiles,
        type_name: str | None,
        job: Job,
        find_base: Callable[[str], Path],
    ) -> None:
        self.type_name = (type_name or _TYPES[0]).upper()
        if self.type_name not in _TYPES:
            raise refusal("model", f"an adapter's type is one of {', '.join(_TYPES)}")
        weights = [name for name in ADAPTER_WEIGHTS if name in source.files][:1]
        if not weights:
            raise MissingFilesError(f"{source.label} is incomplete: it lacks {ADAPTER_WEIGHTS[0]}")
        self.inputs = [ADAPTER_CONFIG, *weights]
        self.later_inputs: list[str] = []
        self._source = source
        self._job = job
        self._find_base = find_base

    def fetch_inputs(self) -> list[Path]:
        folder = self._source.fetch(self.inputs)
        return [folder / name for name in self.inputs]

    def was_right_in(self, version: int) -> bool:
        """Raises `ModelError` if the adapter has a setting that is now refused."""
        with reporting(self._source.label, _ADVICE):
            self._config()
        return True

    def _config(self) -> dict[str, Any]:
        described = self._source.fetch([ADAPTER_CONFIG]) / ADAPTER_CONFIG
        return _checked(read_json(described, dict[str, Any]))

    def write(self, destination: Path) -> None:
        with reporting(self._source.label, _ADVICE):
            config = self._config()
            require_extra("a PEFT adapter")
            base = read_json(
                self._find_base(str(config.get("base_model_name_or_path") or "")), dict[str, Any]
            )
            base.pop("quantization_config", None)  # of the weights that it was trained on
            adapter = stage(
                self._source.fetch(self.inputs), self.inputs, destination.with_name("adapter")
            )
            (adapter / ADAPTER_CONFIG).write_text(json.dumps(config))
            (adapter / "base").mkdir()
            (adapter / "base/config.json").write_text(json.dumps(base))
            arguments: list[str | Path] = [
                "--outtype",
                self.type_name.lower(),
                "--base",
                adapter / "base",
                adapter,
            ]
            run_script("convert_lora_to_gguf.py", arguments, destination, self._job)
