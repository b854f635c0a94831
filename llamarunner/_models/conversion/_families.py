"""The settings of config.json that llama.cpp's converter, or llama.cpp, passes over in silence."""

import math
from typing import Any, NamedTuple

from msgspec import Struct

from ._reading import Metadata, Positive, Size, UnsupportedError, checked, setting

_FILE = "config.json"
# Dynamic scaling changes nothing within the length that the model was trained with.
_ROPE_TYPES = ("default", "dynamic", "linear", "yarn")
_GELU = ("gelu", "gelu_new", "gelu_pytorch_tanh")
_RELATIVE = ("relative_key", "relative_key_query")


class _Family(NamedTuple):
    """What the engine computes for an architecture, whatever config.json says."""

    activations: tuple[str, ...] = ("silu", "swish")
    rope_types: tuple[str, ...] = _ROPE_TYPES
    lacks_window: bool = False
    """Whether transformers applies `sliding_window` and the engine does not."""


_LLAMA = _Family(rope_types=(*_ROPE_TYPES, "llama3"))
_BERTS = ("bert", "camembert", "distilbert", "roberta", "xlm-roberta")
_FAMILIES = {
    **dict.fromkeys(("llama", "granite", "granitemoe"), _LLAMA),
    **dict.fromkeys(("mistral", "mixtral"), _LLAMA._replace(lacks_window=True)),
    **dict.fromkeys(("qwen2", "qwen2_moe", "qwen3", "qwen3_moe"), _Family(lacks_window=True)),
    **dict.fromkeys(("gemma", "gemma2", "gemma3_text", *_BERTS), _Family(_GELU)),
    "phi3": _Family(rope_types=("default", "longrope", "su", "yarn"), lacks_window=True),
    "starcoder2": _Family(_GELU, lacks_window=True),
}


class _Rope(Struct):
    rope_type: str | None = None
    type: str | None = None
    factor: Positive | None = None
    attention_factor: Positive | None = None
    mscale: float | None = None
    mscale_all_dim: float | None = None


class _Window(Struct):
    max_position_embeddings: Size | None = None
    num_hidden_layers: int = 0
    sliding_window: int | None = None
    use_sliding_window: bool | None = None
    max_window_layers: int | None = None
    layer_types: list[str] | None = None


def is_encoder(config: dict[str, Any]) -> bool:
    return "bert" in str(config.get("model_type"))


def is_causal_gemma_embedder(config: dict[str, Any]) -> bool:
    """llama.cpp's converter takes this class for EmbeddingGemma, which attends both ways."""
    is_bare = config.get("architectures") == ["Gemma3TextModel"]
    return is_bare and not config.get("use_bidirectional_attention")


def describe(found: Metadata, config: dict[str, Any]) -> None:
    kind = str(config.get("model_type"))
    if config.get("is_causal") is False:
        found.keys["{arch}.attention.causal"] = False
    elif is_causal_gemma_embedder(config):
        found.keys["{arch}.attention.causal"] = True
    if kind == "modernbert":  # The converter looks for a name that transformers does not use.
        epsilon = checked(config.get("norm_eps", 1e-5), float, _FILE)
        found.keys["{arch}.attention.layer_norm_epsilon"] = epsilon
    if (family := _FAMILIES.get(kind)) is None:
        return
    for key in ("hidden_act", "hidden_activation", "activation"):
        if config.get(key) not in (None, *family.activations):
            raise UnsupportedError(setting(_FILE, key, config[key]))
    if kind not in _BERTS:
        _describe_rope(found, config, family)
    elif config.get("is_decoder"):
        raise UnsupportedError(setting(_FILE, "is_decoder", True))
    elif (positions := config.get("position_embedding_type")) in _RELATIVE:
        raise UnsupportedError(setting(_FILE, "position_embedding_type", positions))
    if family.lacks_window:
        _stay_within_window(found, checked(config, _Window, _FILE), kind)


def _describe_rope(found: Metadata, config: dict[str, Any], family: _Family) -> None:
    key = "rope_scaling" if config.get("rope_scaling") else "rope_parameters"
    given = checked(config.get(key) or {}, dict[str, Any], _FILE)
    given = checked(given.get("full_attention", given), dict[str, Any], _FILE)
    rope = checked(given, _Rope, _FILE)
    if (kind := rope.rope_type or rope.type or "default") not in family.rope_types:
        raise UnsupportedError(setting(_FILE, f"{key}.rope_type", kind))
    if kind != "yarn" or "longrope" in family.rope_types:  # It is Phi-3's old name for longrope.
        return
    if rope.factor is None:
        raise UnsupportedError(setting(_FILE, f"{key}.factor", None))
    for name, fixed in (("beta_fast", 32), ("beta_slow", 1), ("truncate", True)):
        if given.get(name) not in (None, fixed):
            raise UnsupportedError(setting(_FILE, f"{key}.{name}", given[name]))

    growth = 0.1 * math.log(max(rope.factor, 1))
    wanted = rope.attention_factor
    if wanted is None and rope.mscale and rope.mscale_all_dim:
        wanted = (1 + growth * rope.mscale) / (1 + growth * rope.mscale_all_dim)
    if wanted is not None:  # The engine multiplies YaRN's usual factor by this one.
        found.keys["{arch}.rope.scaling.attn_factor"] = wanted / (1 + growth)


def _stay_within_window(found: Metadata, config: _Window, kind: str) -> None:
    """A context that is no longer than the window gives the same answers without one."""
    if kind.startswith("qwen"):
        if config.layer_types:
            some_slide = "sliding_attention" in config.layer_types
        else:
            some_slide = kind.endswith("_moe")
            some_slide |= (config.max_window_layers or 0) < config.num_hidden_layers
        if not (config.use_sliding_window and some_slide):
            return
    if 0 < (window := config.sliding_window or 0) < (config.max_position_embeddings or 0):
        found.keys["{arch}.context_length"] = window
