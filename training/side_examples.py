"""Makes requests out of the lines in `side_requests/`, which its README describes."""

import random
import re
from pathlib import Path

from windowseat.wire.ollama import read_request

HERE = Path(__file__).parent
TURN_FORMS = (
    ("USER: {}", "ASSISTANT: {}"),
    ("User: {}", "Assistant: {}"),
    ("Human: {}", "AI: {}"),
    ("[User]: {}\n", "[Assistant]: {}\n"),
    ("# USER\n{}", "# ASSISTANT\n{}"),
    ("<user>{}</user>", "<assistant>{}</assistant>"),
)
HUNKS = (
    "-    retries = 3\n+    retries = 5",
    "diff --git a/a.py b/a.py\n--- a/a.py\n+++ b/a.py\n@@ -4,2 +4,2 @@\n def total():\n-  pass\n+  return 0",
    "--- a/notes.md\n+++ b/notes.md\n@@ -1 +1,2 @@\n # Notes\n+Run make first.",
)


def rows(pattern):
    """Each as its kind, its place and its text, and for a system prompt maybe the user's message."""
    paths = sorted((HERE / "side_requests").glob(pattern))
    return [row.replace("\\n", "\n").split("\t") for path in paths for row in path.read_text("utf-8").splitlines()]


class Examples:
    """Fills the lines' gaps with what users and assistants say in the chats of `part`."""

    def __init__(self, part):
        paths = sorted((HERE / part / "chats").glob("*.tsv"))
        lines = [row.split("\t") for path in paths for row in path.read_text("utf-8").splitlines() if row]
        self.systems, self.said, self.replies = ([text for role, _, text in lines if role == who] for who in "SUA")
        self._random = random.Random(0)

    def ordinary(self):
        """The chats' own system prompts and messages, each with its place."""
        yield from (("system", text) for text in self.systems)
        yield from ((place, text) for text in self.said for place in ("lone", "later"))

    def messages(self, place, text, message="{said}"):
        history = [("user", "{said}"), ("assistant", "{text}")]
        messages = {
            "lone": [("user", text)],
            "system": [("system", text), ("user", message)],
            "later": [*history, ("user", text)],
            "aside": [*history, ("system", text)],
        }[place]
        return [{"role": role, "content": re.sub(r"\{(said|text|chat|diff)\}", self._gap, t)} for role, t in messages]

    def request(self, *line):
        return read_request({"model": "any", "messages": self.messages(*line)})

    def _gap(self, found):
        pick = self._random.choice
        if found[1] == "chat":
            asks, answers = pick(TURN_FORMS)
            turn = f"{asks}\n{answers}"
            return "\n".join(turn.format(pick(self.said), pick(self.replies)) for _ in range(pick((1, 3))))
        if found[1] == "text":
            return " ".join(self._random.sample(self.replies, pick((2, 4, 8))))
        return pick(self.said if found[1] == "said" else HUNKS)
