"""`info().memory` against the peak that a process reaches when it fills the context."""

import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.figures import table
from benchmarks.kernels.contestants import Ours
from benchmarks.memory import peak_mebibytes, resident_mebibytes
from benchmarks.models import HYBRID, SMALL, label, model_file
from llamarunner import sync

# Forced text is guessed ahead, for which a recurrent model saves each stream's state.
_SPECULATING = {"grammar": f'root ::= "{" the" * 30}"', "maxGeneratedTokens": 24}


def _fill(model: Path, tokens: int) -> tuple[float, float]:
    before = resident_mebibytes()
    with sync.load(
        model, {"context": {"nCtx": tokens, "nCtxTotal": tokens, "ramCacheMiB": 0}}
    ) as runner:
        info = runner.info()
        streams = info.context.nSeqMax
        Ours(runner).warm_up()  # which builds the sketch
        # One long prompt uses the whole cache, and then the short ones use every slot.
        for count, length in ((1, tokens - 32), (streams, 8)):
            prompts = [
                [300 + (7 * n + first) % 5000 for n in range(length)] for first in range(count)
            ]
            for prompt in prompts:
                runner.createGenerationStream(_SPECULATING | {"prompt": prompt}).text()
        runner.evaluate({"prompt": prompts[0] * 16, "output": "logprobs"})  # every row of logits
    return info.memory.totalBytes / 2**20, peak_mebibytes(os.getpid()) - before


def measure(model: Path, tokens: int) -> tuple[float, float]:
    """The estimate and the peak in MiB, from a new process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_fill, model, tokens).result()


def main(name: str = "", tokens: str = "2048") -> None:
    rows = []
    for each in [name] if name else [SMALL, HYBRID]:
        estimate, peak = measure(model_file(each), int(tokens))
        rows.append(
            [label(each), f"{estimate:,.0f}", f"{peak:,.0f}", f"{estimate / peak - 1:+.1%}"]
        )
    print(table(["Model", "Estimate, MiB", "Measured peak, MiB", "Error"], rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
