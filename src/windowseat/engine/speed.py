"""How fast each model's server reads a prompt, which is what prices remembered text in seconds."""

import math
import os
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from statistics import median_high

from cachetools import LRUCache

from windowseat.backends.upstream import Model, Parts
from windowseat.conversation import ChatRequest, Delta, Prompt, compact
from windowseat.fitting.budget import USUAL_SPEED
from windowseat.tokens import Count

MODELS_HELD, SAMPLES = 64, 7
LEAST_SAMPLE = 100  # tokens. The time for fewer is mostly the server's overhead.
STEP = 2**0.5  # the speed changes only by such factors, so that the timeline's room, and the prefix, hold still


class Speed:
    """One model's. A server does not say how much of a prompt it had cached, so the last prompt has to tell."""

    def __init__(self) -> None:
        self.tokens_a_second = float(USUAL_SPEED)
        self._samples: deque[float] = deque(maxlen=SAMPLES)
        self._cached = ""

    def observe(self, prompt: Prompt, reply: str, seconds: float, count: Count) -> None:
        text = compact([tool.function for tool in prompt.tools]) + "".join(m.text for m in prompt.messages)
        afresh = count(text[len(os.path.commonprefix([text, self._cached])) :])  # noqa: RUF071, they are no paths
        self._cached = text + reply
        if afresh >= LEAST_SAMPLE and seconds > 0:
            self._samples.append(afresh / seconds)
            steps = math.log(median_high(self._samples) / self.tokens_a_second, STEP)
            if abs(steps) > 0.9:
                self.tokens_a_second = round(self.tokens_a_second * STEP ** round(steps))


class Speeds:
    """Sends prompts, and times their reading."""

    def __init__(self) -> None:
        self._speeds: LRUCache[str, Speed] = LRUCache(MODELS_HELD)

    def of(self, model: Model) -> float:
        return self._speeds.setdefault(model.id, Speed()).tokens_a_second

    @asynccontextmanager
    async def chat(self, model: Model, request: ChatRequest, prompt: Prompt, count: Count) -> AsyncIterator[Parts]:
        """As `Model.chat`. The time is Ollama's own figure, or else that to the first token of text."""

        async def timed(parts: Parts) -> Parts:
            deltas, waited = list[Delta](), 0.0
            async for part in parts:
                if isinstance(part, Delta):
                    waited = waited if deltas or part.calls else time.monotonic() - sent  # a call is written first
                    deltas.append(part)
                else:
                    told = part.extra.get("prompt_eval_duration")
                    seconds = told / 1e9 if isinstance(told, int) else waited
                    self._speeds.setdefault(model.id, Speed()).observe(
                        prompt, Delta.joined(deltas).text, seconds, count
                    )
                yield part

        sent = time.monotonic()
        async with model.chat(request, prompt) as parts:
            yield timed(parts)
