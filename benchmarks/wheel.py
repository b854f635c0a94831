"""A portable wheel's speed, as a ratio of this Python's native build.

Usage: python -m benchmarks.wheel [MODEL] [--python PYTHON_WITH_THE_WHEEL] [--rounds N]
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from benchmarks.figures import spread, table
from benchmarks.models import MEDIUM
from llamarunner._models import resolve_model

# Measures once for each line that it reads, so that the builds can take turns.
_RUNNER = """
import json, sys, llamarunner.sync
options = {"nGpuLayers": 0, "context": {"speculation": False}}
with llamarunner.sync.load(sys.argv[1], options, sandbox=sys.argv[2] == "True") as runner:
    print(json.dumps(runner.info().system.cpuVariant), flush=True)
    request = {"prompt": list(range(1000, 1128)), "maxGeneratedTokens": 32, "cachePrompt": False}
    for _ in sys.stdin:
        *_, last = runner.createGenerationStream(request | {"stopOnEndOfGenerationTokens": False})
        print(json.dumps([last.timings.promptMs, last.timings.generationMs]), flush=True)
"""


class Build:
    def __init__(self, python: Path, model: Path, sandbox: bool) -> None:
        # From the root folder, a Python cannot find the checkout's source.
        command = [str(python.absolute()), "-c", _RUNNER, str(model.absolute()), str(sandbox)]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, cwd="/", stdin=pipe, stdout=pipe, bufsize=0)
        self.variant = json.loads(self.process.stdout.readline())
        self.times: list[list[float]] = []

    def measure(self) -> None:
        self.process.stdin.write(b"\n")
        self.times.append(json.loads(self.process.stdout.readline()))


def main(model: Path, python: Path, rounds: int) -> None:
    if not python.exists():
        sys.exit(f"there is no {python}: run `make test-wheel` first")
    native = Build(Path(sys.executable), model, sandbox=False)
    wheels = {"Wheel": Build(python, model, False), "Wheel, sandboxed": Build(python, model, True)}
    builds = [native, *wheels.values()]
    if native.variant != "native" or builds[1].variant == "native":
        sys.exit("run this with a native build, and give --python one that has the wheel")
    for index in range(rounds + 1):
        # Alternating the order cancels a drift in the machine's speed.
        for build in builds if index % 2 else reversed(builds):
            build.measure()
    for build in builds:
        build.process.communicate()

    rows = []
    for name, wheel in wheels.items():
        pairs = list(zip(native.times, wheel.times, strict=True))[1:]  # the first warms up
        rows.append([name, *(spread([a[phase] / b[phase] for a, b in pairs]) for phase in (0, 1))])
    print(table(["Build", "Reading a prompt", "Generating"], rows))
    print(f"\nThe wheel chose its `{builds[1].variant}` variant.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default=MEDIUM)
    parser.add_argument("--python", type=Path, default=Path("build/wheel-test/env/bin/python"))
    parser.add_argument("--rounds", type=int, default=15)
    arguments = parser.parse_args()
    main(resolve_model(arguments.model), arguments.python, arguments.rounds)
