"""Rules that check a value and return it in canonical form: IDL spelling and plain JSON types.

Canonical values pass again unchanged, so a worker can check what its parent has checked.
"""

import difflib
import math
import numbers
import operator
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._errors import OptionError, refusal
from .._loop.preparation import foresee, spend
from .._native import measure_plain_json
from .private_keys import COMPILED_KEY
from .python_types import schema_of

MAX_JSON_DEPTH = 64
MAX_JSON_VALUES = 200_000
MAX_JSON_TEXT = 8 * 2**20
_LIST_BLOCK = 1024
_FAMILIAR_NAMES = {
    **dict.fromkeys(
        ("max_tokens", "maxTokens", "max_completion_tokens", "max_new_tokens", "n_predict"),
        "maxGeneratedTokens",
    ),
    "temperature": "temp",
    "typical_p": "typP",
    "repeat_penalty": "penaltyRepeat",
    "frequency_penalty": "penaltyFreq",
    "presence_penalty": "penaltyPresent",
    "response_format": "jsonSchema",
}


def _shown(value: object) -> str:
    if isinstance(value, int) and value.bit_length() > 128:
        return "a huge integer"
    return reprlib.repr(value)


def hint(word: str, choices: Iterable[str]) -> str:
    """A "did you mean" to end a message with, or nothing."""
    by_letters = {choice.lower().replace("-", ""): choice for choice in choices}
    letters = word[:100].lower().replace("_", "").replace("-", "")
    close = difflib.get_close_matches(letters, by_letters, n=1, cutoff=0.7)
    return f"; did you mean {by_letters[close[0]]}?" if close else ""


def well_formed(text: str) -> str:
    """A plain `str`, with U+FFFD for each lone surrogate."""
    text = str.__str__(text)
    try:
        text.isascii() or text.encode()
    except UnicodeEncodeError:
        return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    return text


class Rule:
    expected: str

    def accepts(self, value: object) -> bool:
        """Whether the value is of this rule's kind, though maybe out of range."""
        raise NotImplementedError

    def convert(self, value: Any, path: str) -> Any:
        raise NotImplementedError

    def check(self, value: object, path: str) -> Any:
        if not self.accepts(value):
            raise refusal(path, f"expected {self.expected}, got {_shown(value)}")
        return self.convert(value, path)

    def check_plain(self, values: Sequence[Any]) -> Sequence[Any] | None:
        """Checks many values at one go. `None` means that each needs `check`."""
        return None


class Boolean(Rule):
    expected = "true or false"

    def accepts(self, value: object) -> bool:
        return isinstance(value, bool)

    def convert(self, value: bool, path: str) -> bool:
        return value


def _is_real(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


@dataclass
class Integer(Rule):
    low: int
    high: int
    expected = "an integer"

    def accepts(self, value: object) -> bool:
        return _is_real(value)

    def convert(self, value: Any, path: str) -> int:
        if not isinstance(value, numbers.Integral) and not float(value).is_integer():
            raise refusal(path, f"expected an integer, got {_shown(value)}")
        if not self.low <= value <= self.high:
            raise refusal(path, f"must be from {self.low} to {self.high}, got {_shown(value)}")
        return int(value)

    def check_plain(self, values: Sequence[Any]) -> Sequence[Any] | None:
        spend(len(values) // 16)
        is_plain = set(map(type, values)) == {int}
        return values if is_plain and self.low <= min(values) <= max(values) <= self.high else None


@dataclass
class Number(Rule):
    low: float
    high: float
    above: bool = False
    allow_ban: bool = False
    expected = "a number"

    def accepts(self, value: object) -> bool:
        return _is_real(value) or (self.allow_ban and isinstance(value, str) and value == "-inf")

    def convert(self, value: Any, path: str) -> float | str:
        if self.allow_ban and value in ("-inf", -math.inf):
            return "-inf"  # JSON has no infinity
        if not isinstance(value, numbers.Integral) and not math.isfinite(value):
            raise refusal(path, f"must be finite, got {value}")
        # The engine's floats have 32 bits, in which anything smaller is zero.
        if self.above and value < self.low + 1e-37:
            raise refusal(path, f"must be above {self.low:g}, got {_shown(value)}")
        if not self.low <= value <= self.high:
            raise refusal(path, f"must be from {self.low:g} to {self.high:g}, got {_shown(value)}")
        return float(value)

    def check_plain(self, values: Sequence[Any]) -> Sequence[Any] | None:
        """Long lists of numbers are biases, which repeat a few values."""
        if not set(map(type, values)) <= {int, float, str}:
            return None
        distinct = set(values)
        spend(len(values) // 8 + 2 * len(distinct))
        try:
            canonical = {value: self.check(value, "") for value in distinct}
        except OptionError:
            return None
        return list(map(canonical.__getitem__, values))


def _check_length(length: int, shortest: int, longest: int, unit: str, path: str) -> None:
    if length < shortest:
        raise refusal(path, "must not be empty")
    if length > longest:
        raise refusal(path, f"has {length:,} {unit}, and the limit is {longest:,}")


@dataclass
class Text(Rule):
    shortest: int
    longest: int
    expected = "a string"

    def accepts(self, value: object) -> bool:
        return isinstance(value, str)

    def convert(self, value: str, path: str) -> str:
        _check_length(len(value), self.shortest, self.longest, "characters", path)
        spend(len(value) // 1024)
        return well_formed(value)


class OneOf(Rule):
    def __init__(self, *values: str) -> None:
        self.values = values
        self.expected = "one of " + ", ".join(values)

    def accepts(self, value: object) -> bool:
        return isinstance(value, str)

    def convert(self, value: str, path: str) -> str:
        if value not in self.values:
            reason = f"expected {self.expected}, got {_shown(value)}"
            raise refusal(path, reason + hint(value, self.values))
        return well_formed(value)


@dataclass
class List(Rule):
    item: Rule
    shortest: int
    longest: int
    expected = "a list"

    def accepts(self, value: object) -> bool:
        if isinstance(value, str | bytes | bytearray):
            return False
        return isinstance(value, Sequence) or getattr(value, "ndim", 0) > 0

    def convert(self, value: Any, path: str) -> list[Any]:
        _check_length(len(value), self.shortest, self.longest, "items", path)
        foresee(len(value) // 16 if isinstance(self.item, Integer) else len(value))
        items = (
            value if isinstance(value, list | tuple) or hasattr(value, "tolist") else list(value)
        )
        checked: list[Any] = []
        for start in range(0, len(items), _LIST_BLOCK):
            block = items[start : start + _LIST_BLOCK]
            block = block.tolist() if hasattr(block, "tolist") else block
            checked += self._check_block(block, start, path)
        return checked

    def _check_block(self, items: Sequence[Any], start: int, path: str) -> Sequence[Any]:
        if (plain := self.item.check_plain(items)) is not None:
            return plain
        foresee(len(items) * (6 if isinstance(self.item, Dictionary) else 1))
        checked = []
        for index, item in enumerate(items, start):
            spend(1)
            checked.append(self.item.check(item, f"{path}[{index}]"))
        return checked


class Either(Rule):
    def __init__(self, *rules: Rule) -> None:
        self.rules = rules
        self.expected = " or ".join(rule.expected for rule in rules)

    def accepts(self, value: object) -> bool:
        return any(rule.accepts(value) for rule in self.rules)

    def convert(self, value: object, path: str) -> Any:
        return next(rule for rule in self.rules if rule.accepts(value)).convert(value, path)


class JsonObject(Rule):
    """Any JSON object, within limits that the engine's recursive readers are safe with."""

    expected = "a dictionary"

    def accepts(self, value: object) -> bool:
        return isinstance(value, Mapping)

    def convert(self, value: Any, path: str) -> Any:
        size = measure_plain_json(value, MAX_JSON_DEPTH, MAX_JSON_VALUES)
        if size and size[1] <= MAX_JSON_TEXT:
            spend(size[0] + size[1] // 1024)
            return value
        return self._made_plain(value, path)

    def _made_plain(self, value: Any, path: str) -> Any:
        values = characters = 0

        def plain(item: Any, at: str, depth: int) -> Any:
            nonlocal values, characters
            spend(3)
            values += 1
            characters += len(item) if isinstance(item, str) else 0
            if depth > MAX_JSON_DEPTH:
                raise refusal(path, f"is nested more than {MAX_JSON_DEPTH} deep")
            if values > MAX_JSON_VALUES or characters > MAX_JSON_TEXT:
                limits = f"{MAX_JSON_VALUES:,} values or {MAX_JSON_TEXT:,} characters"
                raise refusal(path, f"has more than {limits}")
            if isinstance(item, Mapping):
                if not all(isinstance(key, str) for key in item):
                    raise refusal(at, "has a key that is not a string")
                return {
                    plain(key, at, depth): plain(inner, f"{at}.{key[:100]}", depth + 1)
                    for key, inner in item.items()
                }
            if isinstance(item, list | tuple):
                return [plain(inner, f"{at}[{i}]", depth + 1) for i, inner in enumerate(item)]
            return _json_scalar(item, at)

        return plain(value, path, 0)


def _json_scalar(value: Any, path: str) -> Any:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return well_formed(value)
    if isinstance(value, numbers.Integral):
        if -(2**63) <= operator.index(value) < 2**64:
            return int(value)
    elif isinstance(value, numbers.Real) and math.isfinite(value):
        return float(value)
    raise refusal(path, f"is not JSON: {_shown(value)}")


class Schema(JsonObject):
    expected = "a JSON Schema, a pydantic model, a dataclass or a msgspec Struct"

    def accepts(self, value: object) -> bool:
        return isinstance(value, Mapping | type)

    def convert(self, value: Any, path: str) -> Any:
        if isinstance(value, type):
            try:
                value = schema_of(value)
            except Exception as error:  # the libraries run the class's own hooks
                reason = str(error).partition("\n")[0]
                raise refusal(path, f"{value.__name__} has no JSON Schema: {reason}") from error
        return super().convert({k: v for k, v in value.items() if k != COMPILED_KEY}, path)


class Key:
    def __init__(self, spellings: str, rule: Rule, *, required: bool = False) -> None:
        self.spellings = spellings.split()
        self.name = self.spellings[0]
        self.rule = rule
        self.required = required


class Dictionary(Rule):
    expected = "a dictionary"

    def __init__(self, *keys: Key) -> None:
        self.keys = keys
        self._by_spelling = {spelling: key for key in keys for spelling in key.spellings}

    def accepts(self, value: object) -> bool:
        return isinstance(value, Mapping)

    def _advice(self, word: str) -> str:
        """Knows what other libraries call a key, and keys that belong one level down."""
        meant = _FAMILIAR_NAMES.get(word, word)
        if meant in self._by_spelling:
            return f"; did you mean {meant}?"
        for key in self.keys:
            inner = key.rule.item if isinstance(key.rule, List) else key.rule
            if isinstance(inner, Dictionary) and meant in inner._by_spelling:  # noqa: SLF001
                place = key.name if inner is key.rule else f"an item of {key.name}"
                return f"; did you mean {meant}, in {place}?"
        return hint(word, (key.name for key in self.keys))

    def convert(self, value: Mapping[Any, Any], path: str) -> dict[str, Any]:
        prefix = f"{path}." if path else ""
        spend(1 + 2 * len(value))
        given: dict[str, str] = {}
        canonical = {}
        for spelling, item in value.items():
            key = self._by_spelling.get(spelling)
            if key is None:
                word = (
                    well_formed(spelling[:100]) if isinstance(spelling, str) else _shown(spelling)
                )
                raise refusal(prefix + word, "unknown key" + self._advice(word))
            if given.setdefault(key.name, spelling) != spelling:
                raise refusal(prefix + spelling, f"is the same key as {given[key.name]}; give one")
            if item is not None:
                canonical[key.name] = key.rule.check(item, prefix + spelling)
        for key in self.keys:
            if key.required and key.name not in canonical:
                raise refusal(prefix + key.name, "is required")
        return canonical

    def check_plain(self, values: Sequence[Any]) -> Sequence[Any] | None:
        if set(map(type, values)) != {dict} or set(map(len, values)) != {len(self.keys)}:
            return None
        columns = {}
        for key in self.keys:
            if (column := key.rule.check_plain([row.get(key.name) for row in values])) is None:
                return None
            columns[key.name] = column
        spend(len(values))
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


@dataclass
class Method:
    params: Dictionary
    result: Any
    streams: bool = False
    takes_blob: bool = False
