"""tokenizer_config.json and the files beside it, which transformers applies over tokenizer.json."""

from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from ..._errors import OptionError
from ..._fields.decoding import decode_text
from ._reading import DamagedError, Metadata, UnsupportedError, checked, read_optional_json, setting

FILE = "tokenizer_config.json"
# These build their normalizer from tokenizer_config.json, whatever tokenizer.json says.
_BERT_CLASSES = ("bert", "distilbert", "electra")
_LONGEST_WORD = 100  # As in csrc/model/word_piece.cpp.


class Token(Struct):
    content: str
    id: int = -1
    special: bool = False
    lstrip: bool = False
    rstrip: bool = False
    single_word: bool = False


class _Template(Struct):
    name: str
    template: str


class _Templates(Struct):
    chat_template: str | list[_Template] | None = None

    def by_name(self) -> dict[str, str]:
        if isinstance(self.chat_template, str):
            return {"default": self.chat_template}
        return {each.name: each.template for each in self.chat_template or []}


class _SpecialTokens(Struct):
    bos_token: str | Token | None = None
    eos_token: str | Token | None = None
    unk_token: str | Token | None = None
    pad_token: str | Token | None = None

    def texts(self) -> dict[str, str]:
        given = structs.asdict(self).items()
        return {key: each if isinstance(each, str) else each.content for key, each in given if each}


class _Options(_Templates):
    tokenizer_class: str | None = None
    added_tokens_decoder: dict[int, Token] | None = None
    add_prefix_space: bool | None = None
    split_special_tokens: bool | None = None
    model_max_length: float | None = None
    truncation_side: str | None = None
    do_lower_case: bool | None = True
    strip_accents: bool | None = None
    tokenize_chinese_chars: bool | None = True


class _Normalizer(Struct):
    type: str = ""
    lowercase: bool = True
    strip_accents: bool | None = None


class _Model(Struct):
    max_input_chars_per_word: int = _LONGEST_WORD


class _Truncation(Struct):
    direction: str = "Right"


class _Outline(Struct):
    """tokenizer.json without its vocabulary."""

    added_tokens: list[Token] = []
    normalizer: _Normalizer | None = None
    model: _Model | None = None
    truncation: _Truncation | None = None


class TokenizerConfig:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.given = read_optional_json(folder / FILE, dict[str, Any])
        self.options = checked(self.given, _Options, FILE)
        self.outline = read_optional_json(folder / "tokenizer.json", _Outline)

        listed = {token.id: token.content for token in self.outline.added_tokens}
        decoder = self.options.added_tokens_decoder
        self.more_tokens = [
            structs.replace(token, id=id)
            for id, token in (decoder or {}).items()
            if listed.get(id) != token.content
        ]
        """The added tokens that tokenizer.json lacks."""
        self.added = listed | {token.id: token.content for token in self.more_tokens}

        self._stated = checked(self.given, _SpecialTokens, FILE).texts()
        self.special = dict(self._stated)
        """The text of `eos_token` and its like."""
        if decoder is None:
            legacy = read_optional_json(folder / "special_tokens_map.json", _SpecialTokens)
            self.special |= legacy.texts()

    @property
    def cuts_start(self) -> bool:
        saved = self.outline.truncation or _Truncation()
        return (self.options.truncation_side or saved.direction).lower() == "left"

    def chat_templates(self) -> dict[str, str]:
        """By name. Files of their own come before the config."""
        main = self._folder / "chat_template.jinja"
        files = {"default": main} if main.is_file() else {}
        files |= {
            path.stem: path
            for path in sorted(self._folder.glob("additional_chat_templates/*.jinja"))
        }
        if files:
            return {name: _read_template(path) for name, path in files.items()}
        of_processor = read_optional_json(self._folder / "chat_template.json", _Templates)
        return of_processor.by_name() or self.options.by_name()

    def is_known_to_version_1(self) -> bool:
        templates = self.chat_templates()
        has_main_file = (self._folder / "chat_template.jinja").is_file()
        return (
            not (self.more_tokens and self.outline.model)
            and self.special == self._stated
            and (len(templates) == 1 if has_main_file else templates == self.options.by_name())
        )

    def describe(self, found: Metadata, model_type: str, *, lowers: bool) -> None:
        """`lowers` is sentence-transformers' own do_lower_case."""
        options, normalizer = self.options, self.outline.normalizer
        kind = (options.tokenizer_class or model_type).lower()
        if options.split_special_tokens and self.chat_templates():
            raise UnsupportedError(setting(FILE, "split_special_tokens", True))
        if options.add_prefix_space and kind.startswith("gpt2"):
            raise UnsupportedError(setting(FILE, "add_prefix_space", True))
        if (longest := (self.outline.model or _Model()).max_input_chars_per_word) != _LONGEST_WORD:
            raise UnsupportedError(setting("tokenizer.json", "max_input_chars_per_word", longest))

        is_bert = normalizer.type == "BertNormalizer" if normalizer else not self.outline.model
        if not (is_bert and (normalizer or kind.startswith(_BERT_CLASSES))):
            if lowers:
                raise UnsupportedError(
                    "do_lower_case in sentence_bert_config.json, without a WordPiece tokenizer,"
                )
            return
        saved = _casing(normalizer.lowercase, normalizer.strip_accents) if normalizer else None
        lowercases, strips = saved or (True, True)
        if kind.startswith(_BERT_CLASSES):
            if options.tokenize_chinese_chars is False:
                raise UnsupportedError(setting(FILE, "tokenize_chinese_chars", False))
            lowercases, strips = _casing(bool(options.do_lower_case), options.strip_accents)
        if (lowercases or lowers, strips) != saved:
            found.keys["tokenizer.ggml.normalizer.lowercase"] = lowercases or lowers
            found.keys["tokenizer.ggml.normalizer.strip_accents"] = strips


def _casing(lowercases: bool, strips_accents: bool | None) -> tuple[bool, bool]:
    return lowercases, lowercases if strips_accents is None else strips_accents


def _read_template(path: Path) -> str:
    try:
        return decode_text(path.read_bytes(), path.name)
    except OptionError as error:
        raise DamagedError(str(error)) from None
