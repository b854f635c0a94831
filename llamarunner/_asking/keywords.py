"""The keywords of `ask` and its relatives."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Literal

from typing_extensions import TypedDict

from .._backends.logits import LogitsProcessor
from .._errors import refusal
from .._options.rules import Boolean, JsonObject, hint
from .._options.samplers import SamplingKeywords
from ..types import LlamaAdapterUse, LlamaGuidance, LlamaSamplerConfig


class ChooseOptions(TypedDict, total=False):
    """The keywords of `choose`. `None` is the same as leaving one out."""

    system: str | None
    """The system message. It replaces one that the messages start with."""
    template_args: Mapping[str, Any] | None
    """More variables for the chat template."""
    chat_template: str | None
    """A Jinja template to use instead of the model's."""
    lora: Sequence[LlamaAdapterUse] | None
    """The adapters to apply."""


class AskOptions(ChooseOptions, SamplingKeywords, total=False):
    """The keywords of `ask`, `chat` and `ask_each`. `None` is the same as leaving one out."""

    max_tokens: int | None
    """The most tokens to generate, reasoning included. Left out: the model's limit, if any."""
    stop: str | Sequence[str] | None
    """End before the first of these texts."""
    min_tokens: int | None
    """Keep the model from ending its reply before this many tokens."""
    banned_phrases: Sequence[str] | None
    """Texts that the reply never contains."""
    heal_prompt: bool | None
    """Continue a last assistant message as if it had not been cut at its last token."""
    seed: int | None
    """Makes sampling repeat."""
    samplers: Sequence[LlamaSamplerConfig] | str | os.PathLike[str] | None
    """A whole stack, or the path of a file that holds one, instead of `temperature` and so on."""
    logit_bias: Mapping[int, float] | Mapping[str, float] | None
    """What to add to the logits of tokens, by id or by text."""
    logits_processor: LogitsProcessor | None
    """Gets the tokens so far and the next one's logits, and returns the logits to sample from."""
    grammar: str | None
    """A GBNF grammar that the reply must follow."""
    date_order: Literal["DMY", "MDY"] | None
    """Whether the day or the month comes first in a date such as 03/05/2024, for `output`."""
    ignore_eos: bool | None
    """Ban the tokens that end a reply."""
    thinking: bool | None
    """False tells a thinking model to answer at once."""
    reasoning_budget: int | None
    """Close a thinking model's reasoning after this many tokens."""
    tool_choice: str | Callable[..., Any] | Mapping[str, Any] | None
    """`"auto"`, `"none"`, `"required"`, or a tool or its name, which the turn must call first."""
    logprobs: int | None
    """Fill `reply.logprobs`, with this many of the likeliest tokens at each position."""
    timeout: float | None
    """Raise `TimeoutError` if the model has not finished this many seconds after the turn began."""
    cache_prompt: bool | None
    """False reads the whole prompt, whatever the cache holds."""
    guidance: LlamaGuidance | None
    """A prompt to steer away from."""
    drop_old_turns: bool | None
    """Leave the oldest turns out of a prompt that nears the context. It is on only in a chat."""


def given_keywords(keywords: Mapping[str, Any], known: Collection[str]) -> dict[str, Any]:
    for name in keywords.keys() - set(known):
        advice = "; tools belong to runner.chat" if name == "tools" else hint(name, known)
        raise refusal(name, "unknown keyword" + advice)
    return {name: value for name, value in keywords.items() if value is not None}


def ask_keywords(keywords: Mapping[str, Any]) -> dict[str, Any]:
    return given_keywords(keywords, AskOptions.__annotations__)


def template_args(keywords: Mapping[str, Any]) -> dict[str, Any]:
    arguments = dict(JsonObject().check(keywords.get("template_args", {}), "template_args"))
    if "thinking" in keywords:
        arguments["enable_thinking"] = Boolean().check(keywords["thinking"], "thinking")
    return arguments
