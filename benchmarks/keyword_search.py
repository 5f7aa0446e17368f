"""Trimming plus keyword search: `trim_messages`, with room left for the best BM25 matches among what it dropped."""

import json
import re
import sqlite3

FOUND_TOKENS = 700  # about what Windowseat recalls for a question in these benchmarks
PASSAGE_CHARACTERS = 400
STOP_WORDS = set(
    "a about an and are as at be but by can did do does for from had has have how i in is it me my of on or s that the "
    "this to was we were what when where which who why with you your".split()
)


class KeywordSearch:
    """For one chat. Its index is SQLite's full-text search, with Porter's stemmer, and grows as messages drop out."""

    def __init__(self, model):
        self._model = model
        self._indexed = 1  # the system prompt is never dropped
        self._index = sqlite3.connect(":memory:")
        self._index.execute("CREATE VIRTUAL TABLE passages USING fts5(text, at UNINDEXED, tokenize = porter)")

    def fit(self, messages):
        """The matches stand before the user's latest message, which stays even in an agent's long run."""
        model = self._model
        if model.tokens(messages) <= model.room:
            return messages
        latest = max(at for at, message in enumerate(messages) if message["role"] == "user")
        asked = messages[latest]
        is_in_run = latest < len(messages) - 1
        spare = FOUND_TOKENS + (model.tokens([asked]) if is_in_run else 0)
        system, *kept = model.trimmed(messages, model.room - spare)
        first_kept = len(messages) - len(kept)
        self._add(messages, first_kept)
        found = self._best(f"{asked['content']} {messages[-1]['content']}", messages, first_kept)
        if found:
            asked = asked | {"content": f"From earlier in this chat:\n{found}\n{asked['content']}"}
        return [system, *messages[first_kept:latest], asked, *messages[max(first_kept, latest + 1) :]]

    def _add(self, messages, end):
        rows = ((text, at) for at in range(self._indexed, end) for text in passages(messages[at]))
        self._index.executemany("INSERT INTO passages VALUES (?, ?)", rows)
        self._indexed = max(self._indexed, end)

    def _best(self, query, messages, end):
        """A line for each match that has room. The best comes first, since small models answer from there."""
        words = sorted(set(re.findall(r"[^\W_]+", query.lower())) - STOP_WORDS)
        if not words:
            return ""
        matches = self._index.execute(
            "SELECT text, at FROM passages WHERE passages MATCH ? AND at < ? ORDER BY bm25(passages) LIMIT 100",
            (" OR ".join(f'"{word}"' for word in words), end),
        )
        found, room = "", FOUND_TOKENS
        for line in dict.fromkeys(f"{messages[at]['role']}: {text}\n" for text, at in matches):
            tokens = self._model.count(line)
            if tokens <= room:
                found += line
                room -= tokens
        return found


def passages(message):
    """A message and its calls in runs of lines or sentences, so that one long match cannot take all the room."""
    calls = (json.dumps(call["function"]) for call in message.get("tool_calls", []))
    passage = ""
    for piece in re.split(r"(?<=\n)|(?<=[.!?] )", "\n".join([message["content"], *calls])):
        if passage and len(passage + piece) > PASSAGE_CHARACTERS:
            yield passage.strip()
            passage = ""
        passage += piece
    yield passage.strip()
