"""What all requests share."""

import re
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

from ..._runner import LlamaRunner
from ...types import LlamaInfo
from .errors import HttpError, logger
from .settings import Settings
from .slots import SlotTable
from .store import ResponseStore

_MAX_LOGGED_FIELDS = 256


@dataclass
class Adapter:
    id: int
    path: str
    scale: float


class Service:
    def __init__(self, settings: Settings, runner: LlamaRunner | None = None) -> None:
        self.settings = settings
        self.runner = runner
        self.adapters: list[Adapter] = []
        self.slots = SlotTable()
        self.responses = ResponseStore()
        self.started = int(time.time())
        self.longest_sequence = 0
        self._admitted = 0
        self._warnings: set[str] = set()

    async def ready(self) -> tuple[LlamaRunner, LlamaInfo]:
        """Asks each time, as the runner's owner may load another model."""
        if self.runner is None:
            raise HttpError(503, "Loading model")
        info = await self.runner.info()
        self.slots.resize(info.context.nSeqMax)
        return self.runner, info

    @property
    def capacity(self) -> int:
        return len(self.slots.slots) + self.settings.max_queue

    @contextmanager
    def admitting(self, count: int) -> Iterator[None]:
        if self._admitted + count > self.capacity:
            raise HttpError(503, f"the queue is full, at {self.settings.max_queue} requests")
        self._admitted += count
        try:
            yield
        finally:
            self._admitted -= count

    def warn_once(self, message: str) -> None:
        if message not in self._warnings:
            self._warnings.add(message)
            logger.warning("%s", message)

    def log_tool_left_out(self, kind: str) -> None:
        if len(self._warnings) < _MAX_LOGGED_FIELDS:
            self.warn_once(f"the model is not offered tools of the type {kind[:100]!r}")

    def log_ignored(self, paths: Iterable[str]) -> None:
        # Each message of a long conversation may have the same unknown field.
        for path in islice(paths, 4 * _MAX_LOGGED_FIELDS):
            if len(self._warnings) >= _MAX_LOGGED_FIELDS:
                return
            name = re.sub(r"\[\d+\]", "[]", path[:100])
            self.warn_once(f"ignoring the unknown request field {name!r}")
