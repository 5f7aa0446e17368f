"""A tool's result as it was stored, for a model whose prompt had it shortened."""

from windowseat.errors import InvalidRequest, NotFound
from windowseat.memory.state import ScopeState
from windowseat.memory.tombstones import with_gaps
from windowseat.statements import GAP

ID_DIGITS = 12


def read(state: ScopeState, id: str, first: int, last: int | None) -> str:
    """`id` is the start of the message's digest. What was forgotten or set aside stays out."""
    aside = [at for item in state.sync().set_aside() for at in state.echoes(item).find()]
    copies = [
        with_gaps(message.text, ((at.start, at.stop) for at in aside if at.link == message.link))
        for message in state.archive.messages.values()
        if message.role == "tool" and message.digest.hex()[:ID_DIGITS] == id
    ]
    if not any(copies):
        raise NotFound(
            f"No result with the id {id!r} is held for this user. It was forgotten or never stored, "
            "so call the tool that gave it again."
        )
    lines = max(filter(None, copies), key=lambda text: text.count(GAP)).split("\n")  # what one copy lost, all have
    if not (wanted := lines[first - 1 : last]):
        raise InvalidRequest(f"That range holds no line. This result has the lines 1 to {len(lines)}.")
    return "\n".join(wanted)
