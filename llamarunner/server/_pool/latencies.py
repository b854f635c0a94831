"""How long a model's finished streams took."""

from bisect import bisect_left

from ...types import LlamaTimings

BOUNDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)


class Histogram:
    """Of seconds. The last count is of those above every bound."""

    def __init__(self) -> None:
        self.counts = [0] * (len(BOUNDS) + 1)
        self.total = 0.0

    def add(self, milliseconds: float) -> None:
        self.counts[bisect_left(BOUNDS, milliseconds / 1000)] += 1
        self.total += milliseconds / 1000


class Latencies:
    def __init__(self) -> None:
        self.queue, self.first_token, self.per_token = Histogram(), Histogram(), Histogram()

    def add(self, timings: LlamaTimings, generated: int) -> None:
        self.queue.add(timings.queueMs)
        if generated:
            self.first_token.add(timings.queueMs + timings.promptMs)
        if generated > 1:  # the first comes with the prompt
            self.per_token.add(timings.generationMs / (generated - 1))
