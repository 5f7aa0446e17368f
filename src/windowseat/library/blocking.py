"""The library without `await`. Its event loop has a thread of its own, so it also works inside another loop."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Generator, Iterable
from concurrent.futures import Future
from contextlib import suppress
from threading import Thread
from typing import Any, Self, TypeVar, Unpack

from windowseat.conversation import Json
from windowseat.library.fit import Fitted
from windowseat.library.seat import Ask, AsyncSession, AsyncWindowseat, Reply
from windowseat.memory.handle import AsyncMemory

T = TypeVar("T")


class _Loop:
    """An event loop on a thread of its own."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = Thread(target=self._loop.run_forever, name="windowseat", daemon=True)
        self._thread.start()

    @property
    def is_closed(self) -> bool:
        return self._loop.is_closed()

    def wait(self, work: Awaitable[T]) -> T:
        async def awaited() -> T:
            task = asyncio.current_task()
            assert task
            waiting.add_done_callback(lambda _: self._loop.call_soon_threadsafe(task.cancel))
            return await work

        waiting: Future[None] = Future()  # our own, since Ctrl-C can come before asyncio has returned its future
        try:
            return asyncio.run_coroutine_threadsafe(awaited(), self._loop).result()
        finally:
            waiting.cancel()  # after Ctrl-C, this stops the model

    def iterate(self, parts: AsyncGenerator[T, None]) -> Generator[T, None, None]:
        try:
            while (part := self.wait(anext(parts, None))) is not None:
                yield part
        finally:
            if not self.is_closed:
                with suppress(RuntimeError):  # Ctrl-C is closing it already
                    self.wait(parts.aclose())

    def close(self) -> None:
        self.wait(self._loop.shutdown_asyncgens())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


class Windowseat:
    """`AsyncWindowseat` documents the arguments and the methods."""

    def __init__(self, upstream: str | None = None, **settings: Any) -> None:
        self._seat = AsyncWindowseat(upstream, **settings)
        self._loop = _Loop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if not self._loop.is_closed:
            self._loop.wait(self._seat.close())
            self._loop.close()

    def chat(self, model: str, messages: Iterable[Any], **ask: Unpack[Ask]) -> Reply:
        return self._loop.wait(self._seat.chat(model, messages, **ask))

    def stream(self, model: str, messages: Iterable[Any], **ask: Unpack[Ask]) -> Generator[Reply, None, None]:
        return self._loop.iterate(self._seat.stream(model, messages, **ask))

    def fit(self, model: str, messages: Iterable[Any], **ask: Unpack[Ask]) -> Fitted:
        return self._loop.wait(self._seat.fit(model, messages, **ask))

    def observe(self, id: str | None, reply: Any) -> None:
        self._loop.wait(self._seat.observe(id, reply))

    def session(self, model: str, **ask: Unpack[Ask]) -> "Session":
        return Session(self._loop, self._seat.session(model, **ask))

    def memory(self, user: str, agent: str = "") -> "Memory":
        return Memory(self._loop, self._seat.memory(user, agent))


class Session:
    """`AsyncSession`, without `await`."""

    def __init__(self, loop: _Loop, session: AsyncSession) -> None:
        self._loop, self._session = loop, session

    @property
    def messages(self) -> list[Any]:
        return self._session.messages

    def say(self, *said: str | Json) -> Reply:
        return self._loop.wait(self._session.say(*said))

    def stream(self, *said: str | Json) -> Generator[Reply, None, None]:
        return self._loop.iterate(self._session.stream(*said))


class Memory:
    """`AsyncMemory`, without `await`."""

    def __init__(self, loop: _Loop, memory: AsyncMemory) -> None:
        self._wait, self._memory = loop.wait, memory

    def profile(self) -> Json:
        return self._wait(self._memory.profile())

    def facts(self) -> list[Json]:
        return self._wait(self._memory.facts())

    def pins(self) -> list[Json]:
        return self._wait(self._memory.pins())

    def relationship(self) -> list[Json]:
        return self._wait(self._memory.relationship())

    def set_aside(self) -> list[Json]:
        return self._wait(self._memory.set_aside())

    def chats(self) -> list[Json]:
        return self._wait(self._memory.chats())

    def search(self, query: str, limit: int = 10) -> list[Json]:
        return self._wait(self._memory.search(query, limit))

    def add(self, text: str) -> Json:
        return self._wait(self._memory.add(text))

    def pin(self, text: str) -> Json:
        return self._wait(self._memory.pin(text))

    def unpin(self, id: str) -> None:
        self._wait(self._memory.unpin(id))

    def correct(self, id: str, text: str) -> Json:
        return self._wait(self._memory.correct(id, text))

    def restore(self, id: str) -> Json:
        return self._wait(self._memory.restore(id))

    def unlink(self, id: str) -> Json:
        return self._wait(self._memory.unlink(id))

    def secrets(self) -> list[Json]:
        return self._wait(self._memory.secrets())

    def wipe_secrets(self) -> Json:
        return self._wait(self._memory.wipe_secrets())

    def preview(self, id: str) -> list[Json]:
        return self._wait(self._memory.preview(id))

    def forget(self, id: str) -> Json:
        return self._wait(self._memory.forget(id))

    def export(self) -> Json:
        return self._wait(self._memory.export())

    def erase(self) -> None:
        self._wait(self._memory.erase())
