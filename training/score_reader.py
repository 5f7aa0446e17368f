"""Prints precision and recall of both readers on `test/`."""

from collections import defaultdict

import data
from fit_reader import embedding_with

from windowseat.conversation import Conversation, Message
from windowseat.memory import claims
from windowseat.memory.facts import SURE
from windowseat.notes import NoteContext, NoteExtractor
from windowseat.settings import Settings
from windowseat.statements import Labels, Reader, Span, split
from windowseat.statements.statement import LIKELY, plain


def figures(outcomes):
    """Of pairs: whether it was found, and whether it is so."""
    right = sum(found and is_so for found, is_so in outcomes)
    found, are_so = map(sum, zip(*outcomes, strict=True))
    return f"{right / max(found, 1):.2f}/{right / are_so:.2f}" if are_so else "-"


def table(title, outcomes):
    languages = sorted({language for by_language in outcomes.values() for language in by_language})
    print(f"\n{title}: precision/recall\n{'':10}", *(f"{name:9}" for name in ("all", *languages)))
    for label, by_language in outcomes.items():
        groups = [[o for some in by_language.values() for o in some], *(by_language[name] for name in languages)]
        print(f"{label:10}", *(f"{figures(some) if some else '-':9}" for some in groups))


def said_in(message):
    return " ".join(line.text for line in message)


def notes_on(chat, reader):
    messages = [
        Message.of("user" if message[0].by_user else "assistant", said_in(message)) for message in chat.messages
    ]
    return NoteExtractor(reader).extract(Conversation(None, (*messages, Message("user"))), len(messages), NoteContext())


def outcomes_of(reader, vectors, part="test"):
    outcomes = defaultdict(lambda: defaultdict(list))
    needed = {"standing": claims.LASTING, "remember": claims.SURE, "fact": claims.LASTING if vectors else LIKELY}

    def read(line):
        return reader.labelled([line.text], [Span(0, len(line.text))], vectors, line.by_user)[0]

    for line in data.lines(part):
        for label, score in list(zip(Labels._fields, read(line).labels, strict=True))[:-1]:
            outcomes[label][line.language].append((score >= needed.get(label, LIKELY), line.has(label)))
    for chat in data.chats(part):
        said = [[], *(list(map(read, message)) for message in chat.messages), []]
        for at, message in enumerate(chat.messages, 1):
            for line, odds in zip(message, reader.worth(*said[at - 1 : at + 2], message[0].by_user), strict=True):
                outcomes["keep"][chat.language].append((odds >= 0, line.has("keep")))
        ended = {number for line in chat.lines for number in line.ends}
        notes = notes_on(chat, reader)
        retired = " ".join(note.text for note in notes.retired)
        events = [note.text.strip("*") for note in notes.notes if note.kind == "event"]
        for line in (line for line in chat.lines if line.has("story")):
            is_noted = any(line.text.strip("*")[:30] in event for event in events)
            outcomes["plot"][chat.language].append((is_noted, line.has("event")))
        for line in (line for line in chat.lines if line.has("keep")):
            outcomes["retired"][chat.language].append((line.text.rstrip(".") in retired, bool(ended & line.labels)))
    for language, relation, old, new in data.pairs(part):
        found = reader.relation(reader.read_one(old), reader.read_one(new))
        outcomes["replaces"][language].append((found.replaces >= SURE, relation == "replaces"))
        outcomes["same"][language].append((found.repeats >= LIKELY, relation == "same"))
    return outcomes


def texts_of(part):
    lines = [*data.lines(part), *(line for chat in data.chats(part) for line in chat.lines)]
    said = [said_in(message) for chat in data.chats(part) for message in chat.messages]
    statements = [plain(text, span) for text in said for span in split(text)]
    return [*statements, *(line.text for line in lines), *(text for pair in data.pairs(part) for text in pair[2:])]


if __name__ == "__main__":
    vectors = embedding_with(Settings.model_fields["embedder"].default)(texts_of("test"))
    table("The light reader", outcomes_of(Reader(), {}))
    table("The full reader", outcomes_of(Reader(lambda _: vectors), vectors))
