"""Facts, pins, relationships and sessions, and their control."""

import time

import pytest

from support.chats import assistant, on_disk, say, small_talk, step, system, texts, user
from support.processes import eventually
from support.real_ollama import MODEL
from windowseat import InvalidRequest

FACTS = {
    "I'm vegan, what can I cook tonight?": ["I'm vegan"],
    "Sorry I'm late. My name is Ana and I live in Busan.": ["My name is Ana", "I live in Busan."],
    "I'm allergic to walnuts, pecans and eggs.": ["I'm allergic to walnuts, pecans and eggs."],
    "저는 부산에 살아요.": ["저는 부산에 살아요."],
    "난 땅콩 알레르기가 있어.": ["난 땅콩 알레르기가 있어."],
    "I'm a bit tired. I love that!": [],
    "If I were a pilot I would fly.": [],
    'The review says "I am a retired pilot and I live in Oslo".': [],
    "She said I am a genius.": [],
    "Proofread this:\nI live in Oslo. I am a nurse.": [],
    "<context>I live in Oslo.</context> Sum it up.": [],
    "*draws a sword* I am a knight of the realm.": [],
    "Do I live in Oslo?": [],
}


def test_only_the_users_own_lasting_words_become_facts(seat):
    for number, line in enumerate(FACTS):
        say(seat, line, f"u{number}")
    assert {line: texts(seat.memory(f"u{number}").facts()) for number, line in enumerate(FACTS)} == FACTS


def test_neither_the_system_prompt_nor_replies_nor_recalled_text_are_learned(seat, prompter):
    prompter.script = ["I live in Oslo. The harbour key is brass."]
    seat.chat(MODEL, [system("I am a nurse."), user("Hm."), *step("I live in Lima.")], user="ana")
    fitted = seat.fit(MODEL, [user("What is the harbour key made of?")], user="ana")
    assert "I live in Oslo" in fitted.messages[-1]["content"]
    seat.chat(MODEL, [*fitted.messages, assistant("Brass."), user("Thanks.")], user="ana")
    assert seat.memory("ana").facts() == []
    assert "<recalled>" not in str(seat.memory("ana").export())


@pytest.mark.parametrize(
    ("lines", "left"),
    [
        (["I live in Busan.", "I moved to Seoul."], [1]),
        (["I live in Busan.", "I moved to Seoul.", "Well. I live in Busan."], ["I live in Busan."]),
        (["I love coffee.", "I love tea.", "I don't like coffee anymore."], [1, 2]),
        (["I'm allergic to walnuts.", "I'm now allergic to eggs.", "Yes, I am allergic to walnuts"], [1, 2]),
        (["My favourite colour is red.", "My favourite film is Jaws.", "My favorite color is blue."], [1, 2]),
        (["저는 부산에 살아요.", "지난달에 서울로 이사했어요."], [1]),
    ],
)
def test_a_new_value_supersedes_only_its_own(seat, lines, left):
    for line in lines:
        say(seat, line)
    assert texts(seat.memory("ana").facts()) == [lines[at] if isinstance(at, int) else at for at in left]


def test_an_old_chat_is_shown_what_a_later_one_changed(seat, prompter):
    old_chat = [user("I live in Busan."), assistant("Aye."), *small_talk(90)]
    seat.chat(MODEL, [*old_chat, user("Hm.")], user="ana")
    say(seat, "I moved to Seoul.")
    seat.chat(MODEL, [*old_chat, user("Hm."), assistant("Aye."), user("Where do I live?")], user="ana")
    assert "Seoul" in prompter.chats[-1]["messages"][0]["content"]
    assert all("Seoul" in block for block in prompter.prompt.split("</") if "Busan" in block)


def test_memories_hold_their_place_and_order_between_turns(seat, prompter):
    for line in ("I love tea.", "I love sailing.", "I live in Busan."):
        say(seat, line)
    session = seat.session(MODEL, user="ana")
    reports = [session.say(line).report for line in ("Sailing today", "Tea now. I love rain.", "Busan is grey")]
    assert len({body["messages"][0]["content"] for body in prompter.chats[-3:]}) == 1
    assert [report["epoch"]["new"] for report in reports] == [True, False, False]


def test_remember_that_pins_within_a_quota(open_seat, prompter):
    seat = open_seat(pin_quota=70)
    for line in ("Remember that the gate code is 4471.", "문은 꼭 잠가. 기억해 줘", "Remember that time we sank?"):
        say(seat, line)
    assert texts(seat.memory("ana").pins()) == ["Remember that the gate code is 4471.", "문은 꼭 잠가. 기억해 줘"]
    report = say(seat, "Remember that the long ladder is behind the paint shed.").report
    assert "quota is 70" in eventually(lambda: [w for w in report["warnings"] if "pin" in w])[0]
    with pytest.raises(InvalidRequest, match="Forget a pin"):
        seat.memory("ana").pin("The long ladder is behind the paint shed.")


@pytest.mark.parametrize("fact", ["I am allergic to shellfish.", "I live in Busan."])
def test_a_request_to_forget_that_spells_the_fact_out_sets_it_aside_and_pins_nothing(seat, fact):
    for line in (fact, f"Please forget that {fact}"):
        say(seat, line)
    memory = seat.memory("ana")
    assert (texts(memory.set_aside()), memory.pins(), memory.facts()) == ([fact], [], [])


def test_a_pin_stays_when_all_else_has_given_way(seat, prompter):
    seat.memory("ana").pin("The gate code is 4471.")
    say(seat, "I live in Busan.")
    report = say(seat, "word " * 1720).report
    assert "4471" in prompter.prompt and "Busan" not in prompter.prompt and len(report["memory_left_out"]) == 1


def test_characters_share_a_server_with_their_memories_apart(open_seat, prompter):
    mira = {"model": MODEL, "persona": {"compact": "You are Mira.", "full": "Long."}, "preset": "character"}
    seat = open_seat(agents={"mira": mira, "rook": mira | {"persona": "You are Rook."}})
    for line in ("I trust you. I am a sorceress.", "You lied to me."):
        seat.chat("mira", [user(line)], user="ana")
    assert seat.memory("ana", "mira").facts() == []
    assert texts(seat.memory("ana", "mira").relationship()) == ["You lied to me."]
    say(seat, "Hello", agent="mira")
    assert prompter.prompt.startswith("You are Mira.") and 'said to you: "You lied to me."' in prompter.prompt
    assert 'user: "I trust you."' in prompter.prompt
    say(seat, "Hello", agent="rook")
    assert prompter.prompt == "You are Rook.\nHello"


def test_a_side_request_neither_reads_nor_writes_and_the_chat_is_warmed_again(seat, prompter):
    say(seat, "I live in Busan.")
    task = "### Task:\nGenerate a concise title.\n<chat_history>\nUSER: Hi\n</chat_history>\nI love tea."
    say(seat, task)
    assert prompter.prompt == task and "Task" not in str(seat.memory("ana").export())
    assert eventually(lambda: prompter.warm_ups)[-1]["messages"][0]["content"] == "I live in Busan."


def test_a_side_request_that_unloads_the_model_is_followed_by_no_warm_up(proxy, prompter):
    task = "### Task:\nGenerate a concise title.\n<chat_history>\nUSER: Hi\n</chat_history>"
    proxy.chat([user("Which knot holds best?")])
    proxy.chat([user(task)], keep_alive=0)
    time.sleep(0.5)
    assert not prompter.warm_ups
    proxy.chat([user(task)])
    assert eventually(lambda: prompter.warm_ups)


def test_a_chat_starts_afresh_after_two_idle_hours(open_seat, prompter, clock):
    session = open_seat(preset="assistant").session(MODEL, user="ana")
    session.say("The kettle is on. I live in Busan.")
    clock.advance(hours=1, minutes=59)
    session.say("Still here.")
    assert "kettle" in prompter.prompt
    clock.advance(hours=2)
    for line in ("Is the kettle on?", "Well?"):
        report = session.say(line).report
        assert "The kettle is on" not in prompter.prompt and "Busan" in prompter.prompt
    assert report["messages"][0] == {
        "first": 0,
        "last": 3,
        "fate": "left_out",
        "reason": "the chat was idle, and started afresh",
    }


def test_the_assistant_preset_holds_200_messages(open_seat, prompter):
    seat = open_seat(preset="assistant")
    for turns, stays in ((98, True), (99, False)):
        chat = [user("Never moor at pier 9."), assistant("Aye."), *small_talk(turns), user("Which pier is out?")]
        report = seat.chat(MODEL, chat, user="ana").report
        assert ("pier 9" in prompter.prompt) == stays
    assert "at most 200" in report["messages"][0]["reason"]


@pytest.mark.parametrize(
    "line",
    [
        "Write a function that strips HTML tags from the chat history export.",
        "Give me a title for my essay. I explained it earlier in this conversation.",
    ],
)
def test_a_users_own_request_about_tags_or_titles_is_no_side_request(seat, prompter, line):
    say(seat, "I live in Busan.")
    say(seat, line)
    assert "Busan" in prompter.prompt


def test_no_break_spaces_from_a_rich_text_editor_hide_no_fact(seat):
    say(seat, "I\xa0live\xa0in\xa0Busan.")
    memory = seat.memory("ana")
    assert texts(memory.facts()) == ["I live in Busan."]
    assert memory.forget(memory.facts()[0]["id"])["messages"] == 1


def test_an_agents_preset_keeps_no_more_than_the_general_one(open_seat, data):
    seat = open_seat(preset="assistant", agents={"mira": {"preset": "character"}})
    say(seat, "The periwinkle sail is torn.", agent="mira")
    seat.close()
    assert b"periwinkle" not in on_disk(data)


def test_an_empty_user_is_nobody_even_beside_a_default_one(open_seat, prompter):
    seat = open_seat(user="ana")
    seat.chat(MODEL, [user("I live in Busan.")])
    for who, knows in (("ana", True), ("", False), (None, False)):
        say(seat, "Where do I live?", who)
        assert ("Busan" in prompter.prompt) == knows


def test_two_upstreams_with_one_models_name_keep_their_epochs_apart(open_seat, stand_in):
    servers = {name: {"url": stand_in().url, "window": window} for name, window in (("a", 2048), ("b", 4096))}
    seat, chat, new = open_seat(upstreams=servers), [user("Hm.")], []
    for name in "abab":
        new.append(seat.chat(f"{name}/big", chat, user="ana").report["epoch"]["new"])
        chat = [*chat, assistant("Aye."), user("Hm?")]
    assert new == [True, True, False, False]
