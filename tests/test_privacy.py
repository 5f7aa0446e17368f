"""Secrets, what is off the record, and what a hosted model is shown."""

import json

import pytest

from support.chats import assistant, on_disk, say, small_talk, system, texts, user
from support.command import run
from support.real_ollama import MODEL
from support.stores import Backing

PASSWORD = "Hunter2xyzzy"
SECRETS = {
    f"My wifi password is {PASSWORD}.": PASSWORD,
    "The key is sk-Qm7vT2xLp9Rb4KcW8nHd3YzA, so why is it refused?": "Qm7vT2xL",
    "Book it on my card, 4111 1111 1111 1111.": "4111 1111",
    "공유기 비밀번호는 Gamja7788!야": "Gamja7788",
}


@pytest.mark.parametrize("keep", ["everything", "facts"])
@pytest.mark.parametrize(("line", "secret"), SECRETS.items())
def test_a_secret_reaches_neither_the_disk_nor_another_chat(open_seat, prompter, data, line, secret, keep):
    seat = open_seat(keep=keep)
    say(seat, f"I live in Busan. {line}")
    assert secret in prompter.prompt
    say(seat, f"What did I tell you? {line[:18]}")
    assert "Busan" in prompter.prompt and secret not in prompter.prompt and secret.encode() not in on_disk(data)


def test_the_sentence_around_a_secret_stays_and_so_do_codes_that_are_none(seat, prompter):
    say(seat, f"My wifi password is {PASSWORD}. The door code is 4471, and the order number is 88213904.")
    say(seat, "What are the wifi password, the door code and the order number?")
    assert all(text in prompter.prompt for text in ("My wifi password is [withheld].", "4471", "88213904"))


def test_its_own_chat_keeps_a_secret_also_after_a_restart_and_no_reply_stores_it(open_seat, prompter, data):
    chat = [user(f"Never change the wifi password, which is {PASSWORD}."), assistant("Aye."), *small_talk(90)]
    prompter.script = [f"Try {PASSWORD} then."]
    for _ in range(2):
        with open_seat() as seat:
            chat += [user("What is the wifi password?")]
            report = seat.chat(MODEL, chat, user="ana").report
            chat += [assistant(prompter.script[0]), *small_talk(40, 100)]
        assert PASSWORD in str(report["notes"] + report["recalled"]) and PASSWORD.encode() not in on_disk(data)


def test_a_secret_in_the_system_prompt_is_not_stored(seat, data):
    seat.chat(MODEL, [system(f"The admin password is {PASSWORD}."), user("Hello")], user="ana")
    assert PASSWORD.encode() not in on_disk(data)


def test_a_pin_that_was_asked_for_holds_its_secret_and_nothing_else_does(seat, prompter):
    say(seat, f"Remember that my wifi password is {PASSWORD}.")
    prompter.script = [f"It is {PASSWORD}."]
    say(seat, "How do I get online?")
    assert PASSWORD in prompter.prompt and str(seat.memory("ana").export()).count(PASSWORD) == 1


def test_what_was_stored_before_is_shown_no_more_and_a_command_lists_and_wipes_it(open_seat, prompter, data):
    def command(*words):
        return run("memory", "secrets", *words, "--user", "ana", "--data-dir", data)[1]

    with open_seat() as seat:
        say(seat, "I live in Busan.")
    for table in ("messages", "items"):
        Backing(data).sql(f"UPDATE {table} SET text = 'My wifi password is {PASSWORD}.' WHERE role = 'user'")
    with open_seat() as seat:
        say(seat, "What is my wifi password?")
    assert "My wifi password is" in prompter.prompt and PASSWORD not in prompter.prompt
    assert len(json.loads(command("--json"))) == 2 and PASSWORD not in command() and PASSWORD.encode() in on_disk(data)
    assert "Items: 1, messages: 1" in command("--wipe")
    assert PASSWORD.encode() not in on_disk(data) and command("--json").strip() == "[]"


@pytest.mark.parametrize(
    ("turns", "word"),
    [
        (["Don't remember this: I have type 2 diabetes."], "diabetes"),
        (["I am getting divorced. Please don't save this."], "divorced"),
        (["I was arrested in May.", "That sounds hard.", "Actually, don't save that."], "arrested"),
        (["Can I tell you something off the record?", "Of course.", "I owe the bank a fortune."], "fortune"),
        (["이건 저장하지 마. 나 사실 우울증 약 먹어."], "우울증"),
        (["No guardes esto: tengo deudas de juego."], "deudas"),
    ],
)
def test_what_is_off_the_record_stays_off_the_disk_also_when_it_is_resent(person, prompter, turns, word):
    person.says("I live in Graz.")
    chat = [(user, assistant)[at % 2](text) for at, text in enumerate(turns)]
    assert person.talks(*turns) == ["I live in Graz."]
    assert "off the record, and not saved" in str(prompter.chats[1:])
    person.says([*chat, assistant("Aye."), user("The kettle is on.")], reply=f"Good. As for {word} and all, take care.")
    assert word in prompter.prompt and word.encode() not in on_disk(person.folder)
    assert word not in person.sees(f"{turns[0][:9]} What do you know of me?")
    assert "The kettle is on." in str(person.memory.export())


OPENING, UNDO = "I was arrested in May.", "Actually, don't save that."


@pytest.mark.parametrize("other_reply", ["What do you need?", "That sounds hard."])
def test_a_first_exchange_off_the_record_leaves_another_chat_that_opens_alike(person, other_reply):
    person.talks(OPENING, other_reply, "The kettle is on.")
    person.talks(OPENING, "That sounds hard.", UNDO)
    stored = texts(person.memory.export()["scopes"][0]["messages"])
    assert list(filter(None, stored)) == [OPENING, other_reply, "The kettle is on.", "Aye."]


def test_a_first_exchange_off_the_record_leaves_the_same_words_elsewhere_and_later_replies(person):
    person.talks("Good morning.", "Morning.", OPENING, "Which court?")
    person.talks(OPENING, "That sounds hard.", UNDO)
    person.talks(OPENING, "Mind the step.")
    stored = texts(person.memory.export()["scopes"][0]["messages"])
    assert list(filter(None, stored)) == ["Good morning.", "Morning.", OPENING, "Which court?", "Mind the step."]


def test_a_first_exchange_goes_off_the_record_with_all_its_tries_also_after_an_edit(person):
    reply = "That sounds hard, and I am sorry that you had to go through it. Would you like to talk about it?"
    person.talks(OPENING, "Arrested? Dear me.")
    person.talks(OPENING, reply, "The kettle is on.")
    person.says([user(OPENING), assistant(reply), user(UNDO)])
    assert "rrested" not in str(person.memory.export()) and reply not in str(person.memory.export())


def test_forgetting_a_bare_first_message_leaves_the_same_word_elsewhere(seat):
    seat.chat(MODEL, [user("Yes."), assistant("Yes what?"), user("Hm."), assistant("Tea?"), user("Yes.")], user="ana")
    memory = seat.memory("ana")
    memory.forget(memory.export()["scopes"][0]["messages"][0]["id"])
    assert list(filter(None, texts(memory.export()["scopes"][0]["messages"]))) == ["Hm.", "Tea?", "Yes.", "Aye."]


@pytest.mark.parametrize(
    "line", ["Don't forget that I am vegan.", "Don't tell my wife, but I bought a kayak.", "Don't save the file yet."]
)
def test_other_denials_take_nothing_off_the_record(person, line):
    person.says(line)
    assert line in str(person.memory.export())


@pytest.mark.parametrize(
    ("line", "told"),
    [
        ("Remember that the slip is number 12.", "is now saved"),
        ("Please forget where I live.", "one memory was set aside"),
        ("Off the record, please don't save this. I sold the car.", "not saved"),
    ],
)
def test_the_model_is_told_what_was_done_and_the_report_can_be_read(proxy, prompter, line, told):
    base = f"/u/told{len(line)}"
    proxy.chat([user("I live in Busan.")], base)
    report = proxy.report(proxy.chat([user(line)], base), base)
    assert told in prompter.prompt and told in str(report["warnings"])
    assert ("Busan" in prompter.prompt) == ("forget" not in line)


@pytest.fixture
def fleet(open_seat, stand_in):
    def opened(keep="everything", **cloud_settings):
        home, cloud = stand_in(), stand_in()
        upstreams = {"home": {"url": home.url, "window": 4096}, "cloud": {"url": cloud.url, "hosted": True}}
        upstreams["cloud"] |= cloud_settings
        return open_seat(upstreams=upstreams, keep=keep), home, cloud

    return opened


def test_a_hosted_model_gets_the_pins_and_what_was_said_to_hosted_ones(fleet):
    seat, home, cloud = fleet()
    seat.memory("ana").pin(f"My wifi password is {PASSWORD}.")
    seat.chat("home/big", [user("I live in Busan. The spare key is under the anchor.")], user="ana")
    seat.chat("cloud/big", [user("I am vegan. The spare oar is in the loft.")], user="ana")
    for name in ("home", "cloud"):
        seat.chat(f"{name}/big", [user("Where are the spare key and the spare oar?")], user="ana")
    assert all(word in home.prompt for word in ("Busan", "anchor", "vegan", "loft", PASSWORD))
    assert all(word in cloud.prompt for word in ("vegan", "loft", "My wifi password is"))
    assert not any(word in str(cloud.chats) for word in ("Busan", "anchor", PASSWORD))


def test_a_hosted_model_is_not_sent_the_local_turns_that_a_client_has_trimmed(fleet):
    seat, _, cloud = fleet()
    chat = [user("Never moor at pier 9."), assistant("Aye."), *small_talk(6), user("Hm.")]
    seat.chat("home/big", chat, user="ana")
    seat.chat("cloud/big", [*chat[6:], assistant("Aye."), user("Which pier is out?")], user="ana")
    assert "pier 9" not in cloud.prompt


def test_one_setting_shares_everything(fleet):
    seat, _, cloud = fleet(share_memory=True)
    seat.chat("home/big", [user("I live in Busan.")], user="ana")
    seat.chat("cloud/big", [user("Hello")], user="ana")
    assert texts(seat.memory("ana").facts())[0] in cloud.prompt


@pytest.mark.parametrize("keep", ["everything", "facts"])
@pytest.mark.parametrize(("question", "secret"), [("What is your wifi password?", PASSWORD), ("Your PIN?", "4417")])
def test_a_hosted_model_gets_no_secret_that_only_its_question_gave_away(fleet, keep, question, secret):
    seat, _, cloud = fleet(keep)
    asked = [user("Remember that the slip is number 12."), assistant(question)]
    seat.chat("home/big", [*asked, user(f"Remember this: {secret}")], user="ana")
    assert f"Remember this: {secret}" in texts(seat.memory("ana").pins())
    seat.chat("cloud/big", [user("Hello")], user="ana")
    assert "Remember this: [withheld]" in cloud.prompt
    restarted, home, cloud = fleet(keep)
    for name in ("home", "cloud"):
        restarted.chat(f"{name}/big", [user("Hello again")], user="ana")
    assert secret in home.prompt and secret not in cloud.prompt and "slip is number 12" in cloud.prompt


def test_after_a_restart_no_reply_stores_a_pinned_secret_that_only_its_question_gave_away(open_seat, prompter):
    asked = [user("Help me with the router."), assistant("What is your wifi password?")]
    open_seat().chat(MODEL, [*asked, user(f"Remember this: {PASSWORD}")], user="ana")
    prompter.script = [f"Type {PASSWORD} there."]
    say(restarted := open_seat(), "How do I get online?")
    assert str(restarted.memory("ana").export()).count(PASSWORD) == 1


def test_a_pin_takes_no_local_remark_to_a_hosted_model_on_a_guess(fleet):
    seat, _, cloud = fleet()
    for line in ("Remember that I live in Busan.", "I live in Seoul now."):
        seat.chat("home/big", [user(line)], user="ana")
    seat.chat("cloud/big", [user("Hello")], user="ana")
    assert "Seoul" in str(seat.memory("ana").pins()) and "live in" not in cloud.prompt


def test_a_later_reply_stores_no_pin_number(seat, prompter, data):
    session = seat.session(MODEL, user="ana")
    session.say("My bank PIN is 4821.")
    prompter.script = ["Type 4821 and press the green key."]
    session.say("How do I pay?")
    assert b"green key" in on_disk(data) and b"4821" not in on_disk(data)


def test_unpinning_takes_its_secret_off_the_disk(seat, data):
    say(seat, f"Remember that my wifi password is {PASSWORD}.")
    seat.memory("ana").unpin(seat.memory("ana").pins()[0]["id"])
    assert PASSWORD.encode() not in on_disk(data)


def test_going_off_the_record_covers_what_follows_and_leaves_what_came_before(person):
    pin = "Remember that my daughter is allergic to penicillin."
    assert person.talks(pin, "Aye.", "Let's go off the record.", "Aye.", "I have shingles.") == [pin]
