"""Times each workload with llamarunner, llama-server and llama-cpp-python."""

import argparse
import contextlib
import random

from benchmarks.memory import peak_mebibytes
from benchmarks.models import MEDIUM, model_file

from .contestant import BINDING, OURS, SERVER, started
from .report import Entry, Runs, tables
from .tasks import WORKLOADS, Workload


def _entries(workload: Workload, *, only_server: bool) -> list[Entry]:
    servers = [Entry(SERVER, flags) for flags in workload.server_flags]
    return [Entry(OURS), *servers, *([] if only_server else [Entry(BINDING)])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=MEDIUM)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--only-server", action="store_true", help=f"leave out {BINDING}")
    options = parser.parse_args()

    model, rng = model_file(options.model), random.Random(options.seed)
    chosen = [WORKLOADS[name] for name in options.workloads]
    runs: dict[str, dict[Entry, Runs]] = {
        workload.title: {entry: [] for entry in _entries(workload, only_server=options.only_server)}
        for workload in chosen
    }
    with contextlib.ExitStack() as stack:
        contestants = {
            entry: stack.enter_context(started(entry.program, model, entry.flags))
            for entry in dict.fromkeys(entry for entries in runs.values() for entry in entries)
        }
        for _ in range(options.rounds):
            for workload in chosen:
                task, own = workload.draw(rng), runs[workload.title]
                for entry in rng.sample(list(own), len(own)):
                    own[entry].append(contestants[entry].perform(task))
        memory = {entry: peak_mebibytes(each.pid) for entry, each in contestants.items()}
    print(tables(runs, memory))


main()
