"""A call whose options are too large to check on the event loop."""

import copy
from array import array
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

from .._loop.preparation import Offload, spend
from .._native import Doorbell, copy_containers
from .interface import Channel, RawReply

_BLOCK = 1024


def _copy_other(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, list | tuple | deque):
        return list(value)
    if isinstance(value, memoryview):
        return memoryview(value.tobytes()).cast(value.format)  # type: ignore[call-overload]
    is_array = isinstance(value, bytearray | array) or bool(getattr(value, "ndim", 0))
    return copy.copy(value) if is_array else value


def free_in_blocks(items: list[Any]) -> None:
    """Freeing a long list at one go would keep the GIL."""
    while items:
        del items[-_BLOCK:]
        spend(_BLOCK // 8)


class OptionsCopy:
    """A snapshot of the options, as a caller often adds to `messages` once its call returns."""

    def __init__(self, options: object) -> None:
        self._options, self._tables = copy_containers(options, _copy_other)

    def restore(self) -> object:
        for rows, keys, cells in self._tables:
            for row in zip(*[iter(cells)] * len(keys), strict=True):
                spend(2)
                rows.append(dict(zip(keys, row, strict=True)))
            free_in_blocks(cells)
        return self._options

    def discard(self) -> None:
        for rows, _, _ in self._tables:
            free_in_blocks(rows)


class DeferredChannel:
    """Stands in for the backend's channel until a thread has checked and submitted the call."""

    def __init__(
        self,
        check: Callable[[], bytes],
        submit: Callable[[bytes], Channel],
        is_closed: Callable[[], bool],
    ) -> None:
        # Shared with the thread, which would otherwise have to keep this object alive.
        channels: list[Channel] = []
        cancellations: list[bool] = []

        def start() -> None:
            channels.append(submit(check()))
            if cancellations:
                channels[0].cancel()

        self._channels, self._cancellations = channels, cancellations
        self._starting: Offload[None] | None = Offload(start, is_closed)

    def poll(self) -> RawReply | None:
        if starting := self._starting:
            if not starting.is_done:
                return None
            self._starting = None
            starting.take_result()
        return self._channels[0].poll()

    def watch(self, doorbell: Doorbell, ticket: int, /) -> None:
        (self._starting or self._channels[0]).watch(doorbell, ticket)

    def cancel(self) -> None:
        self._cancellations.append(True)
        if starting := self._starting:
            starting.cancel()
        for channel in self._channels:
            channel.cancel()
