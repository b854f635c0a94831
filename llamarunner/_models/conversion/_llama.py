"""The Llama architecture."""

import math
from pathlib import Path

import gguf
import numpy as np
from msgspec import Struct

from ._blueprint import Blueprint, TensorSpec
from ._byte_pair import write_vocabulary
from ._reading import (
    Count,
    DamagedError,
    NeedsEngineError,
    Positive,
    Size,
    UnsupportedError,
    read_json,
    read_optional_json,
)
from ._safetensors import Floats
from ._tied_head import HEAD


class _Rope(Struct):
    rope_type: str | None = None
    type: str | None = None  # The older name of rope_type.
    rope_theta: Positive | None = None
    partial_rotary_factor: float = 1.0
    factor: Positive | None = None
    low_freq_factor: Positive | None = None
    high_freq_factor: Positive | None = None
    original_max_position_embeddings: Size | None = None


class _Sampling(Struct):
    """What generation_config.json recommends."""

    temperature: float | None = None
    top_k: int | None = None
    top_p: float | None = None
    min_p: float | None = None
    repetition_penalty: float | None = None


class Config(Struct):
    """Defaults are those of transformers' LlamaConfig."""

    vocab_size: Size
    hidden_size: Size
    intermediate_size: Size
    num_hidden_layers: Count
    num_attention_heads: Count
    num_key_value_heads: Count | None = None
    head_dim: Size | None = None
    architectures: list[str] | None = None
    auto_map: dict[str, object] | None = None
    hidden_act: str = "silu"
    max_position_embeddings: Size = 2048
    rms_norm_eps: Positive = 1e-6
    tie_word_embeddings: bool = False
    attention_bias: bool = False
    mlp_bias: bool = False
    rope_theta: Positive = 10000.0
    rope_scaling: _Rope | None = None
    rope_parameters: _Rope | None = None  # Replaces the two above from transformers 5 on.
    rope_interleaved: bool = False
    partial_rotary_factor: float = 1.0


def describe(folder: Path, name: str) -> Blueprint:
    return describe_config(read_json(folder / "config.json", Config), folder, name, prefix="model")


def describe_config(config: Config, folder: Path, name: str, prefix: str) -> Blueprint:
    """`prefix` starts the name of every stored tensor but the output's."""
    if config.architectures not in (None, ["LlamaForCausalLM"]):
        raise NeedsEngineError(f"the architecture {config.architectures}")
    if config.auto_map:
        raise UnsupportedError("a model with code of its own (auto_map in config.json)")
    if config.hidden_act != "silu":
        raise UnsupportedError(f"the activation '{config.hidden_act}' (hidden_act in config.json)")
    heads = config.num_attention_heads
    kv_heads = config.num_key_value_heads or heads
    head_size = config.head_dim or config.hidden_size // heads
    if heads % kv_heads or head_size % 2 or not head_size:
        raise DamagedError(
            f"config.json describes {heads} heads of size {head_size} over {kv_heads} KV heads"
        )

    writer = gguf.GGUFWriter(None, "llama")
    writer.add_name(name.encode(errors="replace").decode())
    _write_sampling(writer, folder)
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(heads)
    writer.add_head_count_kv(kv_heads)
    writer.add_key_length(head_size)
    writer.add_value_length(head_size)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    blueprint = Blueprint(writer, ignored=r".*\.rotary_emb\.inv_freq")
    _describe_rope(blueprint, config, head_size)
    _describe_tensors(blueprint, config, prefix, head_size, kv_heads)
    write_vocabulary(writer, folder, config.vocab_size)
    return blueprint


def _describe_tensors(
    blueprint: Blueprint, config: Config, prefix: str, head_size: int, kv_heads: int
) -> None:
    width, inner = config.hidden_size, config.intermediate_size
    queries, keys = config.num_attention_heads * head_size, kv_heads * head_size
    attention_bias, mlp_bias = config.attention_bias, config.mlp_bias
    blueprint.add_weight(f"{prefix}.embed_tokens", "token_embd", (config.vocab_size, width))
    for layer in range(config.num_hidden_layers):
        for source, target, shape, bias in (
            ("input_layernorm", "attn_norm", (width,), False),
            ("self_attn.q_proj", "attn_q", (queries, width), attention_bias),
            ("self_attn.k_proj", "attn_k", (keys, width), attention_bias),
            ("self_attn.v_proj", "attn_v", (keys, width), attention_bias),
            ("self_attn.o_proj", "attn_output", (width, queries), attention_bias),
            ("post_attention_layernorm", "ffn_norm", (width,), False),
            ("mlp.gate_proj", "ffn_gate", (inner, width), mlp_bias),
            ("mlp.up_proj", "ffn_up", (inner, width), mlp_bias),
            ("mlp.down_proj", "ffn_down", (width, inner), mlp_bias),
        ):
            blueprint.add_weight(
                f"{prefix}.layers.{layer}.{source}",
                f"blk.{layer}.{target}",
                shape,
                bias=bias,
                rotary_head_size=head_size if target in ("attn_q", "attn_k") else None,
            )
    blueprint.add_weight(f"{prefix}.norm", "output_norm", (width,))
    head = TensorSpec(HEAD, "output.weight", (config.vocab_size, width))
    if config.tie_word_embeddings:
        blueprint.tied = head
    else:
        blueprint.tensors.append(head)


def _write_sampling(writer: gguf.GGUFWriter, folder: Path) -> None:
    given = read_optional_json(folder / "generation_config.json", _Sampling)
    if given.top_k is not None and 0 <= given.top_k < 2**31:
        writer.add_int32("general.sampling.top_k", given.top_k)
    for key, value in (
        ("temp", given.temperature),
        ("top_p", given.top_p),
        ("min_p", given.min_p),
        ("penalty_repeat", given.repetition_penalty),
    ):
        if value is not None and 0 <= value <= 1e6:
            writer.add_float32(f"general.sampling.{key}", value)


def _describe_rope(blueprint: Blueprint, config: Config, head_size: int) -> None:
    rope = config.rope_scaling or config.rope_parameters or _Rope()
    if config.rope_interleaved or {config.partial_rotary_factor, rope.partial_rotary_factor} != {1}:
        raise UnsupportedError(
            "interleaved or partial RoPE (rope_interleaved or partial_rotary_factor in config.json)"
        )
    base = rope.rope_theta or config.rope_theta
    blueprint.writer.add_rope_dimension_count(head_size)
    blueprint.writer.add_rope_freq_base(base)
    match rope.rope_type or rope.type or "default":
        case "default" | "dynamic":  # They are the same within the trained length.
            pass
        case "linear":
            if rope.factor is None:
                raise DamagedError("the linear RoPE scaling in config.json has no factor")
            blueprint.writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
            blueprint.writer.add_rope_scaling_factor(rope.factor)
        case "llama3":
            blueprint.computed["rope_freqs.weight"] = _llama3_divisors(rope, base, head_size)
        case "yarn":
            raise NeedsEngineError("'yarn' RoPE scaling")
        case other:
            raise UnsupportedError(f"'{other}' RoPE scaling (rope_type in config.json)")


def _llama3_divisors(rope: _Rope, base: float, head_size: int) -> Floats:
    """What each frequency is divided by: 1 if it turned often in training, `factor` if rarely."""
    few, many = rope.low_freq_factor, rope.high_freq_factor
    trained_length = rope.original_max_position_embeddings
    if not (rope.factor and trained_length and few and many and few < many):
        raise DamagedError("the llama3 RoPE scaling in config.json is incomplete")
    turns = trained_length * base ** (-np.arange(0, head_size, 2) / head_size) / math.tau
    kept = np.clip((turns - few) / (many - few), 0, 1)
    return np.asarray(1 / (kept + (1 - kept) / rope.factor), dtype=np.float32)
