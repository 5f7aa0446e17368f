"""How a user always wants to be answered stays in the prefix, of this chat and of their later ones."""

import pytest

from support.chats import assistant, say, small_talk, texts, user
from windowseat import fit

EUROS, TABLES = "Always show the cost in euros.", "I prefer short answers with a table."


@pytest.mark.parametrize("line", [EUROS, TABLES, "앞으로 가격은 항상 유로로 알려 줘."])
def test_an_instruction_is_in_the_prefix_of_a_later_chat_of_that_user_alone(seat, prompter, line):
    say(seat, line)
    assert texts(seat.memory("ana").facts()) == [line]
    say(seat, "Which anchor should I buy?")
    assert f'- rule: "{line}"' in prompter.chats[-1]["messages"][0]["content"]
    say(seat, "Which anchor should I buy?", "ben")
    assert line not in prompter.prompt


def test_an_instruction_that_was_given_many_times_is_still_one_rule(seat, prompter):
    for opening in ("Hello.", "Good morning.", "Hi again.", "Evening."):
        say(seat, f"{opening}\n{EUROS}")
    say(seat, "Which anchor should I buy?")
    assert prompter.chats[-1]["messages"][0]["content"].count(f'- rule: "{EUROS}"') == 1


@pytest.mark.parametrize(
    "line",
    [
        "Show the cost in euros.",
        "Answer this one with a table.",
        "For this quote, always show the cost in euros.",
        "In this chat, reply only in Greek.",
        "Never sand the keel.",
        "The invoice must always show our tax number.",
        f"Proofread this:\n{EUROS}",
        f"> {EUROS}\nWhat does that mean?",
    ],
)
def test_a_single_request_or_a_rule_of_one_piece_of_work_stays_in_its_chat(seat, line):
    say(seat, line)
    assert seat.memory("ana").facts() == []


@pytest.mark.parametrize(
    ("later", "left"),
    [
        ("From now on, show the cost in dollars instead.", [1, 2]),
        ("You don't need to show the cost in euros any more.", [1, 2]),
        ("Always show distances in sea miles.", [0, 1, 2]),
        ("The cost is now 90 euros.", [0, 1]),
        ("Show the cost of this one in dollars.", [0, 1]),
    ],
)
def test_only_a_change_of_mind_replaces_an_instruction(seat, later, left):
    lines = [EUROS, TABLES, later]
    for line in lines:
        say(seat, line)
    assert texts(seat.memory("ana").facts()) == [lines[at] for at in left]


def test_an_instruction_is_corrected_and_forgotten_like_any_fact(seat, prompter):
    say(seat, EUROS)
    memory = seat.memory("ana")
    corrected = memory.correct(memory.facts()[0]["id"], "Kroner, please.")
    say(seat, "Hello")
    assert '- rule: "Kroner, please."' in prompter.prompt and "euros" not in prompter.prompt
    memory.forget(corrected["id"])
    say(seat, "Hello")
    assert prompter.prompt == "Hello"


def test_an_instruction_outlasts_newer_tastes(seat, clock):
    for line in [EUROS, *(f"I like tea number {n}." for n in range(32))]:
        say(seat, line)
        clock.advance(minutes=1)
    assert EUROS in texts(seat.memory("ana").facts())


def test_asking_to_forget_an_instruction_sets_it_aside(seat):
    for line in (EUROS, TABLES, "Please forget my preference for short answers."):
        say(seat, line)
    assert (texts(seat.memory("ana").facts()), texts(seat.memory("ana").set_aside())) == ([EUROS], [TABLES])


def test_with_no_user_a_new_instruction_stands_after_the_old():
    chat = [user(EUROS), assistant("Aye."), user("Always show the cost in dollars."), assistant("Aye.")]
    prefix = fit([*chat, *small_talk(90), user("Well?")], window=2048).messages[0]["content"]
    assert prefix.index("euros") < prefix.index("dollars")


def test_with_no_user_an_instruction_is_a_note_that_outlasts_decisions():
    decisions = [f"We decided on {n} bolts of type K{n}x for Frame{n}." for n in range(100)]
    chat = [message for line in (EUROS, TABLES, *decisions) for message in (user(line), assistant("Noted."))]
    fitted = fit([*chat, *small_talk(60), user("Well?")], window=2048)
    assert EUROS in fitted.messages[0]["content"] and TABLES in fitted.messages[0]["content"]
    assert fitted.messages[0]["content"].count("We decided") < 50
