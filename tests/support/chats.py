"""Builders for chats and tools."""

import json

from support.real_ollama import MODEL

PERSONA = {"role": "system", "content": "You are Bosun, the assistant of a small boatyard."}


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def system(text):
    return {"role": "system", "content": text}


def small_talk(turns, start=0):
    weather = ["grey", "bright", "windy", "still", "damp"]
    return [
        message
        for n in range(start, start + turns)
        for message in (
            user(f"How does the water look on day {n}, would you say?"),
            assistant(f"It looks {weather[n % 5]} out there, and the gulls seem content with it."),
        )
    ]


def tool(name, description="Looks something up.", /, **properties):
    properties = properties or {"query": {"type": "string", "description": "What to look for, in a few plain words."}}
    parameters = {"type": "object", "properties": properties}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


def step(result, call_id="c1", name="lookup", **arguments):
    call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call_id, "content": result},
    ]


def text_of(messages):
    contents = (message.get("content") or "" for message in messages)
    return "\n".join(c if isinstance(c, str) else "".join(part.get("text", "") for part in c) for c in contents)


def texts(memories):
    return [memory["text"] for memory in memories]


def on_disk(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def say(seat, line, who="ana", **ask):
    return seat.chat(MODEL, [user(line)], user=who, **ask)
