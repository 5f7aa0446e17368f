import pytest
from hypothesis import given
from hypothesis import strategies as st

from windowseat.wire.think import ThinkFilter


def filtered(chunks, opened=False):
    splitter = ThinkFilter(opened)
    deltas = [*map(splitter.feed, chunks), splitter.finish()]
    return "".join(delta.text for delta in deltas), "".join(delta.reasoning for delta in deltas)


@pytest.mark.parametrize(
    ("stream", "opened", "answer", "reasoning"),
    [
        ("<think>\nhm</think>\n\nAye.", False, "Aye.", "hm"),
        ("One. <think>a</think>Two. <think>b</think>", False, "One. Two. ", "ab"),
        ("hm</think>\nAye.", True, "Aye.", "hm"),
        ("<think>hm</think>Aye.", True, "Aye.", "hm"),
        ("<think>cut off </thi", False, "", "cut off </thi"),
        ("<think>a ` tick</think>Aye.", False, "Aye.", "a ` tick"),
        ("<<think>a<</think>b", False, "<b", "a<"),
        ("`x` <think>a</think>b", False, "`x` b", "a"),
        ("a ` tick\n<think>b</think>c", False, "a ` tick\nc", "b"),
        ("```\nx\n```\n<think>a</think>b", False, "```\nx\n```\nb", "a"),
        *(
            (text, False, text, "")
            for text in (
                "a < b, <thinker>, <thi",
                "Use `<think>` or ``a ` <think>``.",
                "```xml\n<think>`a`</think>\n```",
                "~~~\n<think>a</think>\n~~~",
            )
        ),
    ],
)
def test_every_split_gives_the_right_output(stream, opened, answer, reasoning):
    for at in range(len(stream) + 1):
        assert filtered([stream[:at], stream[at:]], opened) == (answer, reasoning)


@given(
    st.lists(st.sampled_from(["<think>", "</think>", "<", "</th", "`", "```", "~~~", "\n", " ", "a", "한"])),
    st.booleans(),
)
def test_no_split_changes_the_output(pieces, opened):
    stream = "".join(pieces)
    whole = filtered([stream], opened)
    assert filtered(stream, opened) == whole
    assert all(filtered([stream[:at], stream[at:]], opened) == whole for at in range(len(stream)))


def test_only_a_possible_tag_is_held_back():
    splitter = ThinkFilter()
    assert [splitter.feed(chunk).text for chunk in ("a <th", "at ", "`<th")] == ["a ", "<that ", "`<th"]
