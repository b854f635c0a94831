"""Tiny random Llama checkpoints, laid out as transformers saves them.

tests/reference/record.py runs `VARIANTS` through transformers: record again after a change here.
"""

import json
from pathlib import Path

import numpy as np

from tests.support.tiny_models import CHATML, byte_alphabet

SPECIAL = ("<|begin|>", "<|im_start|>", "<|im_end|>", "<|stop|>")
VOCAB_SIZE = 320

# Pieces that only some pre-tokenizers can form: digit runs, capital contractions, marks and breaks.
_PIECES = (" t", " th", " the", "he", "in", "ing", "12", "123", "1234", " 1", "45", "'s", "'S")
_PIECES += ("  ", "   ", "\n\n", "!\n", "(a", ".t", "é", " é")
_WHOLE_WORD = " zebra"  # No merge makes it, so only a tokenizer that ignores merges finds it.


def _byte_level(use_regex):
    options = {"add_prefix_space": False, "trim_offsets": True, "use_regex": use_regex}
    return {"type": "ByteLevel", **options}


_PRE_TOKENIZERS = {
    "gpt-2": _byte_level(True),
    "smollm": {
        "type": "Sequence",
        "pretokenizers": [{"type": "Digits", "individual_digits": True}, _byte_level(True)],
    },
    "llama-bpe": {
        "type": "Sequence",
        "pretokenizers": [
            {
                "type": "Split",
                "pattern": {
                    "Regex": r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
                    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
                },
                "behavior": "Isolated",
                "invert": False,
            },
            _byte_level(False),
        ],
    },
}

VARIANTS = {
    "plain": {},
    "llama-3": {
        "pre_tokenizer": "llama-bpe",
        "dtype": "BF16",
        "shards": 3,
        "tie_word_embeddings": True,
        "rope_scaling": {
            "rope_type": "llama3",
            "factor": 8.0,
            "low_freq_factor": 1.0,
            "high_freq_factor": 4.0,
            "original_max_position_embeddings": 64,
        },
    },
    "biases-and-wide-heads": {
        "pre_tokenizer": "gpt-2",
        "dtype": "F16",
        "attention_bias": True,
        "mlp_bias": True,
        "head_dim": 32,
    },
    "linear-rope": {"rope_parameters": {"rope_type": "linear", "factor": 4.0, "rope_theta": 500.0}},
}


def write_checkpoint(folder, *, seed=0, pre_tokenizer="smollm", dtype="F32", shards=1, **config):
    """Writes a checkpoint. Other keywords go into config.json."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    config = {
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        "vocab_size": VOCAB_SIZE,
        "hidden_size": 64,
        "intermediate_size": 96,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": 512,
        **config,
    }
    settings = {"bos_token": SPECIAL[0], "eos_token": SPECIAL[2], "chat_template": CHATML}
    write_json(folder / "config.json", config)
    write_json(folder / "tokenizer.json", _tokenizer(pre_tokenizer))
    write_json(folder / "tokenizer_config.json", settings)

    tensors = random_weights(config, seed)
    if shards == 1:
        write_safetensors(folder / "model.safetensors", tensors, dtype)
        return folder
    files = [f"model-{index + 1:05}-of-{shards:05}.safetensors" for index in range(shards)]
    places = {name: files[index % shards] for index, name in enumerate(tensors)}
    for file in files:
        part = {name: values for name, values in tensors.items() if places[name] == file}
        write_safetensors(folder / file, part, dtype)
    write_json(folder / "model.safetensors.index.json", {"metadata": {}, "weight_map": places})
    return folder


def random_weights(config, seed=0):
    random = np.random.RandomState(seed)  # Unlike default_rng, its stream never changes.
    width, inner = config["hidden_size"], config["intermediate_size"]
    head = config.get("head_dim", width // config["num_attention_heads"])
    queries, keys = head * config["num_attention_heads"], head * config["num_key_value_heads"]
    table = (config["vocab_size"], width)
    tensors = {"model.embed_tokens.weight": random.normal(0, 0.3, table)}
    for layer in range(config["num_hidden_layers"]):
        prefix = f"model.layers.{layer}"
        for name in ("input_layernorm", "post_attention_layernorm"):
            tensors[f"{prefix}.{name}.weight"] = random.normal(1, 0.1, width)
        for name, rows, columns in (
            ("self_attn.q_proj", queries, width),
            ("self_attn.k_proj", keys, width),
            ("self_attn.v_proj", keys, width),
            ("self_attn.o_proj", width, queries),
            ("mlp.gate_proj", inner, width),
            ("mlp.up_proj", inner, width),
            ("mlp.down_proj", width, inner),
        ):
            spread = 1.5 / columns**0.5
            tensors[f"{prefix}.{name}.weight"] = random.normal(0, spread, (rows, columns))
            if config.get("mlp_bias" if name.startswith("mlp") else "attention_bias"):
                tensors[f"{prefix}.{name}.bias"] = random.normal(0, 0.5, rows)
    tensors["model.norm.weight"] = random.normal(1, 0.1, width)
    if not config.get("tie_word_embeddings"):
        tensors["lm_head.weight"] = random.normal(0, 0.5, table)
    return tensors


def write_safetensors(path, tensors, dtype="F32"):
    header, data = {"__metadata__": {"format": "pt"}}, bytearray()
    for name, values in tensors.items():
        if dtype == "BF16":
            raw = (values.astype("<f4").view("<u4") >> 16).astype("<u2").tobytes()
        else:
            raw = values.astype({"F32": "<f4", "F16": "<f2", "I8": "i1"}[dtype]).tobytes()
        offsets = [len(data), len(data) + len(raw)]
        header[name] = {"dtype": dtype, "shape": values.shape, "data_offsets": offsets}
        data += raw
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)


def write_json(path, value):
    path.unlink(missing_ok=True)  # It may be a link into the hub's cache.
    path.write_text(json.dumps(value))


def edit_json(path, **changes):
    write_json(path, json.loads(path.read_bytes()) | changes)


def _tokenizer(name):
    alphabet = byte_alphabet()

    def spell(text):
        return "".join(alphabet[byte] for byte in text.encode())

    tokens, merges = [*SPECIAL, *alphabet], []
    for piece in map(spell, _PIECES):
        cut = next(at for at in range(1, len(piece)) if {piece[:at], piece[at:]} <= {*tokens})
        merges.append([piece[:cut], piece[cut:]])
        tokens.append(piece)
    tokens.append(spell(_WHOLE_WORD))
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    added = [
        {"id": id, "content": text, "special": True, **flags} for id, text in enumerate(SPECIAL)
    ]
    added.append({"id": len(tokens), "content": "<tool>", "special": False, **flags})
    text = {"Sequence": {"id": "A", "type_id": 0}}
    adds_bos = {
        "type": "TemplateProcessing",
        "single": [{"SpecialToken": {"id": SPECIAL[0], "type_id": 0}}, text],
        "pair": [text, {"Sequence": {"id": "B", "type_id": 1}}],
        "special_tokens": {SPECIAL[0]: {"id": SPECIAL[0], "ids": [0], "tokens": [SPECIAL[0]]}},
    }
    is_llama_3 = name == "llama-bpe"
    processors = [_byte_level(True), adds_bos] if is_llama_3 else [_byte_level(True)]
    return {
        "version": "1.0",
        "added_tokens": added,
        "normalizer": None,
        "pre_tokenizer": _PRE_TOKENIZERS[name],
        "post_processor": {"type": "Sequence", "processors": processors},
        "decoder": _byte_level(True),
        "model": {
            "type": "BPE",
            "ignore_merges": is_llama_3,
            "vocab": {token: id for id, token in enumerate(tokens)},
            "merges": merges,
        },
    }
