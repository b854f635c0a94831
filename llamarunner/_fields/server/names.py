"""Which fields exist, and how each value is checked and converted."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ..._errors import refusal
from ..._loop.preparation import spend
from ..._options import tables
from ..._options.rules import Boolean, Dictionary, Integer, JsonObject, Key, List, Number, OneOf
from ..._options.samplers import SAMPLING_FIELDS
from ..decoding import parse_json

# llama-server's features that we lack, with the value that leaves each one off.
_UNSUPPORTED: dict[str, object] = {
    "grammar_lazy": False,
    "grammar_triggers": [],
    "id_slot": -1,
    "n_cache_reuse": 0,
    "n_cmpl": 1,
    "n_discard": 0,
    "preserved_tokens": [],
    "reasoning_budget_tokens": -1,  # the chat route reads it before this
    # And vLLM's.
    "allowed_token_ids": [],
    "guided_whitespace_pattern": "",
    "structural_tag": "",
    "use_beam_search": False,
}

_SAMPLER_RULES = {key.name: key.rule for key in tables.LlamaSamplerConfig.keys}
_OPTIONS = {key.name: key for key in tables.LlamaChatOptions.keys if key.name != "prompt"}
_IMAGE_DATA = next(key for key in tables.LlamaPromptFile.keys if key.name == "data")
_IMAGES = List(Dictionary(Key("id", Integer(0, 2**31 - 1)), _IMAGE_DATA), 0, 128)

Reader = Callable[[Any, str], Any]
"""Takes a value and its name as given. Returns None for a value that means "off"."""


def _option(name: str) -> Reader:
    return _OPTIONS[name].rule.check


def _unchecked(value: Any, path: str) -> Any:
    return value


def _seed(value: Any, path: str) -> int | None:
    seed: int = Integer(-(2**63), 2**64 - 1).check(value, path) % 2**32
    return None if seed == 2**32 - 1 else seed


def _stop(value: Any, path: str) -> Any:
    if isinstance(value, list):
        return _option("stop")([text for text in value if text != ""], path) or None
    return _option("stop")(value, path) if value != "" else None


def _grammar(value: Any, path: str) -> Any:
    return _option("grammar")(value, path) if value != "" else None


def _schema(value: Any, path: str) -> Any:
    return _option("jsonSchema")(value, path) or {"type": "object"}


def with_description(schema: Any, description: Any) -> Any:
    """OpenAI's formats have a description beside their schema. The model sees only the schema's."""
    if not (isinstance(schema, dict) and schema and isinstance(description, str) and description):
        return schema
    own = schema.get("description") or description
    return schema | {"description": own if own == description else f"{description}\n{own}"}


def _response_format(value: Any, path: str) -> Any:
    given = JsonObject().check(value, path)
    kind = OneOf("text", "json_object", "json_schema").check(
        given.get("type") or "text", f"{path}.type"
    )
    if kind == "json_schema" and (given.get("json_schema") is not None or "schema" not in given):
        path += ".json_schema"
        given = JsonObject().check(given.get("json_schema"), path)
    schema = with_description(given.get("schema") or {}, given.get("description"))
    return None if kind == "text" else _schema(schema, f"{path}.schema")


def _guided_schema(value: Any, path: str) -> Any:
    """vLLM also takes it as text."""
    schema = parse_json(value, path) if isinstance(value, str) else value
    return _schema(schema, path)


def _time_limit(value: Any, path: str) -> Any:
    milliseconds = Number(-1, 1e9).check(value, path)
    return milliseconds if milliseconds > 0 else None


def _unless_zero(name: str) -> Reader:
    return lambda value, path: _option(name)(value, path) or None


def _images(value: Any, path: str) -> Any:
    """Go's encoder leaves out an id of 0."""
    images = _IMAGES.check(value, path)
    return [
        {"type": "image", "marker": f"[img-{each.get('id', 0)}]", "data": each["data"]}
        for each in images
    ] or None


# Each spelling's destination (an option, or a field that the sampler stack reads) and reader.
_FIELDS: dict[str, tuple[str, Reader]] = {
    **{name: (key.name, key.rule.check) for key in _OPTIONS.values() for name in key.spellings},
    **{name: (name, _SAMPLER_RULES[field.key].check) for name, field in SAMPLING_FIELDS.items()},
    **dict.fromkeys(
        ("n", "n_predict", "max_tokens", "max_completion_tokens"),
        ("maxGeneratedTokens", _option("maxGeneratedTokens")),
    ),
    "temp": ("temperature", _SAMPLER_RULES["temp"].check),
    "seed": ("seed", _seed),
    "samplers": ("samplers", _unchecked),
    "logit_bias": ("logit_bias", _unchecked),
    "ignore_eos": ("ignore_eos", Boolean().check),
    "stop": ("stop", _stop),
    "grammar": ("grammar", _grammar),
    "json_schema": ("jsonSchema", _schema),
    "response_format": ("jsonSchema", _response_format),
    "t_max_predict_ms": ("maxDurationMs", _time_limit),
    "n_probs": ("topLogprobs", _unless_zero("topLogprobs")),
    "post_sampling_probs": ("postSamplingLogprobs", _unless_zero("postSamplingLogprobs")),
    "n_indent": ("minIndent", _unless_zero("minIndent")),
    "image_data": ("promptMedia", _images),
    "mirostat_mode": ("mirostat", _SAMPLER_RULES["mirostat"].check),  # llama-cpp-python's name
    # vLLM's names.
    "repetition_penalty": ("repeat_penalty", _SAMPLER_RULES["penaltyRepeat"].check),
    "bad_words": ("bannedPhrases", _option("bannedPhrases")),
    "stop_token_ids": ("stopTokens", _option("stopTokens")),
    "guided_json": ("jsonSchema", _guided_schema),
    "guided_regex": ("regex", _option("regex")),
    "guided_choice": ("choice", _option("choice")),
    "guided_grammar": ("grammar", _grammar),
}

FIELD_NAMES = (*_FIELDS, "structured_outputs")
"""Every field that takes effect, with underscores."""


def _with_constraints_flat(fields: Mapping[str, Any]) -> Iterator[tuple[str, str, Any]]:
    """Each field's name, its path and its value. vLLM also groups its `guided_` fields in one."""
    for spelling, given in fields.items():
        if spelling != "structured_outputs" or given is None:
            yield spelling.replace("-", "_"), spelling, given
            continue
        for key, value in JsonObject().check(given, spelling).items():
            path = f"{spelling}.{key[:100]}"
            if key == "json_object" and value:
                yield "guided_json", path, {}
            elif f"guided_{key}" in _FIELDS:
                yield f"guided_{key}", path, value
            elif value:
                raise refusal(path, "is not supported")


def read_fields(fields: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Checked values by destination, and the fields that are not ours."""
    values: dict[str, Any] = {}
    given_as: dict[str, str] = {}
    rest = {}
    for name, spelling, given in _with_constraints_flat(fields):
        spend(1)
        if name in _UNSUPPORTED:
            if given is not None and given != _UNSUPPORTED[name]:
                raise refusal(spelling, "is not supported")
        elif name == "backend_sampling":
            continue  # it says where llama-server samples, and not how
        elif name not in _FIELDS:
            rest[spelling] = given
        elif given is not None:
            destination, read = _FIELDS[name]
            value = read(given, spelling)
            if value is None and destination in ("stop", "grammar"):
                continue  # clients send these empty, and llama-server then keeps its defaults
            if values.get(destination) is None:
                values[destination], given_as[destination] = value, spelling
            elif value is not None and value != values[destination]:
                raise refusal(spelling, f"disagrees with {given_as[destination]}; give one")
    if (
        given_as.get("jsonSchema", "").replace("-", "_") == "response_format"
        and values["jsonSchema"]
    ):
        # As in OpenAI's API, a schema is best effort unless it says otherwise.
        described = fields[given_as["jsonSchema"]].get("json_schema")
        if isinstance(described, dict) and not described.get("strict"):
            values.setdefault("strictSchema", False)
    return values, rest
