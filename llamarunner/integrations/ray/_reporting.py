"""Puts our log and metrics where Ray collects its own."""

import logging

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
        self._last: dict[str, float] = {}

    def update(self, exposition: str) -> None:
        for family in text_string_to_metric_families(exposition):
            name, value = family.name.replace(":", "_"), family.samples[0].value
            if name not in self._metrics:
                kind = Counter if family.type == "counter" else Gauge
                self._metrics[name] = kind(name, family.documentation)
            metric, last = self._metrics[name], self._last.get(name, 0)
            if isinstance(metric, Gauge):
                metric.set(value)
            # A new sandbox worker counts from zero again.
            elif growth := value - last if value >= last else value:
                metric.inc(growth)
            self._last[name] = value
