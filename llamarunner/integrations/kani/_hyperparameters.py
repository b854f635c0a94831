"""Reads hyperparameters: `create_completion`'s arguments, which are nearly llama-server's."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ..._errors import refusal
from ..._fields.server import FIELD_NAMES, translate_fields
from ..._fields.server.names import read_fields
from ..._options import tables
from ..._options.rules import Dictionary, hint
from ..._runner.runner import LlamaRunner
from ._load_arguments import without_unsupported

_UNSUPPORTED: dict[str, tuple[object, ...]] = {
    "echo": (False,),
    "logits_processor": ([],),
    "logprobs": (),
    "n": (1,),
    "n_probs": (0,),
    "stopping_criteria": ([],),
    "stream": (False,),
    "suffix": ("",),
    "top_logprobs": (),
    "topLogprobs": (),
}
_INSTEAD = {
    "logits_processor": "; see logit_bias, grammar and json_schema",
    "stopping_criteria": "; see stop, stop_tokens and max_duration_ms",
    "stream": "; call chat_round_stream or full_round_stream",
}
_CHAT_NAMES = ("toolChoice", "parallelToolCalls", "templateArgs", "chatTemplate")
_CHAT = Dictionary(*(key for key in tables.LlamaFormatChatOptions.keys if key.name in _CHAT_NAMES))
_CHAT_SPELLINGS = [spelling for key in _CHAT.keys for spelling in key.spellings]


class Hyperparameters(NamedTuple):
    fields: dict[str, Any]
    """Under llama-server's names."""
    chat: dict[str, Any]
    """The options that only a chat template reads."""


def chat_options(given: Mapping[str, Any]) -> dict[str, Any]:
    options: dict[str, Any] = _CHAT.check({k: given[k] for k in _CHAT_SPELLINGS if k in given}, "")
    return options


def read_hyperparameters(given: Mapping[str, Any]) -> Hyperparameters:
    """Raises `OptionError`, by name, for what cannot be honoured."""
    fields = without_unsupported(given, _UNSUPPORTED, _INSTEAD)
    fields = {name: value for name, value in fields.items() if name not in _CHAT_SPELLINGS}
    fields.pop("model", None)  # only a label in create_completion's result
    if "mirostat_mode" in fields:
        fields["mirostat"] = fields.pop("mirostat_mode")
    if isinstance(budget := fields.get("max_tokens"), int) and budget <= 0:
        del fields["max_tokens"]
    if hasattr(fields.get("grammar"), "_grammar"):
        fields["grammar"] = fields["grammar"]._grammar  # noqa: SLF001 (a LlamaGrammar)
    for name in read_fields(fields)[1]:
        known = (*FIELD_NAMES, *_CHAT_SPELLINGS)
        raise refusal(name, "unknown hyperparameter" + hint(name, known))
    return Hyperparameters(fields, chat_options(given))


async def generation_options(
    runner: LlamaRunner, fields: dict[str, Any], defaults: dict[str, Any]
) -> dict[str, Any]:
    """Follows llama-cpp-python in the two cases where its samplers are not llama-server's."""

    async def translate(**changes: Any) -> dict[str, Any]:
        return (await translate_fields(runner, fields | changes, defaults)).options

    if fields.get("samplers") is not None:
        return await translate()
    temperature = fields.get("temperature")
    if temperature is not None and temperature < 0:
        return await translate(samplers=["penalties"], mirostat=0)
    if not fields.get("mirostat") or temperature == 0:
        return await translate(mirostat=0)
    # Mirostat comes after the penalties, and there is no temperature.
    options = await translate(samplers=["penalties"], mirostat=0)
    options["samplers"][-1] = (await translate())["samplers"][-1]
    return options
