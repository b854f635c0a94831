"""Each gives tokens a second: for each size of batch, or for reading and then decoding at depth."""

import json
import random
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from llamarunner import sync

DECODED = 32

Speeds = list[float]


@dataclass(frozen=True)
class Setup:
    """What all programs have in common."""

    model: Path
    cache: str
    threads: int
    gpu_layers: int


def _tokens(count: int) -> list[int]:
    return random.choices(range(100, 10_000), k=count)


def _repeats(batch: int) -> int:
    """The first warms up: it is never the higher median."""
    return 3 if batch == 1 else max(2, 64 // batch)


@dataclass(frozen=True)
class Ours:
    """With sampling and the trip through Python, which llama-bench leaves out."""

    runner: sync.LlamaRunner
    name: str = "llamarunner"

    def warm_up(self) -> None:
        """Generates some text, and waits while the runner sketches its output matrix."""
        self._generate("Once upon a time", 2 * DECODED)
        while True:
            before = time.process_time()
            time.sleep(0.2)
            if time.process_time() - before < 0.05:
                return

    def _generate(self, prompt: str | list[int], count: int = DECODED) -> Speeds:
        samplers = [{"type": "top-k", "topK": 40}, {"type": "dist"}]
        options = {"maxGeneratedTokens": count + 1, "stopOnEndOfGenerationTokens": False}
        options |= {"prompt": prompt, "speculation": False, "cachePrompt": False}
        *_, last = self.runner.createGenerationStream(options | {"samplers": samplers})
        return [
            1000 * len(prompt) / last.timings.promptMs,
            1000 * count / last.timings.generationMs,
        ]

    def _speed(self, batch: int) -> float:
        prompt = _tokens(batch)
        if batch == 1:
            return self._generate(prompt)[1]
        started = time.perf_counter()
        self.runner.evaluate({"prompt": prompt, "cachePrompt": False})
        return batch / (time.perf_counter() - started)

    def by_batch(self, batches: list[int]) -> Speeds:
        return [statistics.median_high(self._speed(n) for _ in range(_repeats(n))) for n in batches]

    def at_depth(self, depth: int) -> Speeds:
        return self._generate(_tokens(depth))


@dataclass(frozen=True)
class LlamaBench:
    name: str
    program: Path
    setup: Setup
    flags: str
    decoding: str  # the flags that decode at a depth, which differ in the fork

    def _run(self, flags: str) -> Speeds:
        setup = self.setup
        layers = 999 if setup.gpu_layers < 0 else setup.gpu_layers
        common = f"-fa 1 -t {setup.threads} -ngl {layers} -ctk {setup.cache} -ctv {setup.cache}"
        words = f"{self.flags} {flags} {common} -o json".split()
        command = [self.program, "-m", setup.model, *words]
        output = subprocess.check_output(command, stderr=subprocess.DEVNULL)
        results = json.loads(output[output.index(b"[\n") : output.rindex(b"]") + 1])
        return [statistics.median_high(result["samples_ts"]) for result in results]

    def by_batch(self, batches: list[int]) -> Speeds:
        sizes = {n: f"-p 0 -n {DECODED}" if n == 1 else f"-p {n} -n 0" for n in batches}
        return [self._run(f"{flags} -r {_repeats(n)}")[0] for n, flags in sizes.items()]

    def at_depth(self, depth: int) -> Speeds:
        decoding = self.decoding.format(depth=depth, tokens=DECODED)
        return self._run(f"-r 1 -p {depth} -n 0") + self._run(f"-r 1 -p 0 {decoding}")


def upstream(program: Path, setup: Setup, repack: int) -> LlamaBench:
    flags = f"--repack {repack} --no-warmup"
    return LlamaBench("llama.cpp", program, setup, flags, "-n {tokens} -d {depth}")


def ik(program: Path, setup: Setup, repack: int) -> LlamaBench:
    return LlamaBench("ik_llama.cpp", program, setup, f"-rtr {repack}", "-n 0 -gp {depth},{tokens}")
