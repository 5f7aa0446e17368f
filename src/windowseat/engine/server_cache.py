"""What each model's server has cached, and how fast it reads the rest, which prices remembered text in seconds.

Few servers tell how much of a prompt they had cached, so the last prompt that we sent has to.
"""

import math
import os
import time
from collections import deque
from statistics import median_high

from cachetools import LRUCache

from windowseat.backends.upstream import Parts
from windowseat.conversation import Delta, End, Prompt, compact
from windowseat.engine.trace import Trace
from windowseat.store import Scope
from windowseat.tokens import Meter
from windowseat.tuning import TUNING

MODELS_HELD = 64
SAMPLES = 7
LEAST_SAMPLE = 100  # tokens. The time for fewer is mostly the server's overhead.
STEP = 2**0.5  # the speed changes only by such factors, so that the timeline's room, and the prefix, hold still


class ServerCache:
    """One model's prompt cache, as far as we know it."""

    def __init__(self) -> None:
        self.texts: list[str] = []  # of the tools and the messages, in the prompt's order
        self.owner: Scope | None = None
        self.is_warming = False
        self.tokens_a_second = float(TUNING.usual_speed)
        self._samples: deque[float] = deque(maxlen=SAMPLES)

    def add_speed_sample(self, tokens: int, seconds: float) -> None:
        if tokens >= LEAST_SAMPLE and seconds > 0:
            self._samples.append(tokens / seconds)
            steps = math.log(median_high(self._samples) / self.tokens_a_second, STEP)
            if abs(steps) > 0.9:
                self.tokens_a_second = round(self.tokens_a_second * STEP ** round(steps))


class ServerCaches(LRUCache[str, ServerCache]):
    """Each model's, by its id."""

    def __init__(self) -> None:
        super().__init__(MODELS_HELD)

    def __missing__(self, model: str) -> ServerCache:
        self[model] = ServerCache()
        return self[model]


class PromptWatch:
    """Watches a server read one prompt. It tells the cache what it now holds, and the trace what had to be read."""

    def __init__(
        self, cache: ServerCache, owner: Scope, prompt: Prompt, tokens: int, meter: Meter, trace: Trace
    ) -> None:
        self._cache = cache
        self._owner = owner
        self._tokens = tokens
        self._meter = meter
        self._trace = trace
        self._texts = [compact([tool.function for tool in prompt.tools]), *(m.text for m in prompt.messages)]
        self._sent = time.monotonic()
        self._seconds = 0.0  # to the first token of text
        self._deltas: list[Delta] = []
        self._is_closed = False

    async def over(self, parts: Parts) -> Parts:
        async for part in parts:
            if isinstance(part, End):
                self.close(part)
            else:
                if not (self._deltas or part.calls):  # a call comes only once it is written whole
                    self._seconds = time.monotonic() - self._sent
                self._deltas.append(part)
            yield part

    def close(self, end: End | None = None) -> None:
        """Without an `end`, the request failed or was cancelled."""
        if self._is_closed:
            return
        self._is_closed = True
        cache = self._cache
        shared, rest = _split(self._texts, cache.texts)
        uncached = min(sum(self._meter.text(text) + self._meter.message_frame for text in rest), self._tokens)
        if end and not self._trace.met_warm_up:  # which read an unknown part of it
            if end.cached_tokens:
                uncached = end.prompt_tokens - end.cached_tokens
            told = end.extra.get("prompt_eval_duration")
            cache.add_speed_sample(uncached, told / 1e9 if isinstance(told, int) else self._seconds)
        # The inspector must not tell how far two owners' prompts agree.
        self._trace.uncached = uncached if cache.owner in (self._owner, None) else self._tokens
        cache.texts = [*self._texts, Delta.joined(self._deltas).text] if end or self._deltas else shared
        cache.owner = self._owner


def _split(texts: list[str], cached: list[str]) -> tuple[list[str], list[str]]:
    """A prompt's texts up to where they part from the cached ones, and from there on."""
    for at, (text, old) in enumerate(zip(texts, cached, strict=False)):
        if text != old:
            same = os.path.commonprefix([text, old])  # noqa: RUF071, they are no paths
            return [*texts[:at], same], [text[len(same) :], *texts[at + 1 :]]
    return texts[: len(cached)], texts[len(cached) :]
