"""Requests in the shape of Open WebUI's defaults, at 4,096 tokens: three dozen tools, and attachments pasted whole."""

from itertools import product

import pytest

from support.chats import assistant, small_talk, text_of, tool, user
from support.processes import eventually
from support.real_ollama import MODEL

THINGS = ("note", "calendar_event", "memory", "automation", "old_chat", "task", "skill", "file", "channel")
DETAIL = " Call it when that would help with the day's work, and say afterwards how the result looks."
TOOLS = [
    tool(
        f"{verb}_{thing}", f"Will {verb} one {thing.replace('_', ' ')} for the signed-in person, in UTF-8.{DETAIL * 2}"
    )
    for thing, verb in product(THINGS, ("search", "create", "update", "delete"))
]
ORDERS = "## Job\nAnswer from the context, and cite each <source> by its id.\n\n## Rules\n- Admit what you do not know."
LISTED = '<attached_files>\n<file type="file" id="7c1e" name="lights.txt"/>\n</attached_files>\n\n'
FILLER = [f"Lighthouse number {n} was rebuilt in stone, and its keeper wrote to the board often." for n in range(200)]
FACTS = ("The fog bell at Skarvik weighs 812 kilograms.", "The Skarvik bell was cast in Ghent.")


def attached(question, sources=2):
    text = [*FILLER[:120], FACTS[0], *FILLER[120:170], FACTS[1], *FILLER[170:]]
    each = -(-len(text) // sources)
    bodies = (" ".join(text[at : at + each]) for at in range(0, len(text), each))
    context = "".join(f'<source id="{n}" name="lights.txt">{body}</source>\n' for n, body in enumerate(bodies, 1))
    return user(f"{ORDERS}\n\n<context>\n{context}</context>\n\n{question}")


def offered(prompter):
    return [entry["function"]["name"] for entry in prompter.chats[-1]["tools"]]


@pytest.fixture
def seat(open_seat):
    return open_seat(window=4096, long_messages="excerpt")


def test_every_tool_is_offered_while_there_is_room_for_all_in_brief(seat, prompter):
    report = seat.chat(MODEL, [user("Good morning.")], tools=TOOLS).report
    assert len(offered(prompter)) == len(TOOLS) and report["tokens"]["tools"] > 4096 / 3


def test_tools_that_a_chat_never_calls_give_way_to_it_and_return_when_asked_for(seat, prompter):
    chat, reports = small_talk(40), []
    for line in ("It was a long day at work.", "How does the result look to you?", "Berth 8?"):
        reports.append(seat.chat(MODEL, chat := [*chat, user(line)], tools=TOOLS).report)
        chat.append(assistant("Aye."))
    assert [report["epoch"]["new"] for report in reports] == [True, False, False]
    assert reports[-1]["tokens"]["tools"] <= 0.15 * 4096 and "day 0," in prompter.prompt
    assert "create_channel" not in offered(prompter)
    seat.chat(MODEL, [*chat, user("Create a channel for the regatta.")], tools=TOOLS)
    assert "create_channel" in offered(prompter)


def test_an_attachment_is_cut_inside_its_wrapping(seat, prompter):
    question = f"{LISTED}I have read it twice.\n\nHow heavy is the fog bell?\n\nBe brief, please."
    seat.chat(MODEL, [attached(question)], user="ana", tools=TOOLS)
    assert f'say so.)\n\n{ORDERS}\n\n<context>\n<source id="1"' in prompter.prompt and "[…]" in prompter.prompt
    assert prompter.prompt.endswith(f"</source>\n</context>\n\n{question}")
    assert prompter.prompt.index('<source id="2"') < prompter.prompt.index(FACTS[0])
    assert "Lighthouse" not in str(seat.memory("ana").export())


def test_its_next_turn_sees_the_one_before_and_what_both_ask_about(seat, prompter):
    chat = [user(f"{LISTED}How heavy is the bell at Skarvik?"), assistant(f"812 kilograms. {' '.join(FILLER[:9])}")]
    seat.chat(MODEL, [*small_talk(60), *chat, attached("And where is it from?")], tools=TOOLS)
    *_, asked, answered, latest = prompter.chats[-1]["messages"]
    assert [asked, answered] == chat and FACTS[1] in latest["content"]


def test_with_too_many_sources_for_their_tags_the_question_still_finds_its_passage(seat, prompter):
    seat.chat(MODEL, [attached("How heavy is the fog bell?", sources=200)])
    assert FACTS[0] in prompter.prompt and prompter.prompt.endswith("How heavy is the fog bell?")


def test_the_chat_is_warmed_as_it_will_be_resent_which_is_without_the_attachment(seat, prompter):
    prompter.script = [" ".join(FILLER[:30])]
    seat.chat(MODEL, [attached("How heavy is the fog bell?")], user="ana")
    assert text_of(eventually(lambda: prompter.warm_ups)[-1]["messages"][:1]) == "How heavy is the fog bell?"
