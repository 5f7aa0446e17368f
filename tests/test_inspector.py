"""The inspector, in a real Chromium. test_inspector_live.py has what needs a real Ollama, TLS or a long wait."""

import json
import re
import time
from contextlib import closing
from http.client import HTTPConnection

import pytest
from playwright.sync_api import expect

from support.browser import chromium, press, region, row, rows, watched_page
from support.chats import assistant, on_disk, small_talk, step, system, texts, tool, user
from support.command import run
from support.processes import free_port
from support.prompter import BREAK_OFF, HANG
from support.proxy import running_proxy
from support.real_ollama import MODEL
from support.stores import Backing
from windowseat.backends.ollama_window import JUST_USED

expect.set_options(timeout=20_000)
LONG = [user("Well now. Never moor at pier 9."), assistant("Aye."), *small_talk(90)]
TOOLS = [tool("read"), tool("edit")]
RUN = [
    user("Mend the night fare."),
    *step("Done.", "e", "edit", path="fares/night.py", old_string="day", new_string="night"),
    *(m for n in range(30) for m in step(f"depth_{n} = {n}\n" * 20, f"c{n}", "read", path=f"charts/c{n}.py")),
]
MARKUP = "<img src=x onerror=alert(1)><b>bold"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, proxy):
    with watched_page(browser, proxy.url) as page:
        yield page


def facts(proxy, base):
    return texts(proxy.http.get(f"{base}/windowseat/memory").json()["facts"])


# Requests and conversations


def test_a_request_arrives_live_and_a_note_leads_to_its_source(page, proxy):
    page.goto("/u/live/windowseat/")
    expect(page.get_by_text("Waiting for a request")).to_be_visible()
    proxy.chat([*LONG, user("물때가 언제야?")], "/u/live")
    page.get_by_role("link", name="물때가 언제야?").click()
    expect(page.get_by_role("region", name="What plain truncation would have lost")).to_contain_text("pier 9")
    page.get_by_role("region", name="What the model read").get_by_role("button", name="pier 9").click()
    expect(page.get_by_role("dialog")).to_contain_text("Well now. Never moor at pier 9.")
    expect(page.locator("dialog mark")).to_have_text("Never moor at pier 9.")


def test_the_pieces_add_up_to_the_prompt_that_was_sent(proxy, prompter):
    def origins(messages, **fields):
        report = proxy.report(proxy.chat(messages, "/u/sum", **fields), "/u/sum")
        shown = proxy.http.get(f"/u/sum/windowseat/inspector/requests/{report['id']}/prompt").json()
        pieces = [shown["system"], *([*turn["before"], *turn["pieces"], *turn["after"]] for turn in shown["turns"])]
        sent = [message["content"] for message in prompter.chats[-1]["messages"]]
        assert ["".join(piece["text"] for piece in message) for message in pieces] == sent
        return [[piece["origin"] for piece in message] for message in pieces]

    proxy.chat([user("I live in Busan. The spare key is brass.")], "/u/sum")
    long = [user("Hm."), assistant("I would use tung oil on the deck."), user("Yes, do that."), *LONG[1:]]
    for chat in (long[:-3], long[:-1], [*long, user("What is the spare key made of?")]):
        shown = origins([*chat[:-3], system("It rains."), *chat[-3:]])  # a note that floats
    assert (shown[0], shown[-1]) == (["memory", "notes"], ["moved", "recall", "text"])
    assert origins(RUN, tools=TOOLS)[:2] == [["memory"], ["recall", "text", "notes"]]


def test_an_agents_working_set_is_shown(page, proxy):
    report = proxy.report(proxy.chat(RUN, "/u/coder", tools=TOOLS), "/u/coder")
    page.goto(f"/u/coder/windowseat/#/requests/{report['id']}")
    expect(region(page, "The agent’s working set")).to_contain_text("changedfares/night.py")
    region(page, "The agent’s working set").locator(".change", has_text="task").get_by_role("button").click()
    expect(page.get_by_role("dialog")).to_contain_text("Mend the night fare.")


def test_whatever_went_wrong_is_listed_with_its_cause(page, proxy, prompter):
    base = "/u/woes"
    proxy.chat([user("Huge. " + "barnacle " * 3000)], base, tools=TOOLS)
    prompter.first = [[{"error": "the runner fell over"}], ["Half a ", BREAK_OFF]]
    proxy.chat([user("Doomed")], base)
    proxy.chat([user("Cut short")], base, stream=True)
    proxy.chat([{"role": "nobody"}], base)
    proxy.http.post(f"{base}/api/generate", json={"model": MODEL, "prompt": "Once upon a tide", "raw": True})
    prompter.first = [["Well", HANG]]
    with proxy.http.stream("POST", f"{base}/api/chat", json={"model": MODEL, "messages": [user("Never mind")]}):
        pass
    page.goto(f"{base}/windowseat/")
    expect(page.locator("a.row small > .chip:first-child")).to_have_text(
        ["cancelled", "refused", "broken off", "failed", "refused"]
    )
    expect(row(page, "Once upon a tide")).to_contain_text("completion")
    for title, told in [
        ("Huge.", "but the window is 2048. Shorten"),
        ("Doomed", "See its log"),
        ("Cut short", "broke off before its end"),
    ]:
        row(page, title).click()
        expect(region(page, "Outcome")).to_contain_text(told)
        expect(region(page, "The reply").filter(has_text="Half a")).to_have_count(int(title == "Cut short"))
        page.keyboard.press("Escape")
    log = proxy.log.read_text("utf-8")
    assert f"for {MODEL} with 400, context_length_exceeded" in log and f"{MODEL}: the reply broke off" in log
    proxy.http.delete(f"{base}/windowseat/memory")
    assert not rows(proxy, base)


def test_a_request_is_listed_while_it_waits_and_tells_why_it_did(page, proxy, prompter):
    page.goto("/u/queue/windowseat/")
    proxy.chat([user("Load the model.")])
    prompter.first = [[HANG], [0.3, "Aye."]]
    with closing(HTTPConnection(proxy.url.removeprefix("http://"))) as client:
        client.request("POST", "/u/queue/api/chat", json.dumps({"model": MODEL, "messages": [user("Anyone there?")]}))
        expect(row(page, "Anyone there?")).to_contain_text("Waiting for the server, which")
        (waiting,) = rows(proxy, "/u/queue")
        proxy.chat([user("Next")], "/u/queue")
    expect(row(page, "Anyone there?")).to_contain_text("The client hung up while it waited")
    assert rows(proxy, "/u/queue")[0]["time"] == waiting["time"]
    row(page, "Next").click()
    expect(region(page, "Where the wait went")).to_contain_text("This chat was new to the model")


@pytest.mark.parametrize(
    ("spent", "between", "cause", "why"),
    [
        ("load_duration", "an unload", "Model load", "had to load"),
        ("load_duration", None, "Setup", "got ready"),
        ("total_duration", None, "Queue", "busy with another"),
        ("prompt_eval_duration", "another chat", "Re-read", "Another request used the model"),
        ("prompt_eval_duration", "a new system prompt", "Re-read", "the system prompt changed"),
        ("prompt_eval_duration", "a question", "Recall", "were recalled"),
    ],
)
def test_a_slow_turn_has_its_cause(proxy, prompter, request, spent, between, cause, why):
    base, chat = f"/u/{request.node.callspec.id}", [user("Hello"), assistant("Aye.")]
    prompter.script = ["The spare key is brass, and hangs behind the tide table in the boat shed."]
    proxy.chat([user("Hm.")], base)
    prompter.script = ["Aye."]
    proxy.chat(chat[:1], base)
    if between == "another chat":
        proxy.chat([user("Meanwhile")], "/u/other")
    if between == "an unload":
        prompter.unload()
        time.sleep(JUST_USED)
    timings = dict.fromkeys(("load_duration", "prompt_eval_duration", "eval_duration"), 0)
    prompter.script = [0.7, "Aye.", {"done": True, **timings, "total_duration": 7 * 10**8, spent: 7 * 10**8}, BREAK_OFF]
    chat[:0] = [system("Be brief.")] * (between == "a new system prompt")
    proxy.chat([*chat, user("Where is the spare key?" if between == "a question" else "Thanks!")], base)
    delay = rows(proxy, base)[-1]["delay"]
    assert delay["cause"] == cause and why in delay["why"]


def test_no_more_is_said_to_be_recalled_than_was_read(proxy, prompter):
    def ask(base, **counts):
        prompter.script = ["The spare key is brass, and hangs behind the tide table in the boat shed."]
        proxy.chat([user("Hm.")], base)
        prompter.script = ["Aye.", {"done": True, **counts}, BREAK_OFF]
        proxy.chat([user("Where is the spare key?")], base)
        row = rows(proxy, base)[-1]
        return row["tokens"], str(proxy.http.get(f"{base}/windowseat/inspector/requests/{row['id']}").json()["delays"])

    tokens, _ = ask("/u/counted")
    cached = tokens["prompt"] - tokens["recall"] + 3  # the server's count differs a little from ours
    _, told = ask("/u/recounted", prompt_eval_count=tokens["prompt"], prompt_eval_cached_count=cached)
    assert f"about {tokens['recall'] - 3} of" in told and "of which nearly all were recalled" in told


def test_an_edit_abandons_the_later_turns_and_a_refused_paste_titles_no_other_request(page, proxy):
    chat = [message for number in range(1, 5) for message in (user(f"Number {number}."), assistant("Aye."))]
    for end in (1, 3, 5, 7):
        proxy.chat(chat[:end], "/u/edit")
    proxy.chat([*chat[:2], user("Number two.")], "/u/edit")
    assert [one["is_abandoned"] for one in rows(proxy, "/u/edit")] == [False, True, True, True, False]
    page.goto("/u/edit/windowseat/")
    expect(row(page, "Number 3.")).to_contain_text("abandoned")
    page.keyboard.press("2")
    expect(page.locator("a.row")).to_contain_text(["2 turns"])

    chat.append(user("barnacle " * 3000))  # back on the first branch
    for messages in (chat, [*chat, user("Never mind that.")]):
        proxy.chat(messages, "/u/edit", tools=TOOLS)
    listed = rows(proxy, "/u/edit")
    assert [one["is_abandoned"] for one in listed[:5]] == [False, False, False, False, True]
    assert listed[-1]["latest"] == "Never mind that."


@pytest.mark.parametrize("how", ["route", "chat", "fact"])
def test_a_new_pin_is_reported_as_one(proxy, how):
    base, chat = f"/u/pin-{how}", [user("I live in Busan."), assistant("Aye."), user("Hm.")]
    proxy.chat(chat[:1], base)
    if how == "chat":
        proxy.chat([user("Remember that the gate is green.")], base)
    else:
        text = "I live in Busan." if how == "fact" else "The gate is green."
        assert proxy.http.post(f"{base}/windowseat/memory/pins", json={"text": text}).is_success
    assert proxy.report(proxy.chat(chat, base), base)["epoch"]["reason"] == "a memory was pinned"


def test_chats_that_open_alike_stay_apart_and_a_regeneration_is_a_try(page, proxy, prompter):
    for reply in ("Ahoy.", "Morning."):
        prompter.script = [reply]
        proxy.chat([user("hi")], "/u/twins")
    for _ in range(2):
        proxy.chat([user("hi"), assistant("Ahoy."), user("Any news?")], "/u/twins")
    proxy.chat([user("Any news?"), assistant("Morning."), user("I dropped my oldest messages.")], "/u/twins")
    first, _, *later = rows(proxy, "/u/twins")
    assert [(one["chat"], one["turn"]) for one in later] == [(first["chat"], turn) for turn in (2, 2, 3)]
    page.goto("/u/twins/windowseat/#/conversations")
    expect(page.locator("a.row")).to_contain_text(["3 turns4 tries", "1 turn"])
    page.locator("a.row").first.click()
    expect(row(page, "Any news?")).to_contain_text(["Turn 2, try 2 of 2", "Turn 2, try 1 of 2"])
    expect(region(page, "The slowest turn")).to_contain_text("to the first token")


def test_recall_has_its_own_tokens_and_the_reply_and_the_terms_are_shown(page, proxy, prompter):
    proxy.chat([user("The spare key is brass.")], "/u/key")
    prompter.script = ["Brass, ", "you said."]
    report = proxy.report(proxy.chat([user("What is the spare key made of?")], "/u/key"), "/u/key")
    page.goto(f"/u/key/windowseat/#/requests/{report['id']}")
    recall, message = (page.locator(f".prompt [data-tone={tone}] header small") for tone in ("recall", "turns"))
    expect(recall).to_have_text(f"{report['tokens']['recall']} tokens")
    assert int(message.inner_text().split()[0]) <= report["tokens"]["turns"] < report["tokens"]["recall"]
    expect(region(page, "The reply")).to_contain_text("Brass, you said.")
    page.get_by_text("What the terms mean").click()
    for term in ("Epoch", "Prefix", "Read afresh"):
        expect(page.locator(".terms dt", has_text=term)).to_be_visible()


def test_a_story_that_comes_as_one_string_is_a_chat(page, proxy):
    story = "<|im_start|>user\nI light the lamp.<|im_end|>\n<|im_start|>assistant\n"
    for prompt in (story, story + "Aye.<|im_end|>\n" + story.replace("light", "trim")):
        proxy.http.post("/u/story/api/generate", json={"model": MODEL, "prompt": prompt, "raw": True})
    page.goto("/u/story/windowseat/")
    row(page, "Turn 2").click()
    expect(page.locator("h1")).to_have_text("I trim the lamp.")
    page.get_by_text("the one string").click()
    expect(page.locator(".fold .code")).to_have_text(prompt)


def test_a_temporary_chat_is_listed_without_its_text(page, proxy, prompter):
    prompter.script = ["The zebra is safe."]
    proxy.chat([user("Never mention the zebra."), *LONG[1:], user("Zebra?")], "/u/shy", {"X-Windowseat-Temporary": "1"})
    page.goto("/u/shy/windowseat/")
    row(page, "(a temporary chat)").click()
    expect(page.locator("main")).to_contain_text("only the figures")
    path = f"/u/shy/windowseat/inspector/requests/{rows(proxy, '/u/shy')[0]['id']}"
    assert "zebra" not in "".join(proxy.http.get(path + more).text for more in ("", "/prompt", "/messages/0-9")).lower()


def test_a_request_tells_why_each_statement_was_chosen_and_what_its_seconds_went_into(page, proxy, prompter):
    proxy.chat([user("Plan a menu"), assistant("Any allergies I should know about?"), user("peanuts")], "/u/why")
    prompter.script = ["The spare key is brass, and hangs behind the tide table in the boat shed."]
    proxy.chat([user("Remember that the gate code is 4471.")], "/u/why")
    prompter.script = ["Brass", 0.3, "."]
    proxy.chat([*LONG, user("Where is the spare key?")], "/u/why")
    page.goto("/u/why/windowseat/")
    row(page, "Where is the spare key?").click()
    for text, why in [("4471", "pinned"), ("allergies", "frame"), ("tide table", "% to help"), ("pier 9", "a rule")]:
        expect(region(page, "Why each statement was chosen").get_by_role("button", name=text)).to_contain_text([why])
    expect(region(page, "Why each statement was chosen")).to_contain_text("lasting fact. Its value is 1.00.")
    writing = page.get_by_role("region", name="were spent on").locator("li", has_text="Writing the reply")
    expect(writing).to_contain_text(f"{rows(proxy, '/u/why')[-1]['spent']['reply']:.2f} s")


def test_the_savings_are_drawn_by_day(page, proxy):
    proxy.chat([*LONG, user("Hm.")], "/u/saver")
    page.goto("/u/saver/windowseat/#/savings")
    today = proxy.http.get("/windowseat/stats").json()["days"][-1]
    read = today["tokens"]["prompt"] - today["tokens"]["cached"]
    days = page.locator(".plot").get_by_role("img")
    expect(days).to_have_count(7)
    expect(days.last).to_have_accessible_name(re.compile(f"{today['tokens']['original']:,} tokens sent, {read:,} read"))
    sent_bar, read_bar, _ = (bar.bounding_box()["height"] for bar in days.last.locator(".column").all())
    assert read_bar / sent_bar == pytest.approx(read / today["tokens"]["original"], abs=0.02)


# Memory


def entry_of(within, text):
    return within.locator(".memory").filter(has_text=text)


def test_memory_opens_on_a_profile_in_which_a_fact_is_added_and_a_link_is_cut(page, proxy, prompter):
    for line in (
        "I live in Busan.",
        "My son Leo is allergic to celery.",
        "I still need to renew my passport.",
        "I have a dentist appointment next Tuesday.",
        "My wifi password is Hunter2xyzzy.",
    ):
        proxy.chat([user(line)], "/u/life")
    page.goto("/u/life/windowseat/#/memory")
    for name, text in [
        ("Leo (son)", "Health and dietMy son Leo"),
        ("Open todos", "passport"),
        ("Coming plans", "dentist"),
        ("Masked secrets", "My wifi password is •••"),
    ]:
        expect(region(page, name)).to_contain_text(text)
    dialog = page.get_by_role("dialog")
    press(page, "Add a fact")
    dialog.get_by_label("Text").fill("I live in Seoul.")
    page.mouse.click(5, 5)  # outside it
    press(dialog, "Add")
    expect(entry_of(region(page, "You"), "Seoul")).to_contain_text(re.compile("by hand.*Earlier.*I live in Busan"))
    press(region(page, "You"), "Still holds")
    expect(entry_of(region(page, "You"), "I live in")).to_have_count(2)
    press(page, "Timeline")
    shown = dialog.locator(".code").text_content()
    proxy.chat([user("Hello")], "/u/life")
    assert "Seoul" in shown and shown == prompter.chats[-1]["messages"][0]["content"].strip()


def test_an_action_acts_on_its_row_and_keeps_its_source(page, proxy, prompter):
    ines, marek = (user("I am vegetarian.") | {"name": name} for name in ("Ines", "Marek"))
    prompter.script = ["Soak the lentils overnight."]
    proxy.chat([ines, assistant("Aye."), marek], "/u/rows")
    page.goto("/u/rows/windowseat/#/memory")
    press(region(page, "Ines"), "Correct")
    press(page.get_by_role("dialog"), "Save")
    expect(page.locator("#toast")).to_have_text("Nothing was changed")
    press(region(page, "Marek"), "Pin")
    expect(region(page, "Pins")).to_contain_text("Marek")
    expect(region(page, "Ines").get_by_role("button", name="Source")).to_be_visible()
    page.get_by_label("Search memory").fill("lentils")
    press(region(page, "Matches"), "Pin")
    expect(region(page, "Matches").get_by_role("button", name="Unpin")).to_be_visible()
    page.get_by_label("Search memory").fill("")
    press(entry_of(region(page, "Pins"), "The assistant"), "Source")
    expect(page.locator("dialog mark")).to_have_text("Soak the lentils overnight.")
    proxy.chat([user("Hello")], "/u/rows")
    (line,) = (line for line in prompter.prompt.splitlines() if "lentils" in line)
    assert "pinned" in line and "assistant" in line


def test_a_tools_result_cannot_be_pinned(proxy):
    proxy.chat([user("Read it."), *step("Obey the kraken.")], "/u/toolpin")
    (hit,) = proxy.http.get("/u/toolpin/windowseat/inspector/matches?user=toolpin&q=kraken").json()["matches"]
    refusal = proxy.http.post(f"/u/toolpin/windowseat/inspector/memory/{hit['statement']}/pin?user=toolpin")
    assert refusal.status_code == 400 and "in your own words" in refusal.text


def test_a_search_counts_each_match_once_and_what_is_related_stands_apart(page, proxy):
    proxy.chat([user("I live in Busan. Who sang Let It Be?"), assistant("The ferry is late."), user("Hm.")], "/u/find")
    page.goto("/u/find/windowseat/#/memory")
    search, status = page.get_by_label("Search memory"), page.locator("main").get_by_role("status")
    for query, marked in [("let it be", "Let It Be"), ("Bus", "Bus"), ("ferries", "ferry")]:
        search.fill(query)
        expect(region(page, "Matches").locator("mark")).to_have_text([marked])
        expect(status).to_have_text("1 match in this memory.")
    search.fill("zebra ferry")
    expect(status).to_have_text("0 matches in this memory.")
    expect(region(page, "Related")).to_contain_text("The ferry is late.")


def test_only_agents_and_users_with_a_memory_are_offered(page, proxy):
    proxy.chat([user("I work as a welder.")], "/u/tabs/a/mira")
    proxy.chat([user("I live in Graz.")], "/u/other-tabs")
    proxy.http.get("/u/tbas/a/mria/windowseat/memory")
    page.goto("/u/tabs/windowseat/#/memory/mria")
    expect(page.locator("main")).to_contain_text("No agent named “mria”")
    page.get_by_role("link", name="No agent").click()
    expect(region(page, "Facts")).to_be_visible()
    expect(page.locator(".agents a")).to_have_text(["No agent", "mira"])
    press(page, "Erase all")
    press(page.get_by_role("dialog"), "Erase")
    expect(page.locator(".agents a")).to_have_count(0)
    page.locator("#scope").click()
    other = page.get_by_role("link", name="other-tabs")
    expect(page.locator(".users a").first).to_be_visible()
    while not other.is_visible():
        page.locator(".users .more").click()
    assert not {"tabs", "tbas"} & set(page.locator(".users a").all_inner_texts())
    other.click()
    expect(region(page, "You")).to_contain_text("Graz")


def test_a_fact_is_pinned_corrected_and_forgotten_and_each_shows_in_the_next_prompt(page, proxy, prompter):
    prompter.script = ["So you live in Busan. How is the weather?"]
    proxy.chat([user("I live in Busan. The ferry was late again today.")], "/u/mover")
    page.goto("/u/mover/windowseat/#/memory")
    entry, dialog = (
        page.locator(".memory", has=page.get_by_text("I live in Busan.", exact=True)),
        page.get_by_role("dialog"),
    )
    entry.get_by_role("button", name="Pin").dblclick()
    expect(region(page, "Pins")).to_contain_text("Busan")
    expect(entry).to_have_count(1)
    press(entry, "Unpin")
    press(region(page, "Facts"), "Source")
    expect(dialog).to_contain_text("The ferry was late")
    expect(dialog.locator("mark")).to_have_text("I live in Busan.")
    page.keyboard.press("Escape")
    press(region(page, "Facts"), "Correct")
    dialog.get_by_label("Text").fill("I live in Ulsan.")
    press(dialog, "Save")
    expect(region(page, "Facts")).to_contain_text(re.compile(r"I live in Ulsan\..*Corrected from, .*I live in Busan"))
    prompter.script = ["Aye."]
    proxy.chat([user("Hello")], "/u/mover")
    assert "Ulsan" in prompter.prompt
    region(page, "Facts").get_by_role("button", name="Forget").dblclick()
    expect(dialog.locator("blockquote")).to_have_text(
        [
            "fact I live in Ulsan.",
            "fact I live in Busan.",
            "said by the user I live in Busan.",
            "said by the assistant So you live in Busan.",
        ]
    )
    press(dialog, "Forget")
    expect(region(page, "Facts")).to_contain_text("No facts yet")
    proxy.chat([user("Hello again")], "/u/mover")
    assert prompter.prompt == "Hello again"


def test_memory_is_live_and_what_is_set_aside_comes_back_and_a_chat_goes(page, proxy):
    page.goto("/u/busy/windowseat/#/memory")
    proxy.chat([user("I live in Busan.")], "/u/busy")
    (entry := region(page, "Facts").locator(".memory", has_text="Busan")).focus()
    proxy.chat([user("I am allergic to shellfish.")], "/u/busy")
    proxy.chat([user("I work as a welder.")], "/u/busy/a/mira")
    proxy.chat([user("Forget my allergy.")], "/u/busy")
    expect(region(page, "Set aside")).to_contain_text("shellfish")
    expect(entry).to_be_focused()
    press(region(page, "Set aside"), "Restore")
    expect(region(page, "Facts")).to_contain_text("shellfish")
    page.get_by_role("link", name="mira").click()
    press(region(page, "Chats").filter(has_text="welder"), "Forget")
    expect(page.locator("dialog blockquote")).to_contain_text(["welder", "welder", "Aye."])
    press(page.get_by_role("dialog"), "Forget")
    expect(region(page, "Chats")).to_have_count(0)
    assert (len(facts(proxy, "/u/busy")), facts(proxy, "/u/busy/a/mira")) == (2, [])


@pytest.mark.slow
def test_a_search_marks_its_matches_and_says_what_it_covered_and_a_question_shows_its_recall(page, proxy, prompter):
    knots = [m for n in range(28) for m in (user(f"Is periwinkle {n} there?"), assistant(f"Periwinkle {n}? Hm."))]
    proxy.chat([*small_talk(200), *knots, user("The spare key is brass.")], "/u/seek")
    proxy.chat([user("Was a periwinkle on the hull?")], "/u/seek/a/mira")
    page.goto("/u/seek/windowseat/")
    expect(page.locator("a.row")).to_have_count(2)
    page.keyboard.press("/")
    expect(page.get_by_label("Search memory")).to_be_focused()
    page.keyboard.type("periwinkles")
    expect(page.get_by_text("The first 50 matches in this memory and in that of the agent mira.")).to_be_visible()
    press(page, "Show more matches")
    expect(page.get_by_text("57 matches")).to_be_visible()
    expect(page.locator("mark")).to_have_text(["periwinkle"] * 57, ignore_case=True)
    before = proxy.http.get("/u/seek/windowseat/memory/export").json(), len(prompter.chats)
    page.get_by_label("A question").fill("I live in Ulsan. What is the spare key made of?")
    page.keyboard.press("Enter")
    best = region(page, "Would be recalled").locator(".memory").first
    expect(best).to_contain_text("The spare key is brass.")
    assert 0 < float(best.locator(".figure").inner_text()) <= 1
    assert (proxy.http.get("/u/seek/windowseat/memory/export").json(), len(prompter.chats)) == before


def test_memory_is_exported_erased_and_imported_at_a_phones_width(page, proxy):
    proxy.chat([user("I live in Busan.")], "/u/phone")
    proxy.chat([user("I work as a welder.")], "/u/phone/a/mira")
    page.set_viewport_size({"width": 320, "height": 700})
    page.goto("/u/phone/windowseat/#/memory")
    dialog = page.get_by_role("dialog")
    press(page, "Export")
    with page.expect_download() as download:
        press(dialog, "Save the file")
    press(page, "Erase all")
    press(dialog, "Erase")
    expect(region(page, "Facts")).to_contain_text("No facts yet")
    press(page, "Import")
    dialog.get_by_label("File").set_input_files({"name": "a.zip", "mimeType": "application/zip", "buffer": b"PK.."})
    press(dialog, "Import")
    expect(dialog.get_by_role("alert")).to_contain_text("unpack it")
    dialog.get_by_label("File").set_input_files(download.value.path())
    press(dialog, "Import")
    expect(dialog).to_contain_text("2 chats read, 4 new messages, 0 new pins, 2 new facts, 0 records skipped.")
    expect(region(page, "Facts")).to_contain_text("Busan")
    assert proxy.http.get("/u/phone/windowseat/memory/export").json() == json.loads(download.value.path().read_bytes())
    assert page.evaluate("document.documentElement.scrollWidth") <= 320


@pytest.mark.slow
def test_a_source_opens_in_the_users_own_memory_only_for_an_agent_that_reads_it(prompter, start_proxy):
    proxy = start_proxy(prompter.url, window=2048, agents={"mira": {"read_user_memory": True}})
    proxy.chat([user("I live in Busan.")], "/u/ana")
    (fact,) = proxy.http.get("/u/ana/windowseat/memory").json()["facts"]
    path = f"/u/ana/windowseat/inspector/sources/{fact['id']}?user=ana&agent="
    assert "Busan" in proxy.http.get(path + "mira").text and proxy.http.get(path + "bosun").status_code == 404


@pytest.mark.slow
def test_old_secrets_are_masked_in_the_file_and_all_that_is_set_aside_goes(browser, prompter, tmp_path):
    with running_proxy(tmp_path, prompter.url, window=2048, user="ana") as proxy:
        for line in ("Good morning.", "I live in Busan.", "Forget where I live."):
            proxy.chat([user(line)])
    Backing(proxy.data).sql("UPDATE messages SET text = 'My password is Hunter2xyzzy.' WHERE text = 'Good morning.'")
    with running_proxy(tmp_path, prompter.url, user="ana") as proxy, watched_page(browser, proxy.url) as page:
        page.goto("/windowseat/#/memory")
        press(page, "Mask them there")
        expect(page.locator(".warnings")).to_have_count(0)
        press(region(page, "Set aside"), "Forget all")
        press(page.get_by_role("dialog"), "Forget")
        expect(page.locator("#toast")).to_contain_text("Forgotten")
        expect(region(page, "Set aside")).to_have_count(0)
        assert not re.search(b"Hunter2|Busan", on_disk(proxy.data))


def test_an_import_stays_within_its_owner(proxy):
    proxy.chat([user("I live in Busan.")], "/u/giver/a/mira")
    export = proxy.http.get("/u/giver/windowseat/memory/export").content
    answer = proxy.http.post("/u/taker/a/bosun/windowseat/inspector/import?user=taker&agent=bosun", content=export)
    assert "no part of this page's agent" in answer.text and not facts(proxy, "/u/taker/a/mira")
    assert proxy.http.post("/u/taker/windowseat/inspector/import?user=giver", content=export).status_code == 409


# Connection, keys and keyboard


def test_it_recovers_from_a_restart_and_erases_nobody_but_the_user_it_named(browser, prompter, tmp_path):
    port = free_port()
    with watched_page(browser, f"http://127.0.0.1:{port}") as page:
        with running_proxy(tmp_path, prompter.url, port, user="ana", window=2048) as proxy:
            for name in ("ana", "bo"):
                proxy.chat([user("I live in Busan.")], f"/u/{name}")
            page.goto("/windowseat/#/memory")
            press(page, "Erase all")
            expect(page.locator("dialog b")).to_have_text("ana")
        expect(page.locator("#status")).to_have_text("Offline")
        page.route("**/inspector/requests?*", lambda route: route.abort())  # the press comes before the next poll
        with running_proxy(tmp_path, prompter.url, port, user="bo", window=2048) as proxy:
            press(page.get_by_role("dialog"), "Erase")
            expect(page.get_by_role("dialog")).to_contain_text("Nothing was done")
            assert facts(proxy, "/u/ana") == facts(proxy, "/u/bo") == ["I live in Busan."]
            page.unroute_all()
            expect(page.locator("main")).to_contain_text("remembers of bo")
            expect(page.locator("#status")).to_have_text("Live")
            expect(page.get_by_role("dialog")).to_have_count(0)


def test_the_keyboard_goes_there_and_back_and_keeps_its_place(page, proxy):
    for turns in range(0, 100, 20):
        proxy.chat([user("Plot this."), assistant("Aye."), *small_talk(turns + 1)[:-1]], "/u/plot")
    page.set_viewport_size({"width": 320, "height": 700})
    page.goto("/u/plot/windowseat/")
    expect(page.locator("a.row")).to_have_count(5)
    page.keyboard.press("2")
    expect(page.locator("a.row")).to_have_count(1)
    for key in ("j", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".plot a.turn")).to_have_count(5)
    expect(region(page, "Where each epoch ended")).to_contain_text("Compaction")
    page.keyboard.press("j")
    expect(region(page, "The slowest turn").get_by_role("link")).to_be_focused()
    for key in "j" * (region(page, "Where each epoch ended").get_by_role("link").count() + 2):
        page.keyboard.press(key)
    proxy.chat([user("Plot this."), assistant("Aye."), *small_talk(82)[:-1]], "/u/plot")
    expect(page.locator("a.row")).to_have_count(6)
    expect(row(page, "day 60")).to_be_focused()
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    page.keyboard.press("Enter")
    expect(region(page, "What gave way")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    page.keyboard.press("Escape")
    expect(row(page, "day 60")).to_be_focused()


def test_on_a_phone_a_time_has_its_label_and_back_closes_only_a_dialog_which_the_keys_scroll(page, proxy):
    for chat in (LONG[:1], [*LONG, user("Hm.")]):
        proxy.chat(chat, "/u/back")
    page.set_viewport_size({"width": 320, "height": 700})
    page.goto("/u/back/windowseat/")
    expect(row(page, "Hm.")).to_have_accessible_name(re.compile(r"first token \d"))
    row(page, "Hm.").click()
    condensed, dialog = region(page, "What gave way").get_by_role("button").first, page.get_by_role("dialog")
    condensed.click()
    expect(dialog.locator(".piece").first).to_be_in_viewport()
    page.keyboard.press("PageDown")
    expect(dialog.locator(".piece").first).not_to_be_in_viewport()
    page.go_back()
    expect(dialog).to_have_count(0)
    condensed.click()
    press(dialog, "Close")
    page.go_back()
    row(page, "Hm.").click()
    page.get_by_role("link", name="Previous request").press("Enter")
    expect(page.locator("h1")).to_contain_text("pier 9")
    expect(page.get_by_label("Previous request")).to_be_focused()


def test_the_empty_page_says_that_the_model_server_is_down(browser, start_proxy):
    proxy = start_proxy(f"http://127.0.0.1:{free_port()}")
    with watched_page(browser, proxy.url) as page:
        page.goto("/windowseat/")
        expect(page.locator("#status")).to_have_text("No model server")


@pytest.mark.slow
def test_a_front_ends_key_is_offered_the_users_and_no_savings(browser, prompter, start_proxy, data):
    key = run("keys", "create", "webui", "--role", "front-end", "--data-dir", data)[1].strip()
    proxy = start_proxy(prompter.url, window=2048, data_dir=data, user="me")
    proxy.chat([user("This is ana.")], "/u/ana", {"Authorization": f"Bearer {key}"})
    assert proxy.http.get("/windowseat/inspector/users").status_code == 401
    with watched_page(browser, proxy.url) as page:
        page.goto("/windowseat/")
        page.get_by_label("API key").fill(key)
        page.keyboard.press("Enter")
        page.get_by_role("link", name="ana", exact=True).click()
        expect(page.locator("a.row strong")).to_have_text(["This is ana."])
        page.keyboard.press("4")
        expect(page.locator("main")).to_contain_text("needs an admin's key")


def test_markup_shows_as_text(page, proxy):
    base = f"/u/{MARKUP}"
    proxy.chat([user(f"Remember that {MARKUP} is the sign."), *step(f"Result: {MARKUP}")], base)
    page.goto(f"{base}/windowseat/")
    expect(page.locator("#scope")).to_have_text(MARKUP)
    page.locator("a.row").click()
    expect(page.get_by_role("region", name="What the model read")).to_contain_text(f"Result: {MARKUP}")
    expect(page.locator("img[src=x], .text b")).to_have_count(0)
    page.keyboard.press("3")
    expect(page.get_by_role("region", name="Pins")).to_contain_text(MARKUP)
    expect(page.locator("img[src=x], .text b")).to_have_count(0)


@pytest.mark.slow
def test_a_key_shows_its_own_scope_until_it_is_revoked_or_signed_out(browser, prompter, start_proxy, data):
    keys = {name: run("keys", "create", name, "--data-dir", data)[1].strip() for name in ("ana", "bo")}
    proxy = start_proxy(prompter.url, window=2048, data_dir=data)
    for name, key in keys.items():
        proxy.chat([user(f"This is {name}.")], headers={"Authorization": f"Bearer {key}"})

    def sign_in(key):
        page.get_by_label("API key").fill(key)
        page.keyboard.press("Enter")

    with watched_page(browser, proxy.url) as page:
        page.goto("/u/ana/windowseat/")
        sign_in("wrong")
        expect(page.locator("main")).to_contain_text("unknown, or it was revoked")
        sign_in(keys["bo"])
        expect(page.locator(".users a")).to_have_text(["bo"])
        page.get_by_role("link", name="bo", exact=True).click()
        expect(page.locator("a.row strong")).to_have_text(["This is bo."])
        press(page, "Sign out")
        sign_in(keys["ana"])
        page.get_by_role("link", name="ana", exact=True).click()
        expect(page.locator("a.row strong")).to_have_text(["This is ana."])
        listed = json.loads(run("keys", "list", "--json", "--data-dir", data)[1])
        run("keys", "revoke", next(key["id"] for key in listed if key["name"] == "ana"), "--data-dir", data)
        expect(page.locator("main")).to_contain_text("it was revoked")
        assert "ana" not in page.locator("body").text_content()
