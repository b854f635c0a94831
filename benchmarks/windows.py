"""The Windows wheel under Wine, against this Python's build for Linux: its speed and its tokens.

Usage: python -m benchmarks.windows [MODEL ...] [--rounds N]
"""

import argparse
import json
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from benchmarks.figures import spread, table
from benchmarks.models import EXPERTS, MEDIUM, model_file

WINDOWS = Path(__file__).parents[1] / "build" / "windows"
WINE = Path(__file__).parents[1] / "tests" / "platforms" / "wine.sh"
QUESTIONS = [
    "Why is the sky blue?",
    "Write a function that merges two sorted lists.",
    "Plan three days in Lisbon.",
    "Explain what a mortgage is to a child.",
    "Write a short story about a lighthouse.",
    "What are the differences between cats and dogs?",
]

# Answers each line, so that the systems can take turns.
_RUNNER = """
import json, sys, llamarunner.sync
with llamarunner.sync.load(sys.argv[1], {"nGpuLayers": 0}) as runner:
    for line in sys.stdin:
        question, seed = json.loads(line)
        samplers = [{"type": "min-p"}, {"type": "dist", "seed": seed}]
        prompt = runner.formatChat({"messages": [{"role": "user", "content": question}]})
        options = {"prompt": prompt, "maxGeneratedTokens": 96, "cachePrompt": False}
        chunks = list(runner.createGenerationStream(options | {"samplers": samplers}))
        tokens = [token for each in chunks if each.phase == "generation" for token in each.tokens]
        times = chunks[-1].timings
        print(json.dumps([tokens, times.promptMs, times.generationMs / len(tokens)]), flush=True)
"""


def _ask(process: subprocess.Popen, question: str, seed: int) -> list:
    process.stdin.write(json.dumps([question, seed]).encode() + b"\n")
    return json.loads(process.stdout.readline())


def _compare(name: str, drive: Path, rounds: int) -> list[str]:
    with ExitStack() as stack:
        model = Path(shutil.copy(model_file(name), drive / "measured.gguf"))
        stack.callback(model.unlink)
        wine = [WINE, WINDOWS / "wine", drive, r"D:\python\python.exe"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0, "cwd": "/"}
        systems = [
            stack.enter_context(subprocess.Popen([*python, "-c", _RUNNER, path], **pipes))
            for python, path in (([sys.executable], model), (wine, rf"D:\{model.name}"))
        ]
        pairs = []
        for seed in range(-1, rounds):  # the first warms up
            question = " ".join([QUESTIONS[seed % len(QUESTIONS)]] * 8)
            # Alternating the order cancels a drift in the machine's speed.
            replies = {each: _ask(each, question, seed + 1) for each in systems[:: seed % 2 or -1]}
            pairs.append([replies[each] for each in systems])
    same = sum(linux[0] == windows[0] for linux, windows in pairs[1:])
    speeds = (spread([a[phase] / b[phase] for a, b in pairs[1:]]) for phase in (1, 2))
    return [name.rpartition("/")[2], *speeds, f"{same} of {rounds}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=[MEDIUM, EXPERTS])
    parser.add_argument("--rounds", type=int, default=12)
    arguments = parser.parse_args()
    if not (drive := min(WINDOWS.glob("drive-*"), default=None)):
        sys.exit("run `make test-windows` first")
    rows = [_compare(name, drive, arguments.rounds) for name in arguments.models]
    print(table(["Model", "Reading a prompt", "Generating", "Replies with the same tokens"], rows))
