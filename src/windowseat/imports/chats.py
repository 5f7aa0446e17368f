"""Tells each record's format by its fields, and gathers lone messages into chats."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TextIO

from windowseat.conversation import Conversation, Message, arrange
from windowseat.errors import InvalidRequest
from windowseat.imports.formats import from_chatgpt, from_open_webui, from_sillytavern, time_of
from windowseat.imports.own import Export, read_export
from windowseat.imports.records import Fault, ListEnd, Record, read_records
from windowseat.wire.fields import expect
from windowseat.wire.messages import read_message


@dataclass(frozen=True)
class Chat:
    conversation: Conversation
    times: list[float | None]  # one for each of its messages
    is_role_play: bool


def read_chats(file: TextIO) -> Iterator[Chat | Export | Fault]:
    loose: list[Record] = []
    is_role_play = False
    for record in read_records(file):
        match record:
            case Fault():
                yield record
            case Record(place, {"mes": _} as line):
                is_role_play = True
                loose += [Record(place, message) for message in [from_sillytavern(line)] if message]
            case Record(_, {"role": _} | {"content": _}):
                loose.append(record)
            case ListEnd() | Record(_, {"chat_metadata": _} | {"user_name": _}):  # SillyTavern's first line
                yield from _chat(loose, None, is_role_play)
                loose, is_role_play = [], False
            case Record(place, value):
                try:
                    yield from _whole(place, value)
                except InvalidRequest as error:
                    yield Fault(place, str(error))
    yield from _chat(loose, None, is_role_play)


def _whole(place: str, value: Any) -> Iterator[Chat | Export | Fault]:
    messages: Iterable[object]
    match value:
        case {"scopes": _, "version": _}:
            yield read_export(value)
            return
        case {"mapping": _}:
            messages = from_chatgpt(value)
        case {"chat": dict(chat)} | ({"history": dict()} as chat):
            messages = from_open_webui(chat)
        case {"messages": list(messages)} | list(messages):
            pass
        case _:
            raise InvalidRequest("It is neither a chat nor a message.")
    records = [Record(f"{place}, message {number}", message) for number, message in enumerate(messages, 1)]
    yield from _chat(records, time_of(value) if isinstance(value, dict) else None, is_role_play=False)


def _chat(records: list[Record], began: float | None, is_role_play: bool) -> Iterator[Chat | Fault]:
    """A message without a date takes that of the one before it."""
    messages: list[Message] = []
    times: list[float | None] = []
    for record in records:
        try:
            message = read_message(expect(record.value, dict, "It"), len(messages))
            times.append(time_of(record.value) or (times[-1] if times else began))
            messages.append(message)
        except InvalidRequest as error:
            yield Fault(record.place, str(error).replace(f"messages[{len(messages)}]", "message"))
    if any(message.role != "system" for message in messages):
        conversation, first = arrange(messages), next(filter(None, times), None)
        dated = [times[message.sources[0]] if message.sources else None for message in conversation.messages]
        yield Chat(conversation, [time or first for time in dated], is_role_play)
