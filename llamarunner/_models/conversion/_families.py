"""The settings of config.json that llama.cpp's converter, or llama.cpp, passes over in silence."""

import math
from typing import Any

from msgspec import Struct

from ._family_table import BERTS, Family, family_of
from ._reading import Metadata, Positive, Size, UnsupportedError, checked, setting

_FILE = "config.json"
_ACTIVATION_KEYS: tuple[str, ...] = (
    "hidden_act",
    "hidden_activation",
    "activation",
    "activation_function",
)
_ACTIVATION_KEYS += ("mlp_hidden_act", "feed_forward_proj", "ffn_config.ffn_act_fn.name")
# Where llama.cpp's converter looks for the language model in one that has other parts too.
_TEXT_KEYS = ("thinker_config", "lfm", "language_config", "lm_config", "llm_config", "text_config")
_RELATIVE = ("relative_key", "relative_key_query")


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
    config, names = _language_model(config)
    kind, family = str(config.get("model_type")), family_of(names)
    for key, activation in _activations(config).items():
        if activation not in (None, *family.activations):
            raise UnsupportedError(setting(_FILE, key, activation))
    if kind not in BERTS:
        _describe_rope(found, config, family)
    elif config.get("is_decoder"):
        raise UnsupportedError(setting(_FILE, "is_decoder", True))
    elif (positions := config.get("position_embedding_type")) in _RELATIVE:
        raise UnsupportedError(setting(_FILE, "position_embedding_type", positions))
    if family.lacks_window:
        _stay_within_window(found, checked(config, _Window, _FILE), kind)


def _language_model(config: dict[str, Any]) -> tuple[dict[str, Any], set[str]]:
    """Its part of the config, and the types and classes of it and of the models around it."""
    classes = checked(config.get("architectures") or [], list[str], _FILE)
    names = {str(config.get("model_type")), *classes[:1]}
    for key in _TEXT_KEYS:
        if (inner := config.get(key)) and isinstance(inner, dict):
            inner, inner_names = _language_model(inner)
            return inner, names | inner_names
    return config, names


def _activations(config: dict[str, Any]) -> dict[str, object]:
    """By the path of each key that some family keeps one under."""
    found: dict[str, object] = {}
    for path in _ACTIVATION_KEYS:
        value: Any = config
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        found[path] = value
    return found


def _describe_rope(found: Metadata, config: dict[str, Any], family: Family) -> None:
    key = "rope_scaling" if config.get("rope_scaling") else "rope_parameters"
    given = checked(config.get(key) or {}, dict[str, Any], _FILE)
    given = checked(given.get("full_attention", given) or {}, dict[str, Any], _FILE)
    rope = checked(given, _Rope, _FILE)
    if (kind := rope.rope_type or rope.type or "default") not in family.rope_types:
        raise UnsupportedError(setting(_FILE, f"{key}.rope_type", kind))
    if kind != "yarn" or family.has_own_yarn:
        return
    if rope.factor is None:
        raise UnsupportedError(setting(_FILE, f"{key}.factor", None))
    for name, fixed in (("beta_fast", 32), ("beta_slow", 1), ("truncate", True)):
        if given.get(name) not in (None, fixed) and not family.has_own_ramp:
            raise UnsupportedError(setting(_FILE, f"{key}.{name}", given[name]))

    if config.get("kv_lora_rank"):  # The engine scales DeepSeek's kind of attention by itself.
        return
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
