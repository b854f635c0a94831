"""What a long step needs from its caller: whether to show progress, and whether to go on."""

from collections.abc import Callable
from dataclasses import dataclass

from .._errors import InvalidStateError


def never() -> bool:
    return False


@dataclass(frozen=True)
class Job:
    progress: bool = False
    cancelled: Callable[[], bool] = never

    def checkpoint(self) -> None:
        if self.cancelled():
            raise InvalidStateError("getting the model was cancelled")
