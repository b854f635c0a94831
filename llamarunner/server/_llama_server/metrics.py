"""/metrics, under llama-server's names."""

import re
from collections.abc import Iterator

from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.responses import Response

from ...types import LlamaMetrics
from .._http.endpoint import Exchange
from .._http.errors import HttpError


def _per_second(tokens: int, milliseconds: float) -> float:
    return 1000 * tokens / milliseconds if milliseconds else 0.0


class _Snapshot(Collector):
    def __init__(self, exchange: Exchange, totals: LlamaMetrics) -> None:
        self._exchange = exchange
        self._totals = totals

    def collect(self) -> Iterator[Metric]:
        totals = self._totals
        counters = [
            ("prompt_tokens", "Prompt tokens computed", totals.promptTokens),
            ("prompt_tokens_cached", "Prompt tokens taken from the cache", totals.cachedTokens),
            ("prompt_seconds", "Time spent on prompts", totals.promptMs / 1000),
            ("tokens_predicted", "Tokens generated", totals.generatedTokens),
            ("tokens_predicted_seconds", "Time spent generating", totals.generationMs / 1000),
            ("n_decode", "Batches computed", totals.steps),
            ("spec_decode_num_draft_tokens", "Tokens guessed ahead", totals.draftedTokens),
            ("spec_decode_num_accepted_tokens", "Guesses that were right", totals.acceptedTokens),
        ]
        held = sum(slot.tokens for slot in totals.slots)
        fullness = min(1, held / max(1, self._exchange.info.context.nCtxTotal))
        reading = _per_second(totals.promptTokens, totals.promptMs)
        writing = _per_second(totals.generatedTokens, totals.generationMs)
        gauges = [
            ("prompt_tokens_seconds", "Prompt tokens a second, since the start", reading),
            ("predicted_tokens_seconds", "Generated tokens a second, since the start", writing),
            ("requests_processing", "Streams running", totals.activeStreams),
            ("requests_deferred", "Streams waiting their turn", totals.queuedStreams),
            ("n_tokens_max", "The longest stream", self._exchange.service.longest_sequence),
            ("kv_cache_tokens", "Cached tokens; a shared prefix counts in each slot", held),
            ("kv_cache_usage_ratio", "Cached tokens over the cache's size", fullness),
        ]
        for family, rows in ((CounterMetricFamily, counters), (GaugeMetricFamily, gauges)):
            for name, meaning, value in rows:
                yield family(f"llamacpp:{name}", meaning, value)


def _without_fraction(sample: re.Match[bytes]) -> bytes:
    value = float(sample[2])
    return b"%s %d" % (sample[1], value) if value.is_integer() else sample[0]


async def metrics(exchange: Exchange) -> object:
    if not exchange.settings.metrics:
        raise HttpError(501, "metrics are off; start the server with --metrics")
    text = generate_latest(_Snapshot(exchange, await exchange.runner.metrics()))
    # As llama-server prints them. Some of its clients read `325.0` as 0.
    text = re.sub(rb"(?m)^([^#]\S*) (\S+)$", _without_fraction, text)
    headers = {"Process-Start-Time-Unix": str(exchange.service.started)}
    return Response(text, headers=headers, media_type="text/plain; version=0.0.4")
