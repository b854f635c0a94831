"""The one mapping from llama-server's request fields to generation options.

    options, rest = await translate_fields(runner, {"prompt": "Hi", "temp": 0.5, "n": 16})
    stream = runner.createGenerationStream({"prompt": rest.pop("prompt"), **options})

- Names are llama-server's, or the short `temp` and `n`, with hyphens or underscores. `n` is the
  token budget, so a caller that speaks OpenAI's dialect takes its `n` out first.
- The generation options' own names work too (`speculation`, `maxDurationMs`), and `samplers` may be
  a stack of dictionaries instead of llama-server's list of names.
- What is left out, or null, has llama-server's default: its sampler order, and no token budget.
  With no sampling field at all, `greedyStructure` is on.
- A field that we cannot honour raises `OptionError`, unless its value asks for nothing.
- The input (`prompt`, `messages`, `tools`), fields about the reply's shape (`stream`,
  `return_tokens`) and unknown fields come back untouched in `rest`.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

from ..._loop.preparation import prepare
from ..._options.samplers import SAMPLING_FIELDS
from .model_defaults import default_length, model_defaults
from .names import FIELD_NAMES, read_fields
from .samplers import Tokenizer, is_stack, sampler_stack

__all__ = ["FIELD_NAMES", "Translation", "merged_fields", "translate_fields"]
_CONSTRAINTS = {"grammar", "jsonSchema", "regex", "choice"}


class Translation(NamedTuple):
    options: dict[str, Any]
    """For `createGenerationStream` or `createChatStream`, once the input is added."""
    rest: dict[str, Any]


def _under(request: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """The defaults that do not compete with the request's way of sampling or constraining."""
    replaced: set[str] = set()
    if is_stack(request.get("samplers")):
        replaced.update(SAMPLING_FIELDS)
    if is_stack(defaults.get("samplers")) and request.keys() & SAMPLING_FIELDS:
        replaced.add("samplers")
    if request.keys() & _CONSTRAINTS:
        replaced.update(_CONSTRAINTS, ["strictSchema"])
    return {name: value for name, value in defaults.items() if name not in replaced}


def merged_fields(fields: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Known fields that mean what `fields` over `defaults` would."""
    own = read_fields(fields)[0]
    return _under(own, read_fields(defaults)[0]) | own


async def translate_fields(
    runner: Tokenizer,
    fields: Mapping[str, Any],
    defaults: Mapping[str, Any] | None = None,
    metadata: Mapping[str, str] | None = None,
) -> Translation:
    """`defaults` are fields too, which `fields` override. Raises `OptionError` by name.

    With a model's `metadata`, the sampling and length that it recommends fill what both leave out.
    The runner is asked only for the tokens of `ignore_eos` and of text in `logit_bias`.
    """
    request, rest = await prepare(partial(read_fields, fields))
    standing, standing_rest = await prepare(partial(read_fields, defaults or {}))
    values: dict[str, Any] = {"maxGeneratedTokens": default_length(metadata or {})}
    values |= _under(request, standing) | request
    # A draw that is right for prose only adds mistakes to a call or a typed answer.
    if not values.keys() & {*SAMPLING_FIELDS, "samplers"}:
        values.setdefault("greedyStructure", True)
    values = model_defaults(metadata or {}, values) | values
    samplers = await sampler_stack(runner, values)
    consumed = {*SAMPLING_FIELDS, "seed", "logit_bias", "ignore_eos"}
    options = {k: value for k, value in values.items() if k not in consumed and value is not None}
    return Translation(options | {"samplers": samplers}, standing_rest | rest)
