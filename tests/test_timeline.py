"""Memory as dated evidence: the timeline in the prefix, links, time, lists, and where recall stops."""

from itertools import pairwise

import pytest

from support.chats import PERSONA, assistant, say, small_talk, step, texts, tool, user
from support.command import run
from support.real_ollama import MODEL
from windowseat.tuning import TUNING

VERDICTS = ("no longer", "outdated", "changed later")


def prefix(prompter):
    return prompter.chats[-1]["messages"][0]["content"]


def tail(prompter):
    return prompter.chats[-1]["messages"][-1]["content"]


def over_days(seat, clock, *lines, days=10):
    for line in lines:
        say(seat, line)
        clock.advance(days=days)


def test_the_prefix_holds_a_life_by_date_and_the_tail_says_what_day_it_is(seat, prompter, clock):
    over_days(seat, clock, "I live in Busan.", "I moved to Seoul.")
    seat.chat(MODEL, [PERSONA, user("Good morning.")], user="ana")
    assert prefix(prompter).splitlines()[-5:-1] == [
        "On 2030-03-14:",
        'user: "I live in Busan."',
        "On 2030-03-24:",
        'user: "I moved to Seoul."',
    ]
    assert "Today is Wednesday, 2030-04-03." in tail(prompter) and "2030-04-03" not in prefix(prompter)
    assert not any(verdict in prompter.prompt for verdict in VERDICTS)


def test_todays_date_is_said_once_a_day_and_stays_where_it_was(seat, prompter, clock):
    say(seat, "I live in Busan.")
    session = seat.session(MODEL, user="ana")
    for line, hours in (("Hello", 1), ("Thanks!", 24), ("Good morning", 0)):
        session.say(line)
        clock.advance(hours=hours)
    first, second, third = (body["messages"] for body in prompter.chats[-3:])
    assert second[:2] == first and third[:4] == second
    assert [line for line in prompter.prompt.splitlines() if "Today" in line] == [
        "Today is Thursday, 2030-03-14.",
        "Today is Friday, 2030-03-15.",
    ]


def test_it_only_grows_until_it_is_full_and_then_trivia_gives_way(open_seat, prompter, clock):
    seat, prefixes = open_seat(warm_up=False), []
    vital = ["My name is Ana.", "I live in Busan.", "I'm allergic to walnuts.", "I work as a welder."]
    likes = "jazz opera rugby tennis sushi tulips chess poetry sailing thunderstorms cinnamon owls".split()
    for line in [
        *vital,
        *(f"I {verb} {like}." for like in likes for verb in ("love", "collect books on", "paint", "give talks on")),
    ]:
        say(seat, line)
        clock.advance(days=1)
        seat.chat(MODEL, [PERSONA, user("Hello")], user="ana")
        prefixes.append(prefix(prompter).removesuffix("</memory>"))
    moves = sum(not after.startswith(before) for before, after in pairwise(prefixes))
    assert 1 <= moves <= len(prefixes) / 5 and all(line in prefixes[-1] for line in vital)
    assert len(seat.memory("ana").export()["scopes"][0]["items"]) > prefixes[-1].count("user: ")


def test_the_oldest_of_much_news_is_left_to_recall(seat, prompter, clock, monkeypatch):
    monkeypatch.setattr("windowseat.memory.timeline.NEWS_OFFERED", 2)
    monkeypatch.setattr("windowseat.memory.timeline.NEWS_STEP", 2)
    news = ["I passed my forklift test today.", "We sold the caravan yesterday.", "I won the raffle this morning."]
    over_days(seat, clock, "I live in Busan.", *news)
    say(seat, "Good morning.")
    assert all(line in prefix(prompter) for line in news)
    over_days(seat, clock, "I finished the quilt last night.")
    say(seat, "When did I pass my forklift test?")
    assert [line in prefix(prompter) for line in ("I live in Busan.", *news)] == [True, False, False, True]
    assert news[0] in tail(prompter)


def test_it_gives_way_before_a_chats_own_turns_do(open_seat, prompter, clock):
    seat = open_seat()
    over_days(seat, clock, "I'm allergic to walnuts.", *(f"I collect {n}-cent stamps." for n in range(25)), days=1)
    roomy = seat.chat(MODEL, [user("Hello")], user="ana").report
    crowded = seat.chat(MODEL, [*small_talk(22), user("Hello")], user="ana").report
    assert crowded["tokens"]["memory"] < roomy["tokens"]["memory"] and "walnuts" in prompter.prompt
    assert [run["fate"] for run in crowded["messages"]] == ["kept"]


def test_an_earlier_value_is_recalled_only_with_the_later_one(open_seat, prompter, clock):
    seat = open_seat(max_facts=1)
    over_days(seat, clock, "I live in Busan.", "I moved to Seoul.")
    say(seat, "What do you know of Busan?")
    assert "Busan" not in prefix(prompter)
    assert tail(prompter).index('"I live in Busan."') > tail(prompter).index('2030-03-24:\nuser: "I moved to Seoul."')


def test_a_running_chat_learns_at_once_that_another_has_changed_what_it_shows(seat, prompter):
    say(seat, "I live in Busan.")
    session = seat.session(MODEL, user="ana")
    session.say("Hello")
    say(seat, "I love jazz.")
    assert not session.say("Thanks.").report["epoch"]["new"]
    say(seat, "I moved to Seoul.")
    assert session.say("Hm.").report["epoch"]["reason"] == "a memory has changed" and "Seoul" in prefix(prompter)


def test_a_fact_lists_its_history_and_the_owner_can_cut_the_link(proxy):
    base = "/u/linked/windowseat/memory"
    for line in ("I live in Busan.", "I live in Seoul now."):
        proxy.chat([user(line)], "/u/linked")
    (fact,) = proxy.http.get(base).json()["facts"]
    (old,) = fact["history"]
    assert (fact["text"], old["text"], old["corrected"]) == ("I live in Seoul now.", "I live in Busan.", False)
    flags = ["--user", "linked", "--data-dir", proxy.data]
    assert "earlier" in run("memory", "list", *flags)[1] and run("memory", "unlink", old["id"], *flags)[0] == 0
    assert [(f["text"], f["history"]) for f in proxy.http.get(base).json()["facts"]] == [
        (old["text"], []),
        (fact["text"], []),
    ]
    assert proxy.http.post(f"{base}/{old['id']}/unlink").status_code == 404


def test_with_only_facts_kept_history_and_frames_outlast_a_restart(open_seat, prompter, clock):
    with open_seat(keep="facts") as seat:
        over_days(seat, clock, "I live in Busan.", "I moved to Seoul.")
        seat.chat(MODEL, [user("Hm."), assistant("Do you have any allergies?"), user("Yes, walnuts.")], user="ana")
    say(open_seat(keep="facts"), "Hello")
    assert all(text in prefix(prompter) for text in ("Busan", "Seoul", 'any allergies?"\nuser: "Yes, walnuts."'))


@pytest.mark.parametrize(
    ("question", "wanted"),
    [
        ("What did I tell you yesterday?", "tiller"),
        ("What did we talk about last week?", "keel"),
        ("What did I tell you in March?", "mast"),
        ("어제 내가 뭐라고 했지?", "tiller"),
        ("¿Qué te conté ayer?", "tiller"),
    ],
)
def test_a_time_selects_by_date(open_seat, prompter, clock, question, wanted):
    seat = open_seat(facts=False)
    for part, days in (("mast", 40), ("rudder", 30), ("keel", 6), ("tiller", 1)):
        say(seat, f"The {part} has a crack in it.")
        clock.advance(days=days)
    best, *_ = say(seat, question).report["recalled"]
    assert wanted in best["text"] and "rudder" not in prompter.prompt


def test_recall_marks_yesterday_and_the_prefix_does_not(seat, prompter, clock):
    over_days(seat, clock, "Our spare key is in the kiln.", "I live in Busan. The spare key is in the van.", days=1)
    say(seat, "Where is the spare key?")
    assert "On 2030-03-15 (yesterday):" in tail(prompter) and "On 2030-03-14:" in tail(prompter)
    assert "On 2030-03-15:" in prefix(prompter)


def test_an_errand_is_a_dated_todo_and_no_pin(seat, prompter):
    say(seat, "Remember to buy milk tomorrow.")
    say(seat, "Hello")
    assert seat.memory("ana").pins() == [] and '2030-03-14:\nuser: "Remember to buy milk tomorrow."' in prompter.prompt


def test_a_list_gets_all_its_todos_and_none_without_its_end(person):
    open_ones = ["I need to renew my passport.", "I have to call the plumber.", "Remind me to oil the gate."]
    person.says("I need to service the boiler.", *open_ones, "I got the boiler serviced today.")
    prompt = person.sees("What is left on my list?")
    assert all(line in prompt for line in open_ones)
    assert all("boiler serviced" in part for part in prompt.split("</memory>") if "service the boiler" in part)


def test_recall_takes_what_the_server_reads_in_the_seconds_that_are_set(open_seat, prompter):
    def recalled(reading_seconds, **settings):
        seat, prompter.reading_seconds = open_seat(window=8192, warm_up=False, **settings), reading_seconds
        logbook = [f"We paid {n} euros for diesel at pier {n % 7} on day {n} of the trip." for n in range(60)]
        chat = [*(said for line in logbook for said in (user(line), assistant("Aye."))), *small_talk(400)]
        seat.chat(MODEL, [*chat, user("Hm.")])
        return seat.fit(MODEL, [*chat, user("What did we pay for diesel on the trip?")]).report["tokens"]

    slow, patient, quick = recalled(60), recalled(60, recall_seconds=12), recalled(0.5)
    assert 0 < slow["recall"] <= 300 * TUNING.long_chat_wait < min(patient["recall"], quick["recall"])


def test_a_pasted_text_comes_as_a_document_and_floods_no_other_chat(seat, prompter):
    terms = " ".join(f"Part {n} lets a holder get a copy of record {n} by post, for fee {n}." for n in range(40))
    say(seat, f"{terms}\n\nAre these terms fair?")
    say(seat, "How do I get a copy of my school record by post?")
    lines = [line for line in prompter.prompt.splitlines() if "lets a holder" in line]
    assert 0 < prompter.prompt.count("lets a holder") <= 3 and all(line.startswith("document") for line in lines)


def test_a_named_time_does_not_crowd_out_a_sure_match_of_another_day(seat, prompter, clock):
    prompter.script = ["The Halvorsen tribunal ruled against the builder in its second hearing."]
    say(seat, "What came of the Halvorsen tribunal?")
    clock.advance(days=9)
    prompter.script = ["Aye."]
    for n in range(40):
        say(seat, f"Crate {n} went down to the quay on barrow {n + 50} before the rain set in.")
    clock.advance(days=1)
    say(seat, "Yesterday I tried to recall what you told me about the Halvorsen tribunal. What was it?")
    assert "second hearing" in prompter.prompt


def test_advice_is_found_by_the_words_of_the_trouble(seat, prompter):
    prompter.script = ["Rub a candle along both runners."]
    say(seat, "My kitchen drawer keeps sticking. Is there a trick for that?")
    prompter.script = ["Aye."]
    say(seat, "What did you suggest when the drawer was sticking?")
    assert "Rub a candle" in prompter.prompt and "Is there a trick" in prompter.prompt


def test_a_fact_amid_a_question_is_kept_and_an_earnest_question_after_a_greeting_recalls(person):
    person.says("I work nights at the cannery, so when should I eat my main meal?")
    person.says("The boiler's service code is on a sticker inside the airing cupboard.")
    assert "nights at the cannery" in person.sees("Hello.")
    asked = person.sees("Morning, hope you are well! Where is the service code for the boiler?")
    assert "airing cupboard" in asked.rpartition("<recalled>")[2]


def test_the_frames_of_pasted_passages_count_against_their_cap(seat, prompter):
    say(seat, " ".join(f"It also covers the return of parcel {n} by courier, at rate {n}." for n in range(60)))
    say(seat, "How do I return a parcel by courier?")
    assert 0 < prompter.prompt.count("also covers") <= 3


def test_an_earlier_question_comes_with_its_answer_or_not_at_all(seat, prompter):
    asked = {"Which varnish suits an oak tiller?": "Use a tung oil one.", "Which varnish suits a pine mast?": "OK."}
    for question, prompter.script in ((question, [reply]) for question, reply in asked.items()):
        say(seat, question)
    say(seat, "What varnish did we pick?")
    assert "oak tiller" in prompter.prompt and "tung oil" in prompter.prompt and "pine mast" not in prompter.prompt


def test_an_old_refusal_does_not_stand_before_the_same_request(seat, prompter):
    prompter.script = ["Sorry, I can't control the porch light."]
    say(seat, "Turn on the porch light.")
    say(seat, "Turn on the porch light, please.", tools=[tool("switch")])
    assert prompter.prompt == "Turn on the porch light, please."


def test_a_reading_of_the_moment_comes_with_its_hour(seat, prompter, clock):
    prompter.script = ["The shed door is locked right now."]
    seat.chat(MODEL, [user("Is the shed door locked?"), *step('{"shed door": "locked"}')], user="ana")
    clock.advance(hours=3)
    say(seat, "Is the shed door locked now?")
    readings = [line for line in prompter.prompt.splitlines() if "locked right now" in line or '"locked"' in line]
    assert readings and all(" at 12:00: " in line for line in readings)


def test_one_thing_said_five_times_is_neither_listed_nor_shown_five_times(person):
    ways = [
        "I love rowing.",
        "I really enjoy rowing.",
        "I'm a huge fan of rowing.",
        "I adore rowing.",
        "I like rowing.",
    ]
    assert len(person.says(*ways)) <= 2
    prefix, recalled = person.sees("Do I like any water sports, such as rowing?").split("</memory>")
    assert sum(way in prefix for way in ways) <= 3 and sum(way in recalled for way in ways) <= 3


def test_the_turn_after_a_regenerated_first_reply_does_not_recall_the_discarded_one(seat, prompter):
    ask = user("Which colour suits the dinghy?")
    for colour in ("ochre", "teal"):
        prompter.script = [f"Paint the dinghy {colour}."]
        seat.chat(MODEL, [ask], user="ana")
    seat.chat(MODEL, [ask, assistant("Paint the dinghy teal."), user("Why paint the dinghy so?")], user="ana")
    assert "ochre" not in prompter.prompt


def test_the_limit_on_facts_hides_and_loses_nothing(open_seat, clock):
    seat = open_seat(max_facts=2)
    over_days(seat, clock, "I'm allergic to walnuts.", "I love jazz.", "I collect stamps.")
    first, _ = texts(seat.memory("ana").facts())
    assert first == "I'm allergic to walnuts." and len(open_seat().memory("ana").facts()) == 3


def test_the_report_tells_why_each_statement_came(seat, clock):
    asked = "Any allergies I should know about?"
    seat.chat(MODEL, [user("Plan a menu"), assistant(asked), user("peanuts")], user="ana")
    for line in ("I live in Busan.", "I live in Seoul."):
        clock.advance(days=1)
        say(seat, line)
    report = say(seat, "What did I say about Busan?").report
    memory = {entry["text"]: entry for entry in report["memory"]}
    assert (memory["peanuts"]["came_as"], memory[asked]["came_as"]) == (None, "frame")
    assert memory[asked]["value"] == memory["peanuts"]["value"] > memory["I live in Busan."]["value"] > 0
    recalled = {entry["text"]: entry["came_as"] for entry in report["recalled"]}
    assert (recalled["I live in Busan."], recalled["I live in Seoul."]) == (None, "later")
