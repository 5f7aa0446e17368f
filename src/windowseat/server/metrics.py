"""Counts for Prometheus. No label comes from a request, so none can hold a user's text or name."""

import time

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import Message, Send

from windowseat.engine import PendingReply

SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10, 30, 60, 300)


class Metrics:
    """One proxy's counters, as Prometheus reads them."""

    def __init__(self) -> None:
        ours = self.registry = CollectorRegistry()
        ProcessCollector(registry=ours)
        self.in_progress = Gauge("windowseat_requests_in_progress", "Being answered, or waiting", registry=ours)
        self._requests = Counter("windowseat_requests", "Answered", ["route", "status"], registry=ours)
        self._waits = Histogram(
            "windowseat_wait_seconds", "Until a reply began", ["route"], registry=ours, buckets=SECONDS
        )
        self._tokens = Counter("windowseat_tokens", "In requests (original) and prompts", ["part"], registry=ours)
        self._epochs = Counter("windowseat_epochs", "Prompts with a new prefix", registry=ours)
        self._warnings = Counter("windowseat_warned_requests", "Planned with a warning in the report", registry=ours)

    def counting(self, send: Send, route: str) -> Send:
        began = time.monotonic()

        async def counted(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._requests.labels(route, message["status"]).inc()
                self._waits.labels(route).observe(time.monotonic() - began)
            await send(message)

        return counted

    def add(self, pending: PendingReply) -> None:
        report = pending.report
        for part in ("original", "prompt", "memory", "notes", "recall"):
            self._tokens.labels(part).inc(report["tokens"][part])
        self._epochs.inc(report["epoch"]["new"])
        self._warnings.inc(bool(report["warnings"]))
