"""All of a scope's memory, as the inspector shows it."""

from windowseat.conversation import Json
from windowseat.language.secrets import MASKED
from windowseat.language.sentences import sentences
from windowseat.memory import aside, chats, views
from windowseat.memory.profile import profile
from windowseat.memory.scope import ScopeMemory
from windowseat.memory.state import ScopeState


def stamp(state: ScopeState) -> int:
    """A number that changes whenever the overview may have."""
    state.sync()
    answered = len(state.archive.messages) - len(state.unanswered)
    is_read = state.archive.unread.keys() <= state.unanswered
    return hash((state.revision, state.edition, answered, is_read))


async def overview(memory: ScopeMemory) -> Json:
    return await memory.run(_lists, await memory.notes())


def _lists(state: ScopeState, notes: list[Json]) -> Json:
    """A note gives way to the entry that it also is."""
    lists = profile(state) | {"set_aside": aside.listed(state), "secrets": _secrets(state)}
    listed = {item.text for item in state.log.items.values() if item.kind != "statement"}
    notes = [note for note in notes if not listed.intersection([note["text"], *sentences(note["text"])])]
    return lists | {"chats": chats.listed(state), "notes": notes}


def _secrets(state: ScopeState) -> list[Json]:
    """The statements in which one is masked, newest first."""
    archive = state.archive
    links = sorted(archive.secrets.links if archive.secrets else (), key=archive.place_of, reverse=True)
    places = (at for link in links if link not in state.unanswered for at in archive.statements_of(link))
    said = [views.of_statement(archive.messages[at.link], at) for at in places if MASKED.search(archive.text_at(at))]
    unkept = (item for item in state.timeline().view.current() if item.message not in archive.messages)
    return said + [views.of_item(item) for item in unkept if MASKED.search(item.text)]
