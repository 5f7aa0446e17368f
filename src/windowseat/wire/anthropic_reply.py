"""Our replies on Anthropic's /v1/messages."""

import json
import secrets
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby

from windowseat.conversation import Call, ChatRequest, Delta, End, Json, added_up, compact
from windowseat.errors import WindowseatError
from windowseat.wire.fields import named_events, without
from windowseat.wire.messages import with_id

STOP_REASONS = {"length": "max_tokens", "filtered": "refusal"}
ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}
EMPTY: dict[str, Json] = {
    "text": {"type": "text", "text": ""},
    "thinking": {"type": "thinking", "thinking": "", "signature": ""},
}


def write_error(error: WindowseatError) -> Json:
    kind = ERROR_TYPES.get(error.status, "api_error")
    return {"type": "error", "error": {"type": kind, "message": str(error), "code": error.code}}


def write_call(call: Call) -> Json:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}


def finished_block(events: Sequence[Json]) -> Json:
    """What a block's start and its deltas add up to."""
    deltas = (event.get("delta", {}) for event in events[1:])
    pieces = ({"citations": [delta["citation"]]} if "citation" in delta else without(delta, "type") for delta in deltas)
    block = added_up([events[0]["content_block"], *pieces])
    with suppress(ValueError, RecursionError):  # a reply that ran out of room ends in half a call
        block = block | {"input": json.loads(block.get("partial_json", ""))}
    return without(block, "partial_json")


class ReplyWriter:
    """Writes a reply as content blocks, of which one is open at a time."""

    media_type = "text/event-stream"

    def __init__(self, request: ChatRequest) -> None:
        self._head = {"id": f"msg_{secrets.token_hex(12)}", "type": "message", "role": "assistant"}
        self._head["model"] = request.model
        self._index = -1
        self._open = ""
        self._called = False
        self._ids = {call.id for message in request.conversation.messages for call in message.calls}

    def whole(self, reply: Delta, end: End) -> Json:
        blocks = groupby(self._events(reply), lambda event: event["index"])
        content = [finished_block(list(events)) for _, events in blocks]
        return self._head | {"content": content, "usage": _usage(end)} | self._stop(end)

    def opening(self, prompt_tokens: int) -> str:
        empty = self.whole(Delta(), End("stop", prompt_tokens, 0)) | {"stop_reason": None}
        return named_events([{"type": "message_start", "message": empty}])

    def part(self, part: Delta | End) -> str:
        if isinstance(part, Delta):
            return named_events(self._events(part))
        last = {"type": "message_delta", "delta": self._stop(part), "usage": _usage(part)}
        return named_events([*self._close(), last, {"type": "message_stop"}])

    def failure(self, error: WindowseatError) -> str:
        return named_events([write_error(error)])

    def _events(self, delta: Delta) -> Iterator[Json]:
        self._called |= bool(delta.calls)
        if delta.native:
            yield from self._passed_on(delta.native)
            return
        if delta.reasoning:
            yield from self._grow("thinking", {"type": "thinking_delta", "thinking": delta.reasoning})
        if delta.text:
            yield from self._grow("text", {"type": "text_delta", "text": delta.text})
        for call in delta.calls:
            yield from self._start(self._call(call) | {"input": {}})
            yield from self._grow("tool_use", {"type": "input_json_delta", "partial_json": compact(call.arguments)})

    def _passed_on(self, events: Sequence[Json]) -> Iterator[Json]:
        for event in events:
            if event["type"] == "content_block_start":
                yield from self._start(event["content_block"])
            elif event["type"] == "content_block_stop":
                yield from self._close()
            else:
                yield event | {"index": self._index}

    def _call(self, call: Call) -> Json:
        """Some servers number each reply's calls afresh. Claude Code drops a call whose id it has seen, and loops."""
        call = with_id(replace(call, id="") if call.id in self._ids else call)
        self._ids.add(call.id)
        return write_call(call)

    def _grow(self, kind: str, delta: Json) -> Iterator[Json]:
        if self._open != kind:
            yield from self._start(EMPTY[kind])
        yield {"type": "content_block_delta", "index": self._index, "delta": delta}

    def _start(self, block: Json) -> Iterator[Json]:
        yield from self._close()
        self._index = self._index + 1
        self._open = block["type"]
        yield {"type": "content_block_start", "index": self._index, "content_block": block}

    def _close(self) -> Iterator[Json]:
        if self._open:
            self._open = ""
            yield {"type": "content_block_stop", "index": self._index}

    def _stop(self, end: End) -> Json:
        reason = STOP_REASONS.get(end.reason, "tool_use" if self._called else "end_turn")
        return {"stop_reason": "stop_sequence" if end.stop_sequence else reason, "stop_sequence": end.stop_sequence}


def _usage(end: End) -> Json:
    """Here `input_tokens` leaves out what the cache gave or took."""
    return {
        "input_tokens": end.prompt_tokens - end.cached_tokens - end.cache_write_tokens,
        "cache_read_input_tokens": end.cached_tokens,
        "cache_creation_input_tokens": end.cache_write_tokens,
        "output_tokens": end.reply_tokens,
    }
