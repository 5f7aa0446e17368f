"""What the store must do, on SQLite and on PostgreSQL alike."""

import os
import stat
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from support.chats import assistant, on_disk, say, small_talk, texts, user
from support.processes import eventually
from support.real_ollama import MODEL
from windowseat import NotFound, WindowseatError
from windowseat.memory import retrieval
from windowseat.store.tables import metadata

EMBEDDER = "Xenova/all-MiniLM-L6-v2"
only_sqlite = pytest.mark.parametrize("store", ["sqlite"], indirect=True)


@pytest.fixture
def open_seat(open_seat, store):
    return partial(open_seat, **store.settings)


def test_a_fact_follows_its_user_into_the_next_chat_and_shows_its_source(seat, prompter):
    say(seat, "I just moved to Busan.", conversation="first")
    (fact,) = seat.memory("ana").facts()
    (message,) = [m for m in seat.memory("ana").search("Busan") if m["kind"] == "message" and "Busan" in m["text"]]
    assert fact["source"] == {"origin": "chat", "chat": "first", "message": message["id"], "speaker": "user"}
    say(seat, "Hello")
    assert 'On 2030-03-14:\nuser: "I just moved to Busan."' in prompter.chats[-1]["messages"][0]["content"]


def test_simultaneous_copies_store_a_fact_once_even_from_two_engines(open_seat):
    seats = [open_seat(), open_seat()]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda seat: say(seat, "I live in Busan."), seats * 3))
    for seat in seats:
        seat.close()
    (scope,) = open_seat().memory("ana").export()["scopes"]
    assert (len(scope["items"]), len(scope["messages"])) == (1, 2)


@pytest.mark.parametrize(
    ("keep", "kept"), [("everything", [True] * 3), ("facts", [False, True, True]), ("nothing", [False] * 3)]
)
def test_keep_says_what_reaches_the_disk(open_seat, prompter, store, keep, kept):
    with open_seat(keep=keep) as seat:
        seat.chat(
            MODEL,
            [user("The periwinkle sail is torn. I live in Busan."), *small_talk(4)[1:], user("Hm.")][:7],
            user="ana",
        )
        seat.memory("ana").pin("Gate code 4471.")
        say(seat, "Which sail is torn?")
        assert all(word in prompter.prompt for word in ("periwinkle", "Busan", "4471"))
        assert [word in store.contents() for word in (b"periwinkle", b"Busan", b"4471")] == kept
    assert store.folder.exists() == (keep != "nothing" and not store.url)


@only_sqlite
@pytest.mark.skipif(os.name == "nt", reason="Windows has no file modes")
def test_files_are_for_their_owner_only(seat, data):
    seat.memory("ana").pin("Gate code 4471.")
    assert [stat.S_IMODE(path.stat().st_mode) for path in (data, *data.iterdir())] == [0o700, 0o600, 0o600, 0o600]


@pytest.mark.parametrize("keep", ["everything", "facts"])
def test_what_is_forgotten_leaves_the_file_and_every_cache_and_stays_away(open_seat, prompter, store, keep):
    seat, chat = (
        open_seat(keep=keep),
        [user("I am allergic to walnuts."), assistant("No walnuts, then."), *small_talk(90)],
    )
    for line in ("Hm.", "What am I allergic to?"):
        seat.chat(MODEL, chat := [*chat, user(line)], user="ana")
        chat.append(assistant("Aye."))
    assert "walnuts" in prompter.prompt and b"walnuts" in store.contents()

    elsewhere = open_seat().memory("ana")
    elsewhere.forget(elsewhere.facts()[0]["id"])
    assert b"walnuts" not in store.contents()
    for resending in (seat, open_seat(keep=keep)):
        report = resending.chat(MODEL, [*chat, user("What am I allergic to? Any nuts?")], user="ana").report
        assert "walnuts" not in prompter.prompt + str(report) + str(resending.memory("ana").export())
    assert b"walnuts" not in store.contents()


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
    assert session.say("Hm.").report["epoch"]["reason"] == "a memory was corrected or forgotten"
    assert "Ulsan" in prompter.prompt and "Busan" not in prompter.prompt


def test_erasing_a_user_covers_their_agents_and_nobody_else(open_seat, prompter, store):
    seat = open_seat()
    for who, agent, place in (("ana", "", "Busan"), ("ana", "mira", "Oslo"), ("bo", "", "Lima")):
        say(seat, f"I live in {place}.", who, agent=agent)
        seat.memory(who, agent).facts()
    open_seat().memory("ana").erase()
    assert [place in store.contents() for place in (b"Busan", b"Oslo", b"Lima")] == [False, False, True]
    say(seat, "Where do I live?")
    assert prompter.prompt == "Where do I live?"


@only_sqlite
def test_erasing_beside_a_reader_deletes_every_scope_and_says_what_is_left(seat, store):
    for agent in ("", "mira", "zed"):
        say(seat, "I live in Tartu.", agent=agent)
    with store.engine.connect() as backup:
        backup.exec_driver_sql("BEGIN")
        backup.exec_driver_sql("SELECT * FROM messages").all()
        with pytest.raises(WindowseatError, match="a copy stays in the database's log"):
            seat.memory("ana").erase()
    assert seat.memory("ana").export()["scopes"] == []


@only_sqlite
def test_many_users_share_a_few_threads_and_each_keeps_its_order(seat):
    def chat(who):
        for number in range(3):
            say(seat, f"Line {number}.", who)
        return texts(seat.memory(who).export()["scopes"][0]["messages"])[::2]

    before = set(threading.enumerate())
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(chat, map(str, range(24)))) == [["Line 0.", "Line 1.", "Line 2."]] * 24
    assert 0 < sum("memory" in thread.name for thread in set(threading.enumerate()) - before) <= 4


@only_sqlite
def test_an_exchange_is_stored_once_the_store_works_though_its_user_has_left(seat, store):
    seat.memory("ana").pin("Gate code 4471.")
    with store.locked():
        assert "not stored yet" in str(say(seat, "I live in Busan.").report["warnings"])
    eventually(lambda: b"Busan" in store.contents())


def test_a_failed_write_fails_no_chat_and_is_made_up_for(seat, prompter, store):
    seat.memory("ana").pin("Gate code 4471.")
    with store.locked():
        reply = say(seat, "I live in Busan.")
        assert reply.text == "Aye." and "4471" in prompter.prompt
        eventually(lambda: "not stored yet" in str(reply.report["warnings"]))
    assert "lock" in str(say(seat, "Hello").report["warnings"])
    assert texts(seat.memory("ana").facts()) == ["I live in Busan."]


@only_sqlite
def test_an_edit_whose_write_failed_halfway_is_made_up_for(open_seat, store):
    seat = open_seat()
    seat.chat(MODEL, [*small_talk(3), user("I love tea.")], user="ana")
    store.sql("CREATE TRIGGER full BEFORE INSERT ON items BEGIN SELECT RAISE(FAIL, 'disk full'); END")
    reply = seat.chat(MODEL, [*small_talk(3), user("I live in Busan.")], user="ana")
    assert "not stored yet" in str(reply.report["warnings"])
    store.sql("DROP TRIGGER full")
    seat.close()
    assert texts(open_seat().memory("ana").facts()) == ["I live in Busan."]


@only_sqlite
def test_a_store_that_cannot_be_read_fails_no_chat_and_is_left_alone(open_seat, store, data):
    data.mkdir()
    (data / "memory.sqlite").write_bytes(b"not a database" * 100)
    with open_seat() as seat:
        assert "without memory" in str(say(seat, "I live in Busan.").report["warnings"])
    assert store.contents() == b"not a database" * 100


def test_a_store_from_a_newer_version_is_refused_and_untouched(open_seat, store):
    with open_seat() as seat:
        seat.memory("ana").pin("Gate code 4471.")
    store.sql("UPDATE alembic_version SET version_num = '99'")
    before = store.contents()
    with pytest.raises(WindowseatError, match=r"A newer Windowseat wrote .* in format 99"):
        open_seat()
    assert store.contents() == before


def test_the_migrations_build_the_schema_that_the_code_uses(seat, store):
    seat.memory("ana").pin("Gate code 4471.")
    with store.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_vectors_come_back_from_the_store_and_are_made_once(open_seat, prompter, store):
    def recalls_by_meaning(seat):
        return "dachshund" in str(seat.fit(MODEL, [user("What breed is my dog?")], user="ana").report["recalled"])

    open_seat = partial(open_seat, facts=False)  # or the prefix would hold it
    with open_seat(embedder=EMBEDDER) as seat:
        seat.chat(MODEL, [*small_talk(5), user("Our dachshund puppy chewed the sofa again.")], user="ana")
        eventually(lambda: store.sql("SELECT count(*) FROM vectors") == [(12,)], 120)
    rows = store.sql("SELECT id FROM vectors ORDER BY id")
    assert not recalls_by_meaning(open_seat())
    seat = open_seat(embedder=EMBEDDER)
    eventually(lambda: recalls_by_meaning(seat))
    assert store.sql("SELECT id FROM vectors ORDER BY id") == rows
    if store.url:
        assert store.sql("SELECT extname FROM pg_extension") == [("plpgsql",)]  # a stock server will do


def test_an_epoch_outlasts_a_restart(open_seat, prompter):
    chat = [user("Never moor at pier 9."), assistant("Aye."), *small_talk(90), user("I love tea.")]
    with open_seat(warm_up=False) as seat:
        seat.chat(MODEL, chat, user="ana")
    report = open_seat().chat(MODEL, [*chat, assistant("Aye."), user("Hm.")], user="ana").report
    before, after = (body["messages"] for body in prompter.chats)
    assert after[:-2] == before and not report["epoch"]["new"]


def test_neither_a_running_reply_nor_a_warm_up_undoes_an_erasure(seat, data):
    chat = [user("The vault code is ZEBRA-4471."), assistant("Aye."), *small_talk(90), user("Hm.")]
    seat.chat(MODEL, chat, user="ana")
    running = seat.fit(MODEL, [*chat, assistant("Aye."), user("I live in Busan.")], user="ana")
    seat.memory("ana").erase()
    seat.observe(running.id, "Aye.")
    say(seat, "Generate a concise title for the following chat.", "bo")
    time.sleep(1)  # the warm-up that must not happen gives no sign
    seat.close()
    assert not any(text in on_disk(data) for text in (b"ZEBRA", b"Busan"))


def test_a_forgotten_yes_takes_no_other_yes_along(seat, prompter):
    memory = seat.memory("ana")
    for question, answer in (("Shall I sell the dinghy?", "Sold."), ("Shall I book the crane?", "Booked.")):
        prompter.script = [answer]
        seat.chat(MODEL, [assistant(question), user("yes")], user="ana")
    first = next(message for message in memory.export()["scopes"][0]["messages"] if message["text"] == "yes")
    assert memory.forget(first["id"])["messages"] == 2
    assert texts(memory.export()["scopes"][0]["messages"])[-2:] == ["yes", "Booked."]


def test_what_a_failed_request_brought_is_stored_once_a_trimmed_history_builds_on_it(seat):
    chat = [*small_talk(4), user("Hm.")]
    seat.fit(MODEL, chat[:7], user="ana")
    seat.chat(MODEL, chat[2:], user="ana")
    assert texts(seat.memory("ana").export()["scopes"][0]["messages"]) == [*(m["content"] for m in chat), "Aye."]


@only_sqlite
@pytest.mark.parametrize(("wait", "is_answered"), [(30, True), (0.2, False)])
def test_a_question_waits_for_a_busy_memory_or_the_model_is_told(open_seat, prompter, monkeypatch, wait, is_answered):
    def busy(*arguments):
        time.sleep(2.5 if is_answered else 0.6)  # longer than small talk waits
        return retrieve(*arguments)

    seat, retrieve = open_seat(memory_wait=wait, facts=False, warm_up=False), retrieval.retrieve
    say(seat, "The periwinkle sail is torn.")
    monkeypatch.setattr(retrieval, "retrieve", busy)
    warnings = str(say(seat, "Which sail is torn?").report["warnings"])
    assert ("periwinkle" in prompter.prompt) == is_answered
    assert ("could not be searched" in prompter.prompt) == ("without memory" in warnings) == (not is_answered)


@only_sqlite
def test_a_busy_memory_still_gives_the_pin_on_a_fact_that_was_edited_away(open_seat, prompter, monkeypatch):
    def busy(*arguments):
        time.sleep(0.6)
        return retrieve(*arguments)

    seat, retrieve = open_seat(memory_wait=0.2, warm_up=False), retrieval.retrieve
    seat.chat(MODEL, [*small_talk(3), user("I live in Busan.")], user="ana")
    seat.memory("ana").pin("I live in Busan.")
    seat.chat(MODEL, [*small_talk(3), user("Thanks.")], user="ana")
    assert texts(seat.memory("ana").pins()) == ["I live in Busan."]
    monkeypatch.setattr(retrieval, "retrieve", busy)
    assert "but for pins and facts" in str(say(seat, "Good morning.").report["warnings"])
    assert "Busan" in prompter.prompt
