"""A request that needs all of a text that is larger than the window."""

import json
import re
import socket

import pytest

from support.chats import PERSONA, assistant, say, small_talk, text_of, tool, user
from support.processes import eventually
from support.prompter import HANG
from support.real_ollama import MODEL
from windowseat import ContextOverflow, Windowseat

SUMMARISE, TRANSLATE = "Please summarise this logbook.", "Translate this logbook into German:"


def logbook(days=150):
    return "\n\n".join(
        f"Day {n}. The crew hauled net N{n}X and mended it before the evening tide." for n in range(days)
    )


def nets_read(chats):
    return [int(n) for chat in chats for n in re.findall(r"N(\d+)X", text_of(chat["messages"]))]


@pytest.mark.parametrize(
    "chat",
    [
        [user(f"{logbook()}\n\n{SUMMARISE}")],
        [user(f"{SUMMARISE}\n{logbook()}")],
        [user(f"{logbook()} {SUMMARISE}")],
        [user(logbook()), user("ok, just summarise it")],
    ],
    ids=["after", "before", "on the same line", "after no reply"],
)
def test_a_summary_is_one_answer_from_notes_on_every_part(seat, prompter, chat):
    prompter.first = [[f"Note {n}."] for n in range(40)]
    reply = seat.chat(MODEL, [PERSONA, *chat])
    *parts, last = [text_of(body["messages"]) for body in prompter.chats]
    assert set(nets_read(prompter.chats[:-1])) == set(range(150))
    assert all(PERSONA["content"] in part and "summarise" in part and "only this part" in part for part in parts)
    assert all(f"Note {n}." in last for n in range(len(parts))) and reply.text == f"Note {len(parts)}."
    assert f"read in {len(parts)} parts" in str(reply.report["warnings"])


def test_a_translation_is_the_parts_replies_in_order_and_each_line_is_read_once(seat, prompter):
    prompter.first = [["<think>Hm.</think>", f"Teil {n}."] for n in range(40)]
    reply = say(seat, f"{TRANSLATE}\n\n{logbook()}")
    assert nets_read(prompter.chats) == list(range(150)) and len(prompter.chats) > 2
    assert reply.text == "\n\n".join(f"Teil {n}." for n in range(len(prompter.chats)))
    assert all(text_of(body["messages"]).count(TRANSLATE) == 1 for body in prompter.chats)


def test_the_callers_limit_holds_for_the_whole_reply(proxy, prompter):
    prompter.script = ["Ja", ".", " "]
    reply = proxy.chat([user(f"{TRANSLATE}\n\n{logbook()}")], options={"num_predict": 6}).json()
    assert [body["options"]["num_predict"] for body in prompter.chats] == [6, 3]
    assert (reply["done_reason"], reply["eval_count"]) == ("length", 6)


def test_pins_are_in_every_part(seat, prompter):
    seat.memory("ana").pin("Call a net a Garn.")
    say(seat, f"{TRANSLATE}\n\n{logbook()}")
    assert all("Garn" in text_of(body["messages"]) for body in prompter.chats)


@pytest.mark.parametrize(
    ("between", "line", "reads_all"),
    [
        ([assistant("Aye.")], "ok, just summarise it", True),
        ([assistant("Aye.")], "Now translate it into French.", True),
        ([assistant("It was a long season. " * 20)], "Now translate it into French.", False),
        ([assistant("Aye.")], "Translate into French: the boats are back in the harbour", False),
        ([assistant("Aye.")], "When was net N7X hauled?", False),
        ([assistant("Aye."), *small_talk(5)], "ok, just summarise it", False),
        ([assistant("Aye."), *small_talk(5)], "Summarise the whole document.", True),
    ],
)
def test_a_follow_up_reads_the_paste_only_if_it_means_the_paste(seat, prompter, between, line, reads_all):
    seat.chat(MODEL, [user(f"{logbook()}\n\nWho hauled net N3X?"), *between, user(line)])
    assert (len(set(nets_read(prompter.chats))) == 150) == (len(prompter.chats) > 1) == reads_all


@pytest.mark.parametrize("line", [SUMMARISE, TRANSLATE, "Who hauled net N3X?"])
def test_afterwards_the_paste_leaves_the_room_to_the_chat(seat, prompter, line):
    session = seat.session(MODEL, user="ana")
    session.say(f"{logbook()}\n\n{line}")
    for later in ("Thanks!", "Good night."):
        assert session.say(later).report["tokens"]["turns"] < 200


def test_a_stream_has_progress_as_reasoning_and_a_whole_reply_has_none(proxy):
    chat = [user(f"{logbook()}\n\n{SUMMARISE}")]
    events = [event.message for event in proxy.ollama.chat(MODEL, chat, stream=True)]
    assert re.fullmatch(r"Reading part 1 of \d\.\n", events[0].thinking) and "part 2" in events[1].thinking
    assert "".join(event.content for event in events) == "Aye."
    with proxy.anthropic.messages.stream(model=MODEL, messages=chat, max_tokens=300) as stream:
        assert [block.type for block in stream.get_final_message().content] == ["thinking", "text"]
    assert proxy.chat(chat).json()["message"] == assistant("Aye.")


def test_a_one_shot_prompt_is_read_too(proxy, prompter):
    assert proxy.ollama.generate(MODEL, f"{logbook()}\n {SUMMARISE}").response == "Aye."
    assert set(re.findall(r"N(\d+)X", str(prompter.completions))) == set(map(str, range(150)))


@pytest.mark.parametrize("stream", [True, False])
def test_a_client_that_hangs_up_ends_the_reading(proxy, prompter, stream):
    prompter.first = [["Noted."], ["Well", HANG]]
    body = json.dumps({"model": MODEL, "messages": [user(f"{logbook(300)}\n\n{SUMMARISE}")], "stream": stream})
    with socket.create_connection(("127.0.0.1", proxy.http.base_url.port)) as line:
        head = f"POST /api/chat HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
        line.sendall(f"{head}{body}".encode())
        eventually(lambda: len(prompter.chats) == 2)
    assert prompter.hung_up.wait(20)
    assert proxy.chat([user("Still there?")]).is_success and len(prompter.chats) == 3


def test_a_text_past_the_limit_is_refused_before_the_first_call(seat, prompter):
    with pytest.raises(ContextOverflow, match="at most 32 parts"):
        say(seat, f"{TRANSLATE}\n\n{logbook(1500)}")
    assert not prompter.chats


@pytest.mark.parametrize(
    ("settings", "ask"),
    [({"long_messages": "refuse"}, {}), ({}, {"tools": [tool("lookup")]}), ({}, {"format": "json"})],
    ids=["by the setting", "with tools", "with a schema"],
)
def test_what_is_refused_is_not_summed_up_from_a_scrap_on_the_second_try(open_seat, prompter, settings, ask):
    seat, paste = open_seat(**settings), user(f"{logbook()}\n\nWho hauled net N3X?")
    for chat in ([paste], [paste, user("ok, just summarise it")]):
        with pytest.raises(ContextOverflow):
            seat.chat(MODEL, chat, **ask)
    assert not prompter.chats
    assert seat.chat(MODEL, [paste, user("Never mind. Is it raining?")], **ask).text == "Aye."


def test_a_hosted_model_reads_in_parts_only_when_the_settings_ask(stand_in, data):
    server = stand_in()
    settings = {
        "data_dir": data,
        "upstreams": {"paid": {"url": server.url, "models": ["big"], "window": 2048, "hosted": True}},
    }
    with Windowseat(**settings) as seat:
        with pytest.raises(ContextOverflow, match='long_messages = "read"'):
            seat.chat("big", [user(f"{logbook()}\n\n{SUMMARISE}")])
        seat.chat("big", [user(f"{logbook()}\n\nWho hauled net N3X?")])
    assert len(server.chats) == 1
    with Windowseat(long_messages="read", **settings) as seat:
        seat.chat("big", [user(f"{logbook()}\n\n{SUMMARISE}")])
    assert set(nets_read(server.chats[1:])) == set(range(150))


@pytest.mark.parametrize(
    ("line", "reads_all"),
    [
        ("Was sind die Kernpunkte dieses Logbuchs?", True),
        ("이 일지를 영어로 옮겨 주시겠어요?", True),
        ("Ik wil hiervan een korte samenvatting.", True),
        ("Какую сеть чинили в седьмой день?", False),
        ("Which net was hauled on day 7? Answer in French.", False),
    ],
)
def test_with_the_encoder_the_need_is_known_in_other_words_and_languages(shared, prompter, line, reads_all):
    shared[0].chat(MODEL, [user(f"{logbook()}\n\n{line}")])
    assert (len(set(nets_read(prompter.chats))) == 150) == reads_all


@pytest.mark.parametrize("asked", [SUMMARISE, TRANSLATE])
def test_the_header_and_the_log_tell_of_the_first_call(proxy, prompter, asked):
    response = proxy.chat([user(f"{asked}\n\n{logbook()}")])
    tokens = response.headers["X-Windowseat-Tokens"]
    assert tokens == proxy.chat(prompter.chats[0]["messages"]).headers["X-Windowseat-Tokens"]
    (line,) = (line for line in proxy.log.read_text().splitlines() if response.headers["X-Windowseat-Report"] in line)
    assert tokens in line and "shortened" not in line
