"""Waits for a channel on asyncio or trio, with no helper thread or background task.

Each event loop has one doorbell. Only one task may wait on a descriptor, so whichever waiter comes
first listens for all of them, and hands that duty to another when it leaves.
"""

import contextlib
import itertools
import os
import selectors
from collections import deque
from typing import Protocol

import anyio
from anyio.lowlevel import RunVar

from .._native import Doorbell


class Watchable(Protocol):
    def watch(self, doorbell: Doorbell, ticket: int, /) -> None:
        """Ring once, as soon as there is news."""


class Watcher:
    """Who is waiting for a Python object's news. It takes no lock, so a finalizer may ring it."""

    def __init__(self) -> None:
        self._waiting: deque[tuple[Doorbell, int]] = deque(maxlen=1)

    def set(self, doorbell: Doorbell, ticket: int) -> None:
        self._waiting.append((doorbell, ticket))

    def ring(self) -> None:
        with contextlib.suppress(IndexError):
            doorbell, ticket = self._waiting.pop()
            doorbell.ring(ticket)


class _Waiters:
    def __init__(self) -> None:
        self.pid = os.getpid()
        self._doorbell = Doorbell()
        self._tickets = itertools.count()
        self._waiting: dict[int, anyio.Event] = {}
        self._is_listening = False

    async def wait(self, channel: Watchable) -> None:
        ticket = next(self._tickets)
        channel.watch(self._doorbell, ticket)
        try:
            while self._is_listening:
                woken = self._waiting[ticket] = anyio.Event()
                await woken.wait()
                if ticket not in self._waiting:
                    return
            self._waiting.pop(ticket, None)
            await self._listen(ticket)
        finally:
            self._waiting.pop(ticket, None)
            if not self._is_listening and self._waiting:
                # The newest waiter is the likeliest to stay a while.
                next(reversed(self._waiting.values())).set()

    async def _listen(self, own_ticket: int) -> None:
        self._is_listening = True
        try:
            rung: list[int] = []
            while own_ticket not in rung:
                await anyio.wait_readable(self._doorbell.fileno())
                rung = self._doorbell.drain()
                for ticket in rung:
                    if woken := self._waiting.pop(ticket, None):
                        woken.set()
        finally:
            self._is_listening = False


_waiters: RunVar[_Waiters] = RunVar("llamarunner.waiters")


async def wait_for(channel: Watchable) -> None:
    """Returns when the channel has something to poll, or was cancelled."""
    waiters = _waiters.get(None)
    if waiters is None or waiters.pid != os.getpid():
        _waiters.set(waiters := _Waiters())
    await waiters.wait(channel)


def block_until_news(channel: Watchable) -> None:
    """The same for a thread that has no event loop."""
    doorbell = Doorbell()
    channel.watch(doorbell, 0)
    with selectors.DefaultSelector() as selector:
        selector.register(doorbell.fileno(), selectors.EVENT_READ)
        selector.select()
