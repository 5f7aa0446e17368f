"""Long replies, pasted documents, and what is recalled out of them."""

import pytest

from support.chats import PERSONA, assistant, say, small_talk, text_of, texts, tool, user
from support.real_ollama import MODEL
from windowseat import ContextOverflow, fit

ADVICE = "It helps to check the fastenings often, and to keep a tidy list of the small jobs that remain. "
FILLER = [
    f"Lighthouse number {n} was rebuilt in stone, and its keeper wrote to the board each spring." for n in range(300)
]
DOCUMENT = " ".join(
    [*FILLER[:200], "The fog bell at Skarvik weighs 812 kilograms.", *FILLER[200:], "Its lens came from Paris."]
)


def working_chat(turns):
    return [
        m
        for n in range(turns)
        for m in (user(f"How do I mend plank {n % 20}?"), assistant(f"Plank {n}. {ADVICE * 22}"))
    ]


def test_one_sentence_comes_out_of_a_long_message_and_the_previous_reply_stays_whole(seat, prompter):
    told = user(f"{ADVICE * 4}The surveyor valued the hull at 9,300 euros, to my relief. {ADVICE * 4}")
    chat = [PERSONA, told, assistant("Aye."), *working_chat(12), user("What did the surveyor value the hull at?")]
    best, *_ = seat.chat(MODEL, chat).report["recalled"]
    assert best["text"] == "The surveyor valued the hull at 9,300 euros, to my relief."
    assert prompter.chats[-1]["messages"][-2] == chat[-2]


def test_with_long_replies_an_epoch_lasts_and_a_small_recall_stays_in_place(open_seat, prompter):
    seat, chat = open_seat(window=8192, warm_up=False, recall_seconds=1), [PERSONA, *working_chat(40)]
    reports = [seat.chat(MODEL, chat[:end]).report for end in range(60, 80, 2)]
    prompts = [body["messages"] for body in prompter.chats]
    lasting = [at for at, report in enumerate(reports) if not report["epoch"]["new"]]
    assert len(lasting) >= 7 and sum(bool(report["recalled"]) for report in reports) >= 3
    assert all(prompts[at][:-2] == prompts[at - 1] for at in lasting)


@pytest.mark.parametrize("form", ["{document}\n\n{question}", "{question}\n\n{document}", "{document} {question}"])
def test_an_excerpt_has_the_question_whole_and_its_passage_in_order(seat, prompter, form):
    question = "How heavy is the fog bell at Skarvik?"
    report = say(seat, form.format(document=DOCUMENT, question=question)).report
    assert question in prompter.prompt and f"{FILLER[199]} The fog bell at Skarvik weighs 812" in prompter.prompt
    assert "[…]" in prompter.prompt and prompter.prompt.index(FILLER[0]) < prompter.prompt.index("812")
    assert "You see only part of it." in prompter.prompt and len(prompter.chats) == 1
    assert report["messages"][0]["fate"] == "shortened" and "excerpt" in str(report["warnings"])


def test_a_later_question_recalls_from_the_whole_document(seat, prompter):
    session = seat.session(MODEL)
    session.say(f"{DOCUMENT}\n\nHow heavy is the fog bell?")
    assert "Paris" not in prompter.prompt
    session.say("Where did the lens come from?")
    assert "Its lens came from Paris." in prompter.prompt


def test_with_tools_it_is_refused_unless_the_setting_asks_for_excerpts(open_seat, prompter):
    line, tools = f"{DOCUMENT}\n\nHow heavy is the fog bell?", [tool("lookup")]
    with pytest.raises(ContextOverflow, match='long_messages = "excerpt"'):
        say(open_seat(), line, who=None, tools=tools)
    say(open_seat(long_messages="excerpt"), line, who=None, tools=tools)
    assert "812" in prompter.prompt


def test_fit_advises_no_setting_that_it_cannot_take():
    with pytest.raises(ContextOverflow, match="split the latest message, or raise"):
        fit([user(DOCUMENT)], window=2048)


def test_a_follow_up_is_searched_with_the_turn_before_it(open_seat):
    seat = open_seat(facts=False)  # or the prefix would hold both
    for line in ("The rigger charged 380 euros for the shrouds.", "The plumber charged 95 euros."):
        say(seat, line)
    chat = [user("Which rigging is new?"), assistant("The shrouds, from the rigger."), user("And how much was that?")]
    assert "380" in seat.chat(MODEL, chat, user="ana").report["recalled"][0]["text"]


def test_last_time_means_the_last_chat(seat):
    say(seat, "How do I splice a rope?")
    seat.chat(MODEL, [user("How do I bleed a diesel?"), assistant("Open the screw."), user("Thanks!")], user="ana")
    found = texts(say(seat, "What did we discuss last time?").report["recalled"])
    assert "How do I bleed a diesel?" in found and "How do I splice a rope?" not in found


def test_a_changed_value_comes_with_the_older_and_no_verdict(seat, prompter):
    chat = [user("The launch date is 4 May."), assistant("Aye."), *small_talk(2)]
    chat += [user("Change of plans, the launch date is now 19 June."), assistant("Aye."), *small_talk(90, 2)]
    seat.chat(MODEL, [*chat, user("What is the launch date?")])
    last = text_of(prompter.chats[-1]["messages"][-1:])
    assert last.index('user: "The launch date is 4 May."') < last.index("19 June")
