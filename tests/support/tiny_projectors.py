"""Small random projectors for the tiny models, and pictures and sounds to give them."""

import io
import struct
import wave
import zlib

import numpy as np

from .running import read
from .tiny_models import _Model, write_llama

_WIDTH, _INNER, _PATCH, _TILE = 32, 48, 4, 32
TILE_TOKENS = 16


def _encoder(path, kind, modality, seed, width, positions):
    model = _Model(path, "clip", seed)
    model.writer.add_string("clip.projector_type", kind)
    model.writer.add_bool(f"clip.has_{modality}_encoder", True)
    sizes = {"embedding_length": _WIDTH, "feed_forward_length": _INNER, "block_count": 1}
    _add_sizes(model, modality, **sizes, projection_dim=width, **{"attention.head_count": 2})
    model.writer.add_float32(f"clip.{modality}.attention.layer_norm_epsilon", 1e-6)
    prefix = modality[0]
    if positions:
        model.matrix(f"{prefix}.position_embd.weight", positions, _WIDTH)
    for name in ("ln1", "ln2"):
        model.vector(f"{prefix}.blk.0.{name}.weight", _WIDTH, 1)
        model.vector(f"{prefix}.blk.0.{name}.bias", _WIDTH, 0)
    shapes = dict.fromkeys(("attn_q", "attn_k", "attn_v", "attn_out"), (_WIDTH, _WIDTH))
    shapes |= {"ffn_up": (_INNER, _WIDTH), "ffn_down": (_WIDTH, _INNER)}
    for name, (rows, columns) in shapes.items():
        model.matrix(f"{prefix}.blk.0.{name}.weight", rows, columns)
        if (modality, name) != ("audio", "attn_k"):
            model.vector(f"{prefix}.blk.0.{name}.bias", rows, 0)
    return model


def _add_sizes(model, modality, **sizes):
    for key, size in sizes.items():
        model.writer.add_uint32(f"clip.{modality}.{key}", size)


def _kernel(model, name, *shape):
    values = model.random.normal(0, np.prod(shape[1:]) ** -0.5, shape)
    model.writer.add_tensor(name, values.astype(np.float16))


def _vision(path, kind, seed, width, positions=(_TILE // _PATCH) ** 2):
    model = _encoder(path, kind, "vision", seed, width, positions)
    _add_sizes(model, "vision", image_size=_TILE, patch_size=_PATCH)
    _add_sizes(model, "vision", **{"projector.scale_factor": 2})
    model.writer.add_array("clip.vision.image_mean", [0.5] * 3)
    model.writer.add_array("clip.vision.image_std", [0.5] * 3)
    _kernel(model, "v.patch_embd.weight", _WIDTH, 3, _PATCH, _PATCH)
    return model


def write_tiling_model(path):
    """A Llama with the tokens that `write_tiling` puts between tiles."""
    markers = ("<fake_token_around_image>", "<global-img>")
    return write_llama(path, extra_control_tokens=markers, extra_user_tokens=("\n\n",))


def write_tiling(path, *, seed=0, width=128):
    """As SmolVLM's: a square picture becomes four tiles and an overview."""
    model = _vision(path, "idefics3", seed, width)
    _add_sizes(model, "vision", preproc_image_size=2 * _TILE)
    model.matrix("mm.model.fc.weight", width, 4 * _WIDTH)
    return model.save()


def write_non_causal(path, *, seed=0, width=128):
    """As Gemma 3's: a picture is one chunk, whose tokens all attend to each other."""
    model = _vision(path, "gemma3", seed, width)
    model.vector("mm.soft_emb_norm.weight", _WIDTH, 1)
    model.matrix("mm.input_projection.weight", _WIDTH, width, 2)
    return model.save()


def write_scaling(path, *, width=128):
    """As Gemma 4's: non-causal, with a token for each 48 by 48 pixels, up to its budget."""
    model, pixels = _Model(path, "clip", 0), 3 * 48 * 48
    model.writer.add_string("clip.projector_type", "gemma4uv")
    model.writer.add_bool("clip.has_vision_encoder", True)
    _add_sizes(model, "vision", embedding_length=_WIDTH, feed_forward_length=0, block_count=0)
    _add_sizes(model, "vision", projection_dim=width, image_size=224, patch_size=16)
    _add_sizes(model, "vision", **{"attention.head_count": 1})
    model.writer.add_float32("clip.vision.attention.layer_norm_epsilon", 1e-6)
    for name in ("mean", "std"):
        model.writer.add_array(f"clip.vision.image_{name}", [0.5] * 3)
    model.matrix("v.patch_embd.weight", _WIDTH, pixels)
    model.vector("v.patch_embd.bias", _WIDTH, 0)
    model.add("v.position_embd.weight", model.random.normal(0, 1, (2, 1120, _WIDTH)))
    for number, size in enumerate((pixels, _WIDTH, _WIDTH), 1):
        model.vector(f"v.patch_norm.{number}.weight", size, 1)
        model.vector(f"v.patch_norm.{number}.bias", size, 0)
    model.matrix("mm.input_projection.weight", width, _WIDTH)
    return model.save()


def write_mrope_model(path):
    """A Qwen2-VL, whose positions have several axes."""
    model = _Model(path, "qwen2vl", 0)
    model.shape(128, 2048)
    model.writer.add_head_count_kv(2)
    model.writer.add_rope_dimension_sections([4, 6, 6, 0])
    model.writer.add_rope_freq_base(10.0)  # so that every axis turns noticeably
    model.writer.add_layer_norm_rms_eps(1e-6)
    model.vocabulary()
    for layer in range(2):
        model.gated_layer(f"blk.{layer}", 128, 32)
    model.ends(128)
    return model.save()


def write_mrope(path, *, seed=0):
    """As Qwen2-VL's: a token for each 8 by 8 pixels, and positions for the longer side only."""
    model = _vision(path, "qwen2vl_merger", seed, 128, positions=0)
    _kernel(model, "v.patch_embd.weight.1", _WIDTH, 3, _PATCH, _PATCH)
    for name in ("mm.0", "mm.2"):
        model.matrix(f"{name}.weight", 128, 4 * _WIDTH)
        model.vector(f"{name}.bias", 128, 0)
    return model.save()


def write_audio(path, *, seed=0, width=128):
    """As Ultravox's: a Whisper encoder, and a chunk for each 30 seconds."""
    mels, stack = 80, 50
    model = _encoder(path, "ultravox", "audio", seed, width, positions=1500)
    _add_sizes(model, "audio", num_mel_bins=mels, **{"projector.stack_factor": stack})
    for index, channels in ((1, mels), (2, _WIDTH)):
        _kernel(model, f"a.conv1d.{index}.weight", _WIDTH, channels, 3)
        model.add(f"a.conv1d.{index}.bias", np.zeros((_WIDTH, 1)))
    model.vector("mm.a.norm_pre.weight", stack * _WIDTH, 1)
    model.matrix("mm.a.mlp.1.weight", 2 * _INNER, stack * _WIDTH)
    model.vector("mm.a.norm_mid.weight", _INNER, 1)
    model.matrix("mm.a.mlp.2.weight", width, _INNER)
    return model.save()


def png_file(width, height, rows):
    """An RGB PNG that states this size, and holds these filtered rows."""

    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def png(pixels):
    height, width, _ = pixels.shape
    return png_file(width, height, b"".join(b"\0" + row.tobytes() for row in pixels))


def noise(seed, width=48, height=40):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)


def image(seed, width=48, height=40):
    return {"type": "image", "data": png(noise(seed, width, height))}


def wav(samples, rate):
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, rate, 0, "NONE", ""))
        writer.writeframes((samples * 20000).astype("<i2").tobytes())
    return file.getvalue()


def audio(seed, seconds=5, rate=8000):
    time = np.arange(int(seconds * rate)) / rate
    return {"type": "audio", "data": wav(np.sin(time * 1500 * (seed + 1)), rate)}


def chat_options(*parts, **options):
    """One user's message, in which a string is a text part."""
    content = [{"type": "text", "text": part} if isinstance(part, str) else part for part in parts]
    defaults = {"maxGeneratedTokens": 6, "topLogprobs": 0}
    return {"messages": [{"role": "user", "content": content}]} | defaults | options


async def ask(runner, *parts, **options):
    return await read(runner.createChatStream(chat_options(*parts, **options)))


def scores(result):
    return [each.logprob for chunk in result.phase("generation") for each in chunk.logprobs]


def agree(first, second):
    return first.tokens == second.tokens and scores(first) == scores(second)
