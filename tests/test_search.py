"""A search finds what is there, puts it first, and marks the rest as related."""

from unicodedata import normalize

import pytest

from support.chats import assistant, small_talk, texts, user
from support.real_ollama import MODEL

SAID = {
    "Let It Be": "They played Let It Be at the end.",
    "the who": "Was it The\nWho on the bill?",
    "photosynth": "Explain photosynthesis.",
    "inv-4077": "Is INV-4077 paid?",
    "a+b (c)": "Solve a+b (c) for me.",
    "cafe": "Which café is it?",
    "부산": normalize("NFD", "부산은 어때?"),
    "rope. Then": "Coil the rope. Then stow it.",
    "x_y = 3": "```\nx_y = 3\n```",
}


def test_a_literal_match_is_found_and_comes_first(seat):
    decoys = [f"Is INV-{4000 + number} or 4077 the one who let it go?" for number in range(30)]
    chat = [message for line in (*SAID.values(), *decoys) for message in (user(line), assistant("Aye."))]
    seat.chat(MODEL, [*chat, user("Hm.")], user="ana")
    for query, said in SAID.items():
        first, *rest = seat.memory("ana").search(query)
        assert first["text"] in said and len(first["text"]) >= len(query) and not first["related"], query
        assert [hit["kind"] for hit in (first, *rest) if not hit["related"]].count("message") == 1 or "inv" in query


def test_whole_words_come_before_parts_of_words_and_those_before_other_forms(seat):
    lines = ["Which mast sails best?", "Is the topsail up?", "Is the sail up?", "Was the sailing good?"]
    for line in lines:
        seat.chat(MODEL, [user(line)], user="ana")
    assert texts(seat.memory("ana").search("sail"))[0] == lines[2]
    assert texts(seat.memory("ana").search("sails"))[0] == lines[0]
    assert sorted(texts(seat.memory("ana").search("sail"))) == sorted(lines)


@pytest.mark.parametrize("query", ["barnacle", "barnacles", "arnac"])
def test_every_match_is_found_however_many_there_are(seat, query):
    reply = " ".join(f"Here is another barnacle, which has the number {n} on its shell." for n in range(320))
    seat.chat(MODEL, [user("Count them."), assistant(reply), *small_talk(2), user("Hm.")], user="ana")
    assert sum(not hit["related"] for hit in seat.memory("ana").search(query, 999)) == 320


def test_what_is_nowhere_or_was_forgotten_has_no_match(person):
    person.says("We saw a giraffe and a horse at the zoo.", "My phone number is 010-5555-0199.")
    person.memory.forget(person.memory.search("0199")[0]["id"])
    assert person.memory.search("zebra") and person.memory.search(" ") == []
    assert all(hit["related"] for query in ("zebra", "010-5555-0199") for hit in person.memory.search(query))
