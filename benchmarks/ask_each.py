"""`ask_each` against a loop over llama-cpp-python."""

import argparse
import statistics
import time

from benchmarks.figures import ratio, table
from benchmarks.models import MEDIUM, model_file
from benchmarks.passages import passages
from benchmarks.workloads.contestant import BINDING, Contestant, started
from llamarunner import sync

SYSTEM = "Say in one sentence what this passage from a manual is about."
TOKENS = 24


def _ours(runner: sync.LlamaRunner, rows: list[str]) -> float:
    began = time.perf_counter()
    keywords = {"system": SYSTEM, "max_tokens": TOKENS, "temperature": 0, "progress": False}
    for reply in runner.ask_each(rows, **keywords):
        assert not reply.error, reply.error
    return time.perf_counter() - began


def _theirs(peer: Contestant, rows: list[str]) -> float:
    system = {"role": "system", "content": SYSTEM}
    chats = [[system, {"role": "user", "content": row}] for row in rows]
    requests = [{"messages": chat, "tokens": TOKENS} for chat in chats]
    return peer.perform({"requests": requests, "in_turn": True})["seconds"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=MEDIUM)
    parser.add_argument("--rows", type=int, default=24)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    model, ours, theirs = model_file(options.model), [], []
    with sync.load(model) as runner, started(BINDING, model) as peer:
        for _ in range(options.rounds):
            rows = passages(options.rows, 10, 40)
            ours.append(_ours(runner, rows))
            theirs.append(_theirs(peer, rows))
    row = [str(options.rows), f"{statistics.median(ours):.1f}", ratio(theirs, ours)]
    print(table(["Rows", "`ask_each`, s", f"Against {BINDING}"], [row]))


main()
