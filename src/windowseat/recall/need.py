"""How much recall a message needs. Recalled text is read afresh, so every token of it delays the reply."""

from dataclasses import dataclass

from windowseat.conversation import Conversation
from windowseat.statements import Reader, Statement, spoken_text
from windowseat.statements.statement import LIKELY, STORY, story_share

THRESHOLD = 0.006  # how likely a passage must be to help
LIKELY_ENOUGH, SURE = 0.06, 0.15
WHOLE, PART, GLIMPSE = 1.2, 0.4, 0.13  # of the budget. Beyond 1, recall takes only room that is free anyway.
MATERIAL, LONGEST_QUERY, TOPIC = 300, 1_000, 200  # characters
FEW_WORDS = 5


@dataclass(frozen=True)
class Need:
    """What to search for, and how much of what is found to show."""

    query: str = ""
    share: float = 0.0  # of the budget for recall
    threshold: float = THRESHOLD
    is_about_last_chat: bool = False  # it names no topic, as in "What did we talk about last time?"
    by_meaning: bool = True  # a query's vector takes longer than all the rest of a search


def need_of(conversation: Conversation, reader: Reader) -> Need:
    messages, latest = conversation.messages, conversation.turns[-1]
    text = _ends(spoken_text(messages[latest]))
    said = reader.read(text)
    asking = [statement for statement in said if statement.labels.ask >= LIKELY or statement.is_question]
    in_earnest = [statement for statement in asking if statement.labels.ask > statement.labels.chatter]
    rest = [statement for statement in said if statement not in asking]
    looks_back = any(statement.labels.lookback >= LIKELY for statement in said)
    words = {term for statement in said if statement.labels.chatter < LIKELY for term in statement.terms}
    if not (looks_back or in_earnest) and _is_story(conversation, said, reader):
        return Need(text, GLIMPSE, LIKELY_ENOUGH)  # it refers to its past in other words, and without asking
    if not (words or looks_back or in_earnest):
        return Need()
    if len(words) <= FEW_WORDS and any(
        statement.labels.leans >= LIKELY for statement in asking
    ):  # "And when is it due?"
        before = (
            spoken_text(message) for message in messages[conversation.turns[-2:][0] : latest] if message.role != "tool"
        )
        text = " ".join([*(earlier[:TOPIC] for earlier in before), text])
    is_small_talk = any(statement.labels.chatter >= LIKELY for statement in rest)
    asked, told = (sum(len(statement.text) for statement in some) for some in (asking, rest))
    threshold = LIKELY_ENOUGH if is_small_talk else THRESHOLD  # a question may then be only good manners
    if looks_back and asking:
        return Need(text, WHOLE, threshold, is_about_last_chat=words <= reader.weights.lookback_terms)
    if in_earnest and (asked > told or not is_small_talk):
        if told > max(MATERIAL, 3 * asked):  # a long text, then "Sum that up."
            return Need(text, GLIMPSE)
        is_short = asked + told <= MATERIAL and (asked > told or told < MATERIAL / 2)
        return Need(text, WHOLE if is_short else PART, threshold)
    if is_small_talk and not (asking or looks_back):
        return Need()
    return Need(text, GLIMPSE, SURE, by_meaning=looks_back or bool(in_earnest))


def _is_story(conversation: Conversation, said: list[Statement], reader: Reader) -> bool:
    latest = conversation.turns[-1]
    narration = spoken_text(conversation.messages[latest - 1])[:MATERIAL] if latest else ""
    return story_share(said) >= LIKELY or story_share(reader.read(narration, "assistant")) >= STORY


def _ends(text: str) -> str:
    """Around a pasted document, the request stands at the start or at the end."""
    half = LONGEST_QUERY // 2
    return text if len(text) <= LONGEST_QUERY else f"{text[:half]}\n{text[-half:]}"
