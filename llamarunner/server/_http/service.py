"""What all requests share."""

import re
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice

from .._pool.pool import ModelPool
from .._pool.served import ServedModel
from .errors import HttpError, logger
from .settings import Settings
from .store import ResponseStore

_MAX_LOGGED_FIELDS = 256


class Service:
    def __init__(self, settings: Settings, pool: ModelPool) -> None:
        self.settings = settings
        self.pool = pool
        self.responses = ResponseStore()
        self.started = int(time.time())
        self.admitted = 0
        self.errors = Counter[int]()
        """How many requests failed, by their status."""
        self._warnings: set[str] = set()

    def capacity_of(self, model: ServedModel) -> int:
        return len(model.slots.slots) + self.settings.max_queue

    @contextmanager
    def admitting(self, count: int, model: ServedModel | None = None) -> Iterator[None]:
        """Count requests in a model's own queue, so that a busy model does not fill another's.

        Without `model`, count them in a shared queue, as only the body names a request's model.
        """
        queue = model or self
        capacity = sum(map(self.capacity_of, [model] if model else self.pool.models))
        if queue.admitted + count > capacity:
            raise HttpError(503, f"the queue is full, at {self.settings.max_queue} requests")
        queue.admitted += count
        try:
            yield
        finally:
            queue.admitted -= count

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
