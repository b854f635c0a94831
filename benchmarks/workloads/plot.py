"""python -m benchmarks.workloads.plot OUT.svg SAVED.json ...   (needs matplotlib)"""

import json
import statistics
import sys
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt

from .report import BINDING, OURS, SERVER, TUNED_SERVER, ratios
from .tasks import WORKLOADS

_COLOURS = {SERVER: "#0072b2", TUNED_SERVER: "#56b4e9", BINDING: "#e69f00"}


def main(destination: str, *saved: str) -> None:
    models: dict[str, dict[str, Any]] = {}
    for path in saved:
        results = json.loads(Path(path).read_text())
        models.setdefault(results["model"], {}).update(results["runs"])
    plt.rcParams["svg.fonttype"] = "none"
    size = (3.4 * len(models) + 1, 4)
    figure, axes = plt.subplots(
        1, len(models), figsize=size, sharex=True, sharey=True, squeeze=False
    )
    handles = {}
    for axis, (model, all_runs) in zip(axes[0], models.items(), strict=True):
        for row, workload in enumerate(WORKLOADS):
            runs = all_runs.get(workload, {})
            for offset, (peer, colour) in enumerate(_COLOURS.items(), -1):
                if peer in runs:
                    values, y = ratios(runs[peer], runs[OURS]), row + 0.2 * offset
                    axis.plot([min(values), max(values)], [y, y], color=colour)
                    [handles[peer]] = axis.plot(statistics.median(values), y, "o", color=colour)
        axis.axvline(1, color="grey", linewidth=1)
        axis.set(xscale="log", title=model.split("/")[-1], xlabel="their time / ours")
        axis.set_xticks([1, 2, 5, 10, 30, 100], labels=["1", "2", "5", "10", "30", "100"])
        axis.minorticks_off()
        axis.grid(axis="x", alpha=0.3)
    axes[0][0].set_yticks(range(len(WORKLOADS)), labels=list(WORKLOADS))
    axes[0][0].invert_yaxis()
    figure.legend(handles.values(), handles, loc="lower center", ncols=3, frameon=False)
    figure.tight_layout(rect=(0, 0.07, 1, 1))
    figure.savefig(destination, metadata={"Date": None} if destination.endswith("svg") else None)


main(*sys.argv[1:])
