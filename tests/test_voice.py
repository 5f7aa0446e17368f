"""A voice assistant: each command opens a chat, whose system prompt has a clock and the state of every device."""

import json
from itertools import pairwise
from statistics import mean

import pytest

from support import house
from support.chats import assistant, on_disk, say, step, system, text_of, user
from support.prompter import in_common
from support.real_ollama import MODEL

RULES = "\n".join(f"House rule {n}: answer in one short spoken sentence, and never guess a state." for n in range(12))


@pytest.fixture
def seat(open_seat):
    return open_seat(window=8192)


def commands(seat, prompter, prompts, model=MODEL, **ask):
    """What the model is sent for each system prompt. Every line must be there, and no line more often than given."""
    for n, prompt in enumerate(prompts):
        seat.chat(model, [system(prompt), user(f"Switch on device {n}.")], **{"user": "ana"} | ask)
        sent = prompter.prompt.splitlines()
        assert all(sent.count(line) == prompt.splitlines().count(line) for line in prompt.splitlines() if line)
    return prompter.chats[-len(prompts) :]


def read_afresh(chats):
    """The share of the characters. Most templates put the tools after the system prompt, which is the worse case."""
    texts = [text_of(c["messages"][:1]) + json.dumps(c.get("tools")) + text_of(c["messages"][1:]) for c in chats]
    return mean(1 - len(in_common(before, after)) / len(after) for before, after in pairwise(texts))


def head(chat):
    return chat["messages"][0]["content"]


@pytest.mark.parametrize("prompt", [house.with_states, house.with_clock])
def test_home_assistants_commands_keep_the_cache_beside_a_timeline(seat, prompter, prompt):
    say(seat, "I am allergic to quinces.")
    chats = commands(seat, prompter, [prompt(n) for n in range(7)], tools=house.TOOLS)
    assert "quinces" in head(chats[-1]) and head(chats[-1]).startswith(house.PERSONA)
    assert len({head(chat) for chat in chats[2:]}) == 1 and read_afresh(chats[2:]) < 0.3
    assert prompter.prompt.count("The time is") == 1 and not prompter.warm_ups


def by_room(states):
    rooms = ("".join(f"\n- {kind}: {state}" for at, kind, state in states if at == room) for room in house.ROOMS)
    return "\n\n".join(f"{room}:{devices}" for room, devices in zip(house.ROOMS, rooms, strict=True))


def lines(form, before="", after=""):
    return lambda states: before + "\n".join(form.format(*device) for device in states) + after


LISTS = {
    "bullets": lines("- {} {} is {}.", "Devices:\n"),
    "by room": by_room,
    "bare": lines("{} {} = {}", "## Devices\n\n"),
    "sentences": lines("The {} {} is {}."),
    "nested": lines("{}.{}:\n  state: {}", "Devices:\n"),
    "table": lines("| {} | {} | {} |", "Devices:\n| room | kind | state |\n| --- | --- | --- |\n"),
    "fenced": lines("{},{},{}", "Devices:\n```csv\nroom,kind,state\n", "\n```"),
    "tagged": lines("{} {} {}", "<devices>\n", "\n</devices>"),
    "json": lambda states: "Devices:\n" + json.dumps({f"{at} {kind}": state for at, kind, state in states}, indent=2),
}


@pytest.mark.parametrize("form", LISTS)
def test_a_list_moves_as_a_whole_with_its_heading(seat, prompter, form):
    lists = [LISTS[form](house.states(n)) for n in range(5)]
    still = f"You run a house.\n{RULES}\nManners:\n- Be kind.\n- Be quick.\n"
    chats = commands(seat, prompter, [f"{still}{devices}\n\nThat is all." for devices in lists])
    for devices, chat in zip(lists[2:], chats[2:], strict=True):
        assert head(chat) == f"{still}\nThat is all." and chat["messages"][-1]["content"].startswith(devices)


def test_a_line_that_comes_and_goes_moves_and_one_that_rests_goes_back(seat, prompter):
    timer = "A timer is running in the kitchen.\n"
    prompts = [f"You run a house.\n{timer * (n % 2)}{RULES}" for n in range(6)]
    chats = commands(seat, prompter, [*prompts, *[prompts[-1]] * 12])
    assert {head(chat) for chat in chats[2:-1]} == {prompts[0]} and head(chats[-1]) == prompts[-1]


def test_a_tool_loop_and_a_follow_up_keep_the_cache(seat, prompter):
    commands(seat, prompter, [house.with_states(n) for n in range(3)], tools=house.TOOLS)
    chat = [user("Switch on the fan and the lamp.")]
    for more in ([], step("done", "c1", "HassTurnOn"), step("done", "c2", "HassTurnOn")):
        chat += more
        seat.chat(MODEL, [system(house.with_states(3)), *chat], user="ana", tools=house.TOOLS)
    for before, after in pairwise(chat["messages"] for chat in prompter.chats[-3:]):
        assert after[: len(before)] == before
    chat += [assistant("Aye."), user("And the socket.")]
    seat.chat(MODEL, [system(house.with_states(4)), *chat], user="ana", tools=house.TOOLS)
    assert len({head(chat) for chat in prompter.chats[2:]}) == 1
    assert prompter.prompt.count("The time is") == 1 and house.clock(4) in prompter.prompt


CARDS = [
    f"Name: {name}\nAge: {30 + len(name)}\n{name} is {trade}, and has been so for as long as anybody can remember."
    for name, trade in (("Mira", "a keeper"), ("Old Tom", "a smuggler"), ("Wren", "a pilot"))
]
OTHER_PROMPTS = {
    "personas": [f"You are {name}, a helpful assistant.\n{RULES}" for name in ("Mira", "Tom", "Wren")] * 2,
    "cards": [f"Play the character below.\n{RULES}\n\n{card}" for card in CARDS] * 2,
    "an extra paragraph": [f"You help.\n{RULES}", f"You help.\n{RULES}\n{'You also review code with care. ' * 6}"] * 3,
    "one edit": [f"You help.\nTone: {tone}\n{RULES}" for tone in ("dry", "dry", "warm", "warm")],
    "rewrites": [f"You help.\nYou are a {'very ' * n}patient tutor. {'Explain each step. ' * 9}" for n in range(4)],
}


@pytest.mark.parametrize("kind", OTHER_PROMPTS)
def test_other_prompts_of_one_user_are_not_taken_for_one_that_changes(seat, prompter, kind):
    assert [head(chat) for chat in commands(seat, prompter, OTHER_PROMPTS[kind])] == OTHER_PROMPTS[kind]


def test_another_client_and_an_edit_leave_what_was_learned(seat, prompter):
    prompts = [prompt for n in range(4) for prompt in (house.with_states(n), "You write code.")]
    edited = house.with_states(4).replace("Speak plainly", "Speak like a butler")
    *_, other, last = commands(seat, prompter, [*prompts, edited])
    assert head(other) == "You write code." and "butler" in head(last) and house.OVERVIEW not in head(last)


@pytest.mark.parametrize("who", [{"user": ""}, {"model": f"{MODEL}+temporary"}, {"user": "ben"}])
def test_nobody_learns_from_anothers_chats(seat, prompter, who):
    commands(seat, prompter, [house.with_states(n) for n in range(3)])
    (chat,) = commands(seat, prompter, [house.with_states(3)], **who)
    assert head(chat) == house.with_states(3)


def test_with_no_user_nothing_is_learned_or_left_even_by_the_same_command(seat, prompter, data):
    before = on_disk(data)
    for n in range(4):
        (chat,) = commands(seat, prompter, [house.with_states(n)], user="")
        assert head(chat) == house.with_states(n)
    assert on_disk(data) == before


@pytest.mark.parametrize("setting", ["nothing", "messages"])
def test_a_setting_keeps_lines_in_place(open_seat, prompter, setting):
    prompts = [house.with_states(n) for n in range(4)]
    assert [head(chat) for chat in commands(open_seat(window=8192, move_to_end=setting), prompter, prompts)] == prompts
