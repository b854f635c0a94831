"""Builds the sampler stack that llama-server would."""

from collections.abc import Mapping
from typing import Any

from .._options import tables
from .._options.rules import Integer, List, Text, hint, refusal
from .._runner import LlamaRunner
from .names import SAMPLING_FIELDS

Stage = dict[str, Any]

MAX_BIASED_TEXTS = 1024

# A stage's type, llama-server's letter for it, and its names without separators.
_STAGES = (
    ("penalties", "e", "penalties"),
    ("dry", "d", "dry"),
    ("top-n-sigma", "s", "topnsigma"),
    ("top-k", "k", "topk"),
    ("tail-free", "f", "tfsz tailfree"),
    ("typical", "y", "typp typ typical typicalp"),
    ("top-p", "p", "topp nucleus"),
    ("min-p", "m", "minp"),
    ("xtc", "x", "xtc"),
    ("temperature-ext", "t", "temperature temp"),
    ("infill", "i", "infill"),
    ("adaptive-p", "a", "adaptivep"),
)
_BY_LETTER = {letter: kind for kind, letter, _ in _STAGES}
_BY_NAME = {name: kind for kind, _, names in _STAGES for name in names.split()}
_DEFAULT_ORDER = "edskfypmxt"
# A stage that does nothing until its key is given.
_SWITCHES = {
    "penalties": {"penaltyRepeat", "penaltyFreq", "penaltyPresent"},
    "dry": {"dryMultiplier"},
    "top-n-sigma": {"topNSigma"},
    "tail-free": {"tfsZ"},
    "typical": {"typP"},
    "xtc": {"xtcProbability"},
}
_BIAS = next(key.rule for key in tables.LlamaLogitBias.keys if key.name == "bias")


def is_stack(samplers: object) -> bool:
    """Whether `samplers` is a list of stages, not of llama-server's names."""
    return isinstance(samplers, list) and any(isinstance(stage, Mapping) for stage in samplers)


def _named_order(samplers: object) -> list[str]:
    known = _BY_LETTER if isinstance(samplers, str) else _BY_NAME
    names = list(samplers) if isinstance(samplers, str) else samplers
    order = []
    for index, name in enumerate(List(Text(0, 100), 0, 60).check(names, "samplers")):
        kind = known.get(name.lower().replace("_", "").replace("-", ""))
        if kind is None:
            choices = [kind for kind, _, _ in _STAGES]
            raise refusal(f"samplers[{index}]", f"unknown sampler {name!r}{hint(name, choices)}")
        order.append(kind)
    return order


def _order(values: dict[str, Any]) -> list[str]:
    order = _named_order(values.get("samplers", _DEFAULT_ORDER))
    if values.get("mirostat"):
        return ["temperature", "mirostat"]
    adapts = "adaptive-p" in order or (
        "samplers" not in values and values.get("adaptive_target", -1) >= 0
    )
    return [*(kind for kind in order if kind != "adaptive-p"), "adaptive-p" if adapts else "dist"]


def _stages(values: dict[str, Any]) -> list[Stage]:
    keys = {key: values[name] for name, key in SAMPLING_FIELDS.items() if name in values}
    if is_stack(values.get("samplers")):
        if name := next((name for name in SAMPLING_FIELDS if name in values), None):
            raise refusal(name, "cannot be combined with a stack in samplers; set it in a stage")
        stack: list[Stage] = List(tables.LlamaSamplerConfig, 0, 62).check(
            values["samplers"], "samplers"
        )
        # The dist that a stack gets anyway, spelled out so that it can be seeded.
        return stack if stack[-1]["type"] == "dist" else [*stack, {"type": "dist"}]
    keys.setdefault("dryPenaltyLastN", 64)
    if keys.get("dryBase", 1) < 1:
        del keys["dryBase"]
    return [
        {"type": kind} | {key: keys[key] for key in keys if kind in tables.SAMPLERS_READING[key]}
        for kind in _order(values)
        if kind not in _SWITCHES or _SWITCHES[kind] & keys.keys()
    ]


def _bias_pairs(given: object) -> list[Any]:
    if isinstance(given, Mapping):
        return [
            (int(key) if _is_number(key) else key, bias, f"logit_bias.{str(key)[:100]}")
            for key, bias in given.items()
        ]
    if not isinstance(given, list) or any(
        not isinstance(pair, list | tuple) or len(pair) != 2 for pair in given
    ):
        raise refusal("logit_bias", "expected [token, bias] pairs, or biases by token")
    return [(token, bias, f"logit_bias[{index}]") for index, (token, bias) in enumerate(given)]


def _is_number(key: object) -> bool:
    return isinstance(key, str) and len(key) < 20 and key.removeprefix("-").isdecimal()


async def _biases(runner: LlamaRunner, values: dict[str, Any]) -> list[dict[str, Any]]:
    pairs = _bias_pairs(values.get("logit_bias", []))
    if sum(isinstance(token, str) for token, _, _ in pairs) > MAX_BIASED_TEXTS:
        raise refusal("logit_bias", f"has more than {MAX_BIASED_TEXTS:,} texts; give token ids")
    biases = []
    for token, given, path in pairs:
        bias = "-inf" if given is False else _BIAS.check(given, path)
        if isinstance(token, str):
            tokens = await runner.tokenize(
                token, {"addBosAndEos": False, "parseSpecilControlTokens": False}
            )
        else:
            tokens = [Integer(0, 2**31 - 1).check(token, path)]
        biases += [{"token": each, "bias": bias} for each in tokens]
    if values.get("ignore_eos"):
        ends = (await runner.info()).specialTokens.endOfGeneration
        biases += [{"token": each, "bias": "-inf"} for each in ends]
    return biases


async def sampler_stack(runner: LlamaRunner, values: dict[str, Any]) -> list[Stage]:
    stack = _stages(values)
    for stage in stack:
        if values.get("seed") is not None and stage["type"] in tables.SAMPLERS_READING["seed"]:
            stage["seed"] = values["seed"]
    if biases := await _biases(runner, values):
        stack.insert(0, {"type": "logit-bias", "logitBias": biases})
    return stack
