"""Counts for Prometheus. No label comes from a request, so none can hold a user's text or name."""

import time
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily
from prometheus_client.registry import Collector
from starlette.types import Message, Send

from windowseat.store.stats import TOKENS, Stats

SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10, 30, 60, 300)


class Metrics(Collector):
    """One proxy's counters, as Prometheus reads them."""

    def __init__(self, stats: Stats) -> None:
        self._stats = stats
        ours = self.registry = CollectorRegistry()
        ProcessCollector(registry=ours)
        self.in_progress = Gauge("windowseat_requests_in_progress", "Being answered, or waiting", registry=ours)
        self._requests = Counter("windowseat_requests", "Answered", ["route", "status"], registry=ours)
        self._waits = Histogram(
            "windowseat_wait_seconds", "Until a reply began", ["route"], registry=ours, buckets=SECONDS
        )
        ours.register(self)

    def counting(self, send: Send, route: str) -> Send:
        began = time.monotonic()

        async def counted(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._requests.labels(route, message["status"]).inc()
                self._waits.labels(route).observe(time.monotonic() - began)
            await send(message)

        return counted

    def collect(self) -> Iterator[CounterMetricFamily]:
        counts = self._stats.since_start
        tokens = CounterMetricFamily("windowseat_tokens", "In requests (original) and prompts", labels=["part"])
        for part in TOKENS:
            tokens.add_metric([part], counts[f"tokens.{part}"])
        yield tokens
        yield CounterMetricFamily("windowseat_epochs", "Prompts with a new prefix", counts["epochs"])
        yield CounterMetricFamily("windowseat_warned_requests", "With a warning in the report", counts["warned"])
