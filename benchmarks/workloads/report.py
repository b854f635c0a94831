"""Raw times to Markdown tables."""

import itertools
import statistics
from typing import Any

from benchmarks.figures import percentile, spread, table

OURS, SANDBOXED, BINDING = "llamarunner", "sandboxed", "llama-cpp-python"
SERVER, TUNED_SERVER = "llama-server", "llama-server+ngram"

Runs = list[dict[str, Any]]


def ratios(theirs: Runs, ours: Runs) -> list[float]:
    """Their time over ours, round by round."""
    return [a["seconds"] / b["seconds"] for a, b in zip(theirs, ours, strict=True)]


def _time_cell(name: str, runs: dict[str, Runs]) -> str:
    seconds = f"{statistics.median(run['seconds'] for run in runs[name]):.2f} s"
    if name == OURS or OURS not in runs:
        return seconds
    return f"{seconds}, {spread(ratios(runs[name], runs[OURS]))}"


def _latency_cell(name: str, runs: dict[str, Runs]) -> str:
    streams = [[at for at, _ in stream] for run in runs[name] for stream in run["streams"]]
    first = statistics.median(times[0] for times in streams if times)
    gaps = [after - before for times in streams for before, after in itertools.pairwise(times)]
    return f"{first * 1000:.0f}" + (f" / {percentile(gaps, 99) * 1000:.0f}" if gaps else "")


def tables(results: dict[str, Any]) -> str:
    names = list(results["memory"])

    def by_workload(cell: Any) -> list[list[str]]:
        return [
            [workload, *(cell(name, runs) if name in runs else "" for name in names)]
            for workload, runs in results["runs"].items()
        ]

    memory = ["peak memory", *(f"{size:.0f} MiB" for size in results["memory"].values())]
    return "\n\n".join(
        [
            f"{results['model']}, seed {results['seed']}",
            table(["Time, and its ratio to ours", *names], [*by_workload(_time_cell), memory]),
            table(["First token / p99 gap, ms", *names], by_workload(_latency_cell)),
        ]
    )
