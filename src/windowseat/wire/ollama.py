"""Ollama's /api/chat, as a client speaks it to us and as we speak it to the server."""

import json
from datetime import UTC, datetime

from windowseat.conversation import Attachment, Call, ChatRequest, Delta, End, Json, Message, Prompt
from windowseat.errors import InvalidRequest, SignInNeeded, WindowseatError
from windowseat.wire.endings import raise_for_failure
from windowseat.wire.fields import given, model_name, optional, positive, without
from windowseat.wire.messages import REASONING_FIELDS, read_call, read_conversation
from windowseat.wire.outgoing import audio_data, claudes_tool_fields, image_url

EFFORTS = {"minimal": "low", "xhigh": "max", "ultra": "max"}
CACHED = "prompt_eval_cached_count"


def read_request(body: Json) -> ChatRequest:
    options = optional(body, "options", dict) or {}
    think = body.get("think")
    return ChatRequest(
        model_name(body),
        read_conversation(body.get("messages"), body.get("tools")),
        stream=optional(body, "stream", bool) is not False,
        window=positive(options, "num_ctx"),
        max_tokens=positive(options, "num_predict"),
        think=think if isinstance(think, bool) else optional(body, "think", str),
        format=body.get("format") or None,
        options=without(options, "num_ctx", "num_predict"),
        extra=without(body, "model", "messages", "tools", "stream", "options", "think", "format"),
    )


def only_loads(body: Json) -> bool:
    """Ollama's documented way to load or unload a model is a chat without messages."""
    return "model" in body and not body.get("messages") and ("messages" not in body or "keep_alive" in body)


def write_request(request: ChatRequest, prompt: Prompt) -> Json:
    think = EFFORTS.get(request.think, request.think) if isinstance(request.think, str) else request.think
    wanted = {"tools": [tool.wire for tool in prompt.tools] or None, "think": think, "format": request.format}
    limits = {"num_ctx": request.window, "num_predict": request.max_tokens}
    return without(request.extra, *unsent(request), "response_format", "stream_options") | {
        "model": request.model,
        "messages": [_write_message(message) for message in prompt.messages],
        "options": request.options | {key: value for key, value in limits.items() if value},
        "stream": request.stream,
        **given(wanted),
    }


def unsent(request: ChatRequest) -> list[str]:
    """Ollama cannot force a call. It knows some fields of OpenAI's chats, and passes over the rest."""
    fields = [] if request.dialect in ("ollama", "openai") else list(request.extra)
    if request.must_call or request.conversation.forced_tool:
        fields.append("tool_choice")
    return fields + claudes_tool_fields(request)


def _write_message(message: Message) -> Json:
    known = {
        "images": [_base64(attachment) for attachment in message.attachments],
        "thinking": message.reasoning,
        "tool_calls": [_write_call(call) for call in message.calls],
        "tool_name": message.answers and message.answers.name,
        "tool_call_id": message.answers and message.answers.id,
    }
    written = without(message.extra, *REASONING_FIELDS) | {"role": message.role, "content": message.text}
    return written | {key: value for key, value in known.items() if value}


def _base64(attachment: Attachment) -> str:
    if sound := audio_data(attachment):  # Ollama takes it among the images
        return sound
    if not image_url(attachment, "Ollama").startswith("data:"):
        raise InvalidRequest("Ollama cannot fetch an image from a URL. Send it as a base64 data URL.")
    return attachment.source.rpartition(",")[2]


def _write_call(call: Call) -> Json:
    wire = call.wire or {}
    function = wire.get("function", {}) | {"name": call.name, "arguments": call.arguments}
    return without(wire, "type") | ({"id": call.id} if call.id else {}) | {"function": function}


def read_event(event: Json, is_native: bool) -> tuple[Delta, End | None]:
    """Of /api/chat, or of /api/generate."""
    message = event.get("message") or {"content": event.get("response"), "thinking": event.get("thinking")}
    calls = tuple(read_call(call, "A tool call in the reply") for call in message.get("tool_calls") or ())
    logprobs = tuple(event.get("logprobs") or ())
    extra = without(message, "role", "content", "thinking", "tool_calls") if is_native else {}
    delta = Delta(message.get("content") or "", message.get("thinking") or "", calls, logprobs, extra=extra)
    if not event.get("done"):
        return delta, None
    raise_for_failure(event.get("done_reason", ""))
    counts = event.get("prompt_eval_count", 0), event.get("eval_count", 0)
    figures = without(event, "message", "response", "thinking", "logprobs")
    return delta, End(event.get("done_reason", "stop"), *counts, figures, cached_tokens=event.get(CACHED, 0))


def write_error(error: WindowseatError) -> Json:
    sign_in = {"signin_url": error.url} if isinstance(error, SignInNeeded) else {}
    return {"error": str(error), "code": error.code} | sign_in


class ReplyWriter:
    """Writes a reply as Ollama's /api/chat does."""

    media_type = "application/x-ndjson"

    def __init__(self, request: ChatRequest) -> None:
        self._model = request.model

    def whole(self, reply: Delta, end: End) -> Json:
        counts = {"prompt_eval_count": end.prompt_tokens, "eval_count": end.reply_tokens}
        counts |= {CACHED: end.cached_tokens} if end.cached_tokens else {}
        return end.extra | self._event(reply) | {"done": True, "done_reason": end.reason} | counts

    def opening(self, prompt_tokens: int) -> str:
        return ""

    def part(self, part: Delta | End) -> str:
        return json.dumps(self._event(part) if isinstance(part, Delta) else self.whole(Delta(), part)) + "\n"

    def failure(self, error: WindowseatError) -> str:
        return json.dumps(write_error(error)) + "\n"

    def _event(self, delta: Delta) -> Json:
        now = datetime.now(UTC).isoformat().replace("+00:00", "Z")
        event = {"model": self._model, "created_at": now, **self._content(delta), "done": False}
        return event | ({"logprobs": delta.logprobs} if delta.logprobs else {})

    def _content(self, delta: Delta) -> Json:
        message = _write_message(Message("assistant", calls=delta.calls, reasoning=delta.reasoning))
        return {"message": delta.extra | message | {"content": delta.text}}
