"""generation_config.json, apart from the sampling values that each converter copies."""

from typing import Any

from msgspec import Struct

from ._reading import Metadata, UnsupportedError, checked, setting
from ._tokenizer_config import TokenizerConfig

_FILE = "generation_config.json"
LENGTH_KEY = "general.sampling.max_tokens"
# The commonest of the tokens that the engine takes for ends by their text.
_KNOWN_ENDS = {"<|endoftext|>", "<|end_of_text|>", "<|im_end|>", "<|eot_id|>", "<|eom_id|>"}
_KNOWN_ENDS |= {"<|end|>", "<eos>", "<end_of_turn>"}
# Ways of decoding that a GGUF cannot ask for, each with the value that turns it off.
_UNSUPPORTED: dict[str, object] = {
    "begin_suppress_tokens": [],
    "dola_layers": None,
    "epsilon_cutoff": 0,
    "eta_cutoff": 0,
    "exponential_decay_length_penalty": None,
    "force_words_ids": [],
    "forced_bos_token_id": None,
    "guidance_scale": 1,
    "min_new_tokens": 0,
    "no_repeat_ngram_size": 0,
    "num_beams": 1,
    "penalty_alpha": 0,
    "sequence_bias": [],
    "stop_strings": [],
    "token_healing": False,
    "top_h": None,
    "watermarking_config": None,
}


class _Generation(Struct):
    eos_token_id: int | list[int] | None = None
    do_sample: bool | None = None
    typical_p: float | None = None
    min_length: int | None = None
    max_new_tokens: int | None = None
    suppress_tokens: list[int] | None = None
    bad_words_ids: list[list[int]] | None = None


def describe(
    found: Metadata, config: dict[str, Any], given: dict[str, Any], tokenizer: TokenizerConfig
) -> None:
    for key, off in _UNSUPPORTED.items():
        if given.get(key) not in (None, off):
            raise UnsupportedError(setting(_FILE, key, given[key]))
    if given.get("eos_token_id") is None:
        given = given | {"eos_token_id": config.get("eos_token_id")}
    generation = checked(given, _Generation, _FILE)
    if (generation.min_length or 0) > 1:  # It counts the prompt.
        raise UnsupportedError(setting(_FILE, "min_length", generation.min_length))
    if generation.do_sample is False:
        found.keys["general.sampling.temp"] = 0.0
    if 0 < (generation.typical_p or 0) < 1:
        found.keys["general.sampling.typical_p"] = generation.typical_p
    if 0 < (generation.max_new_tokens or 0) < 2**31:
        found.keys[LENGTH_KEY] = generation.max_new_tokens

    stated = generation.eos_token_id
    ends = _token_ids([stated] if isinstance(stated, int) else stated or [])
    known = {tokenizer.special.get("eos_token"), *_KNOWN_ENDS} - {None}
    if others := [id for id in ends if tokenizer.added.get(id) not in known]:
        found.ours["endTokens"] = others

    words = generation.bad_words_ids or []
    if any(len(word) != 1 for word in words):
        raise UnsupportedError(f"a word of several tokens in bad_words_ids of {_FILE}")
    banned = [id for [id] in words if id not in ends]  # transformers never bans an end.
    if suppressed := _token_ids([*(generation.suppress_tokens or []), *banned]):
        found.keys["tokenizer.ggml.suppress_tokens"] = suppressed


def _token_ids(ids: list[int]) -> list[int]:
    return sorted({id for id in ids if 0 <= id < 2**31})
