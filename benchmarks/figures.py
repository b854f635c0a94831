"""How the benchmarks summarize and print."""

import statistics
from collections.abc import Sequence


def percentile(values: Sequence[float], percent: float) -> float:
    return sorted(values)[min(len(values) - 1, int(len(values) * percent / 100))]


def spread(ratios: Sequence[float]) -> str:
    """The median, with the range."""
    median = f"**{statistics.median(ratios):.2f}**"
    return median if len(ratios) == 1 else f"{median} ({min(ratios):.2f} to {max(ratios):.2f})"


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def ratio(above: Sequence[float], below: Sequence[float]) -> str:
    """Divides round by round, which cancels most of a drift in the machine's speed."""
    return spread([a / b for a, b in zip(above, below, strict=True)])
