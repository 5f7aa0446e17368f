"""Reads a saved chat: a list of messages, JSON Lines of them, or a request body."""

import json
import re
import sys
from pathlib import Path
from typing import Any

from windowseat.conversation import Json
from windowseat.errors import InvalidRequest

NOT_BLANK = re.compile(r"\S")
FORMS = "Give a JSON list of messages, one message a line, or a request body."


def read_chat_file(file: str) -> Json:
    """The file as a request body."""
    name = "Standard input" if file == "-" else file
    try:
        raw = sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
        values = _values(raw.decode(json.detect_encoding(raw)))
    except OSError as error:
        raise InvalidRequest(f"Cannot read {name}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InvalidRequest(f"{name} is not Unicode text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise InvalidRequest(f"{name} is not valid JSON: {error}. {FORMS}") from None
    match values:
        case []:
            raise InvalidRequest(f"{name} is empty. {FORMS}")
        case [list(messages)]:
            return {"messages": messages}
        case [{"messages": _} as body]:
            return dict(body)
        case [{"messages": _} | list(), *_]:
            raise InvalidRequest(f"{name} holds {len(values)} chats. Give one at a time.")
        case [dict(lone)] if "role" not in lone:
            raise InvalidRequest(f'{name} has no "messages". {FORMS}')
    return {"messages": values}


def _values(text: str) -> list[Any]:
    values = []
    end = 0
    while start := NOT_BLANK.search(text, end):
        value, end = json.JSONDecoder().raw_decode(text, start.start())
        values.append(value)
    return values
