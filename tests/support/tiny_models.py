"""Small random GGUF models that load in milliseconds.

The same arguments always give the same weights. Every model has a byte-level tokenizer, so any
text tokenizes, and the same three control tokens. Greedy output is printable ASCII and never ends
by itself; the other tokens are unlikely, so use a logit bias to reach them.
"""

import string
from pathlib import Path

import gguf
import numpy as np

CHATML = (
    "{% for message in messages %}"
    "{{ '<|im_start|>' + message['role'] + '\\n' + message['content'] + '<|im_end|>\\n' }}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"
)

GUARD = "\ufdd0"  # inside a marker that is text
CONTROL_TOKENS = ("<|begin|>", "<|im_start|>", "<|im_end|>")
BOS, IM_START, EOS = range(3)
FIRST_BYTE = 3  # The token of byte b is FIRST_BYTE + b.

# Each of these is its first characters plus its last, so merges can build it. With the control
# and byte tokens they make a vocabulary of VOCAB_SIZE; "spm" and extra tokens add to that.
_MERGED = (
    *(" t", " th", " the", " a", " an", " and", " o", " of", " i", " is", " in", " w", " s"),
    *("he", "hel", "hell", "hello", "in", "ing", "er", "re", "on", "at", "en", "or", "es", "ed"),
    *("us", "use"),
)
VOCAB_SIZE = FIRST_BYTE + 256 + len(_MERGED)

_HEADS, _KV_HEADS, _LAYERS, _FEED_FORWARD, _HEAD_DIM = 4, 2, 2, 256, 32
_LOGIT_SPREAD = 4.0


def byte_alphabet():
    """The character that stands for each byte in a byte-level BPE vocabulary."""
    visible = {*range(33, 127), *range(161, 173), *range(174, 256)}
    spare = iter(range(256, 512))
    return [chr(byte if byte in visible else next(spare)) for byte in range(256)]


class _Model:
    """A GGUF under construction."""

    def __init__(self, path, architecture, seed, tensors_per_shard=0):
        self.path = Path(path)
        self.writer = gguf.GGUFWriter(None, architecture, split_max_tensors=tensors_per_shard)
        self.writer.add_name(f"tiny-{architecture}")
        self.writer.add_file_type(gguf.LlamaFileType.ALL_F32)
        self.random = np.random.default_rng(seed)
        self.printable = []

    def shape(self, width, n_ctx_train, feed_forward=_FEED_FORWARD, heads=_HEADS):
        self.writer.add_embedding_length(width)
        self.writer.add_context_length(n_ctx_train)
        self.writer.add_block_count(_LAYERS)
        self.writer.add_feed_forward_length(feed_forward)
        self.writer.add_head_count(heads)

    def vocabulary(
        self, kind="bpe", add_bos=False, chat_template=CHATML, control=(), user=(), words=()
    ):
        types = gguf.TokenType
        entries = [(text, types.CONTROL, False) for text in CONTROL_TOKENS]
        if kind == "bpe":
            alphabet = byte_alphabet()
            merged = [text.replace(" ", alphabet[32]) for text in _MERGED]
            entries += [(alphabet[byte], types.NORMAL, 32 <= byte < 127) for byte in range(256)]
            entries += [(text, types.NORMAL, True) for text in merged]
            self.writer.add_tokenizer_model("gpt2")
            self.writer.add_tokenizer_pre("smollm")
            self.writer.add_token_merges([f"{text[:-1]} {text[-1]}" for text in merged])
        elif kind == "spm":
            pieces = (*_MERGED, " ", *string.ascii_letters, *string.digits, *string.punctuation)
            entries += [(f"<0x{byte:02X}>", types.BYTE, False) for byte in range(256)]
            entries += [(text.replace(" ", "\u2581"), types.NORMAL, True) for text in pieces]
            entries.append(("<unk>", types.UNKNOWN, False))
            self.writer.add_tokenizer_model("llama")
            self.writer.add_add_space_prefix(True)
            self.writer.add_unk_token_id(len(entries) - 1)
        else:
            raise ValueError(f"tokenizer must be 'bpe' or 'spm', not {kind!r}")
        entries += [(text, types.CONTROL, False) for text in control]
        entries += [(text, types.USER_DEFINED, False) for text in user]
        entries += [(text, types.NORMAL, True) for text in words]  # only the model writes these

        tokens, token_types, self.printable = zip(*entries, strict=True)
        self.writer.add_token_list(tokens)
        self.writer.add_token_types(token_types)
        if kind == "spm":
            self.writer.add_token_scores([-float(rank) for rank in range(len(tokens))])
        self.writer.add_bos_token_id(BOS)
        self.writer.add_eos_token_id(EOS)
        self.writer.add_add_bos_token(add_bos)
        if chat_template is not None:
            self.writer.add_chat_template(chat_template)

    def add(self, name, values):
        values = np.array(values, dtype=np.float32)
        self.writer.add_tensor(name, values)
        return values

    def matrix(self, name, rows, columns, gain=1.0):
        """A projection whose outputs have `gain` times the spread of its inputs."""
        return self.add(name, self.random.normal(0, gain / columns**0.5, (rows, columns)))

    def vector(self, name, size, around):
        return self.add(name, self.random.normal(around, 0.1, size))

    def ends(self, width, embedding_spread=1.0, norm="output_norm"):
        """The embeddings, last norm and output head. Call it after the layers, so that extra
        tokens leave the layers' weights as they are."""
        size = (len(self.printable), width)
        self.vector(f"{norm}.weight", width, 1)
        embeddings, head = self.random.spawn(2)
        self.add("token_embd.weight", embeddings.normal(0, embedding_spread, size))
        spread = np.where(self.printable, _LOGIT_SPREAD, _LOGIT_SPREAD / 10) / width**0.5
        self.add("output.weight", head.normal(0, 1, size) * spread[:, None])

    def gated_layer(self, prefix, width, head_dim):
        # Attention is sharp and loud enough that earlier tokens and their order decide the output.
        self.vector(f"{prefix}.attn_norm.weight", width, 1)
        self.matrix(f"{prefix}.attn_q.weight", _HEADS * head_dim, width, 1.5)
        self.matrix(f"{prefix}.attn_k.weight", _KV_HEADS * head_dim, width, 1.5)
        self.matrix(f"{prefix}.attn_v.weight", _KV_HEADS * head_dim, width)
        self.matrix(f"{prefix}.attn_output.weight", width, _HEADS * head_dim, 1.5)
        self.vector(f"{prefix}.ffn_norm.weight", width, 1)
        self.matrix(f"{prefix}.ffn_gate.weight", _FEED_FORWARD, width)
        self.matrix(f"{prefix}.ffn_up.weight", _FEED_FORWARD, width)
        return self.matrix(f"{prefix}.ffn_down.weight", width, _FEED_FORWARD)

    def save(self):
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.writer.write_header_to_file(self.path)
        self.writer.write_kv_data_to_file()
        self.writer.write_tensors_to_file()
        self.writer.close()
        return self.writer.format_shard_names(self.path)[0]


def write_llama(
    path,
    *,
    seed=0,
    add_bos=False,
    chat_template=CHATML,
    head_dim=_HEAD_DIM,
    n_ctx_train=512,
    extra_control_tokens=(),
    extra_user_tokens=(),
    words=(),
    tokenizer="bpe",
    split_count=1,
    poison=False,
    sampling=None,
):
    """A two-layer Llama with four query heads and two KV heads.

    Extra tokens take the last ids, control tokens first. With `split_count` above one, the shards
    are named after `path` and the first is returned. `poison` puts a NaN in one tensor.
    `sampling` holds the values of `general.sampling.*`.
    """
    tensor_count = 9 * _LAYERS + 3
    per_shard = -(-tensor_count // split_count)
    if -(-tensor_count // per_shard) != split_count:
        raise ValueError(f"{tensor_count} tensors do not fill {split_count} equal shards")
    width = _HEADS * head_dim
    model = _Model(path, "llama", seed, per_shard if split_count > 1 else 0)
    model.shape(width, n_ctx_train)
    model.writer.add_head_count_kv(_KV_HEADS)
    model.writer.add_rope_dimension_count(head_dim)
    model.writer.add_layer_norm_rms_eps(1e-5)
    for name, value in (sampling or {}).items():
        model.writer.add_key_value(
            f"general.sampling.{name}", value, gguf.GGUFValueType.get_type(value)
        )
    model.vocabulary(
        tokenizer, add_bos, chat_template, extra_control_tokens, extra_user_tokens, words
    )
    for layer in range(_LAYERS):
        down = model.gated_layer(f"blk.{layer}", width, head_dim)
    if poison:
        down[0, 0] = np.nan
    model.ends(width)
    return model.save()


def write_sliding_window(path, *, seed=0):
    """A Gemma 3 whose first layer sees the last 16 tokens and whose second sees them all."""
    width = _HEADS * _HEAD_DIM
    model = _Model(path, "gemma3", seed)
    model.shape(width, 2048)
    model.writer.add_head_count_kv(_KV_HEADS)
    model.writer.add_layer_norm_rms_eps(1e-6)
    model.writer.add_sliding_window(16)
    model.writer.add_sliding_window_pattern(2)
    model.vocabulary()
    for layer in range(_LAYERS):
        prefix = f"blk.{layer}"
        model.gated_layer(prefix, width, _HEAD_DIM)
        model.vector(f"{prefix}.attn_q_norm.weight", _HEAD_DIM, 1.5)
        model.vector(f"{prefix}.attn_k_norm.weight", _HEAD_DIM, 1.5)
        model.vector(f"{prefix}.post_attention_norm.weight", width, 1)
        model.vector(f"{prefix}.post_ffw_norm.weight", width, 0.7)
    model.ends(width, width**-0.5)  # Gemma multiplies embeddings by the root of the width.
    return model.save()


def write_recurrent(path, *, seed=0):
    """A Mamba whose state decays slowly, so that it remembers hundreds of tokens."""
    width, inner, state, rank, kernel = 64, 128, 16, 8, 4
    model = _Model(path, "mamba", seed)
    model.shape(width, 2048, feed_forward=0, heads=0)
    model.writer.add_ssm_conv_kernel(kernel)
    model.writer.add_ssm_inner_size(inner)
    model.writer.add_ssm_state_size(state)
    model.writer.add_ssm_time_step_rank(rank)
    model.writer.add_layer_norm_rms_eps(1e-5)
    model.vocabulary()
    for layer in range(_LAYERS):
        prefix = f"blk.{layer}"
        model.vector(f"{prefix}.attn_norm.weight", width, 1)
        model.matrix(f"{prefix}.ssm_in.weight", 2 * inner, width)
        model.matrix(f"{prefix}.ssm_conv1d.weight", inner, kernel)
        model.vector(f"{prefix}.ssm_conv1d.bias", inner, 0)
        model.matrix(f"{prefix}.ssm_x.weight", rank + 2 * state, inner, 1.5)
        model.matrix(f"{prefix}.ssm_dt.weight", inner, rank)
        model.vector(f"{prefix}.ssm_dt.bias", inner, -2)
        model.add(f"{prefix}.ssm_a", -(10 ** model.random.uniform(-2, 0.5, (inner, state))))
        model.vector(f"{prefix}.ssm_d", inner, 1)
        model.matrix(f"{prefix}.ssm_out.weight", width, inner, 1.5)
    model.ends(width)
    return model.save()


def write_gpt2(path, *, seed=0):
    """A GPT-2 with 64 learned positions: the engine aborts on any position past them."""
    width, positions = _HEADS * _HEAD_DIM, 64
    model = _Model(path, "gpt2", seed)
    model.shape(width, positions)
    model.writer.add_layer_norm_eps(1e-5)
    model.vocabulary()
    for layer in range(_LAYERS):
        for name in ("attn_norm", "ffn_norm"):
            model.vector(f"blk.{layer}.{name}.weight", width, 1)
            model.vector(f"blk.{layer}.{name}.bias", width, 0)
        for name, rows, columns, gain in (
            ("attn_qkv", 3 * width, width, 1.5),
            ("attn_output", width, width, 1.0),
            ("ffn_up", _FEED_FORWARD, width, 1.0),
            ("ffn_down", width, _FEED_FORWARD, 1.0),
        ):
            model.matrix(f"blk.{layer}.{name}.weight", rows, columns, gain)
            model.vector(f"blk.{layer}.{name}.bias", rows, 0)
    model.add("position_embd.weight", model.random.normal(0, 1, (positions, width)))
    model.vector("output_norm.bias", width, 0)
    model.ends(width)
    return model.save()


def write_lora(path, *, seed, head_dim=_HEAD_DIM):
    """An adapter for the default `write_llama` model, as strong as the weights it changes.

    It changes keys and values too, so a cache entry made under another adapter is wrong.
    """
    width, kv_width, rank = _HEADS * head_dim, _KV_HEADS * head_dim, 8
    model = _Model(path, "llama", (seed, 1))
    model.writer.add_type(gguf.GGUFType.ADAPTER)
    model.writer.add_string(gguf.Keys.Adapter.TYPE, "lora")
    model.writer.add_float32(gguf.Keys.Adapter.LORA_ALPHA, rank)
    for layer in range(_LAYERS):
        for name, rows in (("attn_k", kv_width), ("attn_v", kv_width), ("ffn_up", _FEED_FORWARD)):
            model.matrix(f"blk.{layer}.{name}.weight.lora_a", rank, width)
            model.matrix(f"blk.{layer}.{name}.weight.lora_b", rows, rank)
    return model.save()
