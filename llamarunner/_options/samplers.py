# Generated from idl/ by `make generate`. Do not edit.
"""Every type of sampler, and the field, flags and keyword of each of their keys."""

from collections.abc import Sequence
from typing import Any

from typing_extensions import TypedDict

from .sampler_facts import SamplerFacts, SamplingField

SAMPLERS = {
    "logit-bias": SamplerFacts(),
    "penalties": SamplerFacts(
        letter="e",
        names=("penalties",),
        is_in_default_stack=True,
        needs_one_of=("penaltyRepeat", "penaltyFreq", "penaltyPresent"),
    ),
    "dry": SamplerFacts(
        letter="d", names=("dry",), is_in_default_stack=True, needs_one_of=("dryMultiplier",)
    ),
    "top-n-sigma": SamplerFacts(
        letter="s", names=("top_n_sigma",), is_in_default_stack=True, needs_one_of=("topNSigma",)
    ),
    "top-k": SamplerFacts(letter="k", names=("top_k",), is_in_default_stack=True),
    "tail-free": SamplerFacts(
        letter="f", names=("tfs_z", "tail_free"), is_in_default_stack=True, needs_one_of=("tfsZ",)
    ),
    "typical": SamplerFacts(
        letter="y",
        names=("typ_p", "typ", "typical", "typical_p"),
        is_in_default_stack=True,
        needs_one_of=("typP",),
    ),
    "top-p": SamplerFacts(letter="p", names=("top_p", "nucleus"), is_in_default_stack=True),
    "min-p": SamplerFacts(letter="m", names=("min_p",), is_in_default_stack=True),
    "xtc": SamplerFacts(
        letter="x", names=("xtc",), is_in_default_stack=True, needs_one_of=("xtcProbability",)
    ),
    "temperature-ext": SamplerFacts(
        letter="t", names=("temperature", "temp"), is_in_default_stack=True
    ),
    "temperature": SamplerFacts(),
    "infill": SamplerFacts(letter="i", names=("infill",)),
    "adaptive-p": SamplerFacts(letter="a", names=("adaptive_p",), selects=True),
    "mirostat": SamplerFacts(selects=True, selects_with="mirostat"),
    "dist": SamplerFacts(selects=True),
}
SAMPLING_FIELDS = {
    "min_keep": SamplingField(
        "minKeep",
        int,
        ("--min-keep",),
        "The fewest candidate tokens that top-p, min-p, XTC, typical and tail-free sampling may leave. Raising it makes them remove less. 0 sets no minimum.",
    ),
    "top_k": SamplingField(
        "topK",
        int,
        ("--top-k",),
        "Top-k sampling keeps only this many of the likeliest tokens. Higher gives more varied text. 0 or less turns it off.",
    ),
    "top_p": SamplingField(
        "topP",
        float,
        ("--top-p",),
        "Top-p sampling keeps the likeliest tokens until their probabilities add up to this value. Higher gives more varied text. 1 turns it off.",
    ),
    "min_p": SamplingField(
        "minP",
        float,
        ("--min-p",),
        "Min-p sampling removes tokens whose probability is below this fraction of the likeliest token's. Higher gives more predictable text. 0 turns it off.",
    ),
    "xtc_probability": SamplingField(
        "xtcProbability",
        float,
        ("--xtc-probability",),
        "The chance, at each token, that XTC (exclude top choices) removes the likeliest candidates. Higher gives less predictable text. 0 turns XTC off.",
    ),
    "xtc_threshold": SamplingField(
        "xtcThreshold",
        float,
        ("--xtc-threshold",),
        "XTC (exclude top choices) removes the tokens that have at least this probability, except the least likely of them. Higher removes fewer. Above 0.5 turns XTC off.",
    ),
    "typical_p": SamplingField(
        "typP",
        float,
        ("--typical", "--typical-p"),
        "Typical sampling keeps the tokens whose surprise (negative log-probability) is nearest the average, until their probabilities add up to more than this value. Higher keeps more. 1 turns it off.",
    ),
    "temperature": SamplingField(
        "temp",
        float,
        ("--temp", "--temperature"),
        "The temperature, by which all logits are divided. Higher gives more random text, and 1 changes nothing. 0 or less always picks the likeliest token.",
    ),
    "dynatemp_range": SamplingField(
        "dynatempRange",
        float,
        ("--dynatemp-range",),
        "How far dynamic temperature may move above or below the set temperature. It goes up when the model is unsure of the next token (high entropy), and down when the model is sure. 0 keeps the temperature fixed.",
    ),
    "dynatemp_exponent": SamplingField(
        "dynatempExponent",
        float,
        ("--dynatemp-exp",),
        "The power to which dynamic temperature raises the model's uncertainty (its entropy, scaled from 0 to 1). With 1 the temperature rises linearly; higher keeps it low until the model is very unsure.",
    ),
    "repeat_last_n": SamplingField(
        "penaltyLastN",
        int,
        ("--repeat-last-n",),
        "How many of the latest tokens, the prompt's included, the repeat, frequency and presence penalties look at. -1 is the whole context. 0 turns these penalties off.",
    ),
    "repeat_penalty": SamplingField(
        "penaltyRepeat",
        float,
        ("--repeat-penalty",),
        "The repeat penalty divides the logit of each recently used token by this value, or multiplies the logit if it is negative. Higher gives less repetition. 1 turns it off.",
    ),
    "frequency_penalty": SamplingField(
        "penaltyFreq",
        float,
        ("--frequency-penalty",),
        "The frequency penalty is subtracted from a token's logit once for each time that the token was recently used. Higher gives less repetition. 0 turns it off.",
    ),
    "presence_penalty": SamplingField(
        "penaltyPresent",
        float,
        ("--presence-penalty",),
        "The presence penalty is subtracted from the logit of each recently used token, however often it was used. Higher gives less repetition. 0 turns it off.",
    ),
    "dry_multiplier": SamplingField(
        "dryMultiplier",
        float,
        ("--dry-multiplier",),
        "The strength of DRY (don't repeat yourself), which penalizes tokens that would continue a repeated phrase. This is the penalty when the repeat has just reached the allowed length. Higher gives less repetition. 0 turns DRY off.",
    ),
    "dry_base": SamplingField(
        "dryBase",
        float,
        ("--dry-base",),
        "The factor by which the DRY repetition penalty grows for each token that a repeated phrase runs past the allowed length. Higher ends long repeats sooner. A value below 1 turns a DRY stage off, but is ignored in a flag or request field.",
    ),
    "dry_allowed_length": SamplingField(
        "dryAllowedLength",
        int,
        ("--dry-allowed-length",),
        "How many tokens long a repeated phrase may grow before the DRY repetition penalty applies to continuing it. Higher allows longer repeats.",
    ),
    "dry_penalty_last_n": SamplingField(
        "dryPenaltyLastN",
        int,
        ("--dry-penalty-last-n",),
        "How many of the latest tokens the DRY repetition penalty searches for repeated phrases. -1 is the whole context. 0 turns DRY off.",
    ),
    "mirostat": SamplingField(
        "mirostat",
        int,
        ("--mirostat",),
        "The version of Mirostat to use, 1 or 2. Mirostat picks tokens so that the text's surprise (negative log-probability) stays near a target. 0 turns it off.",
    ),
    "top_n_sigma": SamplingField(
        "topNSigma",
        float,
        ("--top-n-sigma",),
        "Top-n-sigma sampling keeps the tokens whose logit is within this many standard deviations of the largest. Higher gives more varied text. 0 or less turns it off.",
    ),
    "mirostat_tau": SamplingField(
        "mirostatTau",
        float,
        ("--mirostat-ent",),
        "The surprise (negative log-probability) that Mirostat aims for, in bits per token. Higher gives more varied text.",
    ),
    "mirostat_eta": SamplingField(
        "mirostatEta",
        float,
        ("--mirostat-lr",),
        "Mirostat's learning rate. Higher makes it react faster when the text is more or less surprising than its target.",
    ),
    "dry_sequence_breakers": SamplingField(
        "drySequenceBreakers",
        None,
        ("--dry-sequence-breakers",),
        "Strings that end a phrase for the DRY repetition penalty, so that no repeat is matched across one.",
    ),
    "tfs_z": SamplingField(
        "tfsZ",
        float,
        ("--tfs",),
        "Tail-free sampling removes the unlikely tokens from where the sorted probabilities level off. It cuts once this share of their curvature (second differences) is reached. Higher keeps more. 1 turns it off.",
    ),
    "adaptive_target": SamplingField(
        "adaptiveTarget",
        float,
        ("--adaptive-target",),
        "Adaptive-p sampling prefers tokens whose probability is near this target. Higher gives more predictable text. Below 0 turns it off, so that tokens are drawn by their own probabilities.",
    ),
    "adaptive_decay": SamplingField(
        "adaptiveDecay",
        float,
        ("--adaptive-decay",),
        "How long adaptive-p sampling remembers its past choices, which it uses to stay on target: about 1 / (1 - decay) tokens. Higher makes it adjust more slowly.",
    ),
}
SAMPLERS_READING: dict[str, tuple[str, ...]] = {
    "minKeep": ("top-p", "min-p", "xtc", "typical", "tail-free"),
    "topK": ("top-k",),
    "topP": ("top-p",),
    "minP": ("min-p",),
    "xtcProbability": ("xtc",),
    "xtcThreshold": ("xtc",),
    "typP": ("typical",),
    "temp": ("temperature", "temperature-ext"),
    "dynatempRange": ("temperature-ext",),
    "dynatempExponent": ("temperature-ext",),
    "penaltyLastN": ("penalties",),
    "penaltyRepeat": ("penalties",),
    "penaltyFreq": ("penalties",),
    "penaltyPresent": ("penalties",),
    "dryMultiplier": ("dry",),
    "dryBase": ("dry",),
    "dryAllowedLength": ("dry",),
    "dryPenaltyLastN": ("dry",),
    "mirostat": ("mirostat",),
    "topNSigma": ("top-n-sigma",),
    "mirostatTau": ("mirostat",),
    "mirostatEta": ("mirostat",),
    "logitBias": ("logit-bias",),
    "seed": ("dist", "xtc", "mirostat", "adaptive-p"),
    "drySequenceBreakers": ("dry",),
    "tfsZ": ("tail-free",),
    "adaptiveTarget": ("adaptive-p",),
    "adaptiveDecay": ("adaptive-p",),
}
SAMPLER_DEFAULTS: dict[str, Any] = {
    "type": None,
    "minKeep": 0,
    "topK": 40,
    "topP": 0.95,
    "minP": 0.05,
    "xtcProbability": 0.0,
    "xtcThreshold": 0.1,
    "typP": 1.0,
    "temp": 0.8,
    "dynatempRange": 0.0,
    "dynatempExponent": 1.0,
    "penaltyLastN": 64,
    "penaltyRepeat": 1.0,
    "penaltyFreq": 0.0,
    "penaltyPresent": 0.0,
    "dryMultiplier": 0.0,
    "dryBase": 1.75,
    "dryAllowedLength": 2,
    "dryPenaltyLastN": -1,
    "mirostat": 0,
    "topNSigma": -1.0,
    "mirostatTau": 5.0,
    "mirostatEta": 0.1,
    "logitBias": [],
    "noPerf": False,
    "seed": None,
    "drySequenceBreakers": ["\n", ":", '"', "*"],
    "tfsZ": 1.0,
    "adaptiveTarget": -1.0,
    "adaptiveDecay": 0.9,
}


class SamplingKeywords(TypedDict, total=False):
    min_keep: int | None
    """The fewest candidate tokens that top-p, min-p, XTC, typical and tail-free sampling may leave. Raising it makes them remove less. 0 sets no minimum."""
    top_k: int | None
    """Top-k sampling keeps only this many of the likeliest tokens. Higher gives more varied text. 0 or less turns it off."""
    top_p: float | None
    """Top-p sampling keeps the likeliest tokens until their probabilities add up to this value. Higher gives more varied text. 1 turns it off."""
    min_p: float | None
    """Min-p sampling removes tokens whose probability is below this fraction of the likeliest token's. Higher gives more predictable text. 0 turns it off."""
    xtc_probability: float | None
    """The chance, at each token, that XTC (exclude top choices) removes the likeliest candidates. Higher gives less predictable text. 0 turns XTC off."""
    xtc_threshold: float | None
    """XTC (exclude top choices) removes the tokens that have at least this probability, except the least likely of them. Higher removes fewer. Above 0.5 turns XTC off."""
    typical_p: float | None
    """Typical sampling keeps the tokens whose surprise (negative log-probability) is nearest the average, until their probabilities add up to more than this value. Higher keeps more. 1 turns it off."""
    temperature: float | None
    """The temperature, by which all logits are divided. Higher gives more random text, and 1 changes nothing. 0 or less always picks the likeliest token."""
    dynatemp_range: float | None
    """How far dynamic temperature may move above or below the set temperature. It goes up when the model is unsure of the next token (high entropy), and down when the model is sure. 0 keeps the temperature fixed."""
    dynatemp_exponent: float | None
    """The power to which dynamic temperature raises the model's uncertainty (its entropy, scaled from 0 to 1). With 1 the temperature rises linearly; higher keeps it low until the model is very unsure."""
    repeat_last_n: int | None
    """How many of the latest tokens, the prompt's included, the repeat, frequency and presence penalties look at. -1 is the whole context. 0 turns these penalties off."""
    repeat_penalty: float | None
    """The repeat penalty divides the logit of each recently used token by this value, or multiplies the logit if it is negative. Higher gives less repetition. 1 turns it off."""
    frequency_penalty: float | None
    """The frequency penalty is subtracted from a token's logit once for each time that the token was recently used. Higher gives less repetition. 0 turns it off."""
    presence_penalty: float | None
    """The presence penalty is subtracted from the logit of each recently used token, however often it was used. Higher gives less repetition. 0 turns it off."""
    dry_multiplier: float | None
    """The strength of DRY (don't repeat yourself), which penalizes tokens that would continue a repeated phrase. This is the penalty when the repeat has just reached the allowed length. Higher gives less repetition. 0 turns DRY off."""
    dry_base: float | None
    """The factor by which the DRY repetition penalty grows for each token that a repeated phrase runs past the allowed length. Higher ends long repeats sooner. A value below 1 turns a DRY stage off, but is ignored in a flag or request field."""
    dry_allowed_length: int | None
    """How many tokens long a repeated phrase may grow before the DRY repetition penalty applies to continuing it. Higher allows longer repeats."""
    dry_penalty_last_n: int | None
    """How many of the latest tokens the DRY repetition penalty searches for repeated phrases. -1 is the whole context. 0 turns DRY off."""
    mirostat: int | None
    """The version of Mirostat to use, 1 or 2. Mirostat picks tokens so that the text's surprise (negative log-probability) stays near a target. 0 turns it off."""
    top_n_sigma: float | None
    """Top-n-sigma sampling keeps the tokens whose logit is within this many standard deviations of the largest. Higher gives more varied text. 0 or less turns it off."""
    mirostat_tau: float | None
    """The surprise (negative log-probability) that Mirostat aims for, in bits per token. Higher gives more varied text."""
    mirostat_eta: float | None
    """Mirostat's learning rate. Higher makes it react faster when the text is more or less surprising than its target."""
    dry_sequence_breakers: Sequence[str] | None
    """Strings that end a phrase for the DRY repetition penalty, so that no repeat is matched across one."""
    tfs_z: float | None
    """Tail-free sampling removes the unlikely tokens from where the sorted probabilities level off. It cuts once this share of their curvature (second differences) is reached. Higher keeps more. 1 turns it off."""
    adaptive_target: float | None
    """Adaptive-p sampling prefers tokens whose probability is near this target. Higher gives more predictable text. Below 0 turns it off, so that tokens are drawn by their own probabilities."""
    adaptive_decay: float | None
    """How long adaptive-p sampling remembers its past choices, which it uses to stay on target: about 1 / (1 - decay) tokens. Higher makes it adjust more slowly."""
