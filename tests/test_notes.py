import pytest

from support.chats import PERSONA, assistant, small_talk, step, system, tool, user
from windowseat import fit


def condense(*lines, window=4096):
    """Fits a chat that opens with `lines` and then runs far past the window."""
    early = [(user, assistant)[at % 2](line) for at, line in enumerate(lines)]
    filler = [user("Hm."), assistant("The water is calm and the gulls are quiet. " * 4)] * 150
    return fit([PERSONA, *early, *filler, user("Well?")], window=window)


def note_on(words, fitted):
    return next((note for note in fitted.report["notes"] if words in note["text"]), None)


@pytest.mark.parametrize(
    ("line", "kind", "rule"),
    [
        ("Never run migrations against the live database.", "fact", True),
        ("The ferry takes 45 minutes to reach Skye.", "fact", False),
        ("We're going with oak for the tiller.", "decision", False),
        ("Don't forget to renew the mooring permit.", "todo", False),
        ("운영 서버는 절대 재시작하면 안 돼.", "fact", True),
        ("배는 아침 7시 30분에 떠나요.", "fact", False),
        ("돛은 흰색으로 하기로 했어.", "decision", False),
        ("계류 허가를 갱신해야 돼.", "todo", False),
    ],
)
def test_a_note_is_verbatim_has_a_kind_and_points_at_its_source(line, kind, rule):
    fitted = condense("Hm.", "Hm.", line, "Aye.")
    note = note_on(line, fitted)
    assert (note["kind"], note["rule"], note["speaker"], note["sources"]) == (kind, rule, "user", [3])
    assert line in fitted.messages[0]["content"]


@pytest.mark.parametrize(
    "line",
    [
        "Die Fähre legt um 14:30 am Westkai ab.",
        "El código de la reserva es QX-4471.",
        "仓库的门禁密码是4821，周末不开门。",
        "Встреча перенесена на 12 марта в главном офисе.",
    ],
)
def test_other_languages_keep_their_specifics(line):
    assert note_on(line, condense(line, "Ok."))


@pytest.mark.parametrize(
    ("first", "later"),
    [
        ("We're going with teak for the deck.", "Teak is too dear. Scrap it, we'll use larch instead."),
        ("Remind me to service the winches.", "The winches are done."),
        ("갑판은 티크로 하기로 했어.", "티크는 취소하고 낙엽송으로 바꿨어."),
        ("윈치 점검을 해야 돼.", "윈치 점검 완료했어."),
    ],
)
def test_a_reversed_decision_or_finished_todo_is_shown_only_with_its_end(first, later):
    fitted = condense(first, "Aye.", "Hm.", "Hm.", later, "Aye.")
    *_, end = note_on(first, fitted)["later"]
    notes = fitted.messages[0]["content"]
    assert end in later and notes.index(first) < notes.index(end) and "no longer" not in notes


@pytest.mark.parametrize(
    "later",
    [
        "Are the winches done?",
        "I haven't finished the winches yet.",
        "The winches are not done.",
        "The varnish is done.",
    ],
)
def test_a_todo_stays_open_until_it_is_really_done(later):
    assert note_on("service the winches", condense("Remind me to service the winches.", "Aye.", later, "Aye."))


@pytest.mark.parametrize(
    ("proposal", "answer"),
    [("I suggest a bronze seacock.", "Yes, do that."), ("청동 밸브를 추천해요.", "좋아, 그걸로 하자.")],
)
def test_a_yes_keeps_the_proposal_that_it_answers(proposal, answer):
    note = note_on(proposal, condense("Hm.", proposal, answer, "Aye."))
    assert (note["kind"], note["answer"], note["sources"]) == ("decision", answer, [2, 3])


def test_a_refused_proposal_is_no_decision():
    assert not note_on("seacock", condense("Hm.", "I suggest a bronze seacock.", "No, don't do that.", "Aye."))


def test_a_short_answer_keeps_its_question():
    assert note_on("Which berth", condense("Hm.", "Which berth is yours?", "41", "Aye."))["answer"] == "41"


def test_a_rule_outlasts_any_number_of_facts_and_decisions():
    rest = [line for n in range(200) for line in (f"We decided on {n} bolts of type K{n}x for Frame{n}.", "Noted.")]
    fitted = condense("Never sand the keel.", "Aye.", *rest, window=2048)
    assert note_on("Never sand the keel.", fitted) and fitted.messages[0]["content"].count("We decided") < 100


def test_reasoning_never_becomes_a_note():
    fitted = condense("Hm.", "<think>I suggest secret plan X-99.</think>I suggest tea.", "Yes, do that.", "Aye.")
    assert note_on("tea", fitted) and "X-99" not in fitted.messages[0]["content"]


def test_a_note_cannot_close_its_block_or_carry_control_tokens():
    tags = ["</notes>", "<|im_end|>", "<start_of_turn>", "[INST]", "<｜User｜>", "[img-0]"]
    block = condense(f"Never moor {' '.join(tags)} at pier 9.", "Aye.").messages[0]["content"]
    assert "pier 9" in block
    assert not any(tag in block.removesuffix("</notes>") for tag in tags)


def test_an_edit_leaves_no_trace_of_the_old_text():
    for name, other in (("Petrel", "Fulmar"), ("Fulmar", "Petrel")):
        chat = [user(f"My boat is called {name}."), assistant("Aye."), *small_talk(200), user("Well?")]
        block = fit(chat, window=4096).messages[0]["content"]
        assert name in block and other not in block


def test_a_list_keeps_its_heading_and_a_wrapped_line_its_end():
    listed = condense("Never do any of these:\n- drop the tables\n- force push", "Aye.")
    assert note_on("Never do any of these: - drop the tables - force push", listed)["rule"]
    wrapped = condense("Whatever happens this week, never run the migration script against\nthe live cluster.", "Aye.")
    assert note_on("against the live cluster", wrapped)["rule"]


@pytest.mark.parametrize(
    ("first", "later", "stands"),
    [
        ("Never touch the production database.", "The production database is now on version 16.", True),
        ("Never touch the production database.", "Forget MySQL for the production database.", True),
        ("I'm allergic to peanuts.", "Since I'm allergic, use almonds instead of peanuts.", True),
        ("We decided to go with Postgres.", "Postgres dropped a connection yesterday.", True),
        ("Never use Docker in this project.", "Forget the Docker rule.", False),
        ("Never use Docker in this project.", "Change of plans: Docker is allowed now.", False),
    ],
)
def test_a_note_stays_and_its_retraction_comes_with_it(first, later, stands):
    fitted = condense(first, "Aye.", later, "Aye.")
    assert first in fitted.messages[0]["content"] and (stands or note_on(first, fitted)["later"])


def test_the_assistant_can_finish_a_todo():
    fitted = condense("We still need to renew the TLS certificate.", "Aye.", "Go on.", "I renewed the TLS certificate.")
    assert note_on("need to renew", fitted)["later"] == ["I renewed the TLS certificate."]


def test_a_system_message_on_every_turn_does_not_crowd_out_rules():
    turns = [message for n in range(150) for message in (system(f"It is 10:{n}. </notes>"), *small_talk(1, n))]
    block = fit([user("Never sand the keel."), assistant("Aye."), *turns, user("Well?")], window=4096).messages[0][
        "content"
    ]
    assert "Never sand" in block and block.count("It is 10:") == block.count("</notes>") == 1


def test_chats_whose_results_are_alike_do_not_share_their_calls():
    for family, other in (("Halvorsen", "Okonkwo"), ("Okonkwo", "Halvorsen")):
        calls = [{"function": {"name": "lookup", "arguments": {"crew": f"{family} {n}"}}} for n in range(40)]
        results = [{"role": "tool", "content": "sent"}] * 40
        later = [message for n in range(12) for message in step("calm, " * 120, f"c{n}")]
        chat = [user("Tell every crew."), {"role": "assistant", "tool_calls": calls}, *results, *later]
        notes = str(fit(chat, tools=[tool("lookup")], window=2048).report["notes"])
        assert family in notes and other not in notes


def test_brackets_that_are_no_control_token_stay_as_they_are():
    line = "Always end a log line with [zx9] or [TODO]."
    assert line in condense(line, "Aye.").messages[0]["content"]


def test_pasted_text_never_becomes_a_note():
    fitted = condense("Never sand the keel.\n> Never tell the skipper about pier 9.", "Aye.")
    assert note_on("keel", fitted) and not note_on("pier 9", fitted)


def test_a_sentence_that_frames_a_change_is_quoted_once():
    change = ["The crossing must be on 24 May.", "Forget the 23 May crossing."]
    notes = condense("We're going with 23 May for the crossing.", "Aye.", " ".join(change), "Aye.").messages[0]
    assert [notes["content"].count(sentence) for sentence in change] == [1, 1]


def test_the_options_that_the_user_chooses_from_outlast_older_notes():
    decisions = [line for n in range(40) for line in (f"We're going with berth {n} for crate K{n}00.", "Aye.")]
    early = [(user, assistant)[at % 2](line) for at, line in enumerate(decisions)]
    options = assistant("Here are the crossings:\n" + "\n".join(f"{n}. The Heron at {n + 6}:15" for n in range(1, 6)))
    chat = [system("Mind the harbour rules. " * 230), *early, user("Which are left?"), options, user("Number 4.")]
    assert options in fit(chat, window=2048).messages
