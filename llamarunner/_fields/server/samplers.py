"""Builds the sampler stack that llama-server would."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, Protocol

from ..._errors import refusal
from ..._loop.preparation import prepare, spend
from ..._options import tables
from ..._options.rules import Integer, List, Text, hint
from ..._options.samplers import SAMPLERS, SAMPLERS_READING, SAMPLING_FIELDS
from ..._options.stacks import STACK, Stage, seeded, with_dist
from ...types import LlamaInfo, LlamaTokenizationOptions

MAX_BIASED_TEXTS = 1024
DRY_WINDOW = 64  # llama-server's default, where a stage's own is the whole context

_BY_LETTER = {facts.letter: kind for kind, facts in SAMPLERS.items() if facts.letter}
_BY_NAME = {name.replace("_", ""): kind for kind, facts in SAMPLERS.items() for name in facts.names}
_DEFAULT_ORDER = [kind for kind, facts in SAMPLERS.items() if facts.is_in_default_stack]
_BIAS = next(key.rule for key in tables.LlamaLogitBias.keys if key.name == "bias")
_TOKEN = Integer(0, 2**31 - 1)


class Tokenizer(Protocol):
    """The part of a runner that turning fields into samplers needs."""

    async def tokenize(self, text: str, options: LlamaTokenizationOptions, /) -> list[int]: ...

    async def info(self) -> LlamaInfo: ...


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
            choices = _BY_NAME.values()
            raise refusal(f"samplers[{index}]", f"unknown sampler {name!r}{hint(name, choices)}")
        order.append(kind)
    return order


def sampler_order(values: dict[str, Any]) -> list[str]:
    order = _named_order(values["samplers"]) if "samplers" in values else _DEFAULT_ORDER
    if values.get("mirostat"):
        return ["temperature", "mirostat"]
    adapts = "adaptive-p" in order or (
        "samplers" not in values and values.get("adaptive_target", -1) >= 0
    )
    return [*(kind for kind in order if kind != "adaptive-p"), "adaptive-p" if adapts else "dist"]


def _stages(values: dict[str, Any]) -> list[Stage]:
    keys = {field.key: values[name] for name, field in SAMPLING_FIELDS.items() if name in values}
    if is_stack(values.get("samplers")):
        if name := next((name for name in SAMPLING_FIELDS if name in values), None):
            raise refusal(name, "cannot be combined with a stack in samplers; set it in a stage")
        return with_dist(STACK.check(values["samplers"], "samplers"))
    keys.setdefault("dryPenaltyLastN", DRY_WINDOW)
    if keys.get("dryBase", 1) < 1:
        del keys["dryBase"]
    return [
        {"type": kind} | {key: keys[key] for key in keys if kind in SAMPLERS_READING[key]}
        for kind in sampler_order(values)
        if not (needed := SAMPLERS[kind].needs_one_of) or keys.keys() & needed
    ]


def _bias_pairs(given: object) -> Iterator[tuple[Any, Any, str]]:
    if isinstance(given, Mapping):
        for key, bias in given.items():
            yield int(key) if _is_number(key) else key, bias, f"logit_bias.{str(key)[:100]}"
        return
    for index, pair in enumerate(given if isinstance(given, list) else [None]):
        if not isinstance(pair, list | tuple) or len(pair) != 2:
            raise refusal("logit_bias", "expected [token, bias] pairs, or biases by token")
        yield pair[0], pair[1], f"logit_bias[{index}]"


def _is_number(key: object) -> bool:
    return isinstance(key, str) and len(key) < 20 and key.removeprefix("-").isdecimal()


def _read_biases(given: object) -> tuple[list[Stage], list[int]]:
    """The biases, and the places of those whose token is still a text."""
    biases: list[Stage] = []
    texts = []
    for token, bias, path in _bias_pairs(given):
        spend(5)
        if isinstance(token, str):
            texts.append(len(biases))
        else:
            token = _TOKEN.check(token, path)
        biases.append(
            {"token": token, "bias": "-inf" if bias is False else _BIAS.check(bias, path)}
        )
    if len(texts) > MAX_BIASED_TEXTS:
        raise refusal("logit_bias", f"has more than {MAX_BIASED_TEXTS:,} texts; give token ids")
    return biases, texts


async def _biases(runner: Tokenizer, values: dict[str, Any]) -> list[Stage]:
    biases, texts = await prepare(partial(_read_biases, values.get("logit_bias", [])))
    for at in reversed(texts):
        tokens = await runner.tokenize(
            biases[at]["token"], {"addBosAndEos": False, "parseSpecilControlTokens": False}
        )
        biases[at : at + 1] = [biases[at] | {"token": token} for token in tokens]
    if values.get("ignore_eos"):
        ends = (await runner.info()).specialTokens.endOfGeneration
        biases += [{"token": each, "bias": "-inf"} for each in ends]
    return biases


async def sampler_stack(runner: Tokenizer, values: dict[str, Any]) -> list[Stage]:
    stack = seeded(await prepare(partial(_stages, values)), values.get("seed"))
    if biases := await _biases(runner, values):
        stack.insert(0, {"type": "logit-bias", "logitBias": biases})
    return stack
