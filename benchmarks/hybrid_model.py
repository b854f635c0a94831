"""A model with the layers and the chat template of Qwen3.5-0.8B, and random weights.

Its tokens are those of llama.cpp's test vocabulary for that family, padded to the real number.
"""

import subprocess
from pathlib import Path

import gguf
import numpy as np

from benchmarks.peers import engine_program
from llamarunner import quantize
from tests.chat.scripted import engine_templates

_FOLDER = Path(__file__).parents[1] / "build" / "models"
_WIDTH, _FEED_FORWARD, _LAYERS = 1024, 3584, 24
_TOKENS = 248_320
_HEADS, _KV_HEADS, _HEAD = 8, 2, 256
_STATE_HEADS, _STATE = 16, 128
_INNER = _STATE_HEADS * _STATE

# A matrix's rows and columns, or a vector's size and value.
_COMMON = {
    "attn_norm.weight": (_WIDTH, 1.0),
    "post_attention_norm.weight": (_WIDTH, 1.0),
    "ffn_gate.weight": (_FEED_FORWARD, _WIDTH),
    "ffn_up.weight": (_FEED_FORWARD, _WIDTH),
    "ffn_down.weight": (_WIDTH, _FEED_FORWARD),
}
_ATTENTION = {
    "attn_q.weight": (2 * _HEADS * _HEAD, _WIDTH),
    "attn_k.weight": (_KV_HEADS * _HEAD, _WIDTH),
    "attn_v.weight": (_KV_HEADS * _HEAD, _WIDTH),
    "attn_output.weight": (_WIDTH, _HEADS * _HEAD),
    "attn_q_norm.weight": (_HEAD, 1.0),
    "attn_k_norm.weight": (_HEAD, 1.0),
}
_RECURRENT = {
    "attn_qkv.weight": (3 * _INNER, _WIDTH),
    "attn_gate.weight": (_INNER, _WIDTH),
    "ssm_out.weight": (_WIDTH, _INNER),
    "ssm_conv1d.weight": (3 * _INNER, 4),
    "ssm_alpha.weight": (_STATE_HEADS, _WIDTH),
    "ssm_beta.weight": (_STATE_HEADS, _WIDTH),
    "ssm_dt.bias": (_STATE_HEADS, -2.0),
    "ssm_a": (_STATE_HEADS, -0.5),
    "ssm_norm.weight": (_STATE, 1.0),
}
_SIZES = {
    "context_length": 262144,
    "embedding_length": _WIDTH,
    "feed_forward_length": _FEED_FORWARD,
    "block_count": _LAYERS,
    "attention.head_count": _HEADS,
    "attention.head_count_kv": _KV_HEADS,
    "attention.key_length": _HEAD,
    "attention.value_length": _HEAD,
    "rope.dimension_count": 64,
    "ssm.conv_kernel": 4,
    "ssm.inner_size": _INNER,
    "ssm.state_size": _STATE,
    "ssm.time_step_rank": _STATE_HEADS,
    "ssm.group_count": _STATE_HEADS,
}


def _add_vocabulary(writer: gguf.GGUFWriter) -> None:
    donor = gguf.GGUFReader(engine_templates().parent / "ggml-vocab-qwen35.gguf")
    tokens, types, merges, splitter = (
        donor.fields[f"tokenizer.ggml.{name}"].contents()
        for name in ("tokens", "token_type", "merges", "pre")
    )
    padding = [f"Ġw{number}q" for number in range(_TOKENS - len(tokens))]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(splitter)
    writer.add_token_list(tokens + padding)
    writer.add_token_types(types + [gguf.TokenType.NORMAL] * len(padding))
    writer.add_token_merges(merges)
    writer.add_eos_token_id(tokens.index("<|im_end|>"))
    writer.add_add_bos_token(False)


def _write(path: Path) -> None:
    writer = gguf.GGUFWriter(path, "qwen35")
    for key, size in _SIZES.items():
        writer.add_uint32(f"qwen35.{key}", size)
    writer.add_layer_norm_rms_eps(1e-6)
    writer.add_rope_dimension_sections([11, 11, 10, 0])
    _add_vocabulary(writer)
    writer.add_chat_template((engine_templates() / "Qwen3.5-4B.jinja").read_text())

    # The embedding is the output matrix too.
    shapes = {"token_embd.weight": (_TOKENS, _WIDTH), "output_norm.weight": (_WIDTH, 3.0)}
    for layer in range(_LAYERS):
        mixer = _ATTENTION if layer % 4 == 3 else _RECURRENT
        shapes |= {f"blk.{layer}.{name}": shape for name, shape in (_COMMON | mixer).items()}
    random = np.random.default_rng(0)
    for name, (rows, columns) in shapes.items():
        if isinstance(columns, float):
            writer.add_tensor(name, np.full(rows, columns, np.float32))
        else:
            values = random.standard_normal((rows, columns), np.float32) / columns**0.5
            writer.add_tensor(name, values if "conv" in name else values.astype(np.float16))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def hybrid_model(type_name: str = "Q4_K_M") -> Path:
    """Written once, under build/."""
    path = _FOLDER / f"hybrid-{_TOKENS}-{type_name}.gguf"
    if not path.exists():
        _FOLDER.mkdir(parents=True, exist_ok=True)
        _write(source := _FOLDER / "hybrid-F16.gguf")
        if type_name.startswith(("IQ1", "IQ2", "IQ3")):  # which we read, but do not write
            command = [engine_program("llama-quantize"), source, path, type_name]
            subprocess.run(command, check=True, capture_output=True)
        else:
            quantize(source, path, type_name)
        source.unlink()
    return path
