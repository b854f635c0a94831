"""A bound on the work of compiling."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..._errors import refusal
from ..._loop.preparation import spend

MOST_STEPS = 50_000
_UNITS_PER_STEP = 8


class Budget:
    def __init__(self, path: str, steps: int = MOST_STEPS) -> None:
        self._path = path
        self.left = steps

    def spend(self, steps: int = 1) -> None:
        spend(steps * _UNITS_PER_STEP)
        self.left -= steps
        if self.left < 0:
            raise refusal(self._path, "is too large or too intricate to enforce")

    @contextmanager
    def discounted(self, factor: int) -> Iterator["Budget"]:
        """For work that is large even for an ordinary schema: only part of it counts."""
        inner = Budget(self._path, factor * self.left)
        try:
            yield inner
        finally:
            self.left = inner.left // factor

    @contextmanager
    def sparing(self, steps: int) -> Iterator["Budget"]:
        """For work that may be given up, after which this many steps are still left."""
        inner = Budget(self._path, self.left - steps)
        try:
            yield inner
        finally:
            self.left = max(inner.left, 0) + steps
