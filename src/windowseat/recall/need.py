"""How much recall a message needs. Recalled text is read afresh, so every token of it delays the reply."""

from dataclasses import dataclass

from windowseat.conversation import Conversation
from windowseat.language import has, sentences, terms, well_formed
from windowseat.notes.speech import asks, mood

THRESHOLD = 0.6
WHOLE, PART, GLIMPSE = 1.2, 0.4, 0.13  # of the budget. Beyond 1, recall takes only room that is free anyway.
MATERIAL, LONGEST_QUERY = 300, 1_000  # characters


@dataclass(frozen=True)
class Need:
    query: str = ""
    share: float = 0.0  # of the budget for recall
    threshold: float = THRESHOLD


def need_of(conversation: Conversation) -> Need:
    *earlier, text = (_ends(conversation.messages[at].own_text) for at in conversation.turns[-2:])
    lines = sentences(text)
    asking = [line for line in lines if asks(line) or has("request", line)]
    looks_back = has("recollection", text)
    if not (terms(" ".join(line for line in lines if not has("greeting", line))) or looks_back):
        return Need()
    if len(terms(text)) < 3 and has("pronoun", text):  # "And when is it due?"
        text = " ".join([*earlier, text])
    if looks_back and asking:
        return Need(text, WHOLE)
    in_earnest = [line for line in asking if has("request", line) or not has("addressed", line)]
    if in_earnest and not mood([line for line in lines if line not in asking]):
        asked = " ".join(asking)
        rest = len(" ".join(lines)) - len(asked)
        if rest > max(MATERIAL, 3 * len(asked)) and has("pronoun", asked):  # a long text, then "Sum that up."
            return Need(text, GLIMPSE)
        is_the_point = any(has("request", line) for line in asking) or len(asked) > rest
        return Need(text, WHOLE if is_the_point else PART)
    if asking or looks_back:
        return Need(text, GLIMPSE, threshold=0.9)
    return Need() if mood(lines) else Need(text, GLIMPSE, threshold=0.97)


def _ends(text: str) -> str:
    """Around a pasted document, the request stands at the start or at the end."""
    half = LONGEST_QUERY // 2
    return well_formed(text if len(text) <= LONGEST_QUERY else f"{text[:half]}\n{text[-half:]}")
