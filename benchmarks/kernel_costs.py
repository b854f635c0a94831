"""What our kernels cost: load time, resident memory, and the divergence from the F16 model."""

import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np

from benchmarks.figures import table
from benchmarks.memory import resident_mebibytes
from benchmarks.models import MEDIUM
from llamarunner import sync
from llamarunner._models import resolve_model

LOADS = 3
WINDOW = 512


def _options(own: bool) -> dict[str, object]:
    return {"context": {"ownKernels": own, "nCtx": WINDOW, "nCtxTotal": WINDOW}}


def _load(model: Path, own: bool) -> tuple[float, float]:
    started = time.perf_counter()
    with sync.load(model, _options(own)) as runner:
        seconds = time.perf_counter() - started
        runner.evaluate({"prompt": list(range(100, 164))})
        return seconds, resident_mebibytes()


def _load_in_new_process(model: Path, own: bool) -> tuple[float, float]:
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(_load, model, own).result()


def _log_probabilities(runner: sync.LlamaRunner, window: list[int]) -> np.ndarray:
    logits = runner.evaluate({"prompt": window, "output": "all-logits"})
    logits = logits - logits.max(axis=1, keepdims=True)
    return logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))


def divergences(model: Path, exact: Path, tokens: int) -> list[float]:
    """The mean KL divergence from `exact`, without our kernels and with them.

    The text is the start of Python's language reference, which comes with Python.
    """
    with (
        sync.load(exact, _options(False)) as reference,
        sync.load(model, _options(False)) as theirs,
        sync.load(model, _options(True)) as ours,
    ):
        text = ours.tokenize(" ".join(topics[name] for name in sorted(topics))[: 10 * tokens])
        means = []
        for at in range(0, tokens, WINDOW):
            true, *others = (
                _log_probabilities(runner, text[at : at + WINDOW])
                for runner in (reference, theirs, ours)
            )
            means.append([(np.exp(true) * (true - other)).sum(axis=1).mean() for other in others])
        return np.mean(means, axis=0).tolist()


def main(name: str = MEDIUM, tokens: str = "2048") -> None:
    model = resolve_model(name)
    loads = [[_load_in_new_process(model, own) for own in (False, True)] for _ in range(LOADS)]
    diverged = divergences(model, resolve_model(f"{name.partition(':')[0]}:F16"), int(tokens))
    rows = []
    for own, measured, divergence in zip(
        ("false", "true"), zip(*loads, strict=True), diverged, strict=True
    ):
        seconds, mebibytes = map(statistics.median, zip(*measured, strict=True))
        rows.append([own, f"{seconds:.2f}", f"{mebibytes:.0f}", f"{divergence:.5f}"])
    print(table(["`ownKernels`", "Load, s", "Resident, MiB", "KL divergence"], rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
