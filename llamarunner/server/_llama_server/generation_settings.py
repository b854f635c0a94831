"""Generation options, told back under llama-server's names."""

from typing import Any

from ..._fields.server.samplers import DRY_WINDOW
from ..._loop.preparation import spend
from ..._options.samplers import SAMPLER_DEFAULTS, SAMPLERS, SAMPLING_FIELDS
from .._http.bodies import encoded_list
from .._http.exchange import Exchange

_RANDOM_SEED = 2**32 - 1
_SAMPLER_DEFAULTS = SAMPLER_DEFAULTS | {"dryPenaltyLastN": DRY_WINDOW}
# llama-server lists neither biases nor the last choice, and knows one kind of temperature.
_SAMPLER_NAMES = {kind: facts.names[0] for kind, facts in SAMPLERS.items() if facts.names} | {
    "temperature": "temperature"
}


def seed_of(options: dict[str, Any]) -> int:
    seeds = [stage["seed"] for stage in options["samplers"] if "seed" in stage]
    return int(seeds[-1]) if seeds else _RANDOM_SEED


def _reported(bias: dict[str, Any], banned: set[int]) -> dict[str, Any]:
    spend(1)
    if bias["bias"] == "-inf":
        banned.add(bias["token"])
    return {"bias": None if bias["bias"] == "-inf" else bias["bias"], "token": bias["token"]}


async def generation_settings(exchange: Exchange, options: dict[str, Any]) -> dict[str, Any]:
    keys: dict[str, Any] = _SAMPLER_DEFAULTS.copy()
    for stage in options["samplers"]:
        keys |= stage
    kinds = [stage["type"] for stage in options["samplers"]]
    banned: set[int] = set()
    biases = await encoded_list(lambda: (_reported(bias, banned) for bias in keys["logitBias"]), 4)
    ends = set(exchange.info.specialTokens.endOfGeneration)
    stop = options.get("stop", [])
    context = exchange.info.context
    speculates = options.get("speculation", context.speculation)
    return {name: keys[field.key] for name, field in SAMPLING_FIELDS.items()} | {
        "seed": seed_of(options),
        "samplers": [_SAMPLER_NAMES[kind] for kind in kinds if kind in _SAMPLER_NAMES],
        "logit_bias": biases,
        "ignore_eos": bool(ends) and ends <= banned,
        "stop": [stop] if isinstance(stop, str) else stop,
        "max_tokens": options["maxGeneratedTokens"],
        "n_predict": options["maxGeneratedTokens"],
        "n_keep": options.get("nKeep", 0),
        "n_probs": options.get("topLogprobs", 0),
        "grammar": options.get("grammar", ""),
        "lora": options["lora"],
        "stream": exchange.body.get("stream", default=False),
        "timings_per_token": exchange.body.get("timings_per_token", default=False),
        "speculative.types": "adaptive" if speculates else "none",
        "speculative.n_max": context.maxDraftTokens if speculates else 0,
        "speculative.n_min": context.minDraftTokens,
        "speculative.p_min": context.minDraftProbability,
        "post_sampling_probs": options.get("postSamplingLogprobs", False),
        "reasoning_format": exchange.settings.reasoning_format.replace("auto", "deepseek"),
        # Nothing below can be changed.
        "n_discard": 0,
        "grammar_lazy": False,
        "grammar_triggers": [],
        "preserved_tokens": [],
        "chat_format": "Content-only",
        "reasoning_in_content": False,
        "thinking_forced_open": False,
        "generation_prompt": "",
        "backend_sampling": False,
    }
