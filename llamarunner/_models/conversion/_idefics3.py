"""Idefics3 and SmolVLM: a Llama, and a SigLIP encoder that becomes its projector."""

from pathlib import Path

import gguf
from msgspec import Struct, structs

from . import _llama
from ._blueprint import Blueprint
from ._reading import Count, DamagedError, Positive, Size, UnsupportedError, read_json, setting

_TEXT_TENSORS = r"model\.text_model\..*|lm_head\.weight"
_VISION_TENSORS = r"model\.(vision_model|connector)\..*"


class _Vision(Struct):
    """Defaults are those of transformers' Idefics3VisionConfig."""

    hidden_size: Size = 1152
    intermediate_size: Size = 3072
    num_hidden_layers: Count = 12
    num_attention_heads: Count = 16
    image_size: Size = 224
    patch_size: Size = 32
    hidden_act: str = "gelu_pytorch_tanh"
    layer_norm_eps: Positive = 1e-6


class _Text(_llama.Config):
    model_type: str = "llama"


class _Config(Struct):
    text_config: _Text
    vision_config: _Vision
    scale_factor: Count = 2
    tie_word_embeddings: bool = False
    auto_map: dict[str, object] | None = None


class _Edge(Struct):
    longest_edge: Size


class _Preprocessor(Struct):
    size: _Edge
    max_image_size: _Edge
    image_mean: tuple[float, float, float] = (0.5, 0.5, 0.5)
    image_std: tuple[Positive, Positive, Positive] = (0.5, 0.5, 0.5)
    do_image_splitting: bool = True
    do_normalize: bool = True
    do_rescale: bool = True
    do_resize: bool = True
    rescale_factor: float = 1 / 255


def describe(folder: Path, name: str) -> Blueprint:
    config = read_json(folder / "config.json", _Config)
    if config.text_config.model_type != "llama":
        raise UnsupportedError(f"the text architecture '{config.text_config.model_type}'")
    # transformers ignores the inner `architectures`, which names a class from training.
    text = structs.replace(
        config.text_config,
        architectures=None,
        auto_map=config.auto_map,
        tie_word_embeddings=config.tie_word_embeddings,
    )
    blueprint = _llama.describe_config(text, folder, name, prefix="model.text_model")
    blueprint.ignored += f"|{_VISION_TENSORS}"
    return blueprint


def describe_projector(folder: Path, name: str) -> Blueprint:
    config = read_json(folder / "config.json", _Config)
    vision = config.vision_config
    if not (folder / "preprocessor_config.json").is_file():
        raise DamagedError("it lacks preprocessor_config.json")
    images = read_json(folder / "preprocessor_config.json", _Preprocessor)
    if vision.hidden_act != "gelu_pytorch_tanh":
        raise UnsupportedError(f"the activation '{vision.hidden_act}' (hidden_act in config.json)")
    if not (images.do_image_splitting and images.do_normalize and images.do_rescale):
        raise UnsupportedError(
            "a preprocessor that does not split, rescale and normalize (preprocessor_config.json)"
        )
    if abs(images.rescale_factor * 255 - 1) > 1e-3:
        raise UnsupportedError(
            setting("preprocessor_config.json", "rescale_factor", images.rescale_factor)
        )
    if not images.do_resize or images.max_image_size.longest_edge != vision.image_size:
        raise UnsupportedError("a preprocessor whose tiles are not the encoder's size")
    if (
        vision.image_size % (vision.patch_size * config.scale_factor)
        or vision.hidden_size % vision.num_attention_heads
    ):
        raise DamagedError("the vision sizes in config.json do not divide each other")

    writer = gguf.GGUFWriter(None, "clip")
    writer.add_type("mmproj")
    writer.add_name(name.encode(errors="replace").decode())
    writer.add_bool("clip.has_vision_encoder", True)
    writer.add_bool("clip.use_gelu", True)
    writer.add_string("clip.projector_type", "idefics3")
    for key, size in {
        "image_size": vision.image_size,
        "preproc_image_size": images.size.longest_edge,
        "patch_size": vision.patch_size,
        "embedding_length": vision.hidden_size,
        "feed_forward_length": vision.intermediate_size,
        "block_count": vision.num_hidden_layers,
        "attention.head_count": vision.num_attention_heads,
        "projection_dim": config.text_config.hidden_size,
        "projector.scale_factor": config.scale_factor,
    }.items():
        writer.add_uint32(f"clip.vision.{key}", size)
    writer.add_float32("clip.vision.attention.layer_norm_epsilon", vision.layer_norm_eps)
    writer.add_array("clip.vision.image_mean", list(images.image_mean))
    writer.add_array("clip.vision.image_std", list(images.image_std))
    blueprint = Blueprint(writer, ignored=_TEXT_TENSORS)
    _describe_encoder(blueprint, vision)
    merged = vision.hidden_size * config.scale_factor**2
    blueprint.add_weight(
        "model.connector.modality_projection.proj",
        "mm.model.fc",
        (config.text_config.hidden_size, merged),
    )
    return blueprint


def _describe_encoder(blueprint: Blueprint, vision: _Vision) -> None:
    width, inner, patch = vision.hidden_size, vision.intermediate_size, vision.patch_size
    root = "model.vision_model"
    for source, target, shape, bias in (
        ("patch_embedding", "patch_embd", (width, 3, patch, patch), True),
        ("position_embedding", "position_embd", ((vision.image_size // patch) ** 2, width), False),
    ):
        blueprint.add_weight(
            f"{root}.embeddings.{source}", f"v.{target}", shape, bias=bias, full_precision=True
        )
    for layer in range(vision.num_hidden_layers):
        for source, target, size in (
            ("layer_norm1", "ln1", (width,)),
            ("self_attn.q_proj", "attn_q", (width, width)),
            ("self_attn.k_proj", "attn_k", (width, width)),
            ("self_attn.v_proj", "attn_v", (width, width)),
            ("self_attn.out_proj", "attn_out", (width, width)),
            ("layer_norm2", "ln2", (width,)),
            ("mlp.fc1", "ffn_up", (inner, width)),
            ("mlp.fc2", "ffn_down", (width, inner)),
        ):
            blueprint.add_weight(
                f"{root}.encoder.layers.{layer}.{source}",
                f"v.blk.{layer}.{target}",
                size,
                bias=True,
            )
    blueprint.add_weight(f"{root}.post_layernorm", "v.post_ln", (width,), bias=True)
