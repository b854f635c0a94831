"""Which saved prefix a prompt starts from, and which of its own prefixes are worth saving."""

from bisect import bisect_left
from typing import NamedTuple

from ..types import LlamaPromptPlan
from .prefix_files import TOKEN_BYTES, Prefix

SHORTEST = 256
"""A prefix is saved only if it spares at least this many tokens."""
_LEAST_GAIN = 64
# Reading a token's state takes less than this share of the time for computing it.
_READING_COST = 1 / 16
# Each save is longer than the last by this share, so a growing chat writes little in all.
_LEAST_GROWTH = 1 / 4


class Choice(NamedTuple):
    best: Prefix | None
    is_worth_reading: bool
    saves: list[int]


def _length(prefix: Prefix) -> int:
    return len(prefix.tokens) // TOKEN_BYTES


def _common(prefix: Prefix, tokens: bytes) -> int:
    def differs(count: int) -> bool:
        return not tokens.startswith(prefix.tokens[: (count + 1) * TOKEN_BYTES])

    return bisect_left(range(_length(prefix)), True, key=differs)


def choose(
    plan: LlamaPromptPlan, tokens: bytes, stored: list[Prefix], coming: list[Prefix]
) -> Choice:
    """`coming` are those that earlier streams are about to save."""
    last = len(plan.tokens) - 1  # its logits have to be computed
    common = {each: _common(each, tokens) for each in stored + coming}

    def usable(prefix: Prefix) -> int:
        if plan.resumesAnywhere:
            return min(common[prefix], last)
        return _length(prefix) if _length(prefix) <= min(common[prefix], last) else 0

    best = max(filter(usable, stored), key=lambda x: (usable(x), -_length(x)), default=None)
    gain = usable(best) - plan.cachedTokens if best else 0

    # A running state serves only where it was saved, so save it where prompts are likely to part.
    points = [last + 1]
    if not plan.resumesAnywhere:
        partings = [count for each, count in common.items() if count < _length(each)]
        points = sorted(min(x, last) for x in (*plan.turnStarts, max(partings, default=0), last))
    saves, reached = [], max(map(usable, common), default=0)
    for point in points:
        if point - reached >= max(SHORTEST, point * _LEAST_GROWTH):
            saves.append(reached := point)
    is_worth_reading = best is not None and gain >= max(_LEAST_GAIN, _length(best) * _READING_COST)
    return Choice(best, is_worth_reading, saves)
