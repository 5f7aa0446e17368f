"""Each producer's records, as messages in OpenAI's form with a `time`. The forms are in docs/importing.md."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from windowseat.conversation import Json
from windowseat.wire.fields import expect, given, objects, optional

ROLE_FIELDS = ("role", "from", "sender")
TEXT_FIELDS = ("content", "text", "value", "message", "parts")
ROLE_NAMES = {"human": "user"} | dict.fromkeys(("gpt", "chatgpt", "bing", "bard", "model", "bot", "ai"), "assistant")
SHAREGPT_TOOL_TRAFFIC = ("function_call", "observation")
CLAUDE_ROOT = "00000000-0000-4000-8000-000000000000"  # the parent of a chat's first message
CLAUDE_PLACEHOLDER = "```\nThis block is not supported on your current device yet.\n```"  # in place of a tool's block
CHATGPT_MARK = re.compile("( ?)\ue200([^\ue200\ue201]*)\ue201|[\ue200-\ue206]")  # a citation, a link or a name
DETAILS = re.compile(r'<details type="(?:reasoning|tool_calls)".*?</details>\s*', re.DOTALL)


def from_chatgpt(conversation: Json) -> Iterator[Json]:
    """Only what the user saw: no tool traffic, reasoning or hidden context."""
    for node in _branch(conversation["mapping"], conversation.get("current_node"), "parent"):
        message = optional(node, "message", dict) or {}
        match message:
            case {"author": {"role": "user" | "assistant" as role}, "content": {"parts": list(parts)}}:
                is_hidden = (optional(message, "metadata", dict) or {}).get("is_visually_hidden_from_conversation")
                texts = [part.get("text") if isinstance(part, dict) else part for part in parts]  # spoken, or an image
                text = CHATGPT_MARK.sub(_as_shown, "\n".join(text for text in texts if text and isinstance(text, str)))
                if text.strip() and not is_hidden and message.get("recipient") in ("all", None):
                    yield {"role": role, "content": text, "time": message.get("create_time")}


def from_claude(conversation: Json) -> Iterator[Json]:
    """Only the words of the current branch. Older exports name no parents, and there each follows the one before."""
    tree: dict[str, Json] = {}
    for message, place in objects(conversation["chat_messages"], "chat_messages"):
        id, parent = str(message.get("uuid")), str(message.get("parent_message_uuid"))
        if parent not in tree and parent != CLAUDE_ROOT:
            parent = next(reversed(tree), CLAUDE_ROOT)
        if id in tree or not message.get("uuid"):
            id = place
        tree[id] = message | {"parent": parent}
    for message in _branch(tree, conversation.get("current_leaf_message_uuid"), "parent"):
        yield {"role": message.get("sender"), "content": _claude_text(message), "time": message.get("created_at")}


def from_open_webui(chat: Json) -> Iterator[Json]:
    history = optional(chat, "history", dict) or {}
    tree = history.get("messages")
    listed = optional(chat, "messages", list) or []
    for node in _branch(tree, history.get("currentId"), "parentId") if tree else listed:
        message = expect(node, dict, "A message")
        content = message.get("content")
        if isinstance(content, str):
            content = _without_details(content)
        content = content or _open_webui_output(message)
        yield {"role": message.get("role"), "content": content, "time": message.get("timestamp")}


def from_sillytavern(line: Json) -> Json | None:
    """`mes` is the swipe that was chosen. `is_system` marks what the user has hidden from the model."""
    role = "user" if line.get("is_user") else "assistant"
    speaker = {"character": line.get("name")} if role == "assistant" else {}
    message = {"role": role, "content": line["mes"], "time": line.get("send_date")} | speaker
    return None if line.get("is_system") else message


def with_speakers(messages: list[Json]) -> list[Json]:
    """In a group, each character's message opens with its name, as it does when SillyTavern sends it to a model."""
    if len({str(message["character"]) for message in messages if message.get("character")}) < 2:
        return messages
    return [
        message | {"content": f"{message['character']}: {message['content']}"}
        if message.get("character") and message["content"]
        else message
        for message in messages
    ]


def from_any(message: Json) -> Json | None:
    """A message whose speaker and text may stand under other names, as in ShareGPT's files."""
    role = next((message[field] for field in ROLE_FIELDS if message.get(field)), None)
    name = str(role).strip().lower()
    if name in SHAREGPT_TOOL_TRAFFIC:
        return None
    content = next((message[field] for field in TEXT_FIELDS if message.get(field) not in (None, "", [])), None)
    if isinstance(content, list):
        content = [_part(part) for part in content]
    elif type(content) in (int, float):  # a table's export writes the answer 42 so
        content = str(content)
    return message | given({"role": ROLE_NAMES.get(name, role), "content": content})


def _part(part: object) -> object:
    match part:
        case str(text) | {"type": "input_text" | "output_text", "text": str(text)}:
            return {"type": "text", "text": text}
        case {"text": str()} if isinstance(part, dict) and "type" not in part:
            return part | {"type": "thinking" if part.get("thought") else "text"}
    return part


def _as_shown(mark: re.Match[str]) -> str:
    """A name or a link's title was a part of the sentence. A citation or a widget was not."""
    match (mark[2] or "").split("\ue202"):
        case ["entity" | "url" | "link_title" | "video", shown, *_]:
            with suppress(ValueError, LookupError, TypeError, RecursionError):
                shown = str(json.loads(shown)[1]) if shown.startswith("[") else shown  # its kind, its name and more
            return mark[1] + shown
    return ""


def _open_webui_output(message: Json) -> str:
    """Version 0.10 left `content` empty, and kept a reply as the items of OpenAI's Responses."""
    items = (item for item, _ in objects(message.get("output"), "output") if item.get("type") == "message")
    parts = (part for item in items for part, _ in objects(item.get("content"), "output.content"))
    return "\n\n".join(filter(None, ((optional(part, "text", str) or "").strip() for part in parts)))


def _without_details(text: str) -> str:
    """The search ends at the last closing tag, or else each unclosed one would scan all that follows."""
    _, tag, tail = text.rpartition("</details>")
    end = len(text) - len(tail.lstrip())
    return DETAILS.sub("", text[:end]) + text[end:] if tag else text


def _claude_text(message: Json) -> str:
    """`text` has the reasoning folded in, so it counts only where the blocks hold nothing else."""
    blocks = [block for block, _ in objects(message.get("content"), "content")]
    said = [optional(block, "text", str) for block in blocks if "text" in block]  # typed or spoken
    texts = said if any(said) or len(said) < len(blocks) else [optional(message, "text", str)]
    return "\n\n".join(filter(None, ((text or "").replace(CLAUDE_PLACEHOLDER, "").strip() for text in texts)))


def _branch(nodes: Any, current: object, parent_field: str) -> list[Json]:
    """The path from the root to the current message, or to the last one where none is named."""
    left = dict(expect(nodes, dict, "Its tree of messages"))
    path = []
    id = current if isinstance(current, str) and current in left else next(reversed(left), None)
    while isinstance(id, str) and id in left:
        path.append(expect(left.pop(id), dict, "A node of its tree"))
        id = path[-1].get(parent_field)
    return path[::-1]
