"""The SentencePiece unigram tokenizer of multilingual encoders."""

import base64

import gguf
import msgspec
from gguf import TokenType

from ._reading import DamagedError, UnsupportedError
from ._tokenizer import Tokenizer, write_tokens


def write_unigram(writer: gguf.GGUFWriter, tokenizer: Tokenizer, size: int) -> dict[str, int]:
    """Returns each token's id."""
    normalizer, splitter, model = tokenizer.normalizer, tokenizer.pre_tokenizer, tokenizer.model
    steps = splitter.pretokenizers if splitter else []
    if not (
        (normalizer and normalizer.type == "Precompiled")
        and [step.type for step in steps] == ["WhitespaceSplit", "Metaspace"]
        and (steps[1].add_prefix_space or steps[1].prepend_scheme == "always")
        and not model.byte_fallback
    ):
        raise UnsupportedError(
            "a unigram tokenizer that treats text differently from XLM-R's "
            "(normalizer or pre_tokenizer in tokenizer.json)"
        )
    try:
        scored = msgspec.convert(model.vocab, list[tuple[str, float]])
        character_map = base64.b64decode(normalizer.precompiled_charsmap)
    except ValueError as error:
        raise DamagedError(f"tokenizer.json is malformed: {error}") from None
    added = {token.id for token in tokenizer.added_tokens}
    if len(scored) > size or model.unk_id not in added or max(added) >= len(scored):
        raise DamagedError(f"the ids in tokenizer.json do not fit the vocab_size of {size}")

    entries = [(text, TokenType.NORMAL) for text, _ in scored]
    for token in tokenizer.added_tokens:
        kind = TokenType.CONTROL if token.special else TokenType.USER_DEFINED
        entries[token.id] = token.content, TokenType.UNKNOWN if token.id == model.unk_id else kind
    entries += [(f"[PAD{id}]", TokenType.UNUSED) for id in range(len(scored), size)]
    writer.add_tokenizer_model("t5")
    writer.add_token_scores([score for _, score in scored] + [-1e4] * (size - len(scored)))
    writer.add_precompiled_charsmap(character_map)
    writer.add_add_space_prefix(True)
    writer.add_remove_extra_whitespaces(True)
    writer.add_unk_token_id(model.unk_id or 0)
    return write_tokens(writer, entries)
