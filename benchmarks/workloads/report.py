"""Raw times to Markdown tables. The first is the README's."""

import itertools
import statistics
from typing import Any, NamedTuple

from benchmarks.figures import percentile, ratio, table

from .contestant import OURS


class Entry(NamedTuple):
    program: str
    flags: str = ""

    def __str__(self) -> str:
        return f"{self.program} `{self.flags}`" if self.flags else self.program


Runs = list[dict[str, Any]]


def _seconds(runs: Runs) -> list[float]:
    return [run["seconds"] for run in runs]


def _against_the_best(program: str, runs: dict[Entry, Runs]) -> str:
    tried = [_seconds(own) for entry, own in runs.items() if entry.program == program]
    return ratio(min(tried, key=statistics.median), _seconds(runs[Entry(OURS)]))


def _details(runs: Runs) -> list[str]:
    streams = [times for run in runs for times in run["streams"] if times]
    first = statistics.median(times[0] for times in streams)
    gaps = [after - before for times in streams for before, after in itertools.pairwise(times)]
    waits = (first, percentile(gaps, 99))
    return [f"{statistics.median(_seconds(runs)):.2f}", *(f"{1000 * wait:,.0f}" for wait in waits)]


def tables(workloads: dict[str, dict[Entry, Runs]], memory: dict[Entry, float]) -> str:
    peers = list(dict.fromkeys(entry.program for entry in memory if entry.program != OURS))
    ratios = [
        [title, *(_against_the_best(peer, runs) for peer in peers)]
        for title, runs in workloads.items()
    ]
    details = [
        [title if entry.program == OURS else "", str(entry), *_details(own)]
        for title, runs in workloads.items()
        for entry, own in runs.items()
    ]
    sizes = [[str(entry), f"{size:,.0f}"] for entry, size in memory.items()]
    return "\n\n".join(
        [
            table(["Workload", *(f"Against {peer}" for peer in peers)], ratios),
            table(["Workload", "Program", "Time, s", "First token, ms", "p99 gap, ms"], details),
            table(["Program", "Peak memory, MiB"], sizes),
        ]
    )
