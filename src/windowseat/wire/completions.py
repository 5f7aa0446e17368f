"""Ollama's /api/generate and OpenAI's /v1/completions. Each has one prompt, which is read as a lone message."""

from windowseat.conversation import ChatRequest, Delta, End, Json, Prompt
from windowseat.errors import InvalidRequest
from windowseat.wire import ollama, openai
from windowseat.wire.fields import expect, given, optional, refuse_any, without
from windowseat.wire.openai_out import STREAMED


def read_generate(body: Json) -> ChatRequest:
    optional(body, "suffix", str)
    optional(body, "context", list)
    system = [{"role": "system", "content": text} for text in [optional(body, "system", str)] if text]
    prompt = {"role": "user", "content": optional(body, "prompt", str), "images": body.get("images")}
    return ollama.read_request(without(body, "system", "prompt", "images") | {"messages": [*system, prompt]})


def only_loads(body: Json) -> bool:
    return not body.get("prompt") and not body.get("images")


def read_completion(body: Json) -> ChatRequest:
    refuse_any(body, "echo", "logprobs", remedy="Leave it out, or use /v1/chat/completions.")
    optional(body, "suffix", str)
    match body.get("prompt"):
        case [str(prompt)]:
            pass
        case list():
            raise InvalidRequest("prompt must be one string, not a batch or token ids. Send a request for each.")
        case other:
            prompt = expect(other, str, "prompt")
    return openai.read_request(without(body, "prompt") | {"messages": [{"role": "user", "content": prompt}]})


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
