"""What a long step needs from its caller: whether to show progress, and whether to go on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from .._errors import InvalidStateError


class LoadProgress(NamedTuple):
    """How far one step of getting a model is. `load`'s `on_progress` gets these."""

    step: Literal["download", "convert"]
    file: str
    """The file that is downloaded. Empty for a conversion."""
    done: int
    total: int | None
    """In bytes for a download. None if it is not known."""


def ignore(_: LoadProgress) -> None:
    pass


def never() -> bool:
    return False


@dataclass(frozen=True)
class Job:
    progress: bool = False
    cancelled: Callable[[], bool] = never
    report: Callable[[LoadProgress], None] = ignore
    """Any thread may call it."""

    def checkpoint(self) -> None:
        if self.cancelled():
            raise InvalidStateError("getting the model was cancelled")
