"""One chat, as each program exports it. Each holds a branch or a line that the user has discarded."""

import json

WHEN = 1718000000  # 2024-06-10
LINES = [("user", "I live in Busan. 여분 열쇠는 화분 밑에 있어."), ("assistant", "Under the flowerpot, then.")]
DISCARDED = "A discarded reply."


def chatgpt(lines=LINES, when=WHEN):
    def node(parent, role, text, **fields):
        content = {"content_type": "multimodal_text", "parts": [{"content_type": "image_asset_pointer"}, text]}
        message = {"author": {"role": role}, "create_time": when, "content": content, "recipient": "all"} | fields
        return {"parent": parent, "message": message}

    mapping = {"root": {"parent": None, "message": None}}
    mapping["n-1"] = node("root", "user", DISCARDED, metadata={"is_visually_hidden_from_conversation": True})
    mapping |= {f"n{at}": node(f"n{at - 1}", *line) for at, line in enumerate(lines)}
    mapping["other"] = node("n0", "assistant", DISCARDED)
    return {"title": "Keys", "create_time": when, "mapping": mapping, "current_node": f"n{len(lines) - 1}"}


def claude():
    def message(id, parent, sender, *blocks):
        flat = "".join(block.get("text") or block.get("thinking", "") for block in blocks)
        fields = {"uuid": id, "parent_message_uuid": parent, "sender": sender, "text": flat, "content": list(blocks)}
        return fields | {"created_at": "2024-06-10T06:13:20.000000Z", "attachments": [], "files": []}

    asked, answered, other = ({"type": "text", "text": text} for text in (*dict(LINES).values(), DISCARDED))
    work = [{"type": "thinking", "thinking": DISCARDED}, {"type": "tool_result", "content": [other]}]
    messages = [
        message("a", "00000000-0000-4000-8000-000000000000", "human", asked),
        message("b", "a", "assistant", other),
        message("c", "a", "assistant", *work, answered),
    ]
    return {"uuid": "k", "name": "Keys", "created_at": "2024-06-10T06:13:20.000000Z", "chat_messages": messages}


def sharegpt():
    (_, asked), (_, answered) = LINES
    lines = {"system": DISCARDED, "human": asked, "function_call": DISCARDED, "observation": DISCARDED, "gpt": answered}
    return {"id": "k", "time": WHEN, "conversations": [{"from": who, "value": text} for who, text in lines.items()]}


def open_webui():
    (_, asked), (_, answered) = LINES
    thought = f'<details type="reasoning" done="true">\n{DISCARDED}\n</details>\n'
    messages = {
        "a": {"parentId": None, "role": "user", "content": asked, "timestamp": WHEN},
        "b": {"parentId": "a", "role": "assistant", "content": thought + answered, "timestamp": WHEN},
        "c": {"parentId": "a", "role": "assistant", "content": DISCARDED, "timestamp": WHEN},
    }
    return {"chat": {"title": "Keys", "history": {"messages": messages, "currentId": "b"}}, "created_at": WHEN}


def sillytavern(date="2024-6-10 @06h 13m 20s 0ms"):
    said = [{"is_user": role == "user", "send_date": date, "mes": text, "swipes": [DISCARDED]} for role, text in LINES]
    hidden = {"is_user": False, "is_system": True, "send_date": date, "mes": DISCARDED}
    return [{"user_name": "You", "character_name": "Mira", "chat_metadata": {}}, *said, hidden]


def plain():
    return [{"role": role, "content": text, "time": "2024-06-10T06:13:20Z"} for role, text in LINES]


def as_lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
