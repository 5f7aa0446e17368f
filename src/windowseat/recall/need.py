"""What a message asks of memory."""

from dataclasses import dataclass, field, replace

from windowseat.conversation import Conversation
from windowseat.language import sentences
from windowseat.statements import Labels, Reader, Statement, spoken_text
from windowseat.statements.frames import MAY_DEPEND
from windowseat.statements.statement import LIKELY, STORY, story_share

# How likely a message is to need the past, beside a question in earnest.
IN_A_STORY, AMID_SMALL_TALK, TELLING = 0.22, 0.11, 0.03
SURE, CERTAIN = 0.7, 0.98
WORTH_A_VECTOR = 0.12
MAY_BE_ABOUT_MEMORY = 0.05  # so likely a request to remember, forget or not save is read in full before the reply
LONGEST_QUERY, TOPIC, NARRATION = 1_000, 200, 300  # characters
SHORT = 175  # characters. A longer request tells more and more of what it needs itself.
FEW_WORDS = 5


@dataclass(frozen=True)
class Need:
    """What to search for, and how likely the reply is to need what is found."""

    query: str = ""
    chance: float = 0
    labels: Labels = field(default_factory=Labels)  # the highest of its statements' scores
    is_story: bool = False

    @property
    def by_meaning(self) -> bool:
        """A query's vector takes longer than all the rest of a search."""
        return self.chance >= WORTH_A_VECTOR

    @property
    def is_about_memory(self) -> bool:
        return max(self.labels.remember, self.labels.forget, self.labels.private) >= MAY_BE_ABOUT_MEMORY


def need_of(conversation: Conversation, reader: Reader) -> Need:
    messages, latest = conversation.messages, conversation.turns[-1]
    text = _ends(spoken_text(messages[latest]))
    if not (said := reader.read(text)):
        return Need()
    labels = Labels(*map(max, zip(*(statement.labels for statement in said), strict=True)))
    is_story = _is_story(conversation, said, reader)
    routine = _routine(conversation, said)
    said = [statement for statement in said if statement not in routine or statement.is_question]
    chance = max(
        _chance_of_a_request(said),
        IN_A_STORY if is_story else 0,
        max((TELLING * (1 - statement.labels.chatter) for statement in said if statement.terms), default=0),
    )
    is_follow_up = any(statement.labels.dependent >= MAY_DEPEND and _asks(statement) >= LIKELY for statement in said)
    if is_follow_up and sum(len(statement.terms) for statement in said) <= FEW_WORDS:  # "And when is it due?"
        before = [message for message in messages[conversation.turns[-2:][0] : latest] if message.role != "tool"]
        text = " ".join([*(spoken_text(message)[:TOPIC] for message in before), text])
    for statement in routine:  # it would only find the earlier messages that have it too
        text = text.replace(statement.text, "").strip()
    return Need(text, chance, labels, is_story)


def in_full(need: Need, query: Statement) -> Need:
    """With what the full reader makes of the whole query, once that has a vector."""
    labels = Labels(*map(max, need.labels, query.labels))
    is_short = len(query.text) <= SHORT and len(sentences(query.text)) == 1
    chance = max(need.chance, _asks(query), labels.lookback) if is_short else need.chance
    return replace(need, chance=chance, labels=labels)


def _routine(conversation: Conversation, said: list[Statement]) -> list[Statement]:
    """What the user adds to every message, as a standing instruction, beside something new."""
    earlier = [conversation.messages[at].own_text for at in conversation.turns[-3:-1]]
    if len(earlier) < 2:
        return []
    repeated = [statement for statement in said if all(statement.text in text for text in earlier)]
    if len(repeated) == len(said):
        return []
    return [statement for statement in repeated if statement.labels.lookback < LIKELY]


def _chance_of_a_request(said: list[Statement]) -> float:
    """One that brings its own facts along needs little else, and a question amid small talk is mostly good manners."""
    asking = [statement for statement in said if max(_asks(statement), statement.labels.lookback) >= LIKELY]
    telling = [statement for statement in said if statement not in asking]
    chance = max((max(_asks(statement), statement.labels.lookback) for statement in asking), default=0)
    if not asking and len(said) <= 2:  # a short question may lack its mark, which its vector will tell
        return max(max(statement.labels.ask, statement.labels.lookback) for statement in said)
    if any(statement.labels.lookback >= SURE for statement in asking):
        return chance
    is_earnest = any(statement.labels.ask >= CERTAIN for statement in asking)
    is_small_talk = not is_earnest and any(statement.labels.chatter >= LIKELY for statement in telling)
    length = sum(len(statement.text) for statement in said)
    return chance * min(SHORT / length, 1) ** 2 * (AMID_SMALL_TALK if is_small_talk else 1)


def _asks(statement: Statement) -> float:
    """A question may be only good manners."""
    labels = statement.labels
    return max(labels.ask, 1 - labels.chatter) if statement.is_question else labels.ask


def _is_story(conversation: Conversation, said: list[Statement], reader: Reader) -> bool:
    """A story refers to its past in other words, and without asking."""
    latest = conversation.turns[-1]
    narration = spoken_text(conversation.messages[latest - 1])[:NARRATION] if latest else ""
    own, narrated = story_share(said), story_share(reader.read(narration, "assistant"))
    return own >= LIKELY or narrated >= SURE or (narrated >= STORY and own >= LIKELY / 2)


def _ends(text: str) -> str:
    """Around a pasted document, the request stands at the start or at the end."""
    half = LONGEST_QUERY // 2
    return text if len(text) <= LONGEST_QUERY else f"{text[:half]}\n{text[-half:]}"
