"""The embedding model: loaded in the background, and used only for the languages that it proves to know."""

import asyncio
import logging
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future

import numpy as np

from windowseat.language.cues import ENGLISH, LANGUAGES
from windowseat.recall.index import Floats, Meaning

log = logging.getLogger("windowseat")

Embed = Callable[[list[str]], Awaitable[Floats]]

ON_SERVER = "server:"
QUERY_SECONDS = 1.0
RETRY_SECONDS = 300
LAST_LATIN = "\u024f"


class Embedder:
    def __init__(self, name: str, on_server: Callable[[str, list[str]], Awaitable[list[list[float]]]]) -> None:
        self.name, self._embed_on_server = name, on_server
        self.trouble: str | None = None
        self._model: Embed | None = None
        self._loading: asyncio.Task[None] | None = None
        self._retry_at, self._unrelated, self._multilingual = 0.0, 0.0, False

    def start(self) -> None:
        if self.name != "none" and not self._model and time.monotonic() >= self._retry_at:
            self._retry_at = float("inf")
            self.trouble = f"The embedding model {self.name} is still loading, so recall uses keywords alone."
            self._loading = asyncio.create_task(self._load())

    async def ready(self) -> bool:
        self.start()
        if self._loading:
            await asyncio.shield(self._loading)
        return self._model is not None

    def close(self) -> None:
        if self._loading:
            self._loading.cancel()

    async def meaning(self, query: str) -> Meaning | None:
        """None unless it can be had at once."""
        self.start()
        if not (self._model and self._reads(query)):
            return None
        try:
            (vector,) = await asyncio.wait_for(self.embed([query]), QUERY_SECONDS)
        except Exception as error:
            self.fail(error)
            return None
        return Meaning(vector, self._unrelated)

    async def embed(self, texts: list[str]) -> Floats:
        """Unit vectors, and zeros for the texts that the model cannot read."""
        assert self._model
        readable = [self._reads(text) for text in texts]
        vectors = _unit(await self._model([text if ok else "." for text, ok in zip(texts, readable, strict=True)]))
        self.trouble = None
        return vectors * np.array(readable, np.float32)[:, None]

    def fail(self, error: Exception) -> None:
        cause = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
        self.trouble = f"The embedding model {self.name} failed, so recall uses keywords alone: {cause}."

    def _reads(self, text: str) -> bool:
        """To an English model, all Korean sentences look alike, which is worse than no opinion."""
        if self._multilingual or text.isascii():
            return True
        letters = [char for char in text if char.isalpha()]
        return 10 * sum(char > LAST_LATIN for char in letters) <= len(letters)

    async def _load(self) -> None:
        try:
            model = self._on_server if self.name.startswith(ON_SERVER) else await _load_onnx(self.name)
            await self._probe(model)
        except Exception as error:
            self.fail(error)
            self._retry_at = time.monotonic() + RETRY_SECONDS
            log.warning("%s", self.trouble)
        else:
            self._model, self.trouble = model, None
            log.info(
                "The embedding model %s is ready, for %s.",
                self.name,
                "many languages" if self._multilingual else "English",
            )

    async def _probe(self, model: Embed) -> None:
        """Each language has the same unrelated sentences. A multilingual model pairs them up."""
        english = _unit(await model(ENGLISH.probes))
        self._unrelated = min(float((english @ english.T)[np.triu_indices(len(english), 1)].mean()), 0.95)
        for language in LANGUAGES:
            if language is not ENGLISH:
                pairs = (_unit(await model(language.probes)) @ english.T).argmax(axis=1)
                self._multilingual = self._multilingual or bool((pairs == np.arange(len(english))).all())

    async def _on_server(self, texts: list[str]) -> Floats:
        return np.array(await self._embed_on_server(self.name.removeprefix(ON_SERVER), texts), np.float32)


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9), np.float32)


async def _load_onnx(name: str) -> Embed:
    """On a daemon thread, so that a download does not keep the program from ending."""
    loaded: Future[Callable[[list[str]], Floats]] = Future()
    loaded.set_running_or_notify_cancel()

    def load() -> None:
        try:
            from windowseat import encoder

            loaded.set_result(encoder.load(name, lambda step: log.info("The embedding model %s: %s.", name, step)))
        except Exception as error:
            loaded.set_exception(error)

    threading.Thread(target=load, daemon=True).start()
    model = await asyncio.wrap_future(loaded)
    return lambda texts: asyncio.to_thread(model, texts)
