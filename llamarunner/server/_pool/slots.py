"""The slots that clients name.

The engine shares one prefix cache among all streams, so a slot here is only a name for the last
conversation that used it. That is enough to save it: the cache finds it again by its tokens.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field


@dataclass
class Slot:
    id: int
    tokens: defaultdict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    """By caller, as each sees only its own conversations."""
    task: int = -1
    users: int = 0


class SlotTable:
    def __init__(self) -> None:
        self.slots: list[Slot] = []
        self._tasks = itertools.count()

    def resize(self, count: int) -> None:
        self.slots[count:] = []
        self.slots += [Slot(number) for number in range(len(self.slots), count)]

    def named(self, number: int) -> Slot:
        return self.slots[number % len(self.slots)]  # llama-server wraps around too

    @property
    def idle_count(self) -> int:
        return sum(slot.users == 0 for slot in self.slots)

    @contextmanager
    def using(self, wanted: int) -> Iterator[Slot]:
        """The wanted slot, or for -1 the one that has been idle longest."""
        if wanted < 0:
            slot = min(self.slots, key=lambda slot: (slot.users, slot.task))
        else:
            slot = self.named(wanted)
        slot.task = next(self._tasks)
        slot.users += 1
        try:
            yield slot
        finally:
            slot.users -= 1
