"""Ollama's /api/generate, OpenAI's /v1/completions and llama.cpp's /completion. A prompt is read as one message."""

import json
from dataclasses import dataclass, replace

from windowseat.conversation import ChatRequest, Delta, End, Json, Prompt
from windowseat.errors import InvalidRequest, WindowseatError
from windowseat.wire import ollama, openai
from windowseat.wire.fields import expect, given, optional, refuse_any, without
from windowseat.wire.openai_out import STREAMED
from windowseat.wire.think import CLOSE, OPEN
from windowseat.wire.transcript import Transcript


@dataclass(frozen=True)
class Completion(ChatRequest):
    """A request for the rest of a text."""

    is_raw: bool = False  # the caller wants no template around it
    is_llamacpps: bool = False
    transcript: Transcript | None = None  # if it was read back into a chat
    model_id: str = ""  # by whose template

    @property
    def text(self) -> str:
        return self.conversation.messages[-1].text

    @property
    def stops(self) -> list[str]:
        stops = self.options.get("stop")
        return [stop for stop in stops if isinstance(stop, str)] if isinstance(stops, list) else []

    @property
    def is_one_shot(self) -> bool:
        """Whether it is a user's message that Ollama wraps in the model's template, and so a chat of one turn."""
        has_more = any(map(self.extra.get, ("suffix", "context", "template")))
        return self.dialect == "ollama" and not (self.is_raw or has_more)

    @property
    def is_whole(self) -> bool:
        """Whether the string is all that the caller means the model to read."""
        has_more = any(map(self.extra.get, ("suffix", "context", "template"))) or self.conversation.system
        return (self.is_raw or self.dialect == "openai") and not (has_more or self.conversation.messages[0].attachments)


def read_generate(body: Json) -> Completion:
    optional(body, "suffix", str)
    optional(body, "context", list)
    system = [{"role": "system", "content": text} for text in [optional(body, "system", str)] if text]
    prompt = {"role": "user", "content": optional(body, "prompt", str), "images": body.get("images")}
    request = ollama.read_request(without(body, "system", "prompt", "images") | {"messages": [*system, prompt]})
    return Completion(**vars(request), is_raw=bool(body.get("raw")))


def only_loads(body: Json) -> bool:
    return not body.get("prompt") and not body.get("images")


def read_completion(body: Json) -> Completion:
    refuse_any(body, "echo", "logprobs", remedy="Leave it out, or use /v1/chat/completions.")
    optional(body, "suffix", str)
    match body.get("prompt"):
        case [str(prompt)]:
            pass
        case list():
            raise InvalidRequest("prompt must be one string, not a batch or token ids. Send a request for each.")
        case other:
            prompt = expect(other, str, "prompt")
    request = openai.read_request(without(body, "prompt") | {"messages": [{"role": "user", "content": prompt}]})
    return Completion(**vars(request))


def is_for_llamacpp_alone(body: Json) -> bool:
    """Token ids, several prompts or replies, probabilities and the like, which only llama.cpp itself can answer."""
    is_plain = isinstance(body.get("prompt"), str) and body.get("n_predict") != 0 and body.get("n") in (None, 1)
    return not is_plain or any(map(body.get, ("n_probs", "n_cmpl", "return_tokens", "response_fields", "logprobs")))


def read_llamacpp(body: Json) -> Completion:
    """Its fields are those of its /v1/completions, but for the limit."""
    limit = {"max_tokens": body.get("n_predict", body.get("max_tokens"))}
    return replace(read_completion(without(body, "n_predict") | limit), is_raw=True, is_llamacpps=True)


def read_llamacpp_event(event: Json) -> tuple[Delta, End | None]:
    reason = "length" if event.get("stop_type") == "limit" else "stop"
    end = End(reason, event.get("tokens_evaluated") or 0, event.get("tokens_predicted") or 0, event)
    return Delta(event.get("content") or ""), end if event.get("stop") else None


def as_generate(chat: Json) -> Json:
    """From the body of an Ollama chat with that lone message."""
    *system, prompt = chat["messages"]
    fields = {"prompt": prompt["content"], "images": prompt.get("images")}
    return without(chat, "messages") | given(fields | {"system": system[0]["content"] if system else None})


def write_request(request: ChatRequest, prompt: Prompt) -> Json:
    """For a server's /v1/completions."""
    if request.format or prompt.messages[-1].attachments:
        raise InvalidRequest("A raw prompt to this server can have no `images` and no `format`. Use a chat route.")
    fields = {"model": request.model, "prompt": prompt.messages[-1].text, "max_tokens": request.max_tokens}
    return request.extra | request.options | given(fields) | STREAMED


class GenerateWriter(ollama.ReplyWriter):
    """Writes a reply as Ollama's /api/generate does."""

    def _content(self, delta: Delta) -> Json:
        return {"response": delta.text} | ({"thinking": delta.reasoning} if delta.reasoning else {})


class CompletionWriter(openai.ReplyWriter):
    """Writes a reply as OpenAI's /v1/completions does."""

    chunk_name = "text_completion"

    def whole(self, reply: Delta, end: End) -> Json:
        return super().whole(reply, end) | {"object": self.chunk_name}

    def _choice(self, delta: Delta, end: End | None, key: str) -> Json:
        reasoning = {"reasoning": delta.reasoning} if delta.reasoning else {}
        return without(super()._choice(delta, end, key), key) | {"text": delta.text} | reasoning


class LlamaCppWriter:
    """Writes a reply as llama.cpp's /completion does. It has no place for reasoning, which keeps its tags."""

    media_type = "text/event-stream"

    def __init__(self, request: ChatRequest) -> None:
        self._model = request.model
        self._is_thinking = False
        self._is_opened = request.conversation.messages[-1].text.rstrip().endswith(OPEN)

    def whole(self, reply: Delta, end: End) -> Json:
        own = {"model": self._model, "stop_type": "limit" if end.reason == "length" else "eos"}
        counts = {"tokens_evaluated": end.prompt_tokens, "tokens_predicted": end.reply_tokens}
        return own | end.extra | counts | {"content": self._content(reply), "stop": True}

    def opening(self, prompt_tokens: int) -> str:
        return ""

    def part(self, part: Delta | End) -> str:
        event = self.whole(Delta(), part) if isinstance(part, End) else {"content": self._content(part), "stop": False}
        return f"data: {json.dumps(event)}\n\n"

    def failure(self, error: WindowseatError) -> str:
        return f"data: {json.dumps(openai.write_error(error))}\n\n"

    def _content(self, delta: Delta) -> str:
        opening = closing = ""
        if delta.reasoning and not self._is_thinking:
            opening = "" if self._is_opened else OPEN
            self._is_thinking = True
        if delta.text and self._is_thinking:
            closing = CLOSE
            self._is_thinking = False
        return opening + delta.reasoning + closing + delta.text
