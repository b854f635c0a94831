"""The model that samples/version-1.state was saved with. Its bytes must never change.

So it uses no library and no random numbers: it is a one-layer Llama in GGUF version 3, whose
weights are small fractions that float32 holds exactly.
"""

import struct

SHA256 = "7d983d9dd160f0d5b84fda8ab14967e594a5eaf52d87d96ba6a2e15422c83d6a"

_WIDTH = 32
_UINT32, _INT32, _FLOAT32, _STRING, _ARRAY = 4, 5, 6, 8, 9
_TOKENS = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
_METADATA = {
    "general.architecture": (_STRING, "llama"),
    "llama.context_length": (_UINT32, 512),
    "llama.embedding_length": (_UINT32, _WIDTH),
    "llama.feed_forward_length": (_UINT32, _WIDTH),
    "llama.block_count": (_UINT32, 1),
    "llama.attention.head_count": (_UINT32, 1),
    "llama.attention.layer_norm_rms_epsilon": (_FLOAT32, 2**-16),
    "tokenizer.ggml.model": (_STRING, "llama"),
    "tokenizer.ggml.tokens": (_ARRAY, (_STRING, _TOKENS)),
    "tokenizer.ggml.token_type": (_ARRAY, (_INT32, [2, 3, 3] + [6] * 256)),
}
_SQUARE = ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down")
_ROWS = {
    **dict.fromkeys(("token_embd", "output"), len(_TOKENS)),
    **dict.fromkeys(("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"), 1),
    **{f"blk.0.{name}": _WIDTH for name in _SQUARE},
}


def _encode(kind, value):
    if kind == _STRING:
        return struct.pack("<Q", len(value)) + value.encode()
    if kind == _ARRAY:
        kind, items = value
        return struct.pack("<IQ", kind, len(items)) + b"".join(_encode(kind, at) for at in items)
    return struct.pack({_UINT32: "<I", _INT32: "<i", _FLOAT32: "<f"}[kind], value)


def frozen_model():
    head = b"GGUF" + struct.pack("<IQQ", 3, len(_ROWS), len(_METADATA))
    for key, (kind, value) in _METADATA.items():
        head += _encode(_STRING, key) + _encode(_UINT32, kind) + _encode(kind, value)
    weights = []
    for name, rows in _ROWS.items():
        head += _encode(_STRING, f"{name}.weight")
        head += struct.pack("<IQQIQ", 2, _WIDTH, rows, 0, 4 * len(weights))
        places = range(len(weights), len(weights) + rows * _WIDTH)
        weights += [1 if rows == 1 else (pow(at, 5, 65537) % 257 - 128) / 256 for at in places]
    return head + bytes(-len(head) % 32) + struct.pack(f"<{len(weights)}f", *weights)
