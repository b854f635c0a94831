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
        "minKeep", int, ("--min-keep",), "Never cut the candidates below this many."
    ),
    "top_k": SamplingField(
        "topK", int, ("--top-k",), "Keep this many of the likeliest tokens. 0 or less keeps all."
    ),
    "top_p": SamplingField(
        "topP",
        float,
        ("--top-p",),
        "Keep the likeliest tokens until their probabilities add up to this.",
    ),
    "min_p": SamplingField(
        "minP", float, ("--min-p",), "Drop tokens less likely than this fraction of the likeliest."
    ),
    "xtc_probability": SamplingField(
        "xtcProbability",
        float,
        ("--xtc-probability",),
        "The chance, at each token, that the top choices are removed.",
    ),
    "xtc_threshold": SamplingField(
        "xtcThreshold",
        float,
        ("--xtc-threshold",),
        "Tokens at least this likely are top choices; the least likely of them stays. Above 0.5 nothing is removed.",
    ),
    "typical_p": SamplingField(
        "typP",
        float,
        ("--typical", "--typical-p"),
        "Keep the most typical tokens until their probabilities pass this. 1 keeps all.",
    ),
    "temperature": SamplingField(
        "temp",
        float,
        ("--temp", "--temperature"),
        "Logits are divided by this. 0 or less keeps only the likeliest token.",
    ),
    "dynatemp_range": SamplingField(
        "dynatempRange",
        float,
        ("--dynatemp-range",),
        "The temperature moves this far either side of `temp`, rising with entropy.",
    ),
    "dynatemp_exponent": SamplingField(
        "dynatempExponent",
        float,
        ("--dynatemp-exp",),
        "The power that normalized entropy is raised to.",
    ),
    "repeat_last_n": SamplingField(
        "penaltyLastN",
        int,
        ("--repeat-last-n",),
        "How many recent tokens count, the prompt's included. -1 is `nCtx`.",
    ),
    "repeat_penalty": SamplingField(
        "penaltyRepeat",
        float,
        ("--repeat-penalty",),
        "A recent token's logit is divided by this, or multiplied if it is negative.",
    ),
    "frequency_penalty": SamplingField(
        "penaltyFreq",
        float,
        ("--frequency-penalty",),
        "Subtracted from a recent token's logit for each time it occurred.",
    ),
    "presence_penalty": SamplingField(
        "penaltyPresent",
        float,
        ("--presence-penalty",),
        "Subtracted once from a recent token's logit.",
    ),
    "dry_multiplier": SamplingField(
        "dryMultiplier",
        float,
        ("--dry-multiplier",),
        "The penalty for extending a repeat of `dryAllowedLength` tokens. 0 turns the stage off.",
    ),
    "dry_base": SamplingField(
        "dryBase",
        float,
        ("--dry-base",),
        "The penalty grows by this factor for each further token. Below 1 the stage is off.",
    ),
    "dry_allowed_length": SamplingField(
        "dryAllowedLength",
        int,
        ("--dry-allowed-length",),
        "Repeats shorter than this may be extended freely.",
    ),
    "dry_penalty_last_n": SamplingField(
        "dryPenaltyLastN",
        int,
        ("--dry-penalty-last-n",),
        "How many recent tokens are searched for repeats. -1 is `nCtx`.",
    ),
    "mirostat": SamplingField(
        "mirostat",
        int,
        ("--mirostat",),
        "The Mirostat version, 1 or 2. With 0 the stage does nothing.",
    ),
    "top_n_sigma": SamplingField(
        "topNSigma",
        float,
        ("--top-n-sigma",),
        "Keep logits within this many standard deviations of the largest. 0 or less keeps all.",
    ),
    "mirostat_tau": SamplingField(
        "mirostatTau", float, ("--mirostat-ent",), "The surprise to aim for, in bits a token."
    ),
    "mirostat_eta": SamplingField(
        "mirostatEta", float, ("--mirostat-lr",), "How quickly Mirostat corrects its error."
    ),
    "dry_sequence_breakers": SamplingField(
        "drySequenceBreakers",
        None,
        ("--dry-sequence-breakers",),
        'Text that no repeat may span. Left out: a line feed, `:`, `"` and `*`.',
    ),
    "tfs_z": SamplingField(
        "tfsZ",
        float,
        ("--tfs",),
        "Cut where this share of the sorted probabilities' curvature is reached. 1 keeps all.",
    ),
    "adaptive_target": SamplingField(
        "adaptiveTarget",
        float,
        ("--adaptive-target",),
        "Prefer tokens of about this probability. Below 0 the stage is a plain `dist`.",
    ),
    "adaptive_decay": SamplingField(
        "adaptiveDecay",
        float,
        ("--adaptive-decay",),
        "How long past choices steer the target: about 1 / (1 - decay) tokens.",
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
    "drySequenceBreakers": None,
    "tfsZ": 1.0,
    "adaptiveTarget": -1.0,
    "adaptiveDecay": 0.9,
}


class SamplingKeywords(TypedDict, total=False):
    min_keep: int | None
    """Never cut the candidates below this many."""
    top_k: int | None
    """Keep this many of the likeliest tokens. 0 or less keeps all."""
    top_p: float | None
    """Keep the likeliest tokens until their probabilities add up to this."""
    min_p: float | None
    """Drop tokens less likely than this fraction of the likeliest."""
    xtc_probability: float | None
    """The chance, at each token, that the top choices are removed."""
    xtc_threshold: float | None
    """Tokens at least this likely are top choices; the least likely of them stays. Above 0.5 nothing is removed."""
    typical_p: float | None
    """Keep the most typical tokens until their probabilities pass this. 1 keeps all."""
    temperature: float | None
    """Logits are divided by this. 0 or less keeps only the likeliest token."""
    dynatemp_range: float | None
    """The temperature moves this far either side of `temp`, rising with entropy."""
    dynatemp_exponent: float | None
    """The power that normalized entropy is raised to."""
    repeat_last_n: int | None
    """How many recent tokens count, the prompt's included. -1 is `nCtx`."""
    repeat_penalty: float | None
    """A recent token's logit is divided by this, or multiplied if it is negative."""
    frequency_penalty: float | None
    """Subtracted from a recent token's logit for each time it occurred."""
    presence_penalty: float | None
    """Subtracted once from a recent token's logit."""
    dry_multiplier: float | None
    """The penalty for extending a repeat of `dryAllowedLength` tokens. 0 turns the stage off."""
    dry_base: float | None
    """The penalty grows by this factor for each further token. Below 1 the stage is off."""
    dry_allowed_length: int | None
    """Repeats shorter than this may be extended freely."""
    dry_penalty_last_n: int | None
    """How many recent tokens are searched for repeats. -1 is `nCtx`."""
    mirostat: int | None
    """The Mirostat version, 1 or 2. With 0 the stage does nothing."""
    top_n_sigma: float | None
    """Keep logits within this many standard deviations of the largest. 0 or less keeps all."""
    mirostat_tau: float | None
    """The surprise to aim for, in bits a token."""
    mirostat_eta: float | None
    """How quickly Mirostat corrects its error."""
    dry_sequence_breakers: Sequence[str] | None
    """Text that no repeat may span. Left out: a line feed, `:`, `"` and `*`."""
    tfs_z: float | None
    """Cut where this share of the sorted probabilities' curvature is reached. 1 keeps all."""
    adaptive_target: float | None
    """Prefer tokens of about this probability. Below 0 the stage is a plain `dist`."""
    adaptive_decay: float | None
    """How long past choices steer the target: about 1 / (1 - decay) tokens."""
