"""Windowseat by the length of the replies. A cliff would show as a jump from one row to the next."""

from statistics import mean

import lab
import table
from replays import replay
from rivals import OURS
from stories import PEOPLE, TOPICS, generate

WINDOW = 8192
LENGTHS = (50, 100, 200, 300, 400, 600, 800)
POINT_TOKENS, USER_TOKENS = 25, 50  # of a reply's point, and of a user's message with the exchange's frames
TOLD = TOPICS[:3]
FACTS = len(TOLD) * len(PEOPLE)
COLUMNS = (
    "Tokens of a reply",
    "Tokens that a turn waits for",
    "Tokens read in the background, a turn",
    "Tokens recalled for a question",
    f"Evidence in the prompt, {FACTS} questions",
)


def sweep(server, stories, args):
    """Every length has the same facts in its first turns, and then as many turns as would fill the window twice."""
    for length in LENGTHS:
        exchanges = FACTS + 2 * WINDOW // (length + USER_TOKENS)
        story = generate(seed=4, exchanges=exchanges, points=length // POINT_TOKENS, topics=TOLD, told_within=FACTS)
        with replay(server, WINDOW, names=[OURS]) as chat:
            turns = chat.play(story.messages)
            lab.await_vectors(chat.proxy.data)
            asked = chat.ask(story)
        yield (
            f"{mean(chat.model.count(reply['content']) for reply in story.messages[2::2]):,.0f}",
            f"{mean(turn.fresh[OURS] for turn in turns):,.0f}",
            f"{mean(turn.in_background for turn in turns):,.0f}",
            f"{mean(turn.recalled for turn in asked):,.0f}",
            f"{mean(turn.has_its_needs(OURS) for turn in asked):.2f}",
        )


if __name__ == "__main__":
    table.main("reply_length", {"By the length of the replies": sweep}, COLUMNS)
