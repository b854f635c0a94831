"""Times contestants that take turns."""

import random
import time
from collections.abc import Callable, Hashable, Mapping
from typing import TypeVar

Name = TypeVar("Name", bound=Hashable)


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def take_turns(
    contestants: Mapping[Name, Callable[[], float]], rounds: int
) -> dict[Name, list[float]]:
    """Each one's result in each round, after one that warms up. The order in a round is random."""
    results: dict[Name, list[float]] = {name: [] for name in contestants}
    for _ in range(rounds + 1):
        for name in random.sample(list(contestants), len(contestants)):
            time.sleep(0.1)  # the last one's threads spin for a while
            results[name].append(contestants[name]())
    return {name: each[1:] for name, each in results.items()}
