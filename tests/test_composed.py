"""Decomposed text is read as its composed form is."""

from datetime import date
from unicodedata import normalize

import pytest

from support.chats import say, texts
from support.stores import Backing
from windowseat.language.periods import period_in
from windowseat.language.secrets import MASK, masked
from windowseat.statements import Reader


def decomposed(text):
    return normalize("NFD", text)


@pytest.mark.parametrize(
    "text",
    [
        "저는 부산에 살고 땅콩 알레르기가 있어요 그리고 내일 서울에 가요. 기억해 주세요!",
        "Tôi sống ở Đà Nẵng. Tôi bị dị ứng với đậu phộng, nhưng tôi thích cà phê.",
        "J'habite à Besançon, et je suis allergique aux cacahuètes. Où est le café ?",
    ],
)
def test_statements_and_their_labels_are_the_same(text):
    ours, theirs = Reader().read(decomposed(text)), Reader().read(text)
    assert [(s.text, s.labels) for s in ours] == [(s.text, s.labels) for s in theirs]
    assert [decomposed(text)[s.span.start : s.span.stop] for s in ours] == [decomposed(s.text) for s in theirs]


def test_a_secret_is_masked_in_its_own_place():
    said = "Olé, mi contraseña es hunter22x."
    assert masked(decomposed(said)) == decomposed(said.replace("hunter22x", MASK * 9))


def test_a_period_is_found():
    assert period_in(decomposed("어제 뭐라고 했지?"), date(2030, 3, 14)) == (date(2030, 3, 13),) * 2


def test_a_message_is_stored_as_it_came_and_its_fact_can_be_forgotten(seat):
    say(seat, said := decomposed("저는 부산에 살아요."))
    memory = seat.memory("ana")
    (fact,) = memory.facts()
    assert normalize("NFC", fact["text"]) == "저는 부산에 살아요."
    assert said in texts(memory.export()["scopes"][0]["messages"])
    memory.forget(fact["id"])
    assert "부산" not in normalize("NFC", str(memory.export()))


def test_the_full_reader_reads_it(person):
    person.says(decomposed("저는 부산에 살아요."))
    assert Backing(person.folder).sql("SELECT text FROM items WHERE is_provisional") == []
