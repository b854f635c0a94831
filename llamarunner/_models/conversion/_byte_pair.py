"""Byte-level BPE vocabularies, with their special tokens and chat templates."""

from pathlib import Path

import gguf
from msgspec import Struct

from ._reading import NeedsEngineError, UnsupportedError, read_optional_json
from ._tokenizer import Step, Tokenizer, token_id, write_tokens
from ._tokenizer_config import TokenizerConfig

_LLAMA_3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# The engine has its pre-tokenizers built in, by name. Each is paired here with the steps that it
# reproduces, and whether it looks whole words up before merging. Add one only with a recording.
_VERIFIED = {
    "gpt-2": ([Step("ByteLevel")], False),
    "smollm": ([Step("Digits", individual_digits=True), Step("ByteLevel")], False),
    "llama-bpe": (
        [
            Step("Split", pattern={"Regex": _LLAMA_3_WORDS}, behavior="Isolated"),
            Step("ByteLevel", use_regex=False),
        ],
        True,
    ),
}


class _SpecialIds(Struct):
    bos_token_id: int | None = None
    eos_token_id: int | list[int] | None = None

    @property
    def ends(self) -> list[int]:
        ids = self.eos_token_id
        return [ids] if isinstance(ids, int) else ids or []


def write_vocabulary(writer: gguf.GGUFWriter, folder: Path, size: int) -> None:
    tokenizer = Tokenizer.read(folder)
    config = TokenizerConfig(folder)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(_pre_tokenizer_name(tokenizer))
    ids = write_tokens(writer, tokenizer.entries(size))
    merges = tokenizer.model.merges
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    _write_special_tokens(writer, folder, tokenizer, config, ids)

    if templates := config.chat_templates():
        writer.add_chat_template(
            [{"name": name, "template": text} for name, text in templates.items()]
        )


def _pre_tokenizer_name(tokenizer: Tokenizer) -> str:
    model = tokenizer.model
    if model.byte_fallback:
        raise NeedsEngineError("a SentencePiece tokenizer")
    if not model.merges or model.continuing_subword_prefix or model.end_of_word_suffix:
        raise UnsupportedError("a tokenizer other than byte-level BPE")
    if tokenizer.normalizer:
        raise NeedsEngineError(f"the tokenizer's {tokenizer.normalizer.type} normalizer")
    outer = tokenizer.pre_tokenizer
    steps = [] if outer is None else outer.pretokenizers or [outer]
    for name, verified in _VERIFIED.items():
        if (steps, model.ignore_merges) == verified:
            return name
    kinds = " + ".join(step.type for step in steps) or "none"
    raise NeedsEngineError(f"this pre-tokenizer ({kinds})")


def _write_special_tokens(
    writer: gguf.GGUFWriter,
    folder: Path,
    tokenizer: Tokenizer,
    config: TokenizerConfig,
    ids: dict[str, int],
) -> None:
    def find(text: str | None) -> list[int]:
        return [token_id(ids, text)] if text else []

    def valid(candidates: list[int]) -> list[int]:
        return [id for id in dict.fromkeys(candidates) if 0 <= id < len(ids)]

    model = read_optional_json(folder / "config.json", _SpecialIds)
    generation = read_optional_json(folder / "generation_config.json", _SpecialIds)
    before, after = tokenizer.wrapping()
    writer.add_add_bos_token(before is not None)
    writer.add_add_eos_token(after is not None)

    ends = valid(
        find(after) + find(config.special.get("eos_token")) + (generation.ends or model.ends)
    )
    if not ends:  # The engine would take token 11 for one.
        raise UnsupportedError("a model without an end-of-text token")
    # GGUF has room for three tokens that end generation. The settings hold any others.
    adders = (writer.add_eos_token_id, writer.add_eot_token_id, writer.add_eom_token_id)
    for add, id in zip(adders, ends, strict=False):
        add(id)
    stated = [] if model.bos_token_id is None else [model.bos_token_id]
    writer.add_bos_token_id(
        valid(find(before) + find(config.special.get("bos_token")) + stated + ends)[0]
    )
    for id in find(config.special.get("unk_token")):
        writer.add_unk_token_id(id)
    for id in find(config.special.get("pad_token")):
        writer.add_pad_token_id(id)
