"""What one scope's memory has for one request."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from windowseat.conversation import Conversation
from windowseat.fitting import Memories, Passage
from windowseat.memory.keeper import Keeper
from windowseat.memory.ledger import day
from windowseat.notes import Known, Note
from windowseat.recall.index import Meaning
from windowseat.recall.need import Need
from windowseat.settings import Policy
from windowseat.store import Item, Written

CANDIDATES = 200
WRITTEN_SCORE = 5.5  # below a sentence with a cue, above one without


@dataclass(frozen=True)
class Consulted:
    conversation: Conversation  # what is left of it by the session's rules
    memories: Memories
    links: Sequence[bytes] = ()


def consult(
    keeper: Keeper, conversation: Conversation, chat: str, need: Need | None, meaning: Meaning | None
) -> Consulted:
    """With no `need`, this is a look ahead: nothing is taken in, and nothing recalled."""
    ledger = keeper.sync()
    seen = keeper.archive.messages
    links = keeper.follow(conversation, chat) if need else keeper.links_of(conversation)
    times = [seen[link].time for link in links if link in seen] if keeper.policy.idle_reset else []
    session = in_session(conversation, keeper.policy, times)
    current = links[len(links) - len(session.messages) :]
    outdated = ledger.outdated()
    passages = _passages(keeper, session, links, need, meaning, outdated) if need and need.share else ()
    memories = Memories(
        standing=ledger.standing(need.query if need else ""),
        passages=tuple(passages),
        recall=keeper.policy.recall,
        need=need.share if need else None,
        top_k=keeper.policy.top_k,
        revision=keeper.revision,
        notetaker=keeper.notetaker,
        known=Known(
            tuple(_notes(keeper.use_written(current), current)),
            keeper.forgotten,
            tuple(item.text for item in outdated),
        ),
    )
    return Consulted(session, memories, current)


def in_session(conversation: Conversation, policy: Policy, times: Sequence[float] = ()) -> Conversation:
    start, reason = 0, ""
    if policy.idle_reset:
        gaps = [at + 1 for at, (then, now) in enumerate(pairwise(times)) if now - then >= policy.idle_reset]
        start = max(set(gaps) & set(conversation.turns), default=0)
        reason = "the chat was idle, and started afresh"
    if policy.max_messages and (excess := len(conversation.messages) - start - policy.max_messages) > 0:
        batch = max(policy.max_messages // 4, 1)  # one message at a time would move the front on every turn
        least = start + -(-excess // batch) * batch
        start = next((at for at in conversation.turns if at >= least), conversation.turns[-1])
        reason = f"a chat holds at most {policy.max_messages} messages"
    return conversation.since(start, reason)


def _passages(
    keeper: Keeper, session: Conversation, links: list[bytes], need: Need, meaning: Meaning | None, outdated: list[Item]
) -> Iterator[Passage]:
    archive, start = keeper.archive, len(links) - len(session.messages)
    places = {link: at for at, link in enumerate(links[start:])}
    latest = archive.messages[links[start + session.turns[-1]]]
    trimmed = [said.link for said in archive.path(archive.messages[links[min(1, len(links) - 1)]])]
    allowed = archive.within(
        shown=[*trimmed, *links],
        hidden=[*links[:start], latest.link],
        beside=latest.chat if keeper.scope.user else None,
    )
    old_sources = {item.link for item in outdated}
    for said, order, text, score in archive.search(need.query, meaning, CANDIDATES, allowed):
        if score >= need.threshold:
            answers_old = said.role == "assistant" and said.parent in old_sources
            is_old = answers_old or any(item.text in text for item in outdated)
            yield Passage(
                said.link.hex()[:16], order, said.role, text, day(said.time), places.get(said.link), is_old, score
            )


def _notes(blocks: list[Written], links: Sequence[bytes]) -> Iterator[Note]:
    """Notes of notes stand in for the notes that they were made from."""
    places = {link.hex(): at for at, link in enumerate(links)} if blocks else {}
    spans = [(block, places[block.link.hex()]) for block in blocks]
    deep = [range(end - block.length + 1, end + 1) for block, end in spans if block.depth > 1 and block.notes]
    for block, end in spans:
        if block.depth > 1 or not any(end in span for span in deep):
            for note in block.notes:
                if (at := places.get(note["source"])) is not None:
                    yield Note(note["kind"], note["text"], note["speaker"], (at,), WRITTEN_SCORE, by_model=True)
