"""Forgetting, correcting and pinning touch one statement, and branches that were left do not count."""

import json
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.chats import assistant, on_disk, say, small_talk, step, texts, tool, user
from support.command import run
from support.real_ollama import MODEL
from windowseat import NotFound, WindowseatError


def stored(memory):
    return [text for scope in memory.export()["scopes"] for text in texts(scope["messages"]) if text]


def tell(seat, prompter, *exchanges):
    """Each in a chat of its own."""
    for line, reply in exchanges:
        prompter.script = [reply]
        say(seat, line)
    prompter.script = ["Aye."]
    return seat.memory("ana")


def holding(word, memories):
    return next(memory["id"] for memory in memories if word in memory["text"])


def test_a_statement_goes_with_its_repetitions_and_what_is_only_suspected_is_set_aside(seat, prompter, data):
    memory = tell(
        seat,
        prompter,
        ("I live in Tromso. The ferry leaves at 14:20.", "Tromso is lovely. Mind the ferry."),
        ("My brother lives in Tromso and his number is 555-0199.", "Aye."),
        ("Where could I swim?", "As your home is Tromso, try the fjord. Bring a towel."),
        ("As I said, I live in Tromso.", "Aye."),
    )
    id, suspect = holding("I live", memory.facts()), "As your home is Tromso, try the fjord."
    listed = memory.preview(id)
    wiped = {"I live in Tromso.", "Tromso is lovely.", "As I said, I live in Tromso."}
    assert {entry["text"] for entry in listed if "suspected" not in entry} == wiped
    assert texts(entry for entry in listed if "suspected" in entry) == [suspect]
    assert memory.forget(id) == {"items": 2, "messages": 3, "set_aside": 1}
    assert b"I live in" not in on_disk(data) and texts(memory.set_aside()) == [suspect]
    say(seat, "When does the ferry leave, and where could I swim in the fjord?")
    assert "The ferry leaves at 14:20." in prompter.prompt and "your home" not in prompter.prompt
    memory.forget("set-aside")
    assert b"your home" not in on_disk(data) and memory.set_aside() == []
    assert all(text in str(stored(memory)) for text in ("Mind the ferry.", "My brother lives", "Bring a towel."))


def test_another_chats_recipe_is_not_wiped_on_a_guess_and_can_be_restored(seat, prompter):
    recipe = "Roast 200 g of peanuts and grind them."
    memory = tell(seat, prompter, ("I am allergic to peanuts.", "Aye."), ("How is satay made?", recipe))
    memory.forget(memory.facts()[0]["id"])
    assert recipe in stored(memory) and recipe not in texts(memory.search("roast and grind"))
    memory.restore(memory.set_aside()[0]["id"])
    assert recipe in texts(memory.search("roast and grind"))


def test_an_echo_stays_hidden_when_what_a_chat_set_aside_is_wiped(seat, prompter):
    memory = tell(
        seat,
        prompter,
        ("I live in Tromso.", "Aye."),
        ("Where could I swim?", "As your home is Tromso, try the fjord."),
        ("Please forget that I live in Tromso.", "Aye."),
    )
    memory.forget("set-aside")
    say(seat, "Which fjord did you tell me to swim in?")
    assert "your home" not in prompter.prompt and "As your home is Tromso, try the fjord." in texts(memory.set_aside())


def test_a_paraphrase_is_found_by_its_meaning_and_set_aside(person):
    person.says("I am afraid of spiders.", "Ich habe Angst vor Spinnen.", "I love jazz.")
    person.memory.forget(holding("Angst", person.memory.search("Angst Spinnen")))
    assert "I am afraid of spiders." in texts(person.memory.set_aside())
    assert "spiders" not in person.sees("Am I afraid of anything?") and "jazz" in person.sees("Hello")


def test_forgetting_a_chat_keeps_a_fact_that_another_chat_states(seat):
    for name in ("monday", "tuesday"):
        say(seat, f"It is {name}. I live in Busan.", conversation=name)
    seat.memory("ana").forget("tuesday")
    assert [(fact["text"], fact["source"]["chat"]) for fact in seat.memory("ana").facts()] == [
        ("I live in Busan.", "monday")
    ]


def test_a_reply_that_repeats_what_the_client_still_sends_is_not_stored(seat, prompter, data):
    session, memory = seat.session(MODEL, user="ana"), seat.memory("ana")
    session.say("I am allergic to sesame.")
    memory.forget(memory.facts()[0]["id"])
    prompter.script = ["You should skip the sesame. Try rice."]
    session.say("What should I cook?")
    assert b"sesame" not in on_disk(data) and stored(memory)[-1].endswith("Try rice.")


def test_the_calls_of_a_forgotten_statements_turn_leave_the_notes(seat, prompter):
    chat = [user("I live in Tromso."), *step("Rain.", city="Tromso"), assistant("Wet."), *small_talk(90)]
    seat.chat(MODEL, [*chat, user("Hm.")], user="ana", tools=[tool("lookup")])
    assert "lookup(Tromso)" in prompter.prompt
    seat.memory("ana").forget(seat.memory("ana").facts()[0]["id"])
    seat.chat(MODEL, [*chat, user("Hm!")], user="ana", tools=[tool("lookup")])
    assert "Tromso" not in prompter.prompt


def test_earlier_wordings_go_too(seat, data):
    say(seat, "I live in Busan.")
    memory = seat.memory("ana")
    pin = memory.correct(memory.pin("The safe opens with 88-14-Q.")["id"], "The safe has a new code.")
    fact = memory.correct(memory.correct(memory.facts()[0]["id"], "I live in Ulsan.")["id"], "I live in Seoul.")
    assert [memory.forget(item["id"])["items"] for item in (pin, fact)] == [2, 3]
    assert not any(word in on_disk(data) for word in (b"88-14-Q", b"Busan", b"Ulsan", b"Seoul"))


def test_a_search_hit_can_be_forgotten_without_its_message(seat):
    say(seat, f"The mast is split near the top, and will need a sleeve. {'The gulls are loud out here. ' * 20}")
    memory = seat.memory("ana")
    (hit,) = [hit for hit in memory.search("mast sleeve") if "mast" in hit["text"]]
    memory.forget(hit["statement"])
    assert "mast" not in stored(memory)[0] and stored(memory)[0].count("gulls") == 20


def test_a_correction_leaves_its_neighbours_true(seat, prompter):
    say(seat, "I live in Busan. The spare key is brass.")
    seat.memory("ana").correct(holding("Busan", seat.memory("ana").facts()), "I live in Seoul.")
    say(seat, "What is the spare key made of?")
    assert 'user: "The spare key is brass."' in prompter.prompt
    assert 'user: "I live in Busan."' not in prompter.prompt and len(stored(seat.memory("ana"))) == 4


@pytest.mark.parametrize("remove", ["unpin", "forget"])
def test_a_pinned_fact_shows_once_follows_its_corrections_and_outlasts_its_pin(seat, prompter, remove):
    say(seat, "I live in Busan.")
    memory = seat.memory("ana")
    (fact,) = memory.facts()
    pin = memory.pin(fact["text"])
    assert (memory.pins(), memory.facts(), pin["fact"]) == ([pin], [], fact["id"])
    memory.correct(fact["id"], "I live in Ulsan.")
    say(seat, "Hello")
    assert prompter.prompt.count("I live in") == 1 and 'pinned: "I live in Ulsan."' in prompter.prompt
    getattr(memory, remove)(pin["id"])
    assert (memory.pins(), texts(memory.facts())) == ([], ["I live in Ulsan."])


def test_unpinning_leaves_the_message_and_a_resent_history_pins_nothing(open_seat):
    chat, memory = [user("Remember that we launch at high tide.")], open_seat().memory("ana")
    open_seat().chat(MODEL, chat, user="ana")
    memory.unpin(memory.pins()[0]["id"])
    open_seat().chat(MODEL, chat, user="ana")
    assert memory.pins() == [] and stored(memory)[0] == chat[0]["content"]


def test_a_regenerated_reply_leaves_once_the_chat_goes_on_and_returns_if_the_chat_does(open_seat, prompter):
    def suggested():
        found = str(open_seat().fit(MODEL, [user("Which hotel in Porto did you suggest?")], user="ana").messages)
        return [hotel for hotel in replies if hotel in found]

    seat, ask = open_seat(), [*small_talk(2), user("Any hotel in Porto?")]
    replies = {hotel: f"I suggest the hotel {hotel} in Porto." for hotel in ("Zarzuela", "Verde")}
    for reply in replies.values():
        prompter.script = [reply]
        seat.chat(MODEL, ask, user="ana")
    prompter.script = ["Aye."]
    assert suggested() == ["Zarzuela", "Verde"]
    for hotel in ("Verde", "Zarzuela"):
        seat.chat(MODEL, [*ask, assistant(replies[hotel]), user("Thanks.")], user="ana")
        assert suggested() == [hotel]


def test_a_fact_that_was_edited_away_goes_and_what_it_replaced_is_back(seat):
    say(seat, "I live in Busan.")
    for last, known in (("I live in Leds.", "I live in Leds."), ("Thanks.", "I live in Busan.")):
        seat.chat(MODEL, [*small_talk(3), user(last)], user="ana")
        assert texts(seat.memory("ana").facts()) == [known]


@pytest.mark.parametrize(("opening", "names"), [(1, ["", ""]), (3, ["monday", "tuesday"])])
def test_another_chat_that_opens_alike_is_no_edit(seat, opening, names):
    for line, name in zip(("I live in Busan.", "I love tea."), names, strict=True):
        seat.chat(MODEL, [*small_talk(opening), user(line)], user="ana", conversation=name)
    assert len(seat.memory("ana").facts()) == 2


@pytest.mark.parametrize("by", ["id", "name"])
@pytest.mark.parametrize("name", ["", "trip/june"])
def test_a_whole_chat_is_listed_and_forgotten(seat, data, name, by):
    chat, memory = [user("Good day, bosun."), *small_talk(2)[1:], user("I live in Busan.")], seat.memory("ana")
    seat.chat(MODEL, chat, user="ana", conversation=name)
    say(seat, "I love tea.")
    (listed,) = [chat for chat in memory.chats() if chat["opening"] == "Good day, bosun."]
    assert (len(memory.chats()), listed["messages"], len(memory.preview(listed[by]))) == (2, 6, 7)
    assert memory.forget(name if by == "name" and name else listed[by]) == {"items": 1, "messages": 6}
    seat.chat(MODEL, chat, user="ana", conversation=name)
    assert stored(memory) == ["I love tea.", "Aye."] and b"Busan" not in on_disk(data)
    with pytest.raises(NotFound):
        memory.forget(listed["id"])


def test_the_routes_and_the_command_line_list_first(proxy):
    def command(*words):
        return run("memory", *words, "--user", "first", "--data-dir", proxy.data)[1]

    base = "/u/first/windowseat/memory"
    proxy.chat([user("I live in Busan. The keel is sound.")], "/u/first")
    (fact,), (chat,) = proxy.http.get(base).json()["facts"], proxy.http.get(f"{base}/chats").json()
    assert texts(proxy.http.get(f"{base}/{fact['id']}/preview").json()) == ["I live in Busan."] * 2
    assert json.loads(command("chats", "--json")) == [chat] and chat["id"] in command("chats")
    assert "keel" in command("forget", chat["id"], "--dry-run") and "keel" not in command(
        "forget", fact["id"], "--dry-run"
    )
    pin = proxy.http.post(f"{base}/pins", json={"text": fact["text"]}).json()
    assert proxy.http.delete(f"{base}/pins/{pin['id']}").status_code == 204
    command("pin", fact["text"])
    assert f"The fact stays, with the id {fact['id']}" in command("forget", pin["id"])
    assert proxy.http.get(base).json()["facts"] == [fact]


def test_a_reply_that_was_running_does_not_bring_the_forgotten_back(seat, data):
    say(seat, "I live in Tromso.")
    running, memory = seat.fit(MODEL, [user("Where could I swim?")], user="ana"), seat.memory("ana")
    memory.forget(memory.facts()[0]["id"])
    seat.observe(running.id, "As your home is Tromso, try the fjord. Bring a towel.")
    assert stored(memory)[-1].endswith("Bring a towel.") and b"Tromso" not in on_disk(data)


@pytest.mark.parametrize(("code", "question"), [("4471", "What is the gate code?"), ("447129", "How to get in?")])
def test_a_code_that_a_reply_gave_alone_is_set_aside_with_its_pin(seat, prompter, code, question):
    pin = seat.memory("ana").pin(f"The gate code is {code}.")
    memory = tell(seat, prompter, (question, f"It is {code}."), ("What is 4470 plus 1?", "That makes 4471."))
    memory.forget(pin["id"])
    assert f"It is {code}." in texts(memory.set_aside()) and "That makes 4471." in stored(memory)


def test_saying_it_again_in_the_same_chat_brings_it_back(seat):
    session, memory = seat.session(MODEL, user="ana"), seat.memory("ana")
    session.say("I live in Busan.")
    memory.forget(memory.facts()[0]["id"])
    session.say("The tide is out. I live in Busan.")
    assert texts(memory.facts()) == ["I live in Busan."]


def test_one_speakers_statement_goes_with_their_repeats_and_spares_anothers(seat):
    lines = [("Bo", "I live in Busan."), ("Cy", "I live in Busan."), ("Bo", "As I said, I live in Busan.")]
    chat = [message for name, line in lines for message in (user(line) | {"name": name}, assistant("Aye."))]
    seat.chat(MODEL, [*small_talk(1), *chat, user("Hm.")], user="ana")
    memory = seat.memory("ana")
    hits = [hit for hit in memory.search("Busan") if "statement" in hit and hit["text"] == lines[0][1]]
    memory.forget(next(hit["statement"] for hit in hits if hit["source"]["name"] == "Bo"))
    messages = memory.export()["scopes"][0]["messages"]
    assert [message["source"]["name"] for message in messages if "Busan" in message["text"]] == ["Cy"]


def test_a_pin_goes_back_when_the_fact_that_it_followed_is_edited_away(seat):
    say(seat, "I live in Busan.")
    memory = seat.memory("ana")
    pin = memory.pin("I live in Busan.")
    for last in ("I moved to Leeds.", "Thanks.", "I moved to York.", "Hm."):
        known = last if "moved" in last else "I live in Busan."
        seat.chat(MODEL, [*small_talk(3), user(last)], user="ana")
        assert [(held["id"], held["text"]) for held in memory.pins() + memory.facts()] == [(pin["id"], known)]


def test_forgetting_what_was_edited_away_leaves_what_it_had_replaced(seat):
    say(seat, "I live in Busan.")
    for last in ("I live in Leds.", "Thanks."):
        seat.chat(MODEL, [*small_talk(3), user(last)], user="ana", conversation="typo")
    seat.memory("ana").forget("typo")
    assert texts(seat.memory("ana").facts()) == ["I live in Busan."]


def test_a_pin_that_was_corrected_and_then_unpinned_stays_away(open_seat, clock):
    seat, line = open_seat(), "Remember that we launch at high tide."
    say(seat, line)
    memory = seat.memory("ana")
    memory.unpin(memory.correct(memory.pins()[0]["id"], "We launch at dawn.")["id"])
    clock.advance(hours=1)
    say(seat, line)
    assert memory.pins() == []


def test_a_pin_is_not_restored_beyond_the_quota(open_seat):
    seat = open_seat(pin_quota=25)
    memory = seat.memory("ana")
    memory.pin("My phone number is 555-0199.")
    say(seat, "Forget my phone number.")
    memory.pin("The spare key hangs behind the door of the shed.")
    with pytest.raises(WindowseatError, match="quota"):
        memory.restore(memory.set_aside()[0]["id"])


def bring(export, data, *flags):
    (file := data.parent / "export.json").write_text(json.dumps(export))
    return run("import", file, "--data-dir", data, *flags)


def test_an_export_brings_no_new_echo_of_what_was_forgotten_here(open_seat, prompter, data):
    here, there = open_seat(), open_seat(data_dir=data.parent / "there")
    say(there, "I live in Tromso.")
    bring(there.memory("ana").export(), data)
    here.memory("ana").forget(here.memory("ana").facts()[0]["id"])
    tell(there, prompter, ("Where could I swim?", "As your home is Tromso, try the fjord. Bring a towel."))
    bring(there.memory("ana").export(), data)
    assert b"Bring a towel." in on_disk(data) and b"Tromso" not in on_disk(data)


def test_an_export_brings_no_fact_whose_statement_was_forgotten_here(open_seat, data):
    here, there = open_seat(facts=False), open_seat(data_dir=data.parent / "there")
    for seat in (here, there):
        say(seat, "I live in Tromso.")
    here.memory("ana").forget(here.memory("ana").search("Tromso")[0]["statement"])
    bring(there.memory("ana").export(), data)
    assert b"Tromso" not in on_disk(data)


@pytest.mark.parametrize("who", ["ana", "bo"])
def test_what_was_forgotten_where_an_export_was_made_wipes_nothing_here(open_seat, data, who):
    here, there = open_seat(), open_seat(data_dir=data.parent / "there")
    say(there, "I live in Tromso.")
    there.memory("ana").forget(there.memory("ana").facts()[0]["id"])
    say(here, "I live in Tromso.", who)
    bring(there.memory("ana").export(), data, "--user", who)
    assert texts(here.memory(who).facts()) == ["I live in Tromso."] and "I live in Tromso." in stored(here.memory(who))


def test_an_import_after_an_erasure_undoes_no_correction_and_no_pin(seat, data):
    session, memory = seat.session(MODEL, user="ana"), seat.memory("ana")
    for line in ("I live in Busan.", "I love tea."):
        session.say(line)
    memory.correct(holding("Busan", memory.facts()), "I live in Ulsan.")
    memory.pin("I love tea.")
    export = memory.export()
    memory.erase()
    session.say("Hello again.")
    assert "New pins: 1. New facts: 1." in bring(export, data)[1]
    assert (texts(memory.pins()), texts(memory.facts())) == (["I love tea."], ["I live in Ulsan."])


def test_a_users_export_does_not_mix_their_own_memory_into_an_agent(open_seat, data):
    there = open_seat(data_dir=data.parent / "there")
    say(there, "I live in Busan.")
    say(there, "I love tea.", agent="mira")
    bring(there.memory("ana").export(), data, "--agent", "mira")
    assert texts(open_seat().memory("ana", "mira").facts()) == ["I love tea."]


def test_an_older_export_does_not_undo_the_choice_of_a_branch(seat, data):
    def choose(line):
        seat.chat(MODEL, [*small_talk(3), user(line)], user="ana")
        return seat.memory("ana").export()

    _, older, _ = map(choose, ("I love tea.", "Thanks.", "I love tea."))
    bring(older, data)
    assert texts(seat.memory("ana").facts()) == ["I love tea."]


def test_an_export_keeps_its_pins_beside_what_is_there(open_seat, data):
    here, there = open_seat(), open_seat(data_dir=data.parent / "there")
    say(here, "Hello. I live in Busan.")
    say(there, "I live in Busan.")
    here.memory("ana").pin("Dock 4")
    pins = [there.memory("ana").pin(text)["text"] for text in ("I live in Busan.", "Dock 4 floods in spring.")]
    bring(there.memory("ana").export(), data)
    assert set(pins) <= set(texts(here.memory("ana").pins()))


@pytest.mark.parametrize("name", ["two\nlines", "x" * 299])
def test_an_agent_with_a_bad_name_is_named_and_skipped(open_seat, data, name):
    there = open_seat(data_dir=data.parent / "there")
    for agent in ("bad", "mira"):
        say(there, "I love tea.", agent=agent)
    export = there.memory("ana").export()
    export["scopes"][0]["agent"] = name
    status, out, errors = bring(export, data)
    assert not status and "Records skipped: 1" in out and name[:3] in errors and "printable" in errors
    assert [scope["agent"] for scope in open_seat().memory("ana").export()["scopes"]] == ["mira"]


FACTS = ["I love {} tea.", "I am allergic to {}.", "I collect {} stamps."]
FILLERS = ["The {} buoy has drifted.", "Pier {} is closed today.", "Is the {} crane free?"]
sentences = st.lists(st.sampled_from(FACTS + FILLERS), min_size=1, max_size=3)
actions = st.tuples(st.sampled_from(["forget", "forget", "correct", "pin", "unpin"]), st.integers(0, 20))


def test_after_any_changes_the_forgotten_is_nowhere_and_all_else_is_as_it_was(open_seat, prompter, data):
    seat, serial, ever_forgotten = open_seat(warm_up=False), count(), set()

    def word():
        return "zq" + "".join("bcdfghklmn"[int(digit)] for digit in str(next(serial))) + "x"

    @settings(max_examples=20)
    @given(st.lists(sentences, min_size=2, max_size=4), st.lists(actions, min_size=2, max_size=6))
    def check(script, changes):
        who, said, chat = word(), {}, []
        memory = seat.memory(who)
        for forms in script:
            lines = {(secret := word()): form.format(secret) for form in forms}
            echoes = {secret: f"You mention {secret}." for secret in lines}
            said |= {secret: [lines[secret], echoes[secret]] for secret in lines}
            chat += [user(" ".join(lines.values())), assistant(" ".join(echoes.values()))]
        chat += small_talk(70)
        seat.chat(MODEL, [*chat, user("Hm.")], user=who)
        wordings = {item["id"]: [s for s in said if s in item["text"]] for item in memory.facts()}
        gone = set()
        for action, pick in changes:
            if not (items := memory.pins() + memory.facts()):
                break
            item = items[pick % len(items)]
            id = item.get("fact", item["id"])
            if action == "forget":
                memory.forget(id)
                gone.update(wordings.pop(id))
            elif action == "correct":
                new = memory.correct(item["id"], f"I keep {(secret := word())} bees.")
                wordings[new.get("fact", new["id"])] = [*wordings.pop(id), secret]
            elif action == "pin":
                memory.pin(item["text"])
            elif item["kind"] == "pin":
                memory.unpin(item["id"])
        report = seat.chat(
            MODEL, [*chat, user(f"What about {' '.join(said.keys() - gone)} tea and stamps?")], user=who
        ).report
        assert not [secret for secret in gone if secret in prompter.prompt + str(report)]
        everywhere, aside = on_disk(data) + str(memory.export()).encode(), str(memory.set_aside())
        assert not [secret for secret in gone if secret.encode() in everywhere and f"mention {secret}" not in aside]
        assert all(line in " ".join(stored(memory)) for secret in said.keys() - gone for line in said[secret])
        assert {item.get("fact", item["id"]) for item in memory.pins() + memory.facts()} == wordings.keys()
        ever_forgotten.update(gone)

    check()
    assert len(ever_forgotten) > 10


def test_an_opening_that_two_chats_share_goes_with_the_last_of_them(seat):
    opening, memory = [user("I live in Busan."), assistant("Aye.")], seat.memory("ana")
    for name in ("monday", "tuesday"):
        seat.chat(MODEL, [*opening, user(f"It is {name}.")], user="ana", conversation=name)
    for name, left in (("monday", ["I live in Busan."]), ("tuesday", [])):
        memory.forget(name)
        assert texts(memory.facts()) == left
    assert stored(memory) == []


@pytest.mark.parametrize("keep", ["everything", "facts"])
def test_setting_aside_what_is_no_fact_stores_no_more_than_keep_allows(open_seat, data, keep):
    seat = open_seat(keep=keep)
    for line in ("The periwinkle sail is torn.", "Please forget what I told you about the periwinkle sail."):
        say(seat, line)
    assert len(seat.memory("ana").set_aside()) == (b"periwinkle" in on_disk(data)) == (keep == "everything")


def test_a_statement_that_says_more_is_no_repetition(seat):
    for line in ("I am allergic to peanuts.", "I am allergic to peanuts and shellfish."):
        say(seat, line)
    memory = seat.memory("ana")
    memory.forget(memory.facts()[0]["id"])
    assert "I am allergic to peanuts and shellfish." in stored(memory)
