"""System text that moves, or comes and goes, rides at the back, so that the prefix holds."""

import pytest

from support.chats import assistant, system, text_of, user
from support.prompter import rereadings
from support.real_ollama import MODEL

CARD, NOTE = system("You are Wren, a smuggler's pilot."), system("[Keep the fog thick.]")
LORE = system("[The Gullet is a channel that only opens at spring tides.]")


def play(seat, prompter, request, turns=40):
    """Each turn's report and prompt. `request` makes the messages from the turn's number and the history."""
    history, seen = [], []
    for turn in range(turns):
        history.append(user(f"We row on, stroke {turn}."))
        prompter.script = [reply := f"The oars dip for the {turn}th time. " + "Water laps at the hull. " * 8]
        report = seat.chat(MODEL, request(turn, history)).report
        seen.append(
            (
                report,
                next(
                    chat
                    for chat in reversed(prompter.chats)
                    if history[-1]["content"] in text_of(chat["messages"][-1:])
                )["messages"],
            )
        )
        history.append(assistant(reply))
    return seen


def with_note_and_lore(depth):
    return lambda turn, history: [
        CARD,
        *[LORE] * (turn % 4 == 3),
        *history[: len(history) - depth],
        NOTE,
        *history[len(history) - depth :],
    ]


def reasons(seen):
    return {report["epoch"]["reason"] for report, _ in seen if report["epoch"]["new"]}


@pytest.mark.parametrize("depth", [0, 3, 4])
def test_a_floating_note_and_lore_ride_at_the_back_once_the_chat_has_outgrown_its_window(depth, seat, prompter):
    seen = play(seat, prompter, with_note_and_lore(depth))
    assert LORE["content"] in seen[7][1][0]["content"]
    for turn, (report, messages) in list(enumerate(seen))[30:]:
        assert report["stages"] and text_of(messages).count(NOTE["content"]) == 1
        assert NOTE["content"] in messages[-1]["content"] and LORE["content"] not in text_of(messages[:-1])
        assert (LORE["content"] in messages[-1]["content"]) == (turn % 4 == 3)
    assert reasons(seen[30:]) <= {"compaction"}


def test_a_system_prompt_may_stand_outside_the_messages(proxy, prompter):
    for route, body in (
        ("/v1/messages", {"system": CARD["content"], "messages": [user("Hi")], "max_tokens": 9}),
        ("/v1/responses", {"instructions": CARD["content"], "input": [NOTE, user("Hi")]}),
    ):
        assert proxy.http.post(route, json={"model": MODEL} | body).is_success
        assert prompter.prompt.startswith(CARD["content"])


def test_a_setting_keeps_them_in_place_and_the_report_names_the_cause(open_seat, prompter):
    seen = play(
        open_seat(move_to_end="nothing"), prompter, lambda _, history: [CARD, *history[:-3], NOTE, *history[-3:]]
    )
    assert NOTE["content"] in seen[-1][1][-3]["content"]
    assert reasons(seen[30:]) == {"a system message in mid-chat moved or changed"}


def test_an_edited_card_settles_in_its_place_and_a_lone_system_prompt_never_moves(seat, prompter):
    edited = system("You are Wren, a retired pilot.")
    seen = play(seat, prompter, lambda turn, history: [system("Narrate."), edited if turn > 25 else CARD, *history])
    assert edited["content"] in seen[30][1][-1]["content"] and edited["content"] in seen[-1][1][0]["content"]
    seen = play(seat, prompter, lambda turn, history: [edited if turn > 25 else CARD, *history], turns=28)
    assert seen[-1][1][0]["content"].startswith(edited["content"])


def test_lines_that_change_within_one_system_message_move_by_a_setting(open_seat, prompter):
    def house(turn, history):
        devices = f"- name: Porch\n  state: {('on', 'off')[turn % 2]}\n- name: Attic\n  state: off\n"
        return [system(f"You run a house.\nThe time is 9:{turn:02}.\n{devices}Be brief."), *history]

    seen = play(open_seat(move_to_end="lines"), prompter, house, turns=6)
    assert seen[-1][1][0]["content"] == "You run a house.\nBe brief."
    devices = "- name: Porch\n  state: off\n- name: Attic\n  state: off"
    assert seen[-1][1][-1]["content"].startswith(f"{devices}\n\nThe time is 9:05.\n\n")
    assert not reasons(seen[2:])


@pytest.mark.parametrize("common", [[system("[A group chat begins.]")], []])
def test_in_a_group_each_speakers_card_rides_at_the_back(common, seat, prompter):
    cards = {"Wren": "A pilot who knows every reef.", "Old Tom": "A smuggler who trusts nobody."}
    history = [assistant(f"{name}: Evening.") for name in cards]
    for turn in range(14):
        history.append(user(f"We row on, stroke {turn}."))
        for name in cards:
            prompter.script = [
                reply := f"The oars dip for the {len(history)}th time. " + "Water laps at the hull. " * 12
            ]
            head = [system(f"You play {name}."), system(cards[name]), *common]
            seat.chat(MODEL, [*head, *history, system(f"[Only {name} speaks.]")])
            assert [card in prompter.prompt for card in cards.values()] == [other == name for other in cards]
            history.append(assistant(f"{name}: {reply}"))
    prompts = [text_of(chat["messages"]) for chat in prompter.chats[-6:]]
    assert history[3]["content"] not in prompts[0] and rereadings(prompts) <= 1


def test_lore_within_a_finished_string_moves_by_lines(start_proxy, prompter):
    proxy, turns = start_proxy(prompter.url, window=2048, move_to_end="lines"), ""
    for turn in range(6):
        turns += f"<|im_start|>user\nWe row on, stroke {turn}.<|im_end|>\n<|im_start|>assistant\n"
        card = "\n".join(["Narrate.", *[LORE["content"]] * (turn % 2), CARD["content"]])
        body = {"model": MODEL, "raw": True, "prompt": f"<|im_start|>system\n{card}<|im_end|>\n{turns}"}
        proxy.http.post("/api/generate", json=body)
        turns += "Aye.<|im_end|>\n"
    *_, before, last = (body["prompt"] for body in prompter.completions)
    assert last.startswith(before) and LORE["content"] in last.rpartition("<|im_start|>user")[2]
