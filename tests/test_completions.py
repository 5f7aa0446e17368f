"""Text Completion: the client sends a story as one finished string."""

import json
import time

import pytest

from support.chats import assistant, small_talk, system, user
from support.processes import eventually
from support.prompter import in_common, rereadings
from support.real_ollama import MODEL

CARD = "Play Mira in a story with Robin.\nMira keeps the light on Gull Rock, and speaks little."
SECRET, ASKED = "I bury the silver astrolabe under the third stair.", "Where did I bury the astrolabe?"
STORY = [assistant("You made it ashore."), user(SECRET), assistant("I saw nothing."), *small_talk(90)]
EXAMPLES = [user("Robin: Cold tonight."), assistant("It always is.")]


def chatml(messages, cue="assistant\n"):
    return "".join(f"<|im_start|>{m['role']}\n{m['content']}<|im_end|>\n" for m in messages) + f"<|im_start|>{cue}"


def script(messages):
    """With no template, each line opens with a name."""
    lines = [f"{'Robin' if m['role'] == 'user' else 'Mira'}: {m['content']}" for m in messages]
    return "\n".join([CARD, "***", "Robin: Cold tonight.", "Mira: It always is.", "***", *lines, "Mira:"])


def examples(messages):
    """Of a task. They are nobody's chat."""
    lines = [f"{'Q' if m['role'] == 'user' else 'A'}: {m['content']}" for m in messages]
    return "\n".join([CARD, *lines, "A:"])


def alpaca(messages):
    heads = {"user": "### Instruction:", "assistant": "### Response:"}
    return f"{CARD}\n\n" + "".join(f"{heads[m['role']]}\n{m['content']}\n\n" for m in messages) + "### Response:\n"


def llama(messages):
    turn = "<|start_header_id|>{role}<|end_header_id|>\n\n{content}<|eot_id|>".format_map
    return "".join(map(turn, messages)) + "<|start_header_id|>assistant<|end_header_id|>\n\n"


def gemma(messages):
    turns = (f"<start_of_turn>{'model' if m['role'] == 'assistant' else 'user'}\n{m['content']}" for m in messages)
    return "".join(f"{turn}<end_of_turn>\n" for turn in turns) + "<start_of_turn>model\n"


def mistral(messages):
    forms = {"system": "[SYSTEM_PROMPT]{}[/SYSTEM_PROMPT]", "user": "[INST]{}[/INST]"}
    return "".join(forms.get(m["role"], "{}</s>").format(m["content"]) for m in messages)


def complete(proxy, prompt, base="", route="/api/generate", **more):
    own = {"raw": True, "options": {"num_predict": 200}} if route == "/api/generate" else {"max_tokens": 200}
    return proxy.http.post(f"{base}{route}", json={"model": MODEL, "prompt": prompt, "stream": False} | own | more)


def prefixes(completions):
    """Recalled text is new on each turn, and stands at the end."""
    return [body["prompt"].partition("<recalled>")[0] for body in completions]


def said_by(proxy, base, speaker):
    scopes = proxy.http.get(f"{base}/windowseat/memory/export").json()["scopes"]
    return [m["text"] for scope in scopes for m in scope["messages"] if m["text"] and m["source"]["speaker"] == speaker]


@pytest.mark.parametrize("route", ["/api/generate", "/v1/completions", "/completion"])
def test_a_story_in_the_models_template_is_fitted_like_a_chat(proxy, prompter, route):
    head = chatml([system(CARD), *EXAMPLES], cue="").removesuffix("<|im_start|>")
    story = chatml([*STORY[:-3], system("Keep it grim."), *STORY[-3:], user(ASKED)], "assistant\nMira:")
    report = proxy.report(complete(proxy, head + story, route=route))
    (sent,) = prompter.completions
    prompt = sent["prompt"]
    assert sent["raw"] and report["counting"] == "exact" and report["tokens"]["prompt"] + 200 <= 2048
    assert prompt.startswith(f"<|im_start|>system\n{CARD}") and chatml(EXAMPLES, cue="") in prompt
    assert prompt.endswith(f"{ASKED}<|im_end|>\n<|im_start|>assistant\nMira:")
    assert "third stair" in prompt.rpartition("<recalled>")[2] and prompt.count("Keep it grim.") == 1
    assert "condensed" in {run["fate"] for run in report["messages"]}


@pytest.mark.parametrize("render", [gemma, mistral, pytest.param(llama, marks=pytest.mark.slow)])
def test_other_families_templates_are_learned_from_the_server(start_proxy, prompter, monkeypatch, render):
    """One has no role for the system, and one no opening for the assistant."""
    monkeypatch.setattr("support.scripted_ollama.render", lambda body: render(body["messages"]))
    proxy, base = start_proxy(prompter.url, window=2048), "/u/robin"
    told = "<bos>" + render([system(CARD), *STORY[:-3], system("Keep it grim."), *STORY[-3:], user(ASKED)])
    complete(proxy, told, base)
    prompt = prompter.completions[-1]["prompt"]
    assert CARD in in_common(told, prompt) and prompt.endswith(told[told.rindex(ASKED) :])
    assert "third stair" in prompt.rpartition("<recalled>")[2] and "Keep it grim." in prompt
    assert ASKED in (own := said_by(proxy, base, "user")) and not any("grim" in text or CARD in text for text in own)


@pytest.mark.parametrize(
    "prompt",
    [
        chatml([system(CARD), *EXAMPLES, *STORY[:2], system("Keep it grim."), *STORY[2:4]]),
        chatml([user("Hi")], "assistant\nWell, "),
        script(STORY[:6]),
        script(STORY[:6]).replace("\n", "\r\n").replace("Robin: ", "Robin:  ") + " Well,",
        alpaca(STORY[1:6]),
        "<|im_start|>tool\n7<|im_end|>\n<|im_start|>user\nHi<|im_end|>\n<|im_start|>tool\n8<|im_end|>",
        "def main():",
    ],
)
def test_a_string_that_fits_arrives_as_it_came(proxy, prompter, prompt):
    assert not proxy.report(complete(proxy, prompt))["stages"]
    assert prompter.completions[-1]["prompt"] == prompt


def test_only_a_whole_reply_of_the_characters_is_stored(proxy, prompter):
    base, chat = "/u/texter", [system(CARD), *EXAMPLES, *STORY[:2]]
    for messages, cue, reply in (
        (chat, "assistant\n", "I saw nothing."),
        (chat, "assistant\nI saw nothing.", " At all."),
        ([*chat, STORY[2]], "user\n", "I draw my cutlass."),
        ([*chat, STORY[2], system("Sum up the story.")], "assistant\n", "Robin hid a thing."),
    ):
        prompter.script = [reply]
        assert complete(proxy, chatml(messages, cue), base).json()["response"] == reply
    assert said_by(proxy, base, "assistant") == ["You made it ashore.", "I saw nothing."]
    assert said_by(proxy, base, "user") == [SECRET]


def test_a_growing_story_is_warmed_with_its_own_string(proxy, prompter):
    for length in range(151, len(STORY), 2):
        prompter.script = [STORY[length + 1]["content"]]
        complete(proxy, chatml([system(f"{CARD} Go on."), *STORY[: length + 1]]))
    assert rereadings(prefixes(prompter.completions)) <= 2
    eventually(lambda: any("day 89" in body.get("prompt", "") for body in prompter.warm_ups))
    assert all(body["raw"] and body["prompt"].startswith(f"<|im_start|>system\n{CARD}") for body in prompter.warm_ups)


@pytest.mark.parametrize("render", [examples, lambda chat: llama([system(CARD), *chat])])
def test_a_story_in_another_form_keeps_its_head_and_its_end_and_the_cache(proxy, prompter, render):
    for length in range(164, len(STORY), 2):
        told = render(STORY[:length])
        report, sent = proxy.report(complete(proxy, told)), prompter.completions[-1]["prompt"]
        head = in_common(told, sent)
        assert CARD in head and told.endswith(sent[len(head) :]) and STORY[length - 9]["content"] in sent
        assert report["tokens"]["prompt"] + 200 <= 2048 and "Its head and its end were kept" in report["warnings"][-1]
        assert [run["fate"] for run in report["messages"]] == ["kept", "left_out", "kept"]
    assert rereadings([body["prompt"] for body in prompter.completions]) <= 1


def tell(proxy, prompter, text, base="", stop=("\nRobin:",)):
    """As SillyTavern asks. Gives what the model is sent."""
    complete(proxy, text, base, options={"num_predict": 200, "stop": stop}).raise_for_status()
    return prompter.completions[-1]["prompt"]


@pytest.mark.parametrize("stop", [["\nRobin:"], []])
def test_a_story_of_named_lines_gets_notes_and_memory(proxy, prompter, stop):
    base = f"/u/named{len(stop)}"
    sent = tell(proxy, prompter, script([*STORY, user(ASKED)]), base, stop)
    card, _, rest = sent.partition("***\nRobin: Cold tonight.\nMira: It always is.\n***\n")
    assert card.startswith(CARD) and "third stair" in rest.rpartition("<recalled>")[2]
    assert f"\nRobin: {STORY[-2]['content']}\nMira: {STORY[-1]['content']}\n<recalled>" in rest
    assert sent.endswith(f"</recalled>\nRobin: {ASKED}\nMira:") and STORY[9]["content"] not in sent
    own = said_by(proxy, base, "user")
    assert own[0] == SECRET and own[-1] == ASKED and len(own) == 92
    assert "third stair" in tell(proxy, prompter, script([STORY[0], user(ASKED)]), base, stop)


def test_a_story_under_headings_is_a_chat_too(proxy, prompter):
    sent = tell(proxy, prompter, alpaca([*STORY, user(ASKED)]), "/u/headings", stop=[])
    assert "third stair" in sent.rpartition("<recalled>")[2]
    assert sent.startswith(CARD) and sent.endswith(f"### Instruction:\n{ASKED}\n\n### Response:\n")


@pytest.mark.parametrize("depth", [0, 3, 4])
def test_named_lines_keep_the_cache_and_a_floating_note_is_nobodys_words(proxy, prompter, depth):
    base, note = f"/u/noted{depth}", "Keep it grim.\nKeep it short."
    for length in range(162, len(STORY), 2):
        prompter.script = [f" {STORY[length]['content']}"]
        lines = script(STORY[:length]).split("\n")
        lines.insert(-1 - depth, note)
        assert tell(proxy, prompter, "\n".join(lines), base).count(note) == 1
    assert rereadings(prefixes(prompter.completions[2:])) <= 1
    later = tell(proxy, prompter, script([STORY[0], user("Did anybody say to keep it grim?")]), base)
    assert "Keep it" not in later


def test_only_the_characters_whole_reply_to_named_lines_is_stored(proxy, prompter):
    base, told = "/u/swiper", script(STORY[:2])
    for text, stop, reply in (
        (told, ["\nRobin:"], " I saw nothing."),
        (f"{told} I saw nothing.", ["\nRobin:"], " At all."),
        (f"{told} I saw nothing.\nRobin:", ["\nMira:", "\nRobin:"], " I draw my cutlass."),
    ):
        prompter.script = [reply]
        assert tell(proxy, prompter, text, base, stop).endswith(text.removeprefix(CARD))
    assert [text.strip() for text in said_by(proxy, base, "assistant")] == ["You made it ashore.", "I saw nothing."]
    assert said_by(proxy, base, "user") == [SECRET]


def test_in_a_group_of_named_lines_it_is_known_who_said_what(proxy, prompter):
    rounds = [f"Robin: I pour round {n}.\nMira: Thanks for round {n}.\nOld Tom: To number {n}!" for n in range(90)]
    rounds[1] += " I have hidden the brass sextant in the well."
    text = "\n".join([CARD, "***", "Mira: Evening.", *rounds, "Robin: Who hid the brass sextant?", "Mira:"])
    sent = tell(proxy, prompter, text, "/u/crew", ["\nRobin:", "\nOld Tom:"])
    told = [line for line in sent.splitlines() if "in the well" in line]
    assert told and all("Old Tom" in line for line in told) and rounds[-1] in sent and rounds[40] not in sent


def test_a_member_of_a_group_is_not_taken_for_a_user_who_has_yet_to_speak(proxy, prompter):
    text = f"{CARD}\n***\nMira: Evening.\nOld Tom: I live in Ghent.\nMira:"
    assert tell(proxy, prompter, text, "/u/silent", ["\nRobin:", "\nOld Tom:"]) == text
    assert not said_by(proxy, "/u/silent", "user")


@pytest.mark.parametrize(
    ("text", "stop"),
    [
        (
            "Translate English to French.\nEnglish: I live in Ghent.\nFrench: Je vis à Gand.\nEnglish: Hi\nFrench:",
            "English",
        ),
        ("Use tools.\nThought: Look.\nObservation: I live in Ghent.\nThought:", "Observation"),
        ("Ann: I live in Ghent.\nBob: Nice.\nAnn: Yes.\nBob: Well.\nSummary:", "Notes"),
    ],
)
def test_labelled_lines_that_are_no_chat_leave_nothing_in_memory(proxy, prompter, text, stop):
    assert tell(proxy, prompter, text, "/u/tasks", [f"\n{stop}:"]) == text
    assert "Ghent" not in proxy.http.get("/u/tasks/windowseat/memory/export").text


PROSE = "".join(f"On day {day} the sea was grey, and the gulls were loud over the rock.\n" for day in range(300))


@pytest.mark.parametrize(
    ("prompt", "more"),
    [
        (PROSE + "In short,", {}),
        ("".join(f"Error: disk {n} is full\nInfo: retrying\n" for n in range(400)) + "What failed first?", {}),
        ("".join(f"<|file_sep|>{n}.py\nx = {n}\n" for n in range(400)) + "<|fim_prefix|>y = <|fim_middle|>", {}),
        (script(STORY), {"suffix": "\nThe end."}),
        (script(STORY), {"raw": False, "format": "json"}),
        (script([*STORY, user("word " * 3000)]), {}),
    ],
    ids=["a document", "a log", "files of code", "the middle of a file", "one for a schema", "a huge last turn"],
)
def test_what_must_arrive_whole_is_refused_and_never_cut(proxy, prompter, prompt, more):
    assert complete(proxy, prompt, **more).json()["code"] == "context_length_exceeded"
    assert not prompter.completions


def test_a_one_shot_prompt_is_a_chat_with_memory(proxy, prompter):
    def ask(prompt, **more):
        body = {"model": MODEL, "prompt": prompt, "system": "Be brief."} | more
        assert proxy.http.post("/u/oneshot/api/generate", json=body).is_success
        return prompter.completions[-1]

    ask("I am allergic to quinces.")
    sent = ask("What am I allergic to?")
    assert sent["system"].startswith("Be brief.") and "quinces" in sent["system"] and not sent.get("raw")
    for more in ({"raw": True, "system": ""}, {"suffix": "."}, {"template": "{{ .Prompt }}"}, {"context": [1, 2]}):
        assert "quinces" not in str(ask("I live in Ghent. What am I allergic to?", **more))
    assert "Ghent" not in proxy.http.get("/u/oneshot/windowseat/memory/export").text


def test_for_a_character_any_text_is_a_story(start_proxy, prompter):
    proxy = start_proxy(prompter.url, window=2048, preset="character")
    assert "left out" in proxy.report(complete(proxy, PROSE + "Then"))["warnings"][-1]
    sent = prompter.completions[-1]["prompt"]
    assert sent.startswith("On day 0 ") and sent.endswith("On day 299" + PROSE.rpartition("299")[2] + "Then")


def test_no_old_chat_is_warmed_over_a_completions_cache(proxy, prompter):
    proxy.chat([user("An old chat.")])
    complete(proxy, "Once upon a time")
    time.sleep(0.3)  # in which a warm-up would come
    assert not prompter.warm_ups


def test_llamacpps_route_streams_in_its_own_form_and_needs_no_model(proxy, prompter):
    prompter.script = ["<think>Hm.", "</think>", "Aye."]
    stream = proxy.http.post("/completion", json={"prompt": "Well?", "n_predict": 9, "stream": True}).text
    events = [json.loads(line.removeprefix("data: ")) for line in stream.splitlines() if line]
    assert "".join(event["content"] for event in events) == "<think>Hm.</think>Aye."
    assert events[-1]["stop"] and prompter.completions[-1]["options"]["num_predict"] == 9


def test_a_real_ollama_reads_what_was_counted(live):
    for told in (chatml([system(CARD), *STORY[:2]]), script(STORY[:2])):
        report = live.report(complete(live, told, options={"num_predict": 2}))
        assert report["counting"] == "exact" and report["reply"]["prompt_tokens"] == report["tokens"]["prompt"]
