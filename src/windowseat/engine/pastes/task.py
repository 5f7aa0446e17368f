"""Finds the request that needs all of a long text: beside the text, in a later message, or in the system prompt."""

import asyncio
import re
from collections import Counter
from dataclasses import dataclass, replace

from windowseat.conversation import Conversation, Message, Text
from windowseat.engine.pastes.wording import Wording, read_wording
from windowseat.fitting.excerpt import OWN_WORDS, ends
from windowseat.language.elements import after_elements
from windowseat.language.words import terms, terms_in_order
from windowseat.recall.embedder import Embedder

RARE = 10  # times in the text, at most
ALL_FOUND = 6.0  # the factor for a question on a part, if all of its words are rare words of the text
SURE = 0.8  # the chance that outweighs a question at the other end, since a heading may look like a request
NEAR = 3  # turns after a paste, in which "it" may mean the paste
SHORT_REPLY = 300  # characters. After a longer one, "translate it" means the reply.
OWN_MATERIAL = re.compile(r'[:：\n]\s*\S.{20}|["“„«「].{8}')


@dataclass(frozen=True)
class Task:
    """A request that needs all of a text."""

    request: str
    text: str
    is_for_each_part: bool  # as a translation is. A summary is one answer.


async def task_for(conversation: Conversation, at: int, embedder: Embedder) -> Task | None:
    """None if a part of the message at `at` will do."""
    if at != conversation.turns[-1]:
        return await _follow_up(conversation, at, embedder)
    text = _text(conversation.messages[at])
    said = _said_last(conversation.messages[at])
    if len(said) <= OWN_WORDS:  # it came with documents, or after a paste that went unanswered
        requests = [await read_wording(said, embedder)]
    else:
        requests = await _requests_at_the_ends(said, embedder)
    if not requests and conversation.system and len(conversation.system.text) <= OWN_WORDS:
        requests = [await read_wording(conversation.system.text, embedder)]
    return await asyncio.to_thread(_task, requests, text)


async def _follow_up(conversation: Conversation, at: int, embedder: Embedder) -> Task | None:
    said = _said_last(conversation.messages[-1])
    if len(said) > OWN_WORDS or OWN_MATERIAL.search(said):
        return None
    request = await read_wording(said, embedder)
    is_near = at in conversation.turns[-NEAR - 1 :]
    means_reply = request.is_for_each_part and len(conversation.messages[-2].text) > SHORT_REPLY
    if not (request.needs_all and (request.names_text or (is_near and not means_reply))):
        return None
    text = _text(conversation.messages[at])
    for earlier in await _requests_at_the_ends(text, embedder):
        text = _without(text, earlier.text)
    return await asyncio.to_thread(_task, [request], text)


async def _requests_at_the_ends(text: str, embedder: Embedder) -> list[Wording]:
    """Of each end's sentence, line and paragraph, the one that is most surely a request speaks for all."""
    requests = []
    for spans in ends(text):
        wordings = [await read_wording(text[start:stop], embedder) for start, stop in dict.fromkeys(spans)]
        if asking := [wording for wording in wordings if wording.is_request]:
            surest = min(asking, key=lambda wording: wording.chance("-"))
            requests.append(replace(surest, text=max((wording.text for wording in asking), key=len)))
    return requests


def _task(requests: list[Wording], text: str) -> Task | None:
    """By the request that most surely needs all of the text. Any other goes with it, as "In German, please" should."""
    likely = [_beside(text, request) for request in requests if request.needs_all]
    surest = max(likely, key=lambda request: request.chance("notes", "each"), default=None)
    if not surest or surest.chance("notes", "each") <= (0.5 if len(likely) == len(requests) else SURE):
        return None
    asked = "\n".join(request.text for request in requests)
    return Task(asked, _without(text, surest.text), surest.is_for_each_part)


def _beside(text: str, request: Wording) -> Wording:
    """A request whose words are found in a few places of the text is likely about those places."""
    counts = Counter(terms_in_order(text.replace(request.text, "")))
    wanted = terms(request.text)
    found = sum(0 < counts[term] <= RARE for term in wanted) / max(len(wanted), 1)
    return replace(request, weights={**request.weights, "part": request.weights["part"] * ALL_FOUND**found})


def _without(text: str, request: str) -> str:
    """Only a line that stands apart is taken out, so that little of the text can be lost to a wrong guess."""
    if "\n" in request:
        return text
    if text.startswith(f"{request}\n") or (text.startswith(request) and request.endswith((":", "："))):
        return text.removeprefix(request).lstrip("\r\n")
    return text.removesuffix(f"\n{request}").rstrip()


def _said_last(message: Message) -> str:
    """The user's own words, in the last of the messages that were joined to this one."""
    said = replace(message, parts=message.parts[message.last_from :]).own_text.strip()
    return after_elements(said) if len(after_elements(said)) <= OWN_WORDS else said


def _text(message: Message) -> str:
    return "".join(part.text for part in message.parts if isinstance(part, Text) and not part.aside).strip()
