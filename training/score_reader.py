"""Prints precision and recall of both readers on `test/`."""

from collections import defaultdict

import data
from fit_reader import embedding_with

from windowseat.memory.facts import SURE
from windowseat.settings import Settings
from windowseat.statements import Labels, Reader, Span
from windowseat.statements.statement import LIKELY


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


def outcomes_of(reader, vectors, part="test"):
    outcomes = defaultdict(lambda: defaultdict(list))

    def read(line):
        return reader.labelled([line.text], [Span(0, len(line.text))], vectors, line.by_user)[0]

    for line in data.lines(part):
        for label, score in list(zip(Labels._fields, read(line).labels, strict=True))[:-1]:
            outcomes[label][line.language].append((score >= LIKELY, line.has(label)))
    for chat in data.chats(part):
        said = [[], *(list(map(read, message)) for message in chat.messages), []]
        for at, message in enumerate(chat.messages, 1):
            for line, odds in zip(message, reader.worth(*said[at - 1 : at + 2], message[0].by_user), strict=True):
                outcomes["keep"][chat.language].append((odds >= 0, line.has("keep")))
    for language, relation, old, new in data.pairs(part):
        found = reader.relation(reader.read_one(old), reader.read_one(new))
        outcomes["replaces"][language].append((found.replaces >= SURE, relation == "replaces"))
        outcomes["same"][language].append((found.repeats >= LIKELY, relation == "same"))
    return outcomes


def texts_of(part):
    lines = [*data.lines(part), *(line for chat in data.chats(part) for line in chat.lines)]
    return [*(line.text for line in lines), *(text for pair in data.pairs(part) for text in pair[2:])]


if __name__ == "__main__":
    vectors = embedding_with(Settings.model_fields["embedder"].default)(texts_of("test"))
    table("The light reader", outcomes_of(Reader(), {}))
    table("The full reader", outcomes_of(Reader(lambda _: vectors), vectors))
