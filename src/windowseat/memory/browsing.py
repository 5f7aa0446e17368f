"""A scope's memory as the inspector shows it: all of it at once, or what matches a search."""

from windowseat.conversation import Json
from windowseat.language.words import WORD, keywords, query_terms, well_formed
from windowseat.memory import aside, chats, control
from windowseat.memory.scope import ScopeMemory
from windowseat.memory.state import ScopeState

Lists = dict[str, list[Json]]


async def stamp(memory: ScopeMemory) -> int:
    """Changes whenever the overview may have."""
    return await memory.run(_stamp)


async def overview(memory: ScopeMemory) -> Lists:
    return await _statements(memory) | {"chats": await memory.run(chats.listed)}


async def matches(memory: ScopeMemory, query: str, limit: int) -> tuple[Lists, bool]:
    """All of the overview that matches, and up to `limit` messages beside it. Tells whether there are more."""

    def marked(entries: list[Json]) -> list[Json]:
        return [entry | {"marks": _marks(entry["text"], query)} for entry in entries]

    lists, meaning = await _statements(memory), await memory.meaning(well_formed(query))
    listed = {entry["text"] for entries in lists.values() for entry in entries}
    hits = await memory.run(control.search, query, meaning, limit + 1 + 2 * len(listed))  # as items, and as messages
    found, said = {hit["text"] for hit in hits}, [hit for hit in hits if hit["text"] not in listed]
    matching = {name: [e for e in marked(lists[name]) if e["marks"] or e["text"] in found] for name in lists}
    plainest_first = sorted(marked(said[:limit]), key=lambda hit: not hit["marks"])  # the rest are near, or alike
    return matching | {"messages": plainest_first}, len(said) > limit


async def _statements(memory: ScopeMemory) -> Lists:
    """Each is listed once, so a note gives way to the fact or the pin that it also is."""
    lists = await memory.run(_items)
    listed = {item["text"] for items in lists.values() for item in items}
    return lists | {"notes": [note for note in await memory.notes() if note["text"] not in listed]}


def _stamp(state: ScopeState) -> int:
    log, archive = state.sync(), state.archive
    answered = len(archive.messages) - len(state.unanswered)
    is_read = archive.unread.keys() <= state.unanswered
    return hash((state.revision, *log.items.values(), answered, is_read, len(state.abandoned)))


def _items(state: ScopeState) -> Lists:
    kinds = {
        "pins": ["pin"],
        "facts": ["fact"],
        "relationship": ["relationship"],
        "open": ["todo", "plan"],
        "news": ["news"],
    }
    return {name: control.listed(state, *kinds[name]) for name in kinds} | {"set_aside": aside.listed(state)}


def _marks(text: str, query: str) -> list[str]:
    """The words that share a stem with the query's, or else the query itself, which may be half typed."""
    wanted = frozenset[str]().union(*query_terms(query))
    stemmed = {word for word in WORD.findall(text) if wanted & keywords(word)}
    return sorted(stemmed) or [query] * (query.casefold() in text.casefold())
