"""/metrics: llama-server's under its names, and our own."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import accumulate
from typing import Any

import anyio
from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from starlette.responses import Response

from ..._errors import LlamaError
from ...types import LlamaMetrics
from .._http.errors import HttpError
from .._http.exchange import Exchange
from .._pool.latencies import BOUNDS, Histogram
from .._pool.served import ServedModel

_PATIENCE = 2


def _per_second(tokens: int, milliseconds: float) -> float:
    return 1000 * tokens / milliseconds if milliseconds else 0.0


_Rows = list[tuple[str, str, float]]


def _counters(totals: LlamaMetrics) -> _Rows:
    return [
        ("prompt_tokens", "Prompt tokens computed", totals.promptTokens),
        ("prompt_tokens_cached", "Prompt tokens taken from the cache", totals.cachedTokens),
        ("prompt_seconds", "Time spent on prompts", totals.promptMs / 1000),
        ("tokens_predicted", "Tokens generated", totals.generatedTokens),
        ("tokens_predicted_seconds", "Time spent generating", totals.generationMs / 1000),
        ("n_decode", "Batches computed", totals.steps),
        ("spec_decode_num_drafts", "Runs of guesses that were checked", totals.drafts),
        ("spec_decode_num_draft_tokens", "Tokens guessed ahead", totals.draftedTokens),
        ("spec_decode_num_accepted_tokens", "Guesses that were right", totals.acceptedTokens),
    ]


def _gauges(model: ServedModel, totals: LlamaMetrics) -> _Rows:
    held = sum(slot.tokens for slot in totals.slots)
    fullness = min(1, held / max(1, model.info.context.nCtxTotal))
    busy = totals.sequenceSteps / max(1, totals.steps)
    reading = _per_second(totals.promptTokens, totals.promptMs)
    writing = _per_second(totals.generatedTokens, totals.generationMs)
    return [
        ("prompt_tokens_seconds", "Prompt tokens a second, since the start", reading),
        ("predicted_tokens_seconds", "Generated tokens a second, since the start", writing),
        ("requests_processing", "Streams running", totals.activeStreams),
        ("requests_deferred", "Streams waiting their turn", totals.queuedStreams),
        ("n_busy_slots_per_decode", "Sequences in the average batch", busy),
        ("n_tokens_max", "The longest stream", model.longest_sequence),
        ("kv_cache_tokens", "Cached tokens; a shared prefix counts in each slot", held),
        ("kv_cache_usage_ratio", "Cached tokens over the cache's size", fullness),
    ]


def _histograms(model: ServedModel) -> list[tuple[str, str, Histogram]]:
    times = model.latencies
    return [
        ("queue", "A stream's wait for its turn", times.queue),
        ("time_to_first_token", "That wait, and reading the prompt", times.first_token),
        ("time_per_output_token", "A stream's average for each later token", times.per_token),
    ]


class _Snapshot(Collector):
    def __init__(self) -> None:
        self._families: dict[str, Any] = {}

    def add(self, model: ServedModel, totals: LlamaMetrics, labels: dict[str, str]) -> None:
        kinds = {CounterMetricFamily: _counters(totals), GaugeMetricFamily: _gauges(model, totals)}
        for kind, rows in kinds.items():
            for name, meaning, value in rows:
                family = kind(f"llamacpp:{name}", meaning, labels=list(labels))
                self._families.setdefault(name, family).add_metric(list(labels.values()), value)
        for name, meaning, times in _histograms(model):
            histogram = HistogramMetricFamily(
                f"llamarunner:{name}_seconds", meaning, labels=list(labels)
            )
            buckets = list(zip([*map(str, BOUNDS), "+Inf"], accumulate(times.counts), strict=True))
            self._families.setdefault(name, histogram).add_metric(
                list(labels.values()), buckets, times.total
            )

    def add_errors(self, counts: Mapping[int, int]) -> None:
        family = CounterMetricFamily(
            "llamarunner:errors", "Requests that failed", labels=["status"]
        )
        # A series has to exist before an alert can see it grow.
        for status in sorted({400, 500, 503, *counts}):
            family.add_metric([str(status)], counts.get(status, 0))
        self._families["errors"] = family

    def collect(self) -> Iterator[Metric]:
        yield from self._families.values()


async def _snapshot(exchange: Exchange) -> _Snapshot:
    """The metrics of the named model, or else of all loaded ones, each under a label."""
    pool, snapshot = exchange.service.pool, _Snapshot()
    if pool.only or exchange.asked_name:
        with pool.peeking(exchange.model) as runner:
            if runner:
                snapshot.add(exchange.model, await runner.metrics(), {})
        return snapshot
    for model in pool.loaded:
        # One whose worker is dead or stuck must not hide the others.
        with pool.peeking(model) as runner, suppress(LlamaError), anyio.move_on_after(_PATIENCE):
            if runner:
                snapshot.add(model, await runner.metrics(), {"model": exchange.name_of(model)})
    return snapshot


def _without_fraction(sample: re.Match[bytes]) -> bytes:
    value = float(sample[2])
    return b"%s %d" % (sample[1], value) if value.is_integer() else sample[0]


async def metrics(exchange: Exchange) -> object:
    if not exchange.settings.metrics:
        raise HttpError(501, "metrics are off; start the server with --metrics")
    snapshot = await _snapshot(exchange)
    snapshot.add_errors(exchange.service.errors)
    text = generate_latest(snapshot)
    # As llama-server prints them. Some of its clients read `325.0` as 0.
    text = re.sub(rb"(?m)^([^#].*) (\S+)$", _without_fraction, text)
    headers = {"process-start-time-unix": f"{exchange.service.started:.0f}"}
    return Response(text, headers=headers, media_type="text/plain; version=0.0.4")
