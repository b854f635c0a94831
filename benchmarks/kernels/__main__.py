"""Tokens a second, against each peer at its best settings: by batch size, or at depth."""

import argparse
import random
import statistics
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.figures import ratio, table
from benchmarks.models import EXPERTS, HYBRID, LARGE, MEDIUM, label, model_file
from benchmarks.peers import engine_program, fork_bench
from llamarunner import sync

from . import ceilings
from .contestants import LlamaBench, Ours, Speeds, ik, upstream

Contestant = Ours | LlamaBench


def _peers(model: Path, options: argparse.Namespace) -> Iterator[LlamaBench]:
    for repack in options.repack:
        yield upstream(engine_program("llama-bench"), model, options.cache, repack)
        if program := fork_bench():
            yield ik(program, model, options.cache, repack)


def _race(
    ours: Ours, peers: list[LlamaBench], run: Callable[[Contestant], Speeds], rounds: int
) -> Iterator[tuple[float, dict[str, str]]]:
    """For each speed that `run` gives: our median, and its ratio to each peer's best setting."""
    results: dict[Contestant, list[Speeds]] = {each: [] for each in (ours, *peers)}
    for _ in range(rounds):
        for each in random.sample(list(results), len(results)):
            results[each].append(run(each))
    for column, own in enumerate(zip(*results[ours], strict=True)):
        settings: dict[str, list[Speeds]] = {}
        for peer in peers:
            settings.setdefault(peer.name, []).append([row[column] for row in results[peer]])
        ratios = {
            f"Against {name}": ratio(own, max(speeds, key=statistics.median))
            for name, speeds in settings.items()
        }
        yield statistics.median(own), ratios


def _rows(
    name: str, options: argparse.Namespace, ceiling: ceilings.Work
) -> Iterator[dict[str, str]]:
    model, depth = model_file(name), options.depth
    work = ceilings.each_token(model)

    def run(each: Contestant) -> Speeds:
        return each.at_depth(depth) if depth else each.by_batch(options.batches)

    caches = {"kCacheDtype": options.cache, "vCacheDtype": options.cache}
    with sync.load(model, {"context": caches}) as runner:
        results = list(_race(Ours(runner), list(_peers(model, options)), run, options.rounds))
        context = runner.info().context
    bytes_read = work.bytes_read + context.kvCacheBytes * depth / context.nCtxTotal
    for batch, (speed, ratios) in zip(
        [depth, 1] if depth else options.batches, results, strict=True
    ):
        bandwidth = speed * bytes_read / ceiling.bytes_read
        peak = speed * work.multiply_adds / ceiling.multiply_adds
        yield {
            "Model": label(name),
            "Tokens at once": f"{batch:,}",
            "Ours, tokens/s": f"{speed:,.0f}",
            **ratios,
            "Of the ceiling": f"{bandwidth:.0%} of bandwidth"
            if batch == 1
            else f"{peak:.0%} of peak",
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=[MEDIUM, LARGE, EXPERTS, HYBRID])
    parser.add_argument("--batches", nargs="+", type=int, default=[1, 8, 128])
    parser.add_argument("--depth", type=int, default=0, help="read so many tokens, and then decode")
    parser.add_argument("--cache", default="f16", help="the type of the KV cache")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--repack", nargs="+", type=int, default=[0, 1], help="the peers' setting")
    options = parser.parse_args()

    ceiling = ceilings.each_second()
    rows = [row for name in options.models for row in _rows(name, options, ceiling)]
    print(table(list(rows[0]), [list(row.values()) for row in rows]))
    print(f"\nThe bandwidth was {ceiling.bytes_read / 1e9:.0f} GB/s,", end=" ")
    print(f"and the peak {ceiling.multiply_adds / 1e9:,.0f} billion multiply-adds a second.")


main()
