"""The parts of tokenizer.json that every kind of tokenizer shares."""

from collections import Counter
from pathlib import Path
from typing import Any

import gguf
from gguf import TokenType
from msgspec import Struct

from ._reading import DamagedError, UnsupportedError, read_json
from ._tokenizer_config import FILE, Token, TokenizerConfig


class Step(Struct):
    """A normalizer, pre-tokenizer or post-processor, with the settings that affect token ids."""

    type: str
    # Python 3.10 does not resolve a quoted name inside list[...].
    pretokenizers: "list[Step]" = []
    processors: "list[Step]" = []
    # Digits, ByteLevel and Split
    individual_digits: bool = False
    add_prefix_space: bool = False
    use_regex: bool = True
    pattern: dict[str, str] = {}
    behavior: str = ""
    invert: bool = False
    # Metaspace and Precompiled
    prepend_scheme: str = ""
    precompiled_charsmap: str = ""
    # BertNormalizer
    clean_text: bool = True
    handle_chinese_chars: bool = True
    lowercase: bool = True
    strip_accents: bool | None = None
    # TemplateProcessing and BertProcessing
    single: "list[dict[str, _Slot]]" = []
    cls: tuple[str, int] | None = None
    sep: tuple[str, int] | None = None


class _Slot(Struct):
    id: str


class _Model(Struct):
    type: str | None = None
    vocab: dict[str, int] | list[Any] = {}
    merges: list[str | tuple[str, str]] = []
    ignore_merges: bool = False
    byte_fallback: bool = False
    unk_token: str | None = None
    unk_id: int | None = None
    continuing_subword_prefix: str | None = None
    end_of_word_suffix: str | None = None


class Tokenizer(Struct):
    model: _Model
    added_tokens: list[Token] = []
    normalizer: Step | None = None
    pre_tokenizer: Step | None = None
    post_processor: Step | None = None

    @staticmethod
    def read(folder: Path) -> "Tokenizer":
        tokenizer = read_json(folder / "tokenizer.json", Tokenizer)
        vocab = tokenizer.model.vocab
        texts = {id: text for text, id in vocab.items()} if isinstance(vocab, dict) else {}
        texts |= {token.id: token.content for token in tokenizer.added_tokens}
        for token in TokenizerConfig(folder).more_tokens:
            if texts.get(token.id, token.content) != token.content:
                raise DamagedError(
                    f"added_tokens_decoder in {FILE} and tokenizer.json differ on token {token.id}"
                )
            tokenizer.added_tokens.append(token)
        return tokenizer

    def entries(self, size: int) -> list[tuple[str, TokenType]]:
        """The text and type of each of the `size` rows of the embedding matrix."""
        if not isinstance(self.model.vocab, dict):
            raise DamagedError("the vocabulary in tokenizer.json is not a mapping")
        known = {id: (text, TokenType.NORMAL) for text, id in self.model.vocab.items()}
        for token in self.added_tokens:
            if token.lstrip or token.rstrip or token.single_word:
                raise UnsupportedError(
                    f"the space handling of the token {token.content!r} in tokenizer.json"
                )
            # Some publishers forget to mark their turn markers as special.
            marker = token.content.startswith("<|") and token.content.endswith("|>")
            kind = TokenType.CONTROL if token.special or marker else TokenType.USER_DEFINED
            known[token.id] = (token.content, kind)
        if not known or min(known) < 0 or max(known) >= size:
            raise DamagedError(f"the ids in tokenizer.json do not fit the vocab_size of {size}")
        return [known.get(id, (f"[PAD{id}]", TokenType.UNUSED)) for id in range(size)]

    def wrapping(self) -> tuple[str | None, str | None]:
        """The tokens that the tokenizer puts before and after a text."""
        outer = self.post_processor
        steps = [] if outer is None else outer.processors or [outer]
        steps = [step for step in steps if step.type != "ByteLevel"]  # It only moves offsets.
        if not steps:
            return None, None
        step = steps[0]
        if len(steps) == 1 and step.type == "BertProcessing" and step.cls and step.sep:
            return step.cls[0], step.sep[0]
        if len(steps) == 1 and step.type == "TemplateProcessing":
            slots = [
                slot["SpecialToken"].id if "SpecialToken" in slot else None for slot in step.single
            ]
            match slots:
                case [None]:
                    return None, None
                case [str(before), None]:
                    return before, None
                case [None, str(after)]:
                    return None, after
                case [str(before), None, str(after)]:
                    return before, after
        raise UnsupportedError(f"the tokenizer's {step.type} post-processor in tokenizer.json")


def write_tokens(writer: gguf.GGUFWriter, entries: list[tuple[str, TokenType]]) -> dict[str, int]:
    """Adds the token list, and returns each token's id."""
    texts = [text for text, _ in entries]
    text, count = Counter(texts).most_common(1)[0]
    if count > 1:  # The engine would abort.
        raise UnsupportedError(f"a vocabulary that holds {text!r} twice")
    writer.add_token_list(texts)
    writer.add_token_types([kind for _, kind in entries])
    return {text: id for id, text in enumerate(texts)}


def token_id(ids: dict[str, int], text: str) -> int:
    if text not in ids:
        raise DamagedError(f"the special token {text!r} is not in the vocabulary")
    return ids[text]
