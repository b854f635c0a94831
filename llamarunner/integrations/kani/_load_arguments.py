"""Reads `model_load_kwargs`, which has the argument names of llama-cpp-python's `Llama`."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..._errors import refusal
from ..._models._names import path_text
from ..._options.rules import Boolean, Dictionary, Integer, Key, List, Number, Text
from ..._runner.load import Recipe
from .._loading import FLAT_OPTIONS, flat_recipe

# What we lack, with the values that ask for nothing. None is always one.
_UNSUPPORTED: dict[str, tuple[object, ...]] = {
    "attention_type": (-1,),
    "cache_dir": (),
    "chat_format": (),
    "chat_handler": (),
    "draft_model": (),
    "embedding": (False,),
    "kv_overrides": ({},),
    "local_dir": (),
    "local_dir_use_symlinks": ("auto",),
    "lora_base": (),
    "main_gpu": (0,),
    "numa": (False,),
    "pooling_type": (-1,),
    "rope_freq_base": (0,),
    "rope_freq_scale": (0,),
    "rope_scaling_type": (-1,),
    "split_mode": (1,),
    "spm_infill": (False,),
    "tensor_split": ([],),
    "tokenizer": (),
    "vocab_only": (False,),
    "yarn_attn_factor": (1,),
    "yarn_beta_fast": (32,),
    "yarn_beta_slow": (1,),
    "yarn_ext_factor": (-1,),
    "yarn_orig_ctx": (0,),
}
_INSTEAD = {
    "cache_dir": "; set HF_HUB_CACHE",
    "chat_format": "; the model's template is used, or else chat_template or prompt_pipeline",
    "draft_model": "; prompt lookup is on without it",
    "local_dir": "; set HF_HUB_CACHE, or download the file and give model_path",
}
_GGML_TYPES = {0: "f32", 1: "f16", 2: "q4_0", 3: "q4_1", 6: "q5_0", 7: "q5_1", 8: "q8_0"}
_CACHE_TYPES = {"type_k": "kCacheDtype", "type_v": "vCacheDtype"}
_SHARD = re.compile(r"-of-\d+\.gguf$", re.IGNORECASE)
_PATH = "model_load_kwargs"

_ARGUMENTS = Dictionary(
    *FLAT_OPTIONS.keys,
    *(Key(name, Integer(0, 2**31 - 1)) for name in _CACHE_TYPES),
    Key("additional_files", List(Text(1, 4096), 0, 65536)),
    Key("last_n_tokens_size", Integer(-1, 2**31 - 1)),
    Key("logits_all", Boolean()),
    Key("lora_scale", Number(-100, 100)),
    Key("seed", Integer(-1, 2**64 - 1)),
    Key("verbose", Boolean()),
)


class LoadArguments(NamedTuple):
    recipe: Recipe
    n_ctx: int
    seed: int | None
    penalty_window: int | None
    lora_scale: float


def model_name(repo_id: str | None, filename: str | None, model_path: object) -> str | Path:
    if (repo_id is None) == (model_path is None) or (repo_id is None and filename is not None):
        raise refusal("model_path", "give either model_path, or repo_id and perhaps filename")
    if repo_id is None:
        return Path(path_text(model_path, "model_path"))
    # As an address, so that a local folder with the owner's name does not hide the repository.
    name = f"hf.co/{Text(1, 4096).check(repo_id, 'repo_id')}"
    return name if filename is None else f"{name}:{Text(1, 4096).check(filename, 'filename')}"


def without_unsupported(
    given: Mapping[str, Any],
    unsupported: Mapping[str, tuple[object, ...]],
    instead: Mapping[str, str],
    prefix: str = "",
) -> dict[str, Any]:
    for name, value in given.items():
        if name in unsupported and value is not None and value not in unsupported[name]:
            raise refusal(prefix + name, "is not supported" + instead.get(name, ""))
    return {name: value for name, value in given.items() if name not in unsupported}


def _cache_types(values: dict[str, Any]) -> dict[str, str]:
    options = {}
    for name, option in _CACHE_TYPES.items():
        if name not in values:
            continue
        if values[name] not in _GGML_TYPES:
            choices = ", ".join(f"{number} ({kind})" for number, kind in _GGML_TYPES.items())
            raise refusal(f"{_PATH}.{name}", f"must be one of {choices}")
        if option in values:
            raise refusal(f"{_PATH}.{name}", f"is the same key as {option}; give one")
        options[option] = _GGML_TYPES[values[name]]
    return options


def read_load_arguments(
    model: str | os.PathLike[str], max_context_size: int, given: object, *, builds_prompts: bool
) -> LoadArguments:
    """Raises `OptionError`, by name, for what cannot be honoured."""
    if not isinstance(given, Mapping):
        raise refusal(_PATH, f"expected a dictionary, got {type(given).__name__}")
    given = dict(given)
    if builds_prompts:
        given.pop("chat_format", None)  # LlamaCppEngine never applies it either
    given = without_unsupported(given, _UNSUPPORTED, _INSTEAD, f"{_PATH}.")
    for name in ("n_threads", "n_threads_batch"):
        if given.get(name) in (0, -1):
            del given[name]
    adapter = given.pop("lora_path", None)
    sandbox, memory_limit_mib = given.pop("sandbox", False), given.pop("memory_limit_mib", None)
    values = _ARGUMENTS.check(given, _PATH)
    if not all(map(_SHARD.search, values.get("additional_files", ()))):
        raise refusal(f"{_PATH}.additional_files", "only a split model's parts are downloaded")

    options: dict[str, Any] = {"nCtx": max_context_size, "nCtxAutoMax": 0} | _cache_types(values)
    options |= {key.name: values[key.name] for key in FLAT_OPTIONS.keys if key.name in values}
    recipe = flat_recipe(
        model,
        options,
        adapters=[] if adapter is None else [Path(path_text(adapter, f"{_PATH}.lora_path"))],
        sandbox=sandbox,
        memory_limit_mib=memory_limit_mib,
    )
    seed = None if values.get("seed") in (-1, 2**32 - 1) else values.get("seed")
    window = values.get("last_n_tokens_size")
    return LoadArguments(recipe, options["nCtx"], seed, window, values.get("lora_scale", 1.0))
