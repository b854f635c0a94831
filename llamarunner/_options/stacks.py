"""A whole stack of samplers, as a file, a request or the playground gives it."""

from typing import Any

from . import tables, validate
from .rules import List
from .samplers import SAMPLERS_READING

Stage = dict[str, Any]

MAX_STAGES = 62  # the interface takes 64, and we may add biases before them and a dist after
STACK = List(tables.LlamaSamplerConfig, 0, MAX_STAGES)


def or_greedy(stack: list[Stage]) -> list[Stage]:
    """An empty stack is greedy, but llama-server's empty list is not."""
    return stack or [{"type": "top-k", "topK": 1}]


def checked_stack(given: object) -> list[Stage]:
    options = {"prompt": "", "samplers": STACK.check(given, "samplers")}
    return or_greedy(validate("traceSamplers", options)["samplers"])


def with_dist(stack: list[Stage]) -> list[Stage]:
    """The dist that a stack gets anyway, spelled out so that it can be seeded."""
    return stack if stack[-1]["type"] == "dist" else [*stack, {"type": "dist"}]


def seeded(stack: list[Stage], seed: int | None) -> list[Stage]:
    kinds = () if seed is None else SAMPLERS_READING["seed"]
    return [stage | {"seed": seed} if stage["type"] in kinds else stage for stage in stack]
