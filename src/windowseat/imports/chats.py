"""Tells each record's format by its fields, and gathers lone messages into chats."""

from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TextIO

from windowseat.conversation import Conversation, Message, arrange
from windowseat.errors import InvalidRequest
from windowseat.imports.dates import time_of
from windowseat.imports.formats import (
    TEXT_FIELDS,
    from_any,
    from_chatgpt,
    from_claude,
    from_open_webui,
    from_sillytavern,
    with_speakers,
)
from windowseat.imports.own import Export, read_export
from windowseat.imports.records import Fault, ListEnd, Record, read_records
from windowseat.wire.fields import expect
from windowseat.wire.messages import read_message


@dataclass(frozen=True)
class Chat:
    """One imported conversation."""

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
                if message := from_sillytavern(line):
                    loose.append(Record(place, message))
            case Record(_, {"role": _} | {"content": _} | {"from": _} | {"sender": _}):
                loose.append(record)
            case ListEnd() | Record(_, {"chat_metadata": _} | {"user_name": _}):  # SillyTavern's first line
                yield from _chat(loose, None, is_role_play)
                loose = []
                is_role_play = False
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
        case {"chat_messages": _}:
            messages = from_claude(value)
        case {"chat": dict(chat)} | ({"history": dict()} as chat):
            messages = from_open_webui(chat)
        case {"messages": list(messages)} | list(messages):
            pass
        case {"conversations": list(messages)} | {"conversation": list(messages)} | {"items": list(messages)}:
            pass  # ShareGPT: its data sets, their kin, and the site's own form
        case _:
            raise InvalidRequest("It is neither a chat nor a message.")
    records = [Record(f"{place}, message {number}", message) for number, message in enumerate(messages, 1)]
    began = yield from _time(Record(place, value))
    yield from _chat(records, began, is_role_play=False)


def _chat(records: list[Record], began: float | None, is_role_play: bool) -> Iterator[Chat | Fault]:
    """A message without a readable date takes that of the one before it."""
    messages: list[Message] = []
    times: list[float | None] = []
    if is_role_play:
        named = with_speakers([record.value for record in records])
        records = [Record(record.place, value) for record, value in zip(records, named, strict=True)]
    for record in records:
        try:
            message = _message(record.value, len(messages))
        except InvalidRequest as error:
            yield Fault(record.place, str(error).replace(f"messages[{len(messages)}]", "message"))
            continue
        if message:
            time = yield from _time(record)
            times.append(time or (times[-1] if times else began))
            messages.append(message)
    if any(message.role != "system" for message in messages):
        conversation = arrange(messages)
        first = next(filter(None, times), None)
        dated = [times[message.sources[0]] if message.sources else None for message in conversation.messages]
        yield Chat(conversation, [time or first for time in dated], is_role_play)


def _message(value: object, at: int) -> Message | None:
    if not (fields := from_any(expect(value, dict, "It"))):
        return None
    message = read_message(fields, at)
    if not (message.text.strip() or message.calls or message.role == "system"):
        raise InvalidRequest(f"It has no text, under any of: {', '.join(TEXT_FIELDS)}.")
    return message


def _time(record: Record) -> Generator[Fault, None, float | None]:
    try:
        return time_of(record.value) if isinstance(record.value, dict) else None
    except InvalidRequest as error:
        yield Fault(record.place, str(error), is_skipped=False)
        return None
