"""The inspector, in a real Chromium."""

import json

import pytest
from playwright.sync_api import expect

from support.browser import chromium, watched_page
from support.chats import assistant, small_talk, step, user
from support.command import run

expect.set_options(timeout=20_000)
LONG = [user("Well now. Never moor at pier 9."), assistant("Aye."), *small_talk(90)]
MARKUP = "<img src=x onerror=alert(1)><b>bold"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, proxy):
    with watched_page(browser, proxy.url) as page:
        yield page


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
    proxy.chat([user("I live in Busan. The spare key is brass.")], "/u/sum")
    report = proxy.report(proxy.chat([*LONG, user("What is the spare key made of?")], "/u/sum"), "/u/sum")
    shown = proxy.http.get(f"/u/sum/windowseat/inspector/requests/{report['id']}").json()["prompt"]
    texts = ["".join(p["text"] for p in pieces) for pieces in (shown["system"], *(t["pieces"] for t in shown["turns"]))]
    assert texts == [message["content"] for message in prompter.chats[-1]["messages"]]
    assert all(report[part] for part in ("memory", "notes", "recalled"))


def test_a_fact_is_corrected_then_forgotten_and_each_shows_in_the_next_prompt(page, proxy, prompter):
    proxy.chat([user("I live in Busan.")], "/u/mover")
    page.goto("/u/mover/windowseat/#/memory")
    facts, dialog = page.get_by_role("region", name="Facts"), page.get_by_role("dialog")
    facts.get_by_role("button", name="Correct").click()
    dialog.get_by_label("Text").fill("I live in Ulsan.")
    dialog.get_by_role("button", name="Save").click()
    expect(facts).to_contain_text("Ulsan")
    proxy.chat([user("Hello")], "/u/mover")
    assert "Ulsan" in prompter.prompt
    facts.get_by_role("button", name="Forget").click()
    dialog.get_by_role("button", name="Forget").click()
    expect(facts).to_contain_text("No facts yet")
    proxy.chat([user("Hello again")], "/u/mover")
    assert prompter.prompt == "Hello again"


def test_memory_is_searched_pinned_and_exported_at_a_phones_width(page, proxy):
    proxy.chat([user("The periwinkle sail is torn.")], "/u/phone")
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto("/u/phone/windowseat/#/memory")
    page.get_by_label("Search memory").fill("periwinkle")
    page.get_by_role("region", name="Messages").get_by_role("button", name="Pin").first.click()
    expect(page.get_by_role("region", name="Pins")).to_contain_text("periwinkle")
    with page.expect_download() as download:
        page.get_by_role("button", name="Export", exact=True).click()
    assert json.loads(download.value.path().read_text("utf-8"))["scopes"][0]["items"][0]["kind"] == "pin"
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_conversations_plot_is_reached_by_keyboard_and_marks_the_epochs(page, proxy):
    for turns in range(0, 100, 20):
        proxy.chat([user("Plot this."), assistant("Aye."), *small_talk(turns + 1)[:-1]], "/u/plot")
    page.goto("/u/plot/windowseat/")
    expect(page.locator("a.row")).to_have_count(5)
    page.keyboard.press("2")
    expect(page.locator("a.row")).to_have_count(1)
    for key in ("j", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".plot a.turn")).to_have_count(5)
    expect(page.get_by_role("region", name="Where each epoch ended")).to_contain_text("Compaction")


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


def test_it_shows_a_scope_only_to_its_owner(browser, prompter, start_proxy, data):
    keys = {name: run("keys", "create", name, "--data-dir", data)[1].strip() for name in ("ana", "bo")}
    proxy = start_proxy(prompter.url, window=2048, data_dir=data)
    for name, key in keys.items():
        proxy.chat([user(f"This is {name}.")], headers={"Authorization": f"Bearer {key}"})
    with watched_page(browser, proxy.url) as page:
        page.goto("/windowseat/")
        page.get_by_label("API key").fill(keys["bo"])
        page.keyboard.press("Enter")
        expect(page.locator("a.row strong")).to_have_text(["This is bo."])
        page.goto("/u/ana/windowseat/")
        expect(page.get_by_role("dialog")).to_contain_text("needs a key")
        expect(page.locator("a.row")).to_have_count(0)
