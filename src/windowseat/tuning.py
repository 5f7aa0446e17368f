"""The numbers that decide what a prompt holds. They are no settings: one set serves every kind of chat."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    """Shares are of the window. A value is the chance that a reply needs something."""

    # Room for the reply
    reply_share: float = 0.2
    thinking_reply_share: float = 0.35

    # The most that a part may take, as a share of a window of up to 16,384 tokens
    notes_share: float = 1400 / 8192
    timeline_share: float = 4000 / 8192  # while a chat has not outgrown the window
    lean_timeline_share: float = 800 / 8192  # and once it has
    recall_share: float = 0.6

    # And as a share of any window
    tools_share: float = 1 / 3
    idle_tools_share: float = 0.15  # in a chat that calls none
    cut_message_share: float = 1 / 3  # for a message that is needed, but cannot stay whole
    brief_share: float = 1 / 48  # for the extract of an older message
    least_recall_share: float = 1 / 7  # for recall, before doubtful notes
    plan_share: float = 0.1  # for an agent's plan
    failure_share: float = 0.05  # for its last failure
    given_file_share: float = 0.125  # and for the files of one that has no tool to read them again

    # Reading time. A wait is a multiple of the setting recall_seconds.
    usual_speed: float = 200  # tokens that a server reads in a second, until it is seen to differ
    timeline_wait: float = 10 / 3  # on a cold server, which is rare, since the timeline is nearly always cached
    short_chat_wait: float = 1.08  # for recall, which seldom fills all its room
    long_chat_wait: float = 1.55  # for recall in a chat that has lost turns, which nothing else makes up for

    # A compaction
    most_filled: float = 0.7  # the share of the free room that it fills with what is only useful
    worth_a_rereading: float = 7.0  # the value for which a server may spend a second a turn on reading again
    recall_kept_free: float = 0.8  # the next is due when less than this share of the room for recall is left
    notes_refill: float = 0.7  # the share of their room to which full notes are chosen anew
    binding_notes: float = 0.35  # the share of their room that notes keep against the last reply and recall
    recent_turns: int = 8  # normally stay word for word

    # Values at a compaction
    changed_note: float = 0.1  # what a note is still worth once it has probably changed
    recent_turn: float = 0.4  # the oldest of the recent turns. Value falls with age.
    answered_step: float = 0.45  # an agent's step, against a turn of the same age
    whole_tools: float = 0.2  # their descriptions
    recall_room: float = 0.39  # room for a question's recall, which falls beyond the first 2,500 tokens
    step_note: float = 0.4  # at least, for a note on an earlier call, or on a name or an identifier in it
    stretch: float = 1.5  # a stretch of a file in play that has no word of the task or the last steps
    name: float = 2.0  # a path or a name in code that came up once, just now

    # Recall
    worth_a_second: float = 0.02  # the chance of helping for which a user would wait a second longer
    repeated_quote: float = 0.15  # what a quote is still worth if the prefix has it. Small models read what is near.
    brevity: float = 0.35  # how far a short quote is preferred to a likelier one, as an exponent
    least_recall: int = 300  # tokens for a question, however slow the server is
    plain_recall: int = 90  # tokens that even a message which asks nothing may recall
    timeline_refill: float = 0.9  # the share of its room to which a full timeline is chosen anew


TUNING = Tuning()
