"""Tokens a second, against the fastest peer at its best settings: by batch size, or at depth."""

import argparse
import random
import re
import statistics
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.figures import spread, table
from benchmarks.hybrid_model import hybrid_model
from benchmarks.peers import engine_program
from llamarunner import sync
from llamarunner._models import resolve_model

from . import ceilings
from .contestants import LlamaBench, OpenVino, Ours, Speeds, ik, upstream

MODELS = [
    "HuggingFaceTB/SmolLM2-360M-Instruct:Q8_0",
    "HuggingFaceTB/SmolLM2-360M-Instruct:Q4_K_M",
    "HuggingFaceTB/SmolLM2-1.7B-Instruct:Q4_K_M",
    "ibm-granite/granite-3.1-1b-a400m-instruct:Q4_K_M",
    "hybrid:Q4_K_M",
    "hybrid:IQ4_XS",
]

Contestant = Ours | LlamaBench | OpenVino


def _race(
    contestants: list[Contestant], run: Callable[[Contestant], Speeds], rounds: int
) -> tuple[Speeds, list[str]]:
    """Our medians, and a cell for each: against the peer with the best median in that column."""
    results: dict[Contestant, list[Speeds]] = {each: [] for each in contestants}
    for _ in range(rounds):
        for each in random.sample(contestants, len(contestants)):
            results[each].append(run(each))
            print(each.name, *(f"{speed:.1f}" for speed in results[each][-1]), file=sys.stderr)
    ours, *peers = contestants
    medians, cells = [], []
    for column, own in enumerate(zip(*results[ours], strict=True)):
        theirs = {peer: [speeds[column] for speeds in results[peer]] for peer in peers}
        best, speeds = max(theirs.items(), key=lambda item: statistics.median(item[1]))
        ratios = [a / b for a, b in zip(own, speeds, strict=True)]
        medians.append(statistics.median(own))
        cells.append(f"{medians[-1]:.0f}, {spread(ratios)} of {best.name}")
    return medians, cells


def _peers(model: Path, cache: str, options: argparse.Namespace) -> Iterator[Contestant]:
    for repack in options.repack:
        if options.upstream:
            yield upstream(engine_program("llama-bench"), model, cache, repack)
        if options.ik:
            yield ik(options.ik, model, cache, repack)
    if options.openvino and not options.depth:
        try:
            yield OpenVino(model)
        except (RuntimeError, IndexError) as error:
            print(f"OpenVINO cannot run {model}: {error}", file=sys.stderr)


def _rows(name: str, options: argparse.Namespace, ceiling: ceilings.Work) -> Iterator[list[str]]:
    base, _, kind = name.partition(":")
    model = hybrid_model(kind) if base == "hybrid" else resolve_model(name)
    label, work = name.rpartition("/")[2], ceilings.each_token(model)
    for cache in options.caches if options.depth else ["f16"]:
        with sync.load(model, {"context": {"kCacheDtype": cache, "vCacheDtype": cache}}) as runner:
            contestants = [Ours(runner), *_peers(model, cache, options)]
            if options.depth:
                speeds, cells = _race(
                    contestants, lambda each: each.at_depth(options.depth), options.rounds
                )
                context = runner.info().context
                cached = context.kvCacheBytes * options.depth / context.nCtxTotal
                share = speeds[1] * (work.bytes_read + cached) / ceiling.bytes_read
                yield [f"{label}, {cache} cache", *cells, f"{share:.0%}"]
            else:
                speeds, cells = _race(
                    contestants, lambda each: each.by_batch(options.batches), options.rounds
                )
                memory = speeds[0] / options.batches[0] * work.bytes_read / ceiling.bytes_read
                arithmetic = speeds[-1] * work.multiply_adds / ceiling.multiply_adds
                yield [label, *cells, f"{memory:.0%}", f"{arithmetic:.0%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", nargs="+", default=MODELS)
    parser.add_argument("--batches", nargs="+", type=int, default=[1, 8, 256], help="rising")
    parser.add_argument("--depth", type=int, help="read so many tokens, and then decode")
    parser.add_argument("--caches", nargs="+", default=["f16", "q8_0"], help="for --depth")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--repack", nargs="+", type=int, default=[0, 1], help="the peers' setting")
    parser.add_argument("--no-upstream", dest="upstream", action="store_false")
    parser.add_argument("--ik", type=Path, help="ik_llama.cpp's llama-bench")
    parser.add_argument("--openvino", action="store_true", help="needs openvino-genai")
    options = parser.parse_args()

    if (facts := Path("/proc/cpuinfo")).exists():
        print(*re.findall(r"model name\s*: (.*)", facts.read_text())[:1])
    ceiling = ceilings.each_second()
    print(f"Bandwidth: {ceiling.bytes_read / 1e9:.1f} GB/s")
    print(f"Peak: {ceiling.multiply_adds / 1e9:.0f} billion multiply-adds a second")
    if options.depth:
        columns = ["Reading", "Decoding", "Bandwidth"]
    else:
        columns = [*(f"{n} a batch" for n in options.batches), "Bandwidth", "Peak"]
    rows = [row for name in options.model for row in _rows(name, options, ceiling)]
    print(table(["Model", *columns], rows))


main()
