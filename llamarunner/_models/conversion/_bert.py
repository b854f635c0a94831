"""The BERT architecture, as a sentence embedder or a cross-encoder.

A cross-encoder tells the query from the document by segment embeddings, but the engine gives every
token the first segment, which ruins the ranking. So its vocabulary is written twice: token
`id + offset` is token `id` in the second segment. Programs that do not read the offset never
produce those tokens, and see an ordinary model.
"""

from pathlib import Path

import gguf
from gguf import PoolingType, TokenType
from msgspec import Struct

from ._blueprint import Blueprint, TensorSpec
from ._reading import (
    Count,
    DamagedError,
    Positive,
    Size,
    UnsupportedError,
    read_json,
)
from ._tokenizer import Tokenizer, token_id, write_tokens
from ._unigram import write_unigram

SECOND_SEGMENT_OFFSET_KEY = "llamarunner.second_segment_offset"


class _Config(Struct):
    """Defaults are those of transformers' BertConfig."""

    vocab_size: Size
    hidden_size: Size
    intermediate_size: Size
    num_hidden_layers: Count
    num_attention_heads: Count
    architectures: list[str] | None = None
    auto_map: dict[str, object] | None = None
    hidden_act: str = "gelu"
    max_position_embeddings: Size = 512
    type_vocab_size: Count = 2
    layer_norm_eps: Positive = 1e-12
    position_embedding_type: str = "absolute"
    is_decoder: bool = False
    id2label: dict[str, str] = {}


def describe(folder: Path, name: str) -> Blueprint:
    config = read_json(folder / "config.json", _Config)
    ranks = config.architectures == ["BertForSequenceClassification"]
    if not ranks and config.architectures != ["BertModel"]:
        raise UnsupportedError(f"the architecture {config.architectures}")
    if config.auto_map:
        raise UnsupportedError("a model with code of its own (auto_map in config.json)")
    if config.hidden_act != "gelu":
        raise UnsupportedError(f"the activation '{config.hidden_act}' (hidden_act in config.json)")
    if config.position_embedding_type != "absolute" or config.is_decoder:
        raise UnsupportedError(
            "a BERT with relative positions or causal attention "
            "(position_embedding_type or is_decoder in config.json)"
        )
    if ranks and len(config.id2label) != 1:
        raise UnsupportedError("a classifier with more than one label (id2label in config.json)")
    if config.hidden_size % config.num_attention_heads:
        raise DamagedError("hidden_size in config.json is not a multiple of the head count")

    writer = gguf.GGUFWriter(None, "bert")
    writer.add_name(name.encode(errors="replace").decode())
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_layer_norm_eps(config.layer_norm_eps)
    writer.add_causal_attention(False)
    writer.add_token_type_count(config.type_vocab_size)
    # Mean is what sentence-transformers gives a bare encoder.
    writer.add_pooling_type(PoolingType.RANK if ranks else PoolingType.MEAN)
    segmented = ranks and config.type_vocab_size == 2
    _write_vocabulary(writer, folder, config.vocab_size, segmented)

    blueprint = Blueprint(
        writer, ignored=r"embeddings\.position_ids|pooler\..*", optional_prefix="bert."
    )
    _describe_encoder(blueprint, config, segmented)
    if ranks:
        width = config.hidden_size
        blueprint.add_weight("pooler.dense", "cls", (width, width), bias=True)
        blueprint.add_weight("classifier", "cls.output", (1, width), bias=True, full_precision=True)
    return blueprint


def _describe_encoder(blueprint: Blueprint, config: _Config, segmented: bool) -> None:
    width, inner = config.hidden_size, config.intermediate_size
    blueprint.tensors.append(
        TensorSpec(
            "embeddings.word_embeddings.weight",
            "token_embd.weight",
            (config.vocab_size, width),
            segment_table="embeddings.token_type_embeddings.weight" if segmented else None,
        )
    )
    for source, target, rows in (
        ("position_embeddings", "position_embd", config.max_position_embeddings),
        ("token_type_embeddings", "token_types", config.type_vocab_size),
    ):
        blueprint.add_weight(f"embeddings.{source}", target, (rows, width), full_precision=True)
    blueprint.add_weight("embeddings.LayerNorm", "token_embd_norm", (width,), bias=True)
    for layer in range(config.num_hidden_layers):
        for source, target, shape in (
            ("attention.self.query", "attn_q", (width, width)),
            ("attention.self.key", "attn_k", (width, width)),
            ("attention.self.value", "attn_v", (width, width)),
            ("attention.output.dense", "attn_output", (width, width)),
            ("attention.output.LayerNorm", "attn_output_norm", (width,)),
            ("intermediate.dense", "ffn_up", (inner, width)),
            ("output.dense", "ffn_down", (width, inner)),
            ("output.LayerNorm", "layer_output_norm", (width,)),
        ):
            blueprint.add_weight(
                f"encoder.layer.{layer}.{source}", f"blk.{layer}.{target}", shape, bias=True
            )


def _write_vocabulary(writer: gguf.GGUFWriter, folder: Path, size: int, segmented: bool) -> None:
    tokenizer = Tokenizer.read(folder)
    is_unigram = tokenizer.model.type == "Unigram"
    if is_unigram and segmented:
        raise UnsupportedError("a unigram tokenizer in a cross-encoder")
    if is_unigram:
        ids = write_unigram(writer, tokenizer, size)
    else:
        ids = _write_word_piece(writer, tokenizer, size, segmented)
    first, last = tokenizer.wrapping()
    if not (first and last):
        raise UnsupportedError("a tokenizer that does not put a marker at each end of a text")
    writer.add_bos_token_id(token_id(ids, first))
    writer.add_sep_token_id(token_id(ids, last))
    writer.add_eos_token_id(token_id(ids, last))
    # Read together, these say that a pair is [CLS] a [SEP] b [SEP], with no second separator.
    writer.add_add_bos_token(True)
    writer.add_add_eos_token(True)
    writer.add_add_sep_token(False)
    for texts, add in (
        (("[PAD]", "<pad>"), writer.add_pad_token_id),
        (("[MASK]", "<mask>"), writer.add_mask_token_id),
    ):
        if (text := texts[is_unigram]) in ids:
            add(ids[text])


def _write_word_piece(
    writer: gguf.GGUFWriter, tokenizer: Tokenizer, size: int, segmented: bool
) -> dict[str, int]:
    model, normalizer, splitter = tokenizer.model, tokenizer.normalizer, tokenizer.pre_tokenizer
    if model.continuing_subword_prefix != "##" or model.merges or not model.unk_token:
        raise UnsupportedError(f"a BERT with a {model.type or 'non-WordPiece'} tokenizer")
    if not (
        (splitter and splitter.type == "BertPreTokenizer")
        and (normalizer and normalizer.type == "BertNormalizer")
        and (normalizer.clean_text and normalizer.handle_chinese_chars)
    ):
        raise UnsupportedError(
            "a WordPiece tokenizer that treats text differently from BERT's "
            "(normalizer or pre_tokenizer in tokenizer.json)"
        )

    writer.add_tokenizer_model("bert")
    entries = [(_respell(text, kind), kind) for text, kind in tokenizer.entries(size)]
    if segmented:
        entries += [(f"[SECOND{id}]", TokenType.UNUSED) for id in range(size)]
        writer.add_uint32(SECOND_SEGMENT_OFFSET_KEY, size)
    ids = write_tokens(writer, entries)
    strips = normalizer.lowercase if normalizer.strip_accents is None else normalizer.strip_accents
    writer.add_bool("tokenizer.ggml.normalizer.lowercase", normalizer.lowercase)
    writer.add_bool("tokenizer.ggml.normalizer.strip_accents", strips)
    writer.add_unk_token_id(token_id(ids, model.unk_token))
    return ids


def _respell(text: str, kind: TokenType) -> str:
    """WordPiece marks the pieces that continue a word; the engine, those that start one."""
    if kind != TokenType.NORMAL:
        return text
    return text[2:] if text.startswith("##") and len(text) > 2 else f"\u2581{text}"
