"""What our kernels cost: load time, resident memory, and the change in perplexity."""

import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np

from benchmarks.figures import table
from benchmarks.memory import resident_mebibytes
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


def losses(model: Path, own: bool, tokens: int) -> np.ndarray:
    """Over the start of Python's language reference, which comes with Python."""
    with sync.load(model, _options(own)) as runner:
        text = runner.tokenize(" ".join(topics[name] for name in sorted(topics))[: 10 * tokens])
        windows = [text[at : at + WINDOW] for at in range(0, tokens, WINDOW)]
        return -np.ravel([runner.evaluate({"prompt": w, "output": "logprobs"}) for w in windows])


def main(name: str = "HuggingFaceTB/SmolLM2-360M-Instruct", tokens: str = "4096") -> None:
    model = resolve_model(name)
    loads = [[_load_in_new_process(model, own) for own in (False, True)] for _ in range(LOADS)]
    scored = [losses(model, own, int(tokens)) for own in (False, True)]
    rows = []
    for own, measured, loss in zip(
        ("false", "true"), zip(*loads, strict=True), scored, strict=True
    ):
        seconds, mebibytes = map(statistics.median, zip(*measured, strict=True))
        rows.append([own, f"{seconds:.2f}", f"{mebibytes:.0f}", f"{np.exp(loss.mean()):.4f}"])
    print(table(["`ownKernels`", "Load, s", "Resident, MiB", "Perplexity"], rows))
    change = scored[1] - scored[0]
    error = change.std() / len(change) ** 0.5
    print(f"perplexity changes by {change.mean():+.3%}, with a standard error of {error:.3%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
