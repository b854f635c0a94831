"""Puts our log and metrics where Ray collects its own."""

import logging
from typing import Any

from prometheus_client.parser import text_string_to_metric_families
from ray.serve.metrics import Counter, Gauge

serve_logger = logging.getLogger("ray.serve")


class _ToServe(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        serve_logger.handle(record)


def log_through_serve() -> None:
    logger = logging.getLogger("llamarunner.server")
    logger.handlers, logger.propagate = [_ToServe()], False


class MetricsMirror:
    """Repeats the server's /metrics as Ray's, which are labelled with the replica."""

    def __init__(self) -> None:
        self._metrics: dict[str, Counter | Gauge] = {}
        self._last: dict[tuple[str, ...], float] = {}

    def update(self, exposition: str) -> None:
        for family in text_string_to_metric_families(exposition):
            if family.type == "histogram":  # Ray's take only single observations
                continue
            name = family.name.replace(":", "_")
            if name not in self._metrics:
                kind = Counter if family.type == "counter" else Gauge
                labels: Any = tuple(family.samples[0].labels)
                self._metrics[name] = kind(name, family.documentation, tag_keys=labels)
            for sample in family.samples:
                self._record(name, sample.labels, sample.value)

    def _record(self, name: str, labels: dict[str, str], value: float) -> None:
        series = (name, *labels.values())
        metric, last = self._metrics[name], self._last.get(series, 0)
        if isinstance(metric, Gauge):
            metric.set(value, labels)
        # A model that is loaded again counts from zero.
        elif growth := value - last if value >= last else value:
            metric.inc(growth, labels)
        self._last[series] = value
