import shutil
import sqlite3
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

from support.chats import PERSONA, assistant, small_talk, step, text_of, texts, tool, user
from support.processes import eventually
from support.real_ollama import MODEL

MINILM = "Xenova/all-MiniLM-L6-v2"
FILLER = small_talk(90)


def chat_after(line, *then):
    """`line` is the assistant's."""
    return [PERSONA, user("Hm."), assistant(line), *FILLER, *then]


def recalled(seat, messages, **ask):
    return seat.chat(MODEL, messages, **ask).report["recalled"]


def vectors_in(data):
    with sqlite3.connect(data / "memory.sqlite") as database:
        return dict(database.execute("SELECT embedder, count(*) FROM vectors GROUP BY embedder"))


@pytest.mark.parametrize(
    ("line", "ask"),
    [
        ("the spare key hangs behind the barometer.", "Where is the spare key?"),
        ("the spare key hangs behind the barometer.", "Write a note about the spare key."),
        ("the spare key hangs behind the barometer.", "I have lost the spare key."),
        ("여벌 열쇠는 기압계 뒤에 걸려 있어요.", "열쇠를 어디에 뒀더라?"),
        ("배는 남쪽 창고에 넣어 뒀어요.", "배가 어디 있어?"),
        ("备用钥匙挂在气压计后面。", "备用钥匙在哪里？"),
        ("予備の鍵は気圧計の裏に掛けてあります。", "予備の鍵はどこですか？"),
    ],
)
def test_what_left_the_window_comes_back_with_no_user_and_no_disk(seat, prompter, data, line, ask):
    passage, *_ = recalled(seat, chat_after(line, user(ask)))
    assert (passage["text"], passage["speaker"], passage["date"], passage["sources"]) == (
        line,
        "assistant",
        "2030-03-14",
        [2],
    )
    last = prompter.chats[-1]["messages"][-1]["content"]
    assert "On 2030-03-14:\n" in last and f'assistant: "{line}"' in last and last.endswith(ask)
    seat.close()
    assert not data.exists()


def test_a_neighbour_brings_the_answer_that_shares_no_word(seat):
    chat = [
        user("Any idea about the spare key?"),
        assistant("behind the barometer."),
        *FILLER,
        user("Where is the spare key?"),
    ]
    assert "behind the barometer." in texts(recalled(seat, chat))


def test_a_passage_goes_by_its_speakers_name(seat):
    lines = [
        user("Odile: We bought the kayak in a hurry."),
        assistant("Bram: Hm."),
        *small_talk(4),
        user("Odile: Hello."),
        assistant("Bram: Hello."),
        user("Odile: Now then."),
        assistant("Bram: My red kayak cost 900 crowns."),
    ]
    asked = user("How many crowns did the red kayak cost?")
    shown = seat.fit(MODEL, [*lines, *small_talk(100), asked]).messages[-1]["content"]
    assert 'Bram: "My red kayak cost 900 crowns."' in shown


@pytest.mark.parametrize("ask", ["Thanks! {}", "{} One word only.", "Haha, great. {} Be brief."])
def test_a_few_words_beside_a_question_take_nothing_from_its_recall(seat, ask):
    chat = chat_after("the spare key hangs behind the barometer.", user(ask.format("Where did we hang the spare key?")))
    assert "the spare key hangs behind the barometer." in texts(recalled(seat, chat))


@pytest.mark.parametrize("line", ["Thanks!", "Good morning", "Haha, the gulls are awesome!", "Who painted Guernica?"])
def test_small_talk_and_unrelated_questions_recall_nothing(seat, line):
    assert recalled(seat, chat_after("the key is here.", user(line))) == []


def test_recall_keeps_to_its_budget_and_skips_what_the_prompt_holds(open_seat, prompter):
    ask = [*FILLER, user("How did the water and the gulls look when it was windy?")]
    report = open_seat().chat(MODEL, ask).report
    assert 0 < report["tokens"]["recall"] <= 800 * 1.2 and len(report["recalled"]) > 5
    turns = text_of(prompter.chats[-1]["messages"][1:])
    assert all(turns.count(run["text"]) == 1 for run in report["recalled"] if run["speaker"] == "user")
    assert len(recalled(open_seat(preset="agent"), ask)) <= 2 * 5  # each with its frame


@pytest.mark.parametrize(("when", "looks_back"), [("earlier today", False), ("as I said earlier", True)])
def test_a_request_about_its_own_text_recalls_little_unless_it_looks_back(seat, when, looks_back):
    text = f"The water was windy {when}. {'The gulls seemed content with the damp water. ' * 8}Write a verse on that."
    report = seat.chat(MODEL, [*FILLER, user(text)]).report
    assert (report["tokens"]["recall"] > 200) == looks_back


@pytest.mark.parametrize("order", ["Write a verse on that.", "이걸로 시를 써 줘."])
def test_an_instruction_on_every_message_does_not_recall_the_others_that_have_it(seat, order):
    chat = chat_after("the spare key hangs behind the barometer.")
    chat = [user(f"{message['content']} {order}") if message["role"] == "user" else message for message in chat]
    assert recalled(seat, [*chat, user(f"Our oven broke. {order}")]) == []
    asked = recalled(seat, [*chat, user(f"Where is the spare key? {order}")])
    assert max(asked, key=lambda passage: passage["score"])["text"] == "the spare key hangs behind the barometer."


def test_a_tool_loop_keeps_the_same_passages_and_the_next_turn_drops_them(seat, prompter):
    chat = chat_after("the spare key hangs behind the barometer.", user("Where is the spare key?"))
    seat.chat(MODEL, chat, tools=[tool("lookup")])
    first = prompter.chats[-1]["messages"]
    seat.chat(MODEL, [*chat, *step("Nothing about gulls.")], tools=[tool("lookup")])
    assert "barometer" in first[-1]["content"] and prompter.chats[-1]["messages"][:-2] == first
    seat.chat(MODEL, [*chat, assistant("Aye."), user("Thanks!")], tools=[tool("lookup")])
    assert "barometer" not in text_of(prompter.chats[-1]["messages"][1:])


def test_a_model_that_cannot_rewind_keeps_recalled_text_for_the_epoch(seat, prompter):
    prompter.show = lambda shown: shown | {"model_info": shown["model_info"] | {"llama.attention.sliding_window": 512}}
    chat = chat_after("the spare key hangs behind the barometer.", user("Where is the spare key?"))
    seat.chat(MODEL, chat)
    seat.chat(MODEL, [*chat, assistant("Aye."), user("Thanks!")])
    first, second = (body["messages"] for body in prompter.chats)
    assert "barometer" in first[-1]["content"] and second[:-2] == first


def test_an_earlier_chat_is_searched_after_a_restart(open_seat, clock):
    with open_seat() as seat:
        seat.chat(MODEL, [user("The spare key hangs behind the barometer.")], user="ana")
    clock.advance(days=3)
    passage, *_ = recalled(open_seat(), [user("Where is the spare key?")], user="ana")
    assert (passage["speaker"], passage["date"], passage["sources"]) == ("user", "2030-03-14", [])


@pytest.mark.parametrize("who", [{}, {"user": "ana"}])
def test_an_edited_message_is_not_recalled(seat, who):
    for place in ("barometer", "kettle"):
        chat = [*small_talk(3, 500), user("Hm."), assistant(f"the spare key is by the {place}."), *FILLER]
        found = str(recalled(seat, [*chat, user("Where is the spare key?")], **who))
    assert "kettle" in found and "barometer" not in found


def test_a_client_that_trims_its_history_is_anchored_and_nothing_is_stored_twice(seat):
    chat = [user("Hm."), assistant("the spare key hangs behind the barometer."), *small_talk(6)]
    seat.chat(MODEL, [*chat, user("Go on.")], user="ana")
    chat += [user("Go on."), assistant("Aye."), user("Where is the spare key?")]
    assert "barometer" in str(recalled(seat, chat[6:], user="ana"))
    (scope,) = seat.memory("ana").export()["scopes"]
    assert len(scope["messages"]) == len(chat) + 1


def test_embeddings_find_what_shares_no_word_and_a_new_model_reindexes(open_seat, data, tmp_path):
    chat = chat_after("a spaniel puppy sleeps under the workbench.")
    ask = [*chat, user("Which dog lives here?")]
    folder = tmp_path / "model"
    folder.mkdir()
    for name in ("onnx/model_quantized.onnx", "tokenizer.json"):
        shutil.copy(hf_hub_download(MINILM, name), folder / Path(name).name)
    assert "spaniel" not in str(recalled(open_seat(), ask))
    for embedder in (MINILM, str(folder)):
        with open_seat(embedder=embedder) as seat:
            seat.chat(MODEL, [*chat, user("Hm.")], user="ana")
            seat.memory("ana").facts()
            eventually(lambda name=embedder: list(counts := vectors_in(data)) == [name] and counts[name] >= len(chat))
            assert "spaniel" in recalled(seat, ask, user="ana")[0]["text"]


def test_an_english_model_leaves_korean_recall_as_keywords_have_it(open_seat, data):
    talk = [
        m
        for n in range(40)
        for m in (user(f"{n}번 부두 날씨는 좀 흐려."), assistant("바람이 잔잔하고 갈매기가 조용해요."))
    ]
    chat = [user("음."), assistant("여벌 열쇠는 기압계 뒤에 걸려 있어요."), *talk]
    seat = open_seat(embedder=MINILM)
    seat.chat(MODEL, [*chat, user("음.")], user="ana")
    seat.memory("ana").facts()
    eventually(lambda: vectors_in(data).get(MINILM, 0) >= len(chat))
    ask = [*chat, user("열쇠 어디 있어?")]
    assert texts(recalled(seat, ask, user="ana")) == texts(recalled(open_seat(), ask)) != []


def test_embeddings_from_the_server(open_seat, embedding_model, data):
    seat = open_seat(embedder=f"server:{embedding_model}")
    seat.chat(MODEL, [user("A spaniel puppy sleeps under the workbench."), *small_talk(2)[1:], user("Hm.")], user="ana")
    seat.memory("ana").facts()
    eventually(lambda: sum(vectors_in(data).values()) == 6)
    assert "spaniel" in eventually(lambda: seat.memory("ana").search("Which dog lives here?"))[0]["text"]


@pytest.mark.parametrize("embedder", ["server:absent", "{folder}"])
def test_a_missing_embedding_model_leaves_keywords_and_shows_in_the_report(open_seat, tmp_path, embedder):
    seat = open_seat(embedder=embedder.format(folder=tmp_path))
    ask = chat_after("the spare key hangs behind the barometer.", user("Where is the spare key?"))
    report = eventually(lambda: "failed" in str((r := seat.chat(MODEL, ask).report)["warnings"]) and r)
    assert "keywords alone" in report["warnings"][-1] and "barometer" in report["recalled"][0]["text"]


def test_a_request_about_its_own_long_text_recalls_less(seat):
    chat = small_talk(150)
    material = " ".join(f"The water looked windy on day {n}, and the gulls were content." for n in range(7))
    brief, whole = (
        seat.fit(MODEL, [*chat, user(line)], user="ana").report["tokens"]["recall"]
        for line in (f"{material} Write a poem about that.", "How did the water and the gulls look when it was windy?")
    )
    assert 0 < brief < whole * 0.6


def test_a_question_that_names_a_speaker_recalls_their_words_first(seat):
    lines = ["Ines: Listen, Piet, I took up the tuba as a hobby.", "Piet: Listen, Ines, I took up the oboe as a hobby."]
    chat = [*(message for line in lines for message in (user(line), assistant("Aye."))), *small_talk(80)]
    for name, instrument in (("Ines", "tuba"), ("Piet", "oboe")):
        found = seat.chat(MODEL, [*chat, user(f"Which hobby did {name} take up?")]).report["recalled"]
        assert instrument in found[0]["text"]


@pytest.mark.parametrize(
    "work",
    [
        [user("Will it rain in the harbour tomorrow?"), *step("Dry all day."), assistant("It stays dry.")],
        [user("tide.py\n" + "def depth(tide):\n    level = tide * 2\n    return level\n\n" * 6), assistant("Fine.")],
    ],
    ids=["a call", "a pasted file"],
)
def test_an_early_reply_is_recalled_whatever_work_came_since(seat, prompter, work):
    early = [user("Which varnish should I buy?"), assistant("Buy the Brightkeel varnish.")]
    seat.chat(MODEL, [*early, *small_talk(100), *work, user("Which varnish did you tell me to buy?")])
    assert "Brightkeel" in prompter.prompt
