"""A tool's result as it was stored, for a model whose prompt had it shortened."""

from windowseat.errors import InvalidRequest, NotFound
from windowseat.memory.aside import places_set_aside, text_without
from windowseat.memory.state import ScopeState
from windowseat.notes.source import ID_BYTES, line_numbers, lines_of
from windowseat.statements import GAP


def read(state: ScopeState, id: str, first: int, last: int | None) -> str:
    """`id` is the start of the message's digest. What was forgotten or set aside stays out."""
    aside = places_set_aside(state, state.sync())
    copies = [
        text_without(message, aside)
        for message in state.archive.messages.values()
        if message.role == "tool" and message.digest[:ID_BYTES].hex() == id
    ]
    if not any(copies):
        raise NotFound(
            f"No result with the id {id!r} is held for this user. It was forgotten or never stored, "
            "so call the tool that gave it again."
        )
    text = max(filter(None, copies), key=lambda copy: copy.count(GAP))  # what one copy has lost, all have
    numbers = line_numbers(text)  # as the marks have them
    wanted = [line for line, number in zip(lines_of(text), numbers, strict=True) if first <= number <= (last or number)]
    if not wanted:
        raise InvalidRequest(f"That range holds no line. This result has the lines {numbers[0]} to {numbers[-1]}.")
    return "".join(line.shown for line in wanted).removesuffix("\n")
