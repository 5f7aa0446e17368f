"""What a program asks about a chat stays out of memory, and leaves the chat in the server's cache."""

import json
import runpy
from itertools import pairwise, takewhile
from operator import eq
from pathlib import Path

import pytest

from support.chats import PERSONA, assistant, say, small_talk, step, system, text_of, tool, user
from support.processes import eventually
from support.prompter import BREAK_OFF
from support.real_ollama import MODEL

WRITTEN = runpy.run_path(str(Path(__file__).parents[1] / "training" / "side_examples.py"))
HANDOVER = user("The history is about to be dropped. Summarize it for a fresh instance. Output only the summary.")
TOOLS = [tool("read_log"), tool("moor")]


def follow_ups(chat):
    quoted = "\n".join(f"{message['role'].upper()}: {message['content']}" for message in chat[-5:])
    return user(f"Suggest what the user may ask next. Output only JSON.\n<history>\n{quoted}\n</history>")


def stored(proxy, who):
    return proxy.http.get(f"/u/{who}/windowseat/memory/export").text


def afresh(prompter, earlier, later):
    """The characters of the later prompt that a server with one cache slot must read."""
    before, now = prompter.rendered(earlier), prompter.rendered(later)
    return len(now) - sum(takewhile(bool, map(eq, before, now)))


def test_wordings_that_the_model_was_not_fitted_to(seat):
    say(seat, "I live in Busan.")
    made, went_without = WRITTEN["Examples"]("test"), {True: [], False: []}
    for kind, *line in WRITTEN["rows"]("test.tsv"):
        prompt = text_of(seat.fit(MODEL, made.messages(*line), user="ana").messages)
        went_without[kind != "-"].append("Busan" not in prompt)
    assert sum(went_without[True]) >= 0.75 * len(went_without[True])
    assert sum(went_without[False]) <= 1


@pytest.mark.parametrize(
    "ending",
    [
        [system("[Summarize the story so far. Output only the summary.]"), *step("Berth 9 is free.")],
        [user("Hm."), system("[Summarize the story so far. Output only the summary.]")],
        [HANDOVER, *step("Berth 9 is free.")],
    ],
    ids=["a note in a tool loop", "a note after the user's words", "a step after such a request"],
)
def test_what_comes_with_every_turn_makes_no_side_request(seat, prompter, ending):
    say(seat, "I live in Busan.")
    seat.chat(MODEL, [PERSONA, *small_talk(1), *ending], user="ana", tools=TOOLS)
    assert "Busan" in prompter.prompt


@pytest.mark.parametrize(
    ("headers", "message", "is_side"),
    [
        ({"X-Windowseat-Side-Request": "title_generation"}, user("Quince, in a word?"), True),
        ({"X-Codex-Turn-Metadata": json.dumps({"request_kind": "compaction"})}, user("Quince, in a word?"), True),
        ({"X-Codex-Turn-Metadata": json.dumps({"request_kind": "turn"})}, user("Quince, in a word?"), False),
        ({}, follow_ups([user("Quince?"), assistant("Aye.")]), True),
        ({"X-Windowseat-Side-Request": ""}, follow_ups([user("Quince?"), assistant("Aye.")]), False),
        ({"X-Windowseat-Side-Request": "false"}, follow_ups([user("Quince?"), assistant("Aye.")]), False),
    ],
)
def test_a_header_outranks_the_wording(proxy, prompter, tmp_path, headers, message, is_side):
    who = tmp_path.name
    proxy.chat([user("I live in Busan.")], f"/u/{who}")
    proxy.chat([message], f"/u/{who}", headers)
    assert ("Busan" in prompter.prompt, "Quince" in stored(proxy, who)) == (not is_side, not is_side)


def test_the_report_says_why_a_side_request_had_no_memory(seat):
    report = seat.chat(MODEL, [follow_ups([user("Quince?"), assistant("Aye.")])], user="ana").report
    assert any("side request" in warning for warning in report["warnings"])


def test_the_side_model_gets_side_requests_but_for_those_that_resend_the_chat(open_seat, prompter, stand_in):
    other = stand_in()
    seat = open_seat(upstreams={"other": {"url": other.url}}, side_model="other/big")
    chat = [*small_talk(2), user("And the tide?"), assistant("Aye.")]
    assert seat.chat(MODEL, chat[:-1], user="ana").report["model"] == MODEL
    assert seat.chat(MODEL, [follow_ups(chat)], user="ana").report["model"] == "big"
    assert len(prompter.chats) == 1 and not prompter.warm_ups
    assert seat.chat(MODEL, [*chat, HANDOVER], user="ana").report["model"] == MODEL


def test_follow_ups_after_every_turn_leave_the_chat_in_the_cache(open_seat, prompter):
    seat, chat = open_seat(warm_up=False, window=4096), [PERSONA, *small_talk(150)]
    for turn in range(3):
        prompter.first = [[f"Berth {turn} is yours, past the crane."], ['{"next": []}']]
        chat.append(user(f"Please book me berth {turn}."))
        chat.append(assistant(seat.chat(MODEL, chat, user="ana", tools=TOOLS).text))
        assert seat.chat(MODEL, [follow_ups(chat)], user="ana").text == '{"next": []}'
    assert max(afresh(prompter, *pair) for pair in pairwise(prompter.chats)) < 500 < len(prompter.prompt) / 5
    assert prompter.prompt.count("Berth 2 is yours") == 1 and "Suggest what the user may ask" in prompter.prompt
    assert "Suggest what" not in str(seat.memory("ana").export())


def test_an_agents_compaction_goes_on_from_the_cached_prompt(seat, prompter):
    chat = [PERSONA, user("Sound the channel."), *(m for n in range(90) for m in step(f"Buoy {n}: 4 fathoms", f"c{n}"))]
    prompter.first = [[{"message": {"tool_calls": [{"function": {"name": "lookup", "arguments": {}}}]}}]]
    seat.chat(MODEL, chat, user="ana", tools=TOOLS)
    seat.chat(MODEL, [*chat, *step("Buoy 90: 4 fathoms", "c90"), HANDOVER], user="ana")
    assert afresh(prompter, *prompter.chats) < 400 and prompter.prompt.endswith(HANDOVER["content"])
    assert "fresh instance" not in str(seat.memory("ana").export())


@pytest.mark.parametrize(
    "spoiled",
    [
        {"message": {"tool_calls": [{"function": {"name": "moor", "arguments": {}}}]}},
        {"message": assistant("{"), "done_reason": "length"},
    ],
    ids=["a call of the chat's tool", "no room"],
)
def test_a_reply_that_the_chats_presence_spoils_is_asked_for_again(seat, prompter, spoiled):
    chat = [*small_talk(30), user("Book berth 4."), assistant("Aye.")]
    prompter.first = [["Aye."], [spoiled | {"done": True}, BREAK_OFF], ["[]"]]
    seat.chat(MODEL, chat[:-1], user="ana", tools=TOOLS)
    reply = seat.chat(MODEL, [follow_ups(chat)], user="ana")
    assert (reply.text, reply.tool_calls) == ("[]", [])
    assert prompter.chats[-1]["messages"] == [follow_ups(chat)] and not prompter.chats[-1].get("tools")


@pytest.mark.parametrize(
    ("talker", "asker"),
    [
        ({"user": "ana"}, {"user": "bo"}),
        ({"user": "ana"}, {"user": "ana", "agent": "mira"}),
        ({"user": "ana", "conversation": "one"}, {"user": "ana", "conversation": "two"}),
        ({}, {}),
    ],
    ids=["another user", "another agent", "another chat", "nobody"],
)
def test_a_side_request_never_sees_a_chat_that_may_be_somebody_elses(seat, prompter, talker, asker):
    chat = [*small_talk(30), user("Thanks."), assistant("Aye.")]
    seat.chat(MODEL, chat[:-1], **talker)
    seat.chat(MODEL, [follow_ups(chat)], **asker)
    assert prompter.chats[-1]["messages"] == [follow_ups(chat)]
    assert "day 9," in text_of(eventually(lambda: prompter.warm_ups)[-1]["messages"])


def test_nor_what_was_forgotten_since(seat, prompter):
    say(seat, "I live in Busan.")
    chat = [*small_talk(30), user("Thanks."), assistant("Aye.")]
    seat.chat(MODEL, chat[:-1], user="ana")
    assert "Busan" in prompter.prompt
    seat.memory("ana").forget(seat.memory("ana").facts()[0]["id"])
    seat.chat(MODEL, [follow_ups(chat)], user="ana")
    assert "Busan" not in prompter.prompt


def test_a_storys_summary_goes_on_from_the_cached_prompt_though_its_note_floats(open_seat, prompter):
    seat, story, note = open_seat(warm_up=False), [PERSONA, *small_talk(70)], system("[Keep the mood grim.]")
    for turn in range(3):
        story.append(user(f"I light lamp {turn}."))
        seat.chat(MODEL, [*story[:-3], note, *story[-3:]], user="ana")
        story.append(assistant("Aye."))
    asked = system("[Stop the story and summarize the chat so far. Output only the summary.]")
    seat.chat(MODEL, [*story[:-3], note, *story[-3:], asked], user="ana")
    assert afresh(prompter, *prompter.chats[-2:]) < 300 and prompter.prompt.endswith(asked["content"])
