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
    assert rereadings([body["prompt"] for body in prompter.completions]) <= 2
    eventually(lambda: any("day 89" in body.get("prompt", "") for body in prompter.warm_ups))
    assert all(body["raw"] and body["prompt"].startswith(f"<|im_start|>system\n{CARD}") for body in prompter.warm_ups)


@pytest.mark.parametrize("render", [script, alpaca, lambda chat: llama([system(CARD), *chat])])
def test_a_story_in_another_form_keeps_its_head_and_its_end_and_the_cache(proxy, prompter, render):
    for length in range(164, len(STORY), 2):
        told = render(STORY[length - 164 if render is script else 0 : length])  # which trims by itself, too
        report, sent = proxy.report(complete(proxy, told)), prompter.completions[-1]["prompt"]
        head = in_common(told, sent)
        assert CARD in head and told.endswith(sent[len(head) :]) and STORY[length - 9]["content"] in sent
        assert report["tokens"]["prompt"] + 200 <= 2048 and "Its head and its end were kept" in report["warnings"][-1]
        assert [run["fate"] for run in report["messages"]] == ["kept", "left_out", "kept"]
    assert rereadings([body["prompt"] for body in prompter.completions]) <= 1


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
    complete(proxy, script(STORY[:4]))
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
