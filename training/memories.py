"""Takes a life through memory as the product does, with no server and no disk."""

from datetime import datetime, timedelta
from types import SimpleNamespace

from windowseat.conversation import Message, arrange
from windowseat.memory import ChatInfo, embedding, learning
from windowseat.memory.state import ScopeState
from windowseat.settings import Policy
from windowseat.store import Location, Scope, Store

FIRST_DAY = datetime(2030, 1, 1, 12)


class Remembered:
    """One person's memory. `embed` is None for the light reader."""

    def __init__(self, embed, policy=None):
        self.embed, self.now = embed, FIRST_DAY.timestamp()
        embedder = SimpleNamespace(name="encoder", suits_reader=bool(embed))
        self.state = ScopeState(Scope("someone"), policy or Policy(), Store(None), embedder, lambda: self.now)
        self.places = {}  # of each line

    def live(self, life):
        """Each chat arrives whole, and is read before the next."""
        for number, chat in enumerate(life.chats):
            self.now = (FIRST_DAY + timedelta(days=chat.day, seconds=number)).timestamp()
            said = [("system", chat.system.text)] if chat.system else []
            said += (
                ("user" if lines[0].by_user else "assistant", text)
                for lines, text in zip(chat.messages, chat.texts, strict=True)
            )
            links = self.hear(said, chat.has_schema)
            for lines, link in zip(chat.messages, links[1:] if chat.system else links, strict=True):
                self.places |= {line: Location(link, *line.span[:2]) for line in lines if link}
        return self

    def hear(self, said, has_schema=False):
        """Takes roles and texts. Returns the link of each, or None where it was joined to its neighbour."""
        messages = [Message(role, Message.of(role, text).parts, sources=(at,)) for at, (role, text) in enumerate(said)]
        conversation, chat = arrange(messages), ChatInfo(has_schema=has_schema)
        links = self.state.take_in(conversation, chat)
        self.state.unanswered.clear()
        self.embed_all()
        learning.record(self.state, conversation, chat, self.state.generation)
        by_source = {message.sources: link for message, link in zip(conversation.messages, links, strict=True)}
        return [by_source.get((at,)) for at in range(len(said))]

    def embed_all(self):
        while self.embed and (batch := embedding.waiting(self.state)):
            embedding.attach(self.state, batch, self.embed(list(batch.values())))

    def item_of(self, line):
        at = self.places.get(line)
        items = self.state.log.of_message(at.link) if at else ()
        return next((item for item in items if item.kind != "statement" and item.location.overlaps(at)), None)
