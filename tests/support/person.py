"""A user of a library that has the default encoder."""

import sqlite3
from contextlib import closing

from support.chats import assistant, texts, user
from support.processes import eventually
from support.real_ollama import MODEL
from windowseat.settings import Settings

ENCODER = Settings.model_fields["embedder"].default
UNREAD = """SELECT count(*) FROM messages JOIN scopes ON scopes.id = messages.scope
    WHERE scopes.user = ? AND role = 'user' AND text != '' AND reader < 2"""


class Person:
    """Says each message in a chat of its own, and waits until the full reader has read it."""

    def __init__(self, seat, folder, prompter, name):
        self.seat, self.folder, self.prompter, self.name, self.memory = seat, folder, prompter, name, seat.memory(name)
        self.flags = ["--user", name, "--data-dir", folder]

    def says(self, *lines, reply="Aye."):
        """Gives the pins and the facts. A line may also be a whole chat."""
        self.prompter.script = [0.03, reply]
        for line in lines:
            self.report = self.seat.chat(MODEL, [user(line)] if isinstance(line, str) else line, user=self.name).report
            eventually(self._is_read)
        return texts(self.memory.pins() + self.memory.facts())

    def talks(self, *turns):
        """One chat, in which the user's words and the replies take turns."""
        chat = [(user, assistant)[at % 2](text) for at, text in enumerate(turns)]
        for at in range(0, len(chat), 2):
            known = self.says(chat[: at + 1], reply=[*turns, "Aye."][at + 1])
        return known

    def sees(self, line):
        """The prompt of a new chat, which is not stored."""
        return "\n".join(m["content"] for m in self.seat.fit(MODEL, [user(line)], user=self.name).messages)

    def _is_read(self):
        with closing(sqlite3.connect(self.folder / "memory.sqlite")) as database:
            return database.execute(UNREAD, [self.name]).fetchone() == (0,)
