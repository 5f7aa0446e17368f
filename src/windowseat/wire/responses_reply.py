"""Our replies on OpenAI's /v1/responses."""

import secrets
import time
from collections.abc import Iterable, Iterator
from itertools import count

from windowseat.conversation import Call, ChatRequest, Delta, End, Json
from windowseat.errors import WindowseatError
from windowseat.wire.fields import named_events, without
from windowseat.wire.messages import with_id
from windowseat.wire.tools import custom_input

INCOMPLETE = {"length": "max_output_tokens", "filtered": "content_filter"}
ID_PREFIXES = {
    "message": "msg",
    "reasoning": "rs",
    "function_call": "fc",
    "custom_tool_call": "ctc",
    "tool_search_call": "tsc",
}
# For each kind of item that holds text: the list of its parts, and the names of their events.
TEXTS = {
    "message": ("content", "response.content_part", "response.output_text"),
    "reasoning": ("summary", "response.reasoning_summary_part", "response.reasoning_summary_text"),
}


class ReplyWriter:
    """Writes a reply as numbered events, and keeps the items that they add up to."""

    media_type = "text/event-stream"

    def __init__(self, request: ChatRequest) -> None:
        self._request = request
        self._id = f"resp_{secrets.token_hex(12)}"
        self._created = int(time.time())
        self._items: list[Json] = []
        self._open = ""
        self._said: list[str] = []
        self._numbers = count()

    def whole(self, reply: Delta, end: End) -> Json:
        *_, last = [*self._events(reply), *self._ending(end)]
        return dict(last["response"])

    def opening(self, prompt_tokens: int) -> str:
        names = ("response.created", "response.in_progress")
        return self._written({"type": name, "response": self._response("in_progress")} for name in names)

    def part(self, part: Delta | End) -> str:
        return self._written(self._events(part) if isinstance(part, Delta) else self._ending(part))

    def failure(self, error: WindowseatError) -> str:
        """The official client raises on an `error` key, and coding agents look for the event's type."""
        fault = {"code": error.code, "message": str(error)}
        return self._written(
            [{"type": "response.failed", "response": self._response("failed", error=fault), "error": fault}]
        )

    def _written(self, events: Iterable[Json]) -> str:
        return named_events(event | {"sequence_number": next(self._numbers)} for event in events)

    def _events(self, delta: Delta) -> Iterator[Json]:
        if delta.native:
            yield from self._passed_on(delta)
            return
        for kind, text in (("reasoning", delta.reasoning), ("message", delta.text)):
            if text:
                yield from self._start(kind) if self._open != kind else ()
                self._said.append(text)
                yield self._text_event(f"{TEXTS[kind][2]}.delta", delta=text, logprobs=[])
        for call in delta.calls:
            yield from self._call(with_id(call), {})

    def _passed_on(self, delta: Delta) -> Iterator[Json]:
        """The server's own events, but for its calls, whose tools the caller knows in another form."""
        calls = iter(delta.calls)
        for event in delta.native:
            kind = event["type"]
            item = event.get("item", {})
            if item.get("type") == "function_call":
                yield from self._call(with_id(next(calls)), item)
                continue
            if kind == "response.output_item.added" or not self._items:
                yield from self._close()
                self._items.append(item)
            elif kind == "response.output_item.done":
                self._items[-1] = item
            yield event | {"output_index": len(self._items) - 1}

    def _start(self, kind: str) -> Iterator[Json]:
        role = {"role": "assistant"} if kind == "message" else {}
        yield from self._add({"type": kind, TEXTS[kind][0]: []} | role)
        self._open = kind
        self._said = []
        yield self._text_event(f"{TEXTS[kind][1]}.added", part=self._text_part())

    def _call(self, call: Call, as_it_came: Json) -> Iterator[Json]:
        """In the form that the caller gave the tool."""
        tool = self._request.native_tools.get(call.name, {"name": call.name})
        item = without(tool, "type") | {"call_id": call.id}
        match tool.get("type"):
            case "tool_search":
                searched = {"call_id": call.id, "execution": "client", "arguments": call.arguments}
                yield from self._add({"type": "tool_search_call"} | searched)
                yield self._done()
            case "custom":
                text = custom_input(call)
                yield from self._add({"type": "custom_tool_call", "input": ""} | item)
                yield self._event("response.custom_tool_call_input.delta", delta=text)
                yield self._event("response.custom_tool_call_input.done", input=text)
                yield self._done(input=text)
            case _:
                text = call.as_written
                yield from self._add(as_it_came | {"type": "function_call", "arguments": ""} | item)
                yield self._event("response.function_call_arguments.delta", delta=text)
                yield self._event("response.function_call_arguments.done", arguments=text, name=tool["name"])
                yield self._done(arguments=text)

    def _add(self, item: Json) -> Iterator[Json]:
        yield from self._close()
        prefix = ID_PREFIXES[item["type"]]
        self._items.append({"id": f"{prefix}_{secrets.token_hex(12)}"} | item | {"status": "in_progress"})
        yield self._event("response.output_item.added", item=self._items[-1])

    def _close(self) -> Iterator[Json]:
        if self._open:
            (parts, part_events, text_events) = TEXTS[self._open]
            part = self._text_part()
            yield self._text_event(f"{text_events}.done", text=part["text"], logprobs=[])
            yield self._text_event(f"{part_events}.done", part=part)
            yield self._done(**{parts: [part]})
            self._open = ""

    def _done(self, **fields: object) -> Json:
        self._items[-1] = self._items[-1] | fields | {"status": "completed"}
        return self._event("response.output_item.done", item=self._items[-1])

    def _ending(self, end: End) -> Iterator[Json]:
        yield from self._close()
        status = "incomplete" if end.reason in INCOMPLETE else "completed"
        details = {"reason": INCOMPLETE[end.reason]} if end.reason in INCOMPLETE else None
        usage = {
            "input_tokens": end.prompt_tokens,
            "input_tokens_details": {"cached_tokens": end.cached_tokens, "cache_write_tokens": end.cache_write_tokens},
            "output_tokens": end.reply_tokens,
            "output_tokens_details": {"reasoning_tokens": end.reasoning_tokens},
            "total_tokens": end.prompt_tokens + end.reply_tokens,
        }
        response = self._response(status, incomplete_details=details, usage=usage)
        yield {"type": f"response.{status}", "response": response}

    def _text_part(self) -> Json:
        kind: Json = {"type": "output_text", "annotations": []} if self._open == "message" else {"type": "summary_text"}
        return kind | {"text": "".join(self._said)}

    def _text_event(self, name: str, **fields: object) -> Json:
        return self._event(name, **fields) | {f"{TEXTS[self._open][0]}_index": 0}

    def _event(self, name: str, /, **fields: object) -> Json:
        return {"type": name, "output_index": len(self._items) - 1, "item_id": self._items[-1]["id"], **fields}

    def _response(self, status: str, **fields: object) -> Json:
        request = self._request
        return {
            "id": self._id,
            "object": "response",
            "created_at": self._created,
            "status": status,
            "model": request.model,
            "output": list(self._items),
            "parallel_tool_calls": not request.one_call,
            "tool_choice": "required" if request.must_call else "auto",
            "tools": [{"type": "function"} | tool.function for tool in request.conversation.tools],
            "error": None,
            "incomplete_details": None,
            **fields,
        }
