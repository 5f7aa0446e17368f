"""Facts, pins, relationships and sessions, and their control."""

import os
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.chats import assistant, on_disk, small_talk, step, system, texts, user
from support.processes import eventually
from support.real_ollama import MODEL
from windowseat import InvalidRequest, NotFound, WindowseatError


def say(seat, line, who="ana", **ask):
    return seat.chat(MODEL, [user(line)], user=who, **ask)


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


def test_a_fact_follows_its_user_into_the_next_chat_and_shows_its_source(seat, prompter):
    say(seat, "I just moved to Busan.", conversation="first")
    (fact,) = seat.memory("ana").facts()
    (message,) = [m for m in seat.memory("ana").search("Busan") if m["kind"] == "message" and "Busan" in m["text"]]
    assert fact["source"] == {"origin": "chat", "chat": "first", "message": message["id"], "speaker": "user"}
    say(seat, "Hello")
    assert '"I just moved to Busan." (said 2030-03-14)' in prompter.chats[-1]["messages"][0]["content"]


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
        (["I'm allergic to walnuts.", "I'm now allergic to eggs.", "Yes, I am allergic to walnuts"], [0, 1]),
        (["My favourite colour is red.", "My favourite film is Jaws.", "My favorite color is blue."], [1, 2]),
        (["저는 부산에 살아요.", "지난달에 서울로 이사했어요."], [1]),
    ],
)
def test_a_new_value_supersedes_only_its_own(seat, lines, left):
    for line in lines:
        say(seat, line)
    assert texts(seat.memory("ana").facts()) == [lines[at] if isinstance(at, int) else at for at in left]


def test_an_old_value_is_not_shown_as_current(seat, prompter):
    old_chat = [user("I live in Busan."), assistant("Aye."), *small_talk(90)]
    seat.chat(MODEL, [*old_chat, user("Hm.")], user="ana")
    say(seat, "I moved to Seoul.")
    seat.chat(MODEL, [*old_chat, user("Hm."), assistant("Aye."), user("Where do I live?")], user="ana")
    assert "Seoul" in prompter.chats[-1]["messages"][0]["content"]
    assert [line for line in prompter.prompt.splitlines() if "Busan" in line] == [
        'user (no longer true): "I live in Busan."'
    ]


def test_thirty_facts_at_most_and_an_allergy_is_the_last_to_go(seat, clock):
    for line in ["I'm allergic to walnuts.", *(f"I like tea number {n}." for n in range(35))]:
        say(seat, line)
        clock.advance(minutes=1)
    assert texts(seat.memory("ana").facts()) == [
        "I'm allergic to walnuts.",
        *(f"I like tea number {n}." for n in range(6, 35)),
    ]


def test_simultaneous_copies_store_a_fact_once_even_from_two_engines(open_seat):
    seats = [open_seat(), open_seat()]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda seat: say(seat, "I live in Busan."), seats * 3))
    for seat in seats:
        seat.close()
    (scope,) = open_seat().memory("ana").export()["scopes"]
    assert (len(scope["items"]), len(scope["messages"])) == (1, 2)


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


def test_a_pin_stays_when_all_else_has_given_way(seat, prompter):
    seat.memory("ana").pin("The gate code is 4471.")
    say(seat, "I live in Busan.")
    report = say(seat, "word " * 1735).report
    assert "4471" in prompter.prompt and "Busan" not in prompter.prompt and len(report["memory_left_out"]) == 1


def test_characters_share_a_server_with_their_memories_apart(open_seat, prompter):
    mira = {"model": MODEL, "persona": {"compact": "You are Mira.", "full": "Long."}, "preset": "character"}
    seat = open_seat(agents={"mira": mira, "rook": mira | {"persona": "You are Rook."}})
    for line in ("I trust you. I am a sorceress.", "You lied to me."):
        seat.chat("mira", [user(line)], user="ana")
    assert seat.memory("ana", "mira").facts() == []
    assert texts(seat.memory("ana", "mira").relationship()) == ["You lied to me."]
    say(seat, "Hello", agent="mira")
    assert (
        prompter.prompt.startswith("You are Mira.")
        and '"You lied to me." (before that: "I trust you.")' in prompter.prompt
    )
    say(seat, "Hello", agent="rook")
    assert prompter.prompt == "You are Rook.\nHello"


def test_a_side_request_neither_reads_nor_writes_and_the_chat_is_warmed_again(seat, prompter):
    say(seat, "I live in Busan.")
    task = "### Task:\nGenerate a concise title.\n<chat_history>\nUSER: Hi\n</chat_history>\nI love tea."
    say(seat, task)
    assert prompter.prompt == task and "Task" not in str(seat.memory("ana").export())
    assert eventually(lambda: prompter.warm_ups)[-1]["messages"][0]["content"] == "I live in Busan."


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
    ("keep", "kept"), [("everything", [True] * 3), ("facts", [False, True, True]), ("nothing", [False] * 3)]
)
def test_keep_says_what_reaches_the_disk(open_seat, prompter, data, keep, kept):
    prompter.writer_script = ['{"notes": [{"kind": "fact", "text": "The periwinkle sail is torn."}]}']
    with open_seat(keep=keep, writer="chat") as seat:
        seat.chat(
            MODEL,
            [user("The periwinkle sail is torn. I live in Busan."), *small_talk(4)[1:], user("Hm.")][:7],
            user="ana",
        )
        eventually(lambda: seat.memory("ana").export()["scopes"][0]["notes"])
        seat.memory("ana").pin("Gate code 4471.")
        say(seat, "Which sail is torn?")
        assert all(word in prompter.prompt for word in ("periwinkle", "Busan", "4471"))
        assert [word in on_disk(data) for word in (b"periwinkle", b"Busan", b"4471")] == kept
    assert data.exists() == (keep != "nothing")


@pytest.mark.skipif(os.name == "nt", reason="Windows has no file modes")
def test_files_are_for_their_owner_only(seat, data):
    seat.memory("ana").pin("Gate code 4471.")
    assert [stat.S_IMODE(path.stat().st_mode) for path in (data, *data.iterdir())] == [0o700, 0o600, 0o600, 0o600]


@pytest.mark.parametrize("keep", ["everything", "facts"])
def test_what_is_forgotten_leaves_the_file_and_every_cache_and_stays_away(open_seat, prompter, data, keep):
    seat, chat = (
        open_seat(keep=keep),
        [user("I am allergic to walnuts."), assistant("No walnuts, then."), *small_talk(90)],
    )
    for line in ("Hm.", "What am I allergic to?"):
        seat.chat(MODEL, chat := [*chat, user(line)], user="ana")
        chat.append(assistant("Aye."))
    assert "walnuts" in prompter.prompt and b"walnuts" in on_disk(data)

    elsewhere = open_seat().memory("ana")
    elsewhere.forget(elsewhere.facts()[0]["id"])
    assert b"walnuts" not in on_disk(data)
    for resending in (seat, open_seat(keep=keep)):
        report = resending.chat(MODEL, [*chat, user("What am I allergic to? Any nuts?")], user="ana").report
        assert "walnuts" not in prompter.prompt + str(report) + str(resending.memory("ana").export())
    assert b"walnuts" not in on_disk(data)


def test_a_forgotten_message_takes_its_facts_along_and_leaves_the_rest(seat):
    for line in ("The mast is split. I live in Busan.", "I love tea."):
        say(seat, line)
    memory = seat.memory("ana")
    assert memory.forget(memory.search("mast")[0]["id"]) == {"items": 1, "messages": 2}
    assert (texts(memory.facts()), memory.search("mast")) == (["I love tea."], [])
    with pytest.raises(NotFound, match="List or search"):
        memory.forget("nothing")


def test_a_correction_shows_in_the_next_request(seat, prompter):
    say(seat, "I live in Busan.")
    session, memory = seat.session(MODEL, user="ana"), seat.memory("ana")
    session.say("Hello")
    memory.correct(memory.facts()[0]["id"], "I live in Ulsan.")
    assert session.say("Hm.").report["epoch"]["reason"] == "a memory was corrected"
    assert "Ulsan" in prompter.prompt and "Busan" not in prompter.prompt


def test_erasing_a_user_covers_their_agents_and_nobody_else(open_seat, prompter, data):
    seat = open_seat()
    for who, agent, place in (("ana", "", "Busan"), ("ana", "mira", "Oslo"), ("bo", "", "Lima")):
        say(seat, f"I live in {place}.", who, agent=agent)
        seat.memory(who, agent).facts()
    open_seat().memory("ana").erase()
    assert [place in on_disk(data) for place in (b"Busan", b"Oslo", b"Lima")] == [False, False, True]
    say(seat, "Where do I live?")
    assert prompter.prompt == "Where do I live?"


def test_a_failed_write_fails_no_chat_and_is_made_up_for(seat, prompter, data):
    seat.memory("ana").pin("Gate code 4471.")
    blocker = sqlite3.connect(data / "memory.sqlite")
    blocker.execute("BEGIN IMMEDIATE")
    reply = say(seat, "I live in Busan.")
    assert reply.text == "Aye." and "4471" in prompter.prompt
    eventually(lambda: "not stored yet" in str(reply.report["warnings"]))
    blocker.close()
    assert "locked" in str(say(seat, "Hello").report["warnings"])
    assert texts(seat.memory("ana").facts()) == ["I live in Busan."]


def test_a_store_that_cannot_be_read_fails_no_chat_and_is_left_alone(open_seat, data):
    data.mkdir()
    (data / "memory.sqlite").write_bytes(b"not a database" * 100)
    with open_seat() as seat:
        assert "without memory" in str(say(seat, "I live in Busan.").report["warnings"])
    assert on_disk(data) == b"not a database" * 100


def test_a_store_from_a_newer_version_is_refused_and_untouched(open_seat, data):
    with open_seat() as seat:
        seat.memory("ana").pin("Gate code 4471.")
    database = sqlite3.connect(data / "memory.sqlite")
    database.executescript("UPDATE alembic_version SET version_num = '99'")
    database.close()
    before = on_disk(data)
    with pytest.raises(WindowseatError, match=r"memory\.sqlite has format 99, from a newer Windowseat"):
        open_seat()
    assert on_disk(data) == before


def test_the_migrations_build_the_schema_that_the_code_uses(seat, data):
    from alembic.autogenerate import compare_metadata
    from alembic.runtime.migration import MigrationContext
    from sqlalchemy import create_engine

    from windowseat.store.tables import metadata

    seat.memory("ana").pin("Gate code 4471.")
    with create_engine(f"sqlite:///{data / 'memory.sqlite'}").connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
