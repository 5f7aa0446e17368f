"""What any format needs of a conversation that may have come in another."""

import base64
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from windowseat.conversation import Attachment, Call, ChatRequest, Message
from windowseat.errors import InvalidRequest

CALL_ID = re.compile(r"[\w-]{1,40}", re.ASCII)  # Anthropic limits the letters, and OpenAI the length
SIGNATURES = {b"\x89PNG": "png", b"GIF8": "gif", b"RIFF": "webp"}

# These change no reply, or have been read into the request's own fields.
QUIET = frozenset(
    "keep_alive stream_options metadata user store include prompt_cache_key safety_identifier client_metadata betas"
    " cache_control context_management response_format thinking output_config truncation raw suffix"
    " reasoning text".split()
)


def with_call_ids(messages: Sequence[Message]) -> Iterator[Message]:
    """Gives an id to each call that lacks a good one. It depends on the place alone, so the prefix holds still."""
    taken: set[str] = set()
    owed: dict[tuple[str, str], deque[Call]] = {}
    for message in messages:
        if message.calls:
            owed = defaultdict(deque)
            calls = []
            for call in message.calls:
                is_good = CALL_ID.fullmatch(call.id) and call.id not in taken
                calls.append(call if is_good else replace(call, id=f"call{len(taken):05}"))  # Mistral wants 9
                owed[call.id, call.name].append(calls[-1])
                taken.add(calls[-1].id)
            yield replace(message, calls=tuple(calls))
        elif answered := message.answers:
            yield replace(message, answers=owed[answered.id, answered.name].popleft())
        else:
            yield message


def blocks_say_the_same(message: Message, texts: Iterable[str], calls: int) -> bool:
    """Whether a reply can go back in the blocks that it came in. Fitting may have shortened it, or joined it."""
    is_same_text = "".join("".join(texts).split()) == "".join(message.text.split())
    return bool(message.blocks) and is_same_text and calls == len(message.calls)


def effort_of(request: ChatRequest) -> str | None:
    """In OpenAI's words. Anthropic's protocol has thinking off by default, so there nobody has asked for `none`."""
    if request.think is False and request.dialect != "anthropic":
        return "none"
    return request.think if isinstance(request.think, str) else None


def claudes_tool_fields(request: ChatRequest) -> list[str]:
    """What a tool has that only Claude can take."""
    has_examples = any(tool.get("input_examples") for tool in request.native_tools.values())
    return ["input_examples"] if has_examples else []


def audio_data(attachment: Attachment) -> str | None:
    match attachment.wire:
        case {"type": "input_audio", "input_audio": {"data": str(data)}}:
            return data
    return None


def image_url(attachment: Attachment, server: str) -> str:
    if attachment.kind != "image":
        raise InvalidRequest(f"{server} cannot read a content part of type {attachment.kind!r}. Send text or an image.")
    if attachment.source.startswith(("data:", "http://", "https://")):
        return attachment.source
    try:
        head = base64.b64decode(attachment.source[:8])[:4]
    except ValueError:
        raise InvalidRequest("An image is neither base64 nor a URL. Send the file's bytes in base64.") from None
    return f"data:image/{SIGNATURES.get(head, 'jpeg')};base64,{attachment.source}"
