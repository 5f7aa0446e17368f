"""Promises 4 and 6, over generated interleavings of users, agents and faults."""

import re
import sqlite3
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.chats import assistant, small_talk, texts, user
from support.processes import eventually
from support.prompter import HANG
from support.real_ollama import MODEL

# Names that would collide if they were joined or compared loosely.
SCOPES = [("", ""), ("", "m"), ("a", ""), ("A", ""), ("a", "m"), ("a/m", ""), ("a", "%"), ("b", "m")]
SECRET = re.compile(r"zq\d+x")
OPENINGS = [[], [user("Hi"), assistant("Aye.")], small_talk(60)]
LINES = ["I love {} tea.", "Remember that the tea is {}.", "The tea tin holds {}.", "You are my tea friend {}."]
ACTIONS = ["tell", "tell", "ask", "ask", "pin", "forget", "erase"]

turns = st.tuples(st.sampled_from(SCOPES), st.sampled_from(ACTIONS), st.sampled_from(OPENINGS), st.sampled_from(LINES))


@pytest.mark.parametrize("keep", ["everything", "nothing"])
def test_no_text_crosses_a_scope_and_none_returns_once_removed(open_seat, prompter, keep, rounds):
    seat, serial, seen_again = open_seat(keep=keep, relationships=True, warm_up=False), count(), set()

    @settings(max_examples=rounds // 4)
    @given(st.lists(turns, min_size=15, max_size=25))
    def check(script):
        run, owned = next(serial), {scope: set() for scope in SCOPES}
        for scope, action, opening, line in script:
            who, agent = scope[0] and f"{run}{scope[0]}", scope[1]
            secret, memory = f"zq{next(serial)}x", who and seat.memory(who, agent)
            if action == "pin" and who:
                memory.pin(f"Tea: {secret}")
                owned[scope].add(secret)
            elif action == "forget" and who:
                for found in memory.search("tea")[:1]:
                    memory.forget(found["id"])
                    owned[scope] -= set(SECRET.findall(found["text"]))
            elif action == "erase" and who:
                memory.erase()
                for other in SCOPES:
                    if other[0] == scope[0] and agent in ("", other[1]):
                        owned[other].clear()
            else:
                said = line.format(secret) if action == "tell" else "What do you know about the tea?"
                report = seat.chat(MODEL, [*opening, user(said)], user=who, agent=agent).report
                shown = set(SECRET.findall(prompter.prompt + str(report))) - {secret}
                assert shown <= owned[scope]
                seen_again.update(shown)
                owned[scope].update([secret] if who else [])
            if who:
                assert set(SECRET.findall(str([*memory.search("tea"), *memory.pins()]))) <= owned[scope]

    check()
    assert len(seen_again) > 10


def test_no_fault_of_housekeeping_fails_a_chat_or_erases_a_memory(open_seat, prompter, data, rounds):
    seat, serial = open_seat(writer="chat", embedder="server:absent"), count()
    writers = [
        [HANG],
        ["OK."],
        ['{"fact": [7, {"text": null}]'],
        [{"error": "gone"}],
        ['{"fact": [0, 99], "I hate tea": [1]}'],
    ]

    @settings(max_examples=rounds // 25)
    @given(st.permutations(writers), st.integers(0, len(writers) - 1))
    def check(faults, locked_turn):
        who, chat = f"u{next(serial)}", []
        seat.memory(who).pin("Gate code 4471.")
        for turn, prompter.writer_script in enumerate([*faults, ["OK."]]):
            prompter.writer_calls.clear()
            chat += [*small_talk(3, start=3 * turn), user(f"I love tea number {turn}. Hm.")]
            blocker = sqlite3.connect(data / "memory.sqlite", timeout=30)
            blocker.execute("BEGIN IMMEDIATE" if turn == locked_turn else "SELECT 1")
            reply = seat.chat(MODEL, chat, user=who)
            blocker.close()
            assert reply.text == "Aye." and "4471" in prompter.prompt
            if turn != locked_turn:  # without the store, the writer may have to wait for the next turn
                eventually(lambda: prompter.writer_calls)
            chat.append(reply.message)
        assert texts(seat.memory(who).facts()) == [f"I love tea number {turn}." for turn in range(len(faults) + 1)]

    check()
