"""What the reader is to say of each line, and which of that the line's labels really tell."""

import numpy as np

from windowseat.statements import Labels
from windowseat.statements.statement import TOPICS

TOPIC_NAMES = [f"fact:{topic}" for topic in TOPICS]
NAMES = [*Labels._fields, *TOPIC_NAMES]
# A line outside a life lacks these labels. It is known not to deserve one unless it has one of the labels beside it.
UNTOLD = {
    "life": {"-", "todo", "done", "event", "reversal", "decision", "remember", "keep", "when", "not"},
    "plan": {"-", "todo", "event", "decision", "when", "remember", "reversal", "keep"},
    "past": {"fact:origin", "fact:other", "event"},
    "answer": {"dependent", "accept", "refuse"},
    "retracts": {"reversal"},
    "private": {"forget"},
    "job": {"rule"},
    "todos": {"lookback"},
    "plans": {"lookback"},
    "all": {"lookback"},
    "lastchat": {"lookback"},
}
# In a life, the absence of these says nothing.
SELDOM_GIVEN = {"event", "denies", "decision", "bond", "feeling", "trust"}
OF_A_QUESTION = {"lookback", "todos", "plans", "all", "lastchat", "when", "dependent", "keep"}  # and for a `Q` row
VITAL = {"allergy", "name", "diet"}
BY_CONTEXT = ["fact", "third", "life", "plan", "past", "todo", "supposed", "keep", *TOPIC_NAMES]


def complete(line, is_of_chat):
    """Adds the labels that go without saying. Returns those that stay unknown."""
    unknown = set() if line.topics else set(TOPIC_NAMES)
    if line.span is None:
        is_sincere = line.by_user and not line.has("supposed")
        unknown |= {name for name, cues in UNTOLD.items() if line.labels & cues and is_sincere}
        if line.topics and is_sincere:
            line.labels.add("life")
    else:
        unknown |= SELDOM_GIVEN
    if not is_of_chat:
        is_plot = line.has("story") and line.has("event")
        binds = any(map(line.has, ("rule", "decision", "todo", "remember"))) or line.topics & VITAL
        if (is_plot or binds or (line.span and line.has("life"))) and not (line.has("dependent") or line.has("job")):
            line.labels.add("keep")
        elif (
            line.topics
            or line.labels & {"reversal", "done", "event", "proposal"}
            or line.labels <= {"-", "not", "when"}
        ):
            unknown.add("keep")
    return {name for name in unknown if not line.has(name)}


def targets(lines):
    return np.array([list(map(line.has, NAMES)) for line in lines])


def mask(unknown):
    return np.array([[name not in names for name in NAMES] for names in unknown])


def needs_context(line):
    """Whether a person who saw it alone would label it otherwise."""
    is_handed_over = line.has("supposed") and not (line.has("intro") or line.has("life"))
    return line.span is not None and (is_handed_over or line.has("answer"))
