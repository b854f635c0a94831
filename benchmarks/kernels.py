"""Tokens a second by batch size, against llama-bench."""

import argparse
import json
import random
import shlex
import statistics
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from benchmarks.figures import spread, table
from benchmarks.peers import engine_program
from llamarunner import sync
from llamarunner._cpus import default_thread_count
from llamarunner._models import resolve_model

UPSTREAM = "llama-bench"


def _repeats(batch: int) -> int:
    return max(1, min(16, 64 // batch))


def _our_speed(runner: sync.LlamaRunner, batch: int) -> float:
    """By the wall clock, with the trip through Python, which llama-bench leaves out."""
    options = {"prompt": random.sample(range(100, 10_000), batch), "cachePrompt": False}
    runner.evaluate(options | {"prompt": options["prompt"][:8]})
    started = time.perf_counter()
    for _ in range(_repeats(batch)):
        runner.evaluate(options)
    return batch * _repeats(batch) / (time.perf_counter() - started)


def _their_speed(command: list[str], model: Path, batch: int) -> float:
    flags = f"-p {batch} -n 0 -r {_repeats(batch)} -fa 1 -t {default_thread_count()} -o json"
    output = subprocess.check_output(
        [*command, "-m", model, *flags.split()], stderr=subprocess.DEVNULL
    )
    (result,) = json.loads(output[output.index(b"[") :])
    return batch * 1e9 / result["avg_ns"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--batches", nargs="+", type=int, default=[1, 8, 256])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--peer", type=shlex.split, help="another llama-bench, with its own flags")
    options = parser.parse_args()

    model = resolve_model(options.model)
    speeds: dict[str, Callable[[int], float]] = {
        UPSTREAM: partial(_their_speed, [str(engine_program("llama-bench"))], model)
    }
    if options.peer:
        speeds["peer"] = partial(_their_speed, options.peer, model)
    with ExitStack() as stack:
        runners = {
            "llamarunner": sync.load(model),
            "sandboxed, from bytes": sync.load(model.read_bytes(), sandbox=True),
        }
        for name, runner in runners.items():
            speeds[name] = partial(_our_speed, stack.enter_context(runner))
        rows = []
        for batch in options.batches:
            rounds = [
                {name: speeds[name](batch) for name in random.sample(list(speeds), len(speeds))}
                for _ in range(options.rounds)
            ]
            rows.append([str(batch)])
            for name in speeds:
                cell = f"{statistics.median(each[name] for each in rounds):.0f}"
                ratio = spread([each[name] / each[UPSTREAM] for each in rounds])
                rows[-1].append(cell if name == UPSTREAM else f"{cell}, {ratio}")
    print(table(["Batch", *speeds], rows))


if __name__ == "__main__":
    main()
