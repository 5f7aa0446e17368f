"""Splits a streamed reply into its events, whether it is NDJSON or server-sent events.

httpx2's own reader takes no NDJSON, and passes over both a last event with no blank line after it and
llama.cpp's `error:` field. Its `aiter_lines` also splits at U+0085 inside a string.
"""

from codecs import BOM_UTF8
from collections.abc import AsyncIterator

NO_DATA = (b"", b"event", b"id", b"retry")  # a blank line and a comment have no field name


async def read_events(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """A line of no known form is handed on too, so that damage is never skipped."""
    async for line in _lines(chunks):
        field, _, value = line.partition(b":")
        if field == b"error":
            yield b'{"error":%b}' % value
        elif field == b"data":
            if value.strip() not in (b"", b"[DONE]"):
                yield value
        elif field not in NO_DATA:
            yield line


async def _lines(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    begun: list[bytes] = []
    async for chunk in chunks:
        *endings, rest = chunk.replace(b"\r", b"\n").split(b"\n")
        for ending in endings:
            yield _line([*begun, ending])
            begun = []
        begun.append(rest)
    yield _line(begun)


def _line(pieces: list[bytes]) -> bytes:
    return b"".join(pieces).removeprefix(BOM_UTF8).strip()
