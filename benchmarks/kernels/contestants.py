"""Each gives tokens a second: for each size of batch, or for reading and then decoding at depth."""

import json
import random
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from llamarunner import sync
from llamarunner._host.cpus import default_thread_count

DECODED = 32

Speeds = list[float]


def _tokens(count: int) -> list[int]:
    return random.choices(range(100, 10_000), k=count)


def _repeats(batch: int) -> int:
    """The first warms up: it is never the higher median."""
    return max(2, min(16, 64 // batch))


@dataclass(frozen=True)
class Ours:
    """With the trip through Python, which llama-bench leaves out."""

    runner: sync.LlamaRunner
    name: str = "llamarunner"

    def by_batch(self, batches: list[int]) -> Speeds:
        def speed(prompt: list[int]) -> float:
            started = time.perf_counter()
            self.runner.evaluate({"prompt": prompt, "cachePrompt": False})
            return len(prompt) / (time.perf_counter() - started)

        return [
            statistics.median_high(speed(_tokens(batch)) for _ in range(_repeats(batch)))
            for batch in batches
        ]

    def at_depth(self, depth: int) -> Speeds:
        options = {"maxGeneratedTokens": DECODED + 1, "stopOnEndOfGenerationTokens": False}
        options |= {"prompt": _tokens(depth), "speculation": False, "cachePrompt": False}
        *_, last = self.runner.createGenerationStream(options)
        return [1000 * depth / last.timings.promptMs, 1000 * DECODED / last.timings.generationMs]


@dataclass(frozen=True)
class LlamaBench:
    name: str
    program: Path
    model: Path
    flags: str
    decoding: str  # the flags that decode at a depth, which differ in the fork

    def _run(self, flags: str) -> Speeds:
        words = f"{self.flags} {flags} -fa 1 -t {default_thread_count()} -o json".split()
        command = [self.program, "-m", self.model, *words]
        output = subprocess.check_output(command, stderr=subprocess.DEVNULL)
        results = json.loads(output[output.index(b"[\n") : output.rindex(b"]") + 1])
        return [statistics.median_high(result["samples_ts"]) for result in results]

    def by_batch(self, batches: list[int]) -> Speeds:
        return [self._run(f"-p {n} -n 0 -r {_repeats(n)}")[0] for n in batches]

    def at_depth(self, depth: int) -> Speeds:
        decoding = self.decoding.format(depth=depth, tokens=DECODED)
        return self._run(f"-r 1 -p {depth} -n 0") + self._run(f"-r 1 -p 0 {decoding}")


def upstream(program: Path, model: Path, cache: str, repack: int) -> LlamaBench:
    flags = f"--repack {repack} --no-warmup -ctk {cache} -ctv {cache}"
    return LlamaBench("llama.cpp", program, model, flags, "-n {tokens} -d {depth}")


def ik(program: Path, model: Path, cache: str, repack: int) -> LlamaBench:
    flags = f"-rtr {repack} -ctk {cache} -ctv {cache}"
    return LlamaBench("ik_llama.cpp", program, model, flags, "-n 0 -gp {depth},{tokens}")
