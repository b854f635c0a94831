"""Embedding with all-MiniLM-L6-v2, against ONNX Runtime's float32 model."""

import argparse
import random
import statistics
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from benchmarks.figures import ratio, table
from benchmarks.passages import passages
from benchmarks.peers import onnx_runtime
from llamarunner import sync
from llamarunner._host.cpus import default_thread_count

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
EXPORTED = "Xenova/all-MiniLM-L6-v2"

Embedder = Callable[[list[str]], np.ndarray]


def _onnx_runtime(batch: int) -> Embedder:
    onnxruntime = onnx_runtime()
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = default_thread_count()
    session = onnxruntime.InferenceSession(hf_hub_download(EXPORTED, "onnx/model.onnx"), settings)
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(256)  # the model's limit

    def embed(texts: list[str]) -> np.ndarray:
        tokens = [encoding.ids for encoding in tokenizer.encode_batch(texts)]
        # Inputs of like length share a batch, so that little of it is padding.
        order = sorted(range(len(texts)), key=lambda at: len(tokens[at]))
        sums = {}
        for first in range(0, len(order), batch):
            chosen = order[first : first + batch]
            width = len(tokens[chosen[-1]])
            ids = np.array([tokens[at] + [0] * (width - len(tokens[at])) for at in chosen])
            mask = (ids != 0).astype(np.int64)
            inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
            vectors = session.run(None, inputs)[0] * mask[..., None].astype(np.float32)
            sums |= dict(zip(chosen, vectors.sum(axis=1), strict=True))
        return np.array([sums[at] / np.linalg.norm(sums[at]) for at in range(len(texts))])

    return embed


def _ours(runner: sync.LlamaRunner, texts: list[str]) -> np.ndarray:
    return np.asarray(runner.embed({"inputs": texts, "truncate": True}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--types", nargs="+", default=["F16", "Q8_0"])
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()

    texts = passages(128, 5, 80)
    peers = {batch: _onnx_runtime(batch) for batch in (1, 8, 32)}
    with ExitStack() as stack:
        runners = {
            kind: stack.enter_context(sync.load(f"{MODEL}:{kind}")) for kind in options.types
        }
        tokens = sum(min(256, len(runners[options.types[0]].tokenize(text))) for text in texts)
        everyone = peers | {kind: partial(_ours, runner) for kind, runner in runners.items()}
        vectors = {name: embed(texts) for name, embed in everyone.items()}
        speeds: dict[object, list[float]] = {name: [] for name in everyone}
        for _ in range(options.rounds):
            for name in random.sample(list(everyone), len(everyone)):
                time.sleep(0.3)  # the last one's threads spin for a while
                started = time.perf_counter()
                everyone[name](texts)
                speeds[name].append(tokens / (time.perf_counter() - started))

    best = max(peers, key=lambda batch: statistics.median(speeds[batch]))
    rows = [
        [
            kind,
            f"{statistics.median(speeds[kind]):,.0f}",
            ratio(speeds[kind], speeds[best]),
            f"{(vectors[kind] * vectors[best]).sum(axis=1).min():.4f}",
        ]
        for kind in options.types
    ]
    print(table(["Weights", "Ours, tokens/s", "Against ONNX Runtime", "Lowest cosine"], rows))
    print(f"\nONNX Runtime {onnx_runtime().__version__} was fastest with a batch of {best}.")


if __name__ == "__main__":
    main()
