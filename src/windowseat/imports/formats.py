"""Each producer's records, as messages in OpenAI's form with a `time`. The forms are in docs/importing.md."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from windowseat.conversation import Json
from windowseat.errors import InvalidRequest
from windowseat.wire.fields import expect, optional

TIME_FIELDS = ("time", "timestamp", "created_at", "create_time")
HUMANIZED = re.compile(r"(\d{4})-(\d+)-(\d+) ?@(\d+)h ?(\d+)m ?(\d+)s")  # SillyTavern's, in UTC
LATEST_SECONDS = 1e11  # a larger number counts milliseconds
REASONING = re.compile(r'<details type="(?:reasoning|tool_calls)".*?</details>\s*', re.DOTALL)


def from_chatgpt(conversation: Json) -> Iterator[Json]:
    """Only what the user saw: no tool traffic, reasoning or hidden context."""
    for node in _branch(conversation["mapping"], conversation.get("current_node"), "parent"):
        match message := optional(node, "message", dict) or {}:
            case {"author": {"role": "user" | "assistant" as role}, "content": {"parts": list(parts)}}:
                is_hidden = (optional(message, "metadata", dict) or {}).get("is_visually_hidden_from_conversation")
                texts = [part.get("text") if isinstance(part, dict) else part for part in parts]  # spoken, or an image
                text = "\n".join(text for text in texts if text and isinstance(text, str))
                if text and not is_hidden and message.get("recipient") in ("all", None):
                    yield {"role": role, "content": text, "time": message.get("create_time")}


def from_open_webui(chat: Json) -> Iterator[Json]:
    history = optional(chat, "history", dict) or {}
    tree, listed = history.get("messages"), optional(chat, "messages", list) or []
    for node in _branch(tree, history.get("currentId"), "parentId") if tree else listed:
        message = expect(node, dict, "A message")
        content = REASONING.sub("", text) if isinstance(text := message.get("content"), str) else text
        yield {"role": message.get("role"), "content": content, "time": message.get("timestamp")}


def from_sillytavern(line: Json) -> Json | None:
    """`mes` is the swipe that was chosen. `is_system` marks what the user has hidden from the model."""
    role = "user" if line.get("is_user") else "assistant"
    return None if line.get("is_system") else {"role": role, "content": line["mes"], "time": line.get("send_date")}


def time_of(holder: Json) -> float | None:
    given = next((holder[field] for field in TIME_FIELDS if holder.get(field)), None)
    if given is None:
        return None
    with suppress(ValueError, TypeError, OverflowError, OSError):
        return datetime.fromtimestamp(_seconds(given), UTC).timestamp()
    raise InvalidRequest(f"Its date, {str(given)[:40]!r}, is neither ISO 8601 nor Unix time.")


def _seconds(given: Any) -> float:
    with suppress(ValueError):
        return float(given) / (1000 if float(given) > LATEST_SECONDS else 1)
    if parts := HUMANIZED.match(given):
        return datetime.strptime(" ".join(parts.groups()), "%Y %m %d %H %M %S").replace(tzinfo=UTC).timestamp()
    with suppress(ValueError):
        return datetime.strptime(given, "%B %d, %Y %I:%M%p").timestamp()
    return datetime.fromisoformat(given.strip()).timestamp()


def _branch(nodes: Any, current: object, parent_field: str) -> list[Json]:
    """The path from the root to the current message, or to the last one where none is named."""
    left, path = dict(expect(nodes, dict, "Its tree of messages")), []
    id = current if isinstance(current, str) and current in left else next(reversed(left), None)
    while isinstance(id, str) and id in left:
        path.append(expect(left.pop(id), dict, "A node of its tree"))
        id = path[-1].get(parent_field)
    return path[::-1]
