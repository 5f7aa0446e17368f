"""The embedding model: loaded in the background, and used only for the languages that it proves to know."""

import asyncio
import logging
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future

import numpy as np

from windowseat.errors import WindowseatError
from windowseat.recall.vectors import QueryVector
from windowseat.statements import Vectors
from windowseat.statements.networks import Floats, trained_weights
from windowseat.statements.reader import PROBE

log = logging.getLogger("windowseat")

Embed = Callable[[list[str]], Awaitable[Floats]]

ON_SERVER = "server:"
RETRY_SECONDS = 300
LOADING_SECONDS = 10.0
LAST_LATIN = "\u024f"
SAME_MODEL = 0.97  # a cosine
# Unrelated sentences, and their translations. A multilingual model pairs them up.
PROBES = {
    PROBE: "기차는 아침 일찍 출발한다.",
    "The dog is sleeping in the garden.": "개가 정원에서 자고 있다.",
    "I have to pay the electricity bill.": "전기 요금을 내야 한다.",
    "This soup is too salty.": "이 수프는 너무 짜다.",
    "She plays the piano very well.": "그녀는 피아노를 아주 잘 친다.",
    "My computer will not turn on.": "내 컴퓨터가 켜지지 않는다.",
}
WITHOUT = "so recall uses keywords alone, and the light reader stands in"


class Embedder:
    """The model that the setting `embedder` names. `trouble` says what is missing while it does not work."""

    def __init__(self, name: str, on_server: Callable[[str, list[str]], Awaitable[list[list[float]]]]) -> None:
        self.name, self._embed_on_server = name, on_server
        self.trouble: str | None = None
        self.suits_reader = False  # whether it is the encoder that the reader was trained on
        self.background = asyncio.Lock()  # one scope reads at a time, so that it takes one core
        self._model: Embed | None = None
        self._loading: asyncio.Task[None] | None = None
        self._is_fetching = self._multilingual = False
        self._loaded_by = self._retry_at = 0.0  # times
        self._unrelated = 0.0  # a cosine

    def start(self) -> None:
        if self.name != "none" and not self._model and time.monotonic() >= self._retry_at:
            self._retry_at = float("inf")
            self._loaded_by = time.monotonic() + LOADING_SECONDS
            self.trouble = f"The embedding model {self.name} is still loading, {WITHOUT}."
            self._loading = asyncio.create_task(self._load())

    async def ready(self) -> bool:
        self.start()
        if self._loading:
            await asyncio.shield(self._loading)
        return self._model is not None

    async def aclose(self) -> None:
        self._retry_at = float("inf")  # work that is still ending must not start a load
        if self._loading:
            self._loading.cancel()
            await asyncio.wait([self._loading])

    async def meaning(self, query: str, seconds: float) -> QueryVector | None:
        """None unless it can be had in time. It waits for a model to load, but not for its download."""
        self.start()
        deadline = min(time.monotonic() + seconds, self._loaded_by)
        while self._loading and not (self._loading.done() or self._is_fetching) and time.monotonic() < deadline:
            await asyncio.wait([self._loading], timeout=0.05)
        if not (self._model and self._reads(query)):
            return None
        try:
            (vector,) = await asyncio.wait_for(self.embed([query]), seconds)
        except Exception as error:
            self.fail(error)
            return None
        return QueryVector(vector, self._unrelated)

    async def vectors(self, texts: list[str]) -> Vectors:
        distinct = list(dict.fromkeys(texts))
        return dict(zip(distinct, await self.embed(distinct), strict=True)) if distinct else {}

    async def embed(self, texts: list[str]) -> Floats:
        """Unit vectors, and zeros for the texts that the model cannot read. Every number is finite."""
        assert self._model
        readable = [self._reads(text) for text in texts]
        vectors = _unit(await self._model([text if ok else "." for text, ok in zip(texts, readable, strict=True)]))
        self.trouble = None
        vectors[np.logical_not(readable)] = 0
        return vectors

    def fail(self, error: Exception) -> None:
        cause = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
        self.trouble = f"The embedding model {self.name} failed, {WITHOUT}: {cause}."

    def _reads(self, text: str) -> bool:
        """To an English model, all Korean sentences look alike, which is worse than no opinion."""
        if self._multilingual or text.isascii():
            return True
        letters = [char for char in text if char.isalpha()]
        return 10 * sum(char > LAST_LATIN for char in letters) <= len(letters)

    async def _load(self) -> None:
        try:
            model = self._on_server if self.name.startswith(ON_SERVER) else await _load_onnx(self.name, self._progress)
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

    def _progress(self, step: str) -> None:
        self._is_fetching = True
        self.trouble = f"The embedding model {self.name} is not ready ({step}), {WITHOUT}."
        log.info("The embedding model %s: %s.", self.name, step)

    async def _probe(self, model: Embed) -> None:
        english, korean = _unit(await model(list(PROBES))), _unit(await model(list(PROBES.values())))
        self._unrelated = unrelated_cosine(english)
        self._multilingual = bool(((korean @ english.T).argmax(axis=1) == np.arange(len(english))).all())
        expected = trained_weights().probe
        self.suits_reader = expected.shape == english[0].shape and float(expected @ english[0]) > SAME_MODEL

    async def _on_server(self, texts: list[str]) -> Floats:
        return np.array(await self._embed_on_server(self.name.removeprefix(ON_SERVER), texts), np.float32)


def unrelated_cosine(probes: Floats) -> float:
    return min(float((probes @ probes.T)[np.triu_indices(len(probes), 1)].mean()), 0.95)


def _unit(vectors: Floats) -> Floats:
    """Zeros in place of a damaged model's vectors would be stored, and outlast its repair. So it fails."""
    if not np.isfinite(vectors).all():
        raise WindowseatError("its vectors are not finite. Replace its files and restart, or set another `embedder`")
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9), np.float32)


async def _load_onnx(name: str, progress: Callable[[str], None]) -> Embed:
    """On a daemon thread, so that a download does not keep the program from ending."""
    loaded: Future[Callable[[list[str]], Floats]] = Future()
    loaded.set_running_or_notify_cancel()

    def load() -> None:
        try:
            from windowseat import encoder

            loaded.set_result(encoder.load(name, progress))
        except Exception as error:
            loaded.set_exception(error)

    threading.Thread(target=load, daemon=True).start()
    model = await asyncio.wrap_future(loaded)
    return lambda texts: asyncio.to_thread(model, texts)
