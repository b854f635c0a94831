"""Tokens a second, against each peer at its best settings: by batch size, or at depth."""

import argparse
import contextlib
import io
import logging
import random
import statistics
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.figures import ratio, table
from benchmarks.models import EXPERTS, HYBRID, LARGE, MEDIUM, label, model_file
from benchmarks.peers import engine_program, fork_bench
from llamarunner import sync
from llamarunner._host.cpus import default_thread_count

from . import ceilings
from .contestants import LlamaBench, Ours, Setup, Speeds, ik, upstream

Contestant = Ours | LlamaBench
Columns = dict[str, str]


def _peers(setup: Setup, options: argparse.Namespace) -> Iterator[LlamaBench]:
    for repack in options.repack:
        yield upstream(engine_program("llama-bench"), setup, repack)
        if program := fork_bench():
            yield ik(program, setup, repack)


def _race(
    ours: Ours, peers: list[LlamaBench], run: Callable[[Contestant], Speeds], rounds: int
) -> Iterator[tuple[float, Columns]]:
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


class Result(NamedTuple):
    setup: Setup
    batch: int
    speed: float
    ratios: Columns
    work: ceilings.Work  # for each token

    def share_of(self, ceiling: ceilings.Work) -> str:
        if self.setup.gpu_layers:
            return ""
        if self.batch == 1:
            return f"{self.speed * self.work.bytes_read / ceiling.bytes_read:.0%} of bandwidth"
        return f"{self.speed * self.work.multiply_adds / ceiling.multiply_adds:.0%} of peak"


def _measure(setup: Setup, options: argparse.Namespace) -> Iterator[Result]:
    depth = options.depth

    def run(each: Contestant) -> Speeds:
        return each.at_depth(depth) if depth else each.by_batch(options.batches)

    context = {"kCacheDtype": setup.cache, "vCacheDtype": setup.cache}
    context |= {"nThreads": setup.threads, "nThreadsBatch": setup.threads}
    with sync.load(setup.model, {"nGpuLayers": setup.gpu_layers, "context": context}) as runner:
        ours = Ours(runner)
        with _engine_log() as log:
            ours.warm_up()
        results = list(_race(ours, list(_peers(setup, options)), run, options.rounds))
        cache = runner.info().context
    work = ceilings.each_token(setup.model, is_sketched="has been sketched" in log.getvalue())
    work = work._replace(bytes_read=work.bytes_read + cache.kvCacheBytes * depth / cache.nCtxTotal)
    batches = [depth, 1] if depth else options.batches
    for batch, (speed, ratios) in zip(batches, results, strict=True):
        yield Result(setup, batch, speed, ratios, work)


@contextlib.contextmanager
def _engine_log() -> Iterator[io.StringIO]:
    logger, text = logging.getLogger("llamarunner.engine"), io.StringIO()
    handler = logging.StreamHandler(text)
    logger.setLevel(logging.DEBUG)
    logger.addHandler(handler)
    yield text
    logger.removeHandler(handler)
    logger.setLevel(logging.NOTSET)


def _setups(model: Path, options: argparse.Namespace) -> dict[str, Setup]:
    setups = {f"{n} threads": Setup(model, options.cache, n, 0) for n in options.threads}
    with sync.load(model, {"dryRun": True}) as runner:
        if gpus := runner.info().gpus:
            setups[gpus[0].name] = Setup(model, options.cache, max(options.threads), -1)
    return setups


def _results(name: str, options: argparse.Namespace) -> Iterator[tuple[Columns, Result]]:
    setups = _setups(model_file(name), options)
    for device, setup in setups.items():
        labels = {"Model": label(name)} | ({"On": device} if len(setups) > 1 else {})
        yield from ((labels, result) for result in _measure(setup, options))


def main() -> None:
    most = default_thread_count()
    doublings = [2**power for power in range(1, (most - 1).bit_length())]
    models = [MEDIUM, LARGE, EXPERTS, HYBRID, "hybrid:IQ4_XS"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=models)
    parser.add_argument("--batches", nargs="+", type=int, default=[1, 8, 256])
    parser.add_argument("--threads", nargs="+", type=int, default=[*doublings, most])
    parser.add_argument("--depth", type=int, default=0, help="read so many tokens, and then decode")
    parser.add_argument("--cache", default="f16", help="the type of the KV cache")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--repack", nargs="+", type=int, default=[0, 1], help="the peers' setting")
    options = parser.parse_args()

    results, tries = [], {threads: [] for threads in options.threads}
    for name in options.models:
        results += _results(name, options)
        for threads, found in tries.items():
            found.append(ceilings.each_second(threads))
    best = {threads: ceilings.best_of(found) for threads, found in tries.items()}
    rows = [
        labels
        | {"Tokens at once": f"{result.batch:,}", "Ours, tokens/s": f"{result.speed:,.0f}"}
        | result.ratios
        | {"Of the ceiling": result.share_of(best[result.setup.threads])}
        for labels, result in results
    ]
    print(table(list(rows[0]), [list(row.values()) for row in rows]), end="\n\n")
    for threads, ceiling in best.items():
        bandwidth, peak = (each / 1e9 for each in ceiling)
        print(f"With {threads} threads, the bandwidth was {bandwidth:.0f} GB/s,", end=" ")
        print(f"and the peak {peak:,.0f} billion multiply-adds a second.")


main()
