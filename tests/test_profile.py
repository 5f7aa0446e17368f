"""A user's profile, and adding a fact to it."""

from itertools import chain

import pytest

from support.chats import assistant, on_disk, say, texts, user
from support.real_ollama import MODEL


def arranged(memory):
    people = memory.profile()["people"]
    return {p["title"]: {topic["title"]: texts(topic["facts"]) for topic in p["topics"]} for p in people}


def test_facts_are_grouped_by_person_and_topic(person):
    person.says(
        "My son Leo is 7.",
        "I live in Busan.",
        "I'm allergic to walnuts.",
        "Leo is allergic to celery.",
        "My younger sister lives in Porto. She is vegan.",
        "I moved to Seoul.",
    )
    assert arranged(person.memory) == {
        "You": {"Home and contact": ["I moved to Seoul."], "Health and diet": ["I'm allergic to walnuts."]},
        "Leo (son)": {"Basics": ["My son Leo is 7."], "Health and diet": ["Leo is allergic to celery."]},
        "Sister": {"Home and contact": ["My younger sister lives in Porto."], "Health and diet": ["She is vegan."]},
    }
    you, _, sister = person.memory.profile()["people"]
    assert texts(you["topics"][0]["facts"][0]["history"]) == ["I live in Busan."]
    assert texts(sister["topics"][1]["facts"][0]["frame"]) == ["My younger sister lives in Porto."]


def held_by_person(memory):
    return {title: {*chain(*topics.values())} for title, topics in arranged(memory).items()}


def test_a_fact_that_opens_with_a_known_name_or_a_pronoun_stands_under_that_person(person):
    leos = ["My son Leo is 7.", "He loves anything with dinosaurs.", "Leo is allergic to peanuts."]
    person.talks("Suggest a day out.", "Who is coming along?", " ".join(leos[:2]))
    person.says(leos[2])
    assert held_by_person(person.memory) == {"Leo (son)": {*leos}}


@pytest.mark.xfail(reason="the reader takes it for news, which the timeline has and the list of facts has not")
def test_what_is_to_come_for_a_known_person_stands_under_them(person):
    claras = ["My sister Clara lives in Porto.", "Clara is expecting a baby in April."]
    person.says(*claras)
    assert held_by_person(person.memory) == {"Clara (sister)": {*claras}}


def test_each_speaker_of_a_group_has_their_own_facts(seat):
    ines, marek = (user("I am vegetarian.") | {"name": name} for name in ("Ines", "Marek"))
    seat.chat(MODEL, [ines, assistant("Aye."), marek], user="ana")
    diet = {"Health and diet": ["I am vegetarian."]}
    assert arranged(seat.memory("ana")) == {"Ines": diet, "Marek": diet}


def test_a_change_stays_with_the_person_whose_fact_it_changes(person):
    person.says("I take 2.5 mg of ramipril for my blood pressure.", "My doctor raised my ramipril to 5 mg.")
    assert arranged(person.memory) == {"You": {"Health and diet": ["My doctor raised my ramipril to 5 mg."]}}


def test_a_correction_that_changes_nothing_keeps_the_source(seat):
    say(seat, "I live in Busan.")
    (fact,) = seat.memory("ana").facts()
    assert seat.memory("ana").correct(fact["id"], " I live in Busan.\n") == fact == seat.memory("ana").facts()[0]


def test_todos_and_plans_have_their_own_place_and_a_plan_grows_old(seat, clock):
    todo, plan = "I still need to renew my passport.", "I have a dentist appointment next Tuesday."
    say(seat, todo)
    say(seat, plan)
    profile = seat.memory("ana").profile()
    assert (texts(profile["todos"]), texts(profile["plans"]), profile["people"]) == ([todo], [plan], [])
    clock.advance(days=60)
    profile = seat.memory("ana").profile()
    assert (texts(profile["todos"]), profile["plans"], texts(profile["older_plans"])) == ([todo], [], [plan])


def test_an_added_fact_is_like_one_that_was_told(seat, prompter, clock, data):
    memory = seat.memory("ana")
    say(seat, "I live in Busan.")
    clock.advance(days=1)
    added = memory.add("I live in Seoul.")
    assert texts(added["history"]) == ["I live in Busan."]
    assert memory.add("i live in seoul.")["id"] == added["id"]
    assert memory.pins() == [] and arranged(memory) == {"You": {"Home and contact": ["I live in Seoul."]}}
    say(seat, "Hello.")
    assert "I live in Seoul." in prompter.prompt
    assert "hunter22" not in memory.add("My password is hunter22.")["text"] and b"hunter22" not in on_disk(data)


def test_a_word_that_lost_its_apostrophe_is_no_person_of_its_own(seat):
    told = ["my mams got diabetes", "Jonas is allergic to cats.", "My son Leo is 7.", "my sons allergic to celery"]
    for line in (*told, "my parents live in cork", "shes vegan", "theyve moved to leeds", "theyre both retired"):
        seat.memory("ana").add(line)
    assert arranged(seat.memory("ana")).keys() - {"You", "Others", "Jonas"} == {"Mam", "Leo (son)", "Parents"}
