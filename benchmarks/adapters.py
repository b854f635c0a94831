"""Streams that each have an adapter of their own, against none and against llama-server."""

import argparse
import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import httpx2

from benchmarks.figures import ratio, table
from benchmarks.models import MEDIUM, model_file
from benchmarks.rounds import take_turns, timed
from benchmarks.serving import llama_server
from benchmarks.streams import STREAMS, TOKENS, prompt, speed_together
from llamarunner import sync
from tests.support.adapters import write_adapter


def _served(url: str, loras: list[list[dict[str, int]]]) -> None:
    def complete(lora: list[dict[str, int]]) -> None:
        body = {"prompt": prompt(), "n_predict": TOKENS + 1, "lora": lora, "temperature": 0}
        body |= {"ignore_eos": True, "cache_prompt": False}
        httpx2.post(f"{url}/completion", json=body, timeout=600, trust_env=False).raise_for_status()

    with ThreadPoolExecutor(len(loras)) as pool:
        list(pool.map(complete, loras))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=MEDIUM)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    model = model_file(options.model)
    uses = {
        "8 streams, each with its own adapter": [[{"id": n, "scale": 1}] for n in range(STREAMS)],
        "8 streams with the same adapter": [[{"id": 0, "scale": 1}]] * STREAMS,
        "One stream with an adapter": [[{"id": 0, "scale": 1}]],
    }
    with tempfile.TemporaryDirectory() as folder:
        files = [write_adapter(model, Path(folder, f"{n}.gguf"), seed=n) for n in range(STREAMS)]
        flags = ["--lora", ",".join(map(str, files)), "--lora-init-without-apply", "-fa", "on"]
        with (
            sync.load(model, {"context": {"nSeqMax": STREAMS}}, adapters=files) as runner,
            llama_server(model, *flags, "-np", STREAMS) as (url, _),
        ):
            ways = {}
            for name, loras in uses.items():
                ways[name, "ours"] = partial(speed_together, runner, [{"lora": x} for x in loras])
                ways[name, "none"] = partial(speed_together, runner, [{}] * len(loras))
                ways[name, "server"] = partial(_served, url, loras)
            times = take_turns(
                {key: partial(timed, way) for key, way in ways.items()}, options.rounds
            )
    rows = [
        [
            name,
            f"{len(loras) * (TOKENS + 1) / statistics.median(times[name, 'ours']):.0f}",
            *(ratio(times[name, other], times[name, "ours"]) for other in ("none", "server")),
        ]
        for name, loras in uses.items()
    ]
    print(table(["Work", "Tokens/s", "Share of the speed with none", "Against llama-server"], rows))


if __name__ == "__main__":
    main()
