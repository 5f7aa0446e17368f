"""OpenAI's /v1/chat/completions, as we speak it to a server."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from windowseat.conversation import Call, ChatRequest, Delta, End, Json, Message, Part, Prompt, Text, compact
from windowseat.wire.endings import nameless_call, raise_for_failure
from windowseat.wire.fields import given, without
from windowseat.wire.messages import REASONING_FIELDS, read_call, write_call
from windowseat.wire.outgoing import effort_of, image_url, with_call_ids

ENDS = {"length": "length", "model_length": "length", "content_filter": "filtered"}
READ = ("role", "content", "refusal", "reasoning", "tool_calls")
STREAMED = {"stream": True, "stream_options": {"include_usage": True}}


def write_request(request: ChatRequest, prompt: Prompt) -> Json:
    """`options` and `extra` are sent as they are."""
    is_native = request.dialect == "openai"
    messages = with_call_ids(prompt.messages if is_native else list(_images_after_results(prompt.messages)))
    forced = request.conversation.forced_tool
    choice = {"type": "function", "function": {"name": forced}} if forced else "required" if request.must_call else None
    tools = {"tool_choice": choice, "parallel_tool_calls": False if request.one_call else None}
    fields = {
        "model": request.model,
        "messages": [_write_message(message, is_native) for message in messages],
        "max_tokens": request.max_tokens,
        "response_format": _write_format(request),
        "reasoning_effort": effort_of(request),
        **(tools | {"tools": [tool.wire for tool in prompt.tools]} if prompt.tools else {}),
    }
    return without(request.extra, "response_format") | request.options | given(fields) | STREAMED


def _images_after_results(messages: Sequence[Message]) -> Iterator[Message]:
    """Here a tool's result can only be text."""
    for are_results, group in groupby(messages, key=lambda message: message.role == "tool"):
        run = list(group)
        if are_results and (images := tuple(image for result in run for image in result.attachments)):
            run = [*(replace(result, parts=(Text(result.text),)) for result in run), Message("user", images)]
        yield from run


def _write_format(request: ChatRequest) -> Json | None:
    if not isinstance(request.format, dict):
        return {"type": "json_object"} if request.format else None
    described = (request.extra.get("response_format") or {}).get("json_schema") or {}
    return {"type": "json_schema", "json_schema": {"name": "reply"} | described | {"schema": request.format}}


def _write_message(message: Message, is_native: bool) -> Json:
    written = without(message.extra, "images", "tool_calls", *REASONING_FIELDS) if is_native else {}
    written |= {"role": message.role, "content": message.text}
    if message.attachments or (is_native and any(_has_own_fields(part) for part in message.parts)):
        written["content"] = [_write_part(part, is_native) for part in message.parts]
    if message.reasoning:
        came_as = [key for key in REASONING_FIELDS if is_native and key in message.extra]
        written |= dict.fromkeys(came_as or ["reasoning_content"], message.reasoning)
    if message.calls:
        written["tool_calls"] = [_write_call(call, is_native) for call in message.calls]
    if message.answers:
        written["tool_call_id"] = message.answers.id
    return written


def _write_call(call: Call, is_native: bool) -> Json:
    return (call.wire or {} if is_native else {}) | (call.opaque or {}) | write_call(call)


def _has_own_fields(part: Part) -> bool:
    return isinstance(part.wire, dict) and bool(part.wire.keys() - {"type", "text"})


def _write_part(part: Part, is_native: bool) -> Json:
    if is_native and isinstance(part.wire, dict):
        return part.wire
    if isinstance(part, Text):
        return {"type": "text", "text": part.text}
    return {"type": "image_url", "image_url": {"url": image_url(part, "An OpenAI-compatible server")}}


class ReplyReader:
    """Reads a streamed reply. Calls arrive in fragments, so they are handed on whole, at the end."""

    def __init__(self, is_native: bool) -> None:
        self._is_native = is_native
        self._calls: list[Json] = []
        self._growing: dict[object, Json] = {}  # by index
        self._reason: str | None = None
        self._usage: Json = {}

    def read(self, event: Json) -> Delta:
        self._usage = event.get("usage") or self._usage
        choice = (event.get("choices") or [{}])[0]
        self._reason = choice.get("finish_reason") or self._reason
        raise_for_failure(self._reason or "")
        delta = choice.get("delta") or choice.get("message") or {}
        for fragment in delta.get("tool_calls") or ():
            self._add(fragment)
        return Delta(
            delta.get("content") or delta.get("refusal") or choice.get("text") or "",
            next(filter(None, map(delta.get, REASONING_FIELDS)), ""),
            logprobs=tuple((choice.get("logprobs") or {}).get("content") or ()),
            extra=given(without(delta, *READ)) if self._is_native else {},
        )

    def _add(self, fragment: Json) -> None:
        """Some servers give no index, or the same one to every call, and then a new id with a name begins one."""
        index = fragment.get("index")
        id = fragment.get("id")
        function = fragment.get("function") or {}
        call = self._growing.get(index)
        if call is None or (function.get("name") and call["name"] and (index is None or id not in (None, call["id"]))):
            call = {"id": "", "name": "", "arguments": [], "opaque": {}}
            self._calls.append(call)
            self._growing[index] = call
        call["id"] = call["id"] or id
        call["name"] = function.get("name") or call["name"]
        call["opaque"] |= given(without(fragment, "index", "id", "type", "function"))
        arguments = function.get("arguments") or ""
        call["arguments"].append(arguments if isinstance(arguments, str) else compact(arguments))

    def calls(self) -> Iterator[Call]:
        for call in self._calls:
            if not call["name"]:
                raise nameless_call()
            wire = {"id": call["id"], "function": {"name": call["name"], "arguments": "".join(call["arguments"])}}
            yield replace(read_call(wire, "A tool call in the reply"), opaque=call["opaque"] or None)

    def end(self) -> End | None:
        if not self._reason:
            return None
        return End(
            ENDS.get(self._reason, "stop"),
            self._usage.get("prompt_tokens", 0),
            self._usage.get("completion_tokens", 0),
            cached_tokens=self._usage.get("prompt_tokens_details", {}).get("cached_tokens", 0),
            reasoning_tokens=self._usage.get("completion_tokens_details", {}).get("reasoning_tokens", 0),
        )
