"""A story keeps its events as notes, whoever told them, and teaches nothing about the user."""

from itertools import cycle, islice

import pytest

from support.chats import assistant, system, texts, user
from support.real_ollama import MODEL
from windowseat import fit

CARD = system("You narrate a journey down a great river.")
SCENERY = [
    "The barge slid on between low banks, and the mist lay white upon the meadows.",
    "A heron lifted from the shallows and flapped heavily away.",
    '"We shall have rain before night," said the steersman, squinting at the sky.',
    "Somewhere behind the willows a mill wheel was turning.",
    "You feel the deck shudder as the current takes hold of the bow.",
    "The cook came up for air, looked about him, and went below again.",
    "Lamps were being lit, one after another, in a village on the farther shore.",
]
MOVES = ["I lean on the rail and watch the bank.", "I walk forward to the bow.", "I nod and wait."]


def narration(turn, *told):
    scenery = list(islice(cycle(SCENERY), turn, turn + 5))
    return assistant(" ".join([*scenery[:2], *told, *scenery[2:]]))


def journey(turns):
    return [message for turn, move in zip(range(turns), cycle(MOVES)) for message in (user(move), narration(turn))]


NARRATED = [
    "Mother Quill gives you a copper bell and makes you promise to ring it at her son's door.",
    "The snapping rope breaks Jory's arm in two places.",
    "The old pilot Hask dies of the fever and is buried on the towpath.",
    '"I swear I will meet you at the salt market on the first day of spring," says Ottilie.',
]
MISSED = pytest.mark.xfail(reason="the light reader rates it no higher than some of the scenery")


@pytest.mark.parametrize("wanted", [NARRATED[0], pytest.param(NARRATED[1], marks=MISSED), *NARRATED[2:]])
def test_events_outlast_the_scenery_around_them(wanted):
    acted = "I hide the stolen ledger in the flour barrel and tell the toll keeper that it sank."
    early = [message for turn, told in enumerate(NARRATED) for message in (user(MOVES[0]), narration(turn, told))]
    fitted = fit([CARD, *early, user(acted), narration(0), *journey(60), user("I look up.")], window=4096)
    events = [(note["text"], note["speaker"]) for note in fitted.report["notes"] if note["kind"] == "event"]
    assert {(wanted, "assistant"), (acted, "user")} <= set(events)
    assert not any(line in fitted.messages[0]["content"] for line in SCENERY)


def test_a_vivid_reply_in_a_plain_chat_is_no_event():
    vivid = assistant("The snapping rope breaks Jory's arm in two places.")
    sums = [m for n in range(200) for m in (user(f"What is {n} times 3?"), assistant(f"That makes {n * 3}."))]
    chat = [*sums[:6], user("How does that film end?"), vivid, *sums[6:], user("Hm.")]
    assert "event" not in {note["kind"] for note in fit(chat, window=4096).report["notes"]}


@pytest.mark.parametrize("line", ["I live in Tarnmouth.", "I'm allergic to eels.", "My name is Corin."])
def test_what_is_said_in_a_story_is_no_fact_though_nobody_announced_the_game(seat, line):
    seat.chat(MODEL, [CARD, *journey(3), user(line)], user="ana")
    assert seat.memory("ana").facts() == []


def test_a_tale_that_was_asked_for_does_not_make_the_chat_a_story(seat):
    seat.chat(MODEL, [user("Write a paragraph about a river."), narration(0), user("I live in Graz.")], user="ana")
    assert texts(seat.memory("ana").facts()) == ["I live in Graz."]
