"""Three ways to send a chat that is too long. Each turns a history into the messages that go to Ollama."""

import json
from contextlib import contextmanager
from functools import partial

import httpx2
import lab
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage, trim_messages

from windowseat import Windowseat
from windowseat.tokens.vocabulary import read_vocabulary

BARE, TRIM, OURS = NAMES = "Bare Ollama", "trim_messages", "Windowseat"
FRAME = 5  # tokens around each message in ChatML


class Model:
    def __init__(self, url, name, window, tools=None):
        self.url, self.name, self.window, self._tools = url, name, window, tools
        self.http = httpx2.Client(base_url=url, timeout=None)
        shown = self.http.post("/api/show", json={"model": name, "verbose": True}).json()
        vocabulary = read_vocabulary(shown["model_info"])
        self._count, self.ids = vocabulary.count, vocabulary.ids

    def body(self, messages, tokens):
        options = {"num_ctx": self.window, "num_predict": tokens, "temperature": 0}
        return {"model": self.name, "messages": messages, "tools": self._tools, "options": options}

    def answer(self, messages):
        return self._ask(self.body(messages, 32))["message"]["content"]

    def reads(self, messages):
        return self._ask(self.body(messages, 1) | {"_debug_render_only": True})["_debug_info"]["rendered_template"]

    def tokens(self, messages):
        return sum(
            self._count(message["content"] + json.dumps(message.get("tool_calls", ""))) + FRAME for message in messages
        )

    def overfull(self, messages):
        """A little more than the window holds. Ollama cuts it as it would the whole history, but minutes sooner."""
        system, *turns = messages
        while self.tokens(turns[20:]) > self.window * 1.1:
            del turns[:20]
        return [system, *turns]

    def trimmed(self, messages):
        """At its best: with the model's own tokenizer, the system prompt kept, and Windowseat's room for the reply."""

        def count(some):
            return self.tokens(messages[int(message.id)] for message in some)

        kinds = {"system": SystemMessage, "user": HumanMessage, "assistant": AIMessage}
        given = [
            kinds.get(m["role"], partial(ToolMessage, tool_call_id=""))("", id=str(at)) for at, m in enumerate(messages)
        ]
        room, start = (
            self.window * 4 // 5 - self._count(json.dumps(self._tools)),
            ("human", "ai")[: 1 + bool(self._tools)],
        )
        kept = trim_messages(given, max_tokens=room, token_counter=count, include_system=True, start_on=start)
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
