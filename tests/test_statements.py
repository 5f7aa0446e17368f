"""The splitter, and keywords."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.chats import say
from windowseat.statements import GAP, split


@pytest.mark.parametrize(
    "parts",
    [
        ["The tank takes approx. 340 litres.", "Ask Dr. Lee, e.g. at 3 p.m. on Monday.", "J. R. Smith knows."],
        ["Mail a.b@example.org about v2.1.3.", "See ./src/main.py for 3.14.", "im done.", "ok"],
        ["We need rope, tar etc. and wax.", "We have nails etc.", "That is all."],
        ["Wir fahren am 3. März, z.B. mit dem Zug.", "Ich bin 34.", "Gut."],
        ["Я живу на ул. Мира.", "यह घर है।", "هل أنت هنا؟", "좋아요ㅋㅋ", "네"],
        ['He said "Go home."', "Then he left!", "Why?"],
    ],
)
def test_sentences_end_only_where_they_do(parts):
    text = " ".join(parts)
    assert [text[span.start : span.stop] for span in split(text)] == parts


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("I live in Graz and work at Tessel.", ["I live in Graz", "work at Tessel."]),
        ("My aunt is a vet, but I'm a cook; we get on", ["My aunt is a vet", "I'm a cook", "we get on"]),
        ("Vivo en Lima y trabajo en un banco.", ["Vivo en Lima", "trabajo en un banco."]),
        ("부산에 살고 은행에서 일해요.", ["부산에 살고", "은행에서 일해요."]),
        ("我住在上海，我是护士。你呢？", ["我住在上海", "我是护士。", "你呢？"]),
        ("I like fish and chips.", None),
        ("Tom and I live in Graz.", None),
        ("If it rains and I am late, start without me.", None),
        ("부산에 살고 있어요.", None),
    ],
)
def test_a_sentence_that_says_two_things_is_parted(text, parts):
    assert [text[span.start : span.stop] for span in split(text)] == (parts or [text])


PIECES = [*'ab .!?\n"*>{}[]:;。가1', GAP, "```", "<b>", "</b>", " and I ", "Dr.", '{"a": 1}', "\r\n", "x" * 300]


@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join), st.sampled_from(["user", "tool"]))
def test_spans_are_in_order_and_lose_no_word_but_a_conjunction(text, role):
    spans = split(text, role)
    assert all(before.stop <= after.start for before, after in pairwise(spans))
    parts = [text[span.start : span.stop] for span in spans]
    assert all(part == part.strip() != "" and GAP not in part for part in parts)
    assert all("".join(parts).count(letter) == text.count(letter) for letter in "bx가1")


@pytest.mark.parametrize(
    ("told", "asked", "is_found"),
    [
        ("Старый якорь лежит под лестницей.", "Что под лестницу положили?", True),
        ("Anahtarları çekmeceye bıraktım.", "Anahtar nerede?", True),
        ("Die Schlüssel liegen in den Häusern.", "Welches Haus?", True),
        ("Las facturas están en el cajón.", "¿Dónde dejé la factura?", True),
        ("고양이가 창고에 숨었어요.", "고양이는 어디 있어?", True),
        ("아이스크림은 냉동실에 있어요.", "아이폰은 어디 있어?", False),
    ],
)
def test_keywords_match_across_endings_and_no_further(seat, told, asked, is_found):
    say(seat, told)
    assert (told in str(seat.memory("ana").search(asked))) == is_found
