"""The one request that every dialect's generation routes are translated to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..._backends.logits import LogitsProcessor
from ..._errors import refusal
from ..._fields.server import translate_fields
from ..._options.rules import Integer
from .._http.exchange import Exchange
from .._http.fields import FLAG
from .adapters import requested_scales

Json = dict[str, Any]

# They are for a provider's accounts, caches and speed, and cannot change an answer.
_WITHOUT_EFFECT = (
    *("metadata", "prediction", "safety_identifier", "service_tier", "store", "user", "betas"),
    *("prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"),
)
# OpenAI's and vLLM's, with what to do instead.
_UNSUPPORTED = {
    "moderation": "no moderation model runs here",
    "chat_template": "the server's --chat-template sets it",
    "documents": "put them in a message, or in chat_template_kwargs",
    "logits_processors": "use logit_bias or a grammar",
    "logprob_token_ids": "use logprobs",
    "mm_processor_kwargs": "the server's --image-max-tokens scales images",
    "prompt_embeds": "send text or token ids",
    "repetition_detection": "use dry_multiplier",
    "return_token_ids": "use return_tokens with /completion",
    "return_tokens_as_token_ids": "each entry of logprobs.content has an id",
    "truncate_prompt_tokens": "use drop_old_turns, or shorten the prompt",
}


@dataclass
class GenerationRequest:
    inputs: Sequence[Json]
    """Stream options that each hold a `prompt`, or `messages` with their tools."""
    options: Json
    """The stream options that all inputs share."""
    copies: int
    """How many choices to make for each input."""
    slot: int
    """The slot that the client named for the first choice, or -1."""
    logits_processor: LogitsProcessor | None = None
    """For a chat with one choice."""
    shows_stop: bool = False
    """Whether the text ends with the stop string that ended it."""


async def _read_options(exchange: Exchange, renamed: Json | None = None) -> Json:
    """Generation options from the fields that are still unread."""
    body = exchange.body
    scales = requested_scales(exchange, body.nested_list("lora")) or {
        adapter.id: adapter.scale for adapter in exchange.model.adapters
    }
    shows_special = not body.get("skip_special_tokens", FLAG, True)
    given = body.pick_unread() | (renamed or {})
    options, unknown = await translate_fields(
        exchange.runner, given, exchange.spec.defaults, exchange.info.metadata
    )
    body.unread.update(unknown)
    options["lora"] = [{"id": key, "scale": scale} for key, scale in scales.items() if scale]
    options.setdefault("deTokenizationOptions", {"renderSpecialTokens": shows_special})
    return options


async def read_request(
    exchange: Exchange, inputs: Sequence[Json], renamed: Json | None = None
) -> GenerationRequest:
    """Takes every field that is still unread, so a dialect reads its own first.

    `renamed` are the generation fields that the dialect spells otherwise, under their usual names.
    """
    body, capacity = exchange.body, exchange.capacity
    counts = Integer(1, capacity)
    copies = body.get("n_cmpl", counts, body.get("n", counts, 1))
    if (total := copies * len(inputs)) > capacity:
        raise refusal("prompt", f"asks for {total:,} choices, and the limit is {capacity}")
    body.pick(*_WITHOUT_EFFECT)
    for name, advice in _UNSUPPORTED.items():
        body.refuse_if_set(name, advice)
    body.refuse_if_set("logit_bias_type", 'give text as a pair, such as [["7", 5]]', "input_ids")
    if "prompt_logprobs" in body:  # even 0 asks for each token's own
        raise refusal("prompt_logprobs", "is not supported; use echo with /v1/completions")
    shows_stop = body.get("include_stop_str_in_output", FLAG, False)
    slot = body.get("id_slot", Integer(-1, 2**31 - 1), -1)
    options = await _read_options(exchange, renamed)
    if copies > 1:  # or they would all be the same
        options["greedyStructure"] = False
    return GenerationRequest(inputs, options, copies, slot, shows_stop=shows_stop)
