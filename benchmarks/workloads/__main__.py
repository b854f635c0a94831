"""python -m benchmarks.workloads [--model NAME] [--rounds N] [--save FILE] ..."""

import argparse
import contextlib
import json
import random
from pathlib import Path
from typing import Any

from benchmarks.hybrid_model import hybrid_model
from llamarunner._models import resolve_model

from .contestant import Contestant
from .report import BINDING, OURS, SANDBOXED, SERVER, TUNED_SERVER, tables
from .tasks import WORKLOADS, one_stream


def _takes_part(name: str, workload: str) -> bool:
    if name == TUNED_SERVER:
        return workload == "reprint"
    # The binding cannot be interrupted inside a prompt.
    return (name, workload) != (BINDING, "after-disconnect")


def main() -> None:
    everyone = [OURS, SANDBOXED, SERVER, TUNED_SERVER, BINDING]
    parser = argparse.ArgumentParser()
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--contestants", nargs="+", choices=everyone, default=everyone)
    parser.add_argument("--context", type=json.loads, default={}, help="JSON options for ours")
    parser.add_argument("--save", type=Path, help="write the raw times, for the plot")
    options = parser.parse_args()

    model = hybrid_model() if options.model == "hybrid" else resolve_model(options.model)
    rng = random.Random(options.seed)
    runs: dict[str, dict[str, list[Any]]] = {workload: {} for workload in options.workloads}
    with contextlib.ExitStack() as stack:
        contestants = {}
        warm_up = one_stream(rng)
        warm_up["requests"][0]["tokens"] = 8
        for name in options.contestants:
            contestants[name] = Contestant(name, model, options.context)
            stack.callback(contestants[name].close)
            contestants[name].perform(warm_up)
        for _ in range(options.rounds):
            for workload in options.workloads:
                task = WORKLOADS[workload](rng)
                names = [name for name in contestants if _takes_part(name, workload)]
                for name in rng.sample(names, len(names)):
                    runs[workload].setdefault(name, []).append(contestants[name].perform(task))
        memory = {name: contestant.peak_memory() for name, contestant in contestants.items()}

    results = {"model": options.model, "seed": options.seed, "runs": runs, "memory": memory}
    print(tables(results))
    if options.save:
        options.save.write_text(json.dumps(results))


main()
