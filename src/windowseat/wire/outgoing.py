"""What any format needs of a conversation that may have come in another."""

import base64
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from windowseat.conversation import Attachment, Call, Message
from windowseat.errors import InvalidRequest

CALL_ID = re.compile(r"[\w-]{1,40}", re.ASCII)  # Anthropic limits the letters, and OpenAI the length
SIGNATURES = {b"\x89PNG": "png", b"GIF8": "gif", b"RIFF": "webp"}

# These change no reply, or have been read into the request's own fields.
QUIET = frozenset(
    "keep_alive stream_options metadata user store include prompt_cache_key safety_identifier client_metadata betas"
    " cache_control context_management response_format thinking output_config truncation raw suffix".split()
)


def with_call_ids(messages: Sequence[Message]) -> Iterator[Message]:
    """Gives an id to each call that lacks a good one. It depends on the place alone, so the front holds still."""
    taken: set[str] = set()
    owed: list[tuple[str, Call]] = []
    for message in messages:
        if message.calls:
            owed = []
            for call in message.calls:
                is_good = CALL_ID.fullmatch(call.id) and call.id not in taken
                owed.append((call.id, call if is_good else replace(call, id=f"call{len(taken):05}")))  # Mistral wants 9
                taken.add(owed[-1][1].id)
            yield replace(message, calls=tuple(call for _, call in owed))
        elif answered := message.answers:
            entry = next(entry for entry in owed if (entry[0], entry[1].name) == (answered.id, answered.name))
            owed.remove(entry)
            yield replace(message, answers=entry[1])
        else:
            yield message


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
