"""Four ways to send a chat that is too long. Each turns a history into the messages that go to Ollama."""

import hashlib
import json
from contextlib import contextmanager
from functools import partial

import httpx2
import lab
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage, trim_messages

from support.processes import CACHE
from windowseat import Windowseat
from windowseat.tokens.vocabulary import read_vocabulary

BARE, TRIM, SEARCH, OURS = NAMES = "Bare Ollama", "trim_messages", "Trimming plus keyword search", "Windowseat"
ANSWER_TOKENS = 32
FRAME = 5  # tokens around each message in ChatML


class Model:
    def __init__(self, url, name, window, tools=None):
        self.url, self.name, self.window, self.tools = url, name, window, tools
        self.http = httpx2.Client(base_url=url, timeout=None)
        shown = self.http.post("/api/show", json={"model": name, "verbose": True}).json()
        self._build = self.http.get("/api/version").text + shown["modified_at"]
        vocabulary = read_vocabulary(shown["model_info"])
        self.count, self.ids = vocabulary.count, vocabulary.ids
        self.room = window * 4 // 5 - self.count(json.dumps(tools))  # Windowseat leaves as much for the reply

    def body(self, messages, tokens):
        options = {"num_ctx": self.window, "num_predict": tokens, "temperature": 0}
        return {"model": self.name, "messages": messages, "tools": self.tools, "options": options}

    def answer(self, messages):
        """The model answers greedily, so an answer is kept on disk, and serves when the very same is asked again."""
        body = self.body(messages, ANSWER_TOKENS)
        kept = CACHE / "answers" / hashlib.sha256(json.dumps([self._build, body]).encode()).hexdigest()
        if not kept.exists():
            text = self._ask(body)["message"]["content"]
            kept.parent.mkdir(exist_ok=True)
            kept.write_text(text, "utf-8")
        return kept.read_text("utf-8")

    def reads(self, messages):
        return self._ask(self.body(messages, 1) | {"_debug_render_only": True})["_debug_info"]["rendered_template"]

    def tokens(self, messages):
        return sum(
            self.count(message["content"] + json.dumps(message.get("tool_calls", ""))) + FRAME for message in messages
        )

    def overfull(self, messages):
        """A little more than the window holds. Ollama cuts it as it would the whole history, but minutes sooner."""
        system, *turns = messages
        while self.tokens(turns[20:]) > self.window * 1.1:
            del turns[:20]
        return [system, *turns]

    def trimmed(self, messages, room=None):
        """At its best: with the model's own tokenizer, and the system prompt kept."""

        def count(some):
            return self.tokens(messages[int(message.id)] for message in some)

        kinds = {"system": SystemMessage, "user": HumanMessage, "assistant": AIMessage}
        given = [
            kinds.get(m["role"], partial(ToolMessage, tool_call_id=""))("", id=str(at)) for at, m in enumerate(messages)
        ]
        start = ("human", "ai") if self.tools else "human"
        kept = trim_messages(
            given, max_tokens=room or self.room, token_counter=count, include_system=True, start_on=start
        )
        return [messages[int(message.id)] for message in kept]

    def _ask(self, body):
        return self.http.post("/api/chat", json=body | {"stream": False}).raise_for_status().json()


@contextmanager
def seats(model, stories):
    """Gives a function that opens a seat at any window. Each story is stored and embedded, as its number's."""
    with lab.folder() as data:

        def open_seat(window):
            return Windowseat(model.url, data_dir=data, window=window, warm_up=False)

        with open_seat(model.window) as seat:
            for number, story in enumerate(stories):
                seat.observe(seat.fit(model.name, story.messages[:-1], user=str(number)).id, story.messages[-1])
            lab.await_vectors(data)

        @contextmanager
        def loaded(window):
            with open_seat(window) as seat:
                lab.await_encoder(seat, model.name)
                yield seat

        yield loaded
