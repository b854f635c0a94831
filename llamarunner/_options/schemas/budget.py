"""A bound on the work of compiling."""

from ..._errors import refusal
from ..._preparation import spend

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
