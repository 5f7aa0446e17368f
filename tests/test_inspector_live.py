"""The inspector before a real Ollama whose replies go wrong, behind a real TLS proxy, and before a proxy that hangs."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx2
import psutil
import pytest
from playwright.sync_api import expect

from support.browser import chromium, press, region, row, rows, watched_page
from support.chats import assistant, small_talk, user
from support.command import run
from support.processes import eventually, free_port, listening, program
from support.prompter import serving
from support.proxy import running_proxy
from support.saboteur import Saboteur
from windowseat.backends.ollama_window import JUST_USED

pytestmark = pytest.mark.slow
expect.set_options(timeout=60_000)
BRIEF = {"num_predict": 4, "temperature": 0}
CADDYFILE = """\
{{
    admin off
    skip_install_trust
    auto_https disable_redirects
}}
https://localhost:{port} {{
    bind 127.0.0.1
    tls internal
    handle_path /llm/* {{
        reverse_proxy {upstream}
    }}
}}
"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def saboteur(server):
    with serving(Saboteur(server.url)) as saboteur:
        yield saboteur


@pytest.fixture(scope="module")
def proxy(saboteur, tmp_path_factory):
    with running_proxy(tmp_path_factory.mktemp("proxy"), saboteur.url, window=2048, warm_up=False) as proxy:
        yield proxy


@pytest.fixture
def page(browser, proxy):
    with watched_page(browser, proxy.url) as page:
        yield page


def test_a_500_and_a_break_are_told_from_a_healthy_reply(page, proxy, saboteur):
    saboteur.faults = ["500", "break"]
    replies = [proxy.chat([user("Name a fish.")], "/u/woes", options=BRIEF, stream=stream) for stream in (False, True)]
    said = proxy.chat([user("Name a fish.")], "/u/woes", options=BRIEF).json()["message"]["content"]
    assert [reply.status_code for reply in replies] == [500, 200]
    page.goto("/u/woes/windowseat/")
    row(page, "try 1 of 3").click()
    expect(region(page, "Outcome")).to_contain_text("FailedHTTP 500")
    expect(region(page, "Outcome")).to_contain_text("has terminatedThis came from the model server. See its log")
    expect(region(page, "What was sent")).to_contain_text("Name a fish.")
    page.get_by_role("link", name="Next request").click()
    expect(region(page, "Outcome")).to_contain_text("Broken off")
    expect(region(page, "Outcome")).not_to_contain_text("Error(")
    expect(region(page, "The reply")).to_contain_text("as far as it came")
    page.get_by_role("link", name="Next request").click()
    expect(region(page, "The reply")).to_contain_text(said)
    expect(region(page, "Outcome")).to_have_count(0)


def test_a_request_to_a_cold_model_is_listed_at_once_and_the_load_is_named(page, proxy, server):
    def loaded():
        return [model["name"] for model in httpx2.get(f"{server.url}/api/ps").json()["models"]]

    for name in loaded():  # an earlier test's model stays for five minutes, and has a runner too
        httpx2.post(f"{server.url}/api/generate", json={"model": name, "keep_alive": 0}, timeout=60)
    eventually(lambda: not loaded())
    time.sleep(JUST_USED)  # for so long after the last test's reply, the proxy takes the model to be loaded
    page.goto("/u/cold/windowseat/")
    ollama = next(child for child in psutil.Process().children() if server.binary in child.cmdline())
    with ThreadPoolExecutor() as pool:
        sent = time.time()
        chat = pool.submit(proxy.chat, [user("Hello")], "/u/cold", options=BRIEF)
        runner = eventually(lambda: next((c for c in ollama.children() if "--model" in c.cmdline()), None))
        with suspended(runner):  # so small a model would be loaded before the page has looked
            expect(row(page, "Hello")).to_contain_text("waiting")
            expect(row(page, "Hello").locator(".wait")).to_have_text(re.compile(r"[5-9] s …"))
        assert chat.result().is_success
    expect(row(page, "Hello").locator(".wait")).to_contain_text("Model load")
    (listed,) = rows(proxy, "/u/cold")
    assert abs(listed["time"] - sent) < 2 < listed["first_token"]


def test_interleaved_chats_tell_of_the_re_read_and_of_the_queue(page, proxy):
    chats = [[user(f"Chat {name}."), assistant("Aye."), *small_talk(12)] for name in "AB"]

    def turn(chat, text, options=BRIEF):
        chat.append(user(text))
        chat.append(proxy.chat(chat, "/u/two", options=options).json()["message"])

    for chat, text in ((chats[0], "One."), (chats[1], "Two."), (chats[0], "Three.")):
        turn(chat, text)
    with ThreadPoolExecutor() as pool:
        pool.submit(turn, chats[1], story := "Write a long story.", BRIEF | {"num_predict": 200})
        eventually(lambda: (last := rows(proxy, "/u/two")[-1])["latest"] == story and last["first_token"])
        proxy.chat([user("Five.")], "/u/two", options=BRIEF)
    page.goto("/u/two/windowseat/")
    for title, cause in (("Three.", "Another request used the model"), ("Five.", "busy with another request")):
        row(page, title).click()
        expect(region(page, "Where the wait went").locator(".delay").first).to_contain_text(cause)
        page.keyboard.press("Escape")
    page.keyboard.press("2")
    expect(page.locator("a.row strong")).to_have_text(["Five.", "Chat B.", "Chat A."])


def test_a_proxy_that_hangs_is_not_shown_as_live(page, proxy):
    page.goto("/u/hang/windowseat/")
    expect(page.locator("#status")).to_have_text("Live")
    with suspended(psutil.Process(proxy.process.pid)):
        page.keyboard.press("3")
        expect(page.locator("#status")).to_have_text("Not answering")
        expect(page.get_by_role("alert")).to_contain_text("has not answered for 5 seconds")
    expect(page.locator("#status")).to_have_text("Live")
    expect(region(page, "Facts")).to_be_visible()


def test_it_works_under_a_path_of_a_tls_proxy_with_keys_on(browser, prompter, start_proxy, data, tmp_path):
    key, port = run("keys", "create", "ana", "--data-dir", data)[1].strip(), free_port()
    proxy = start_proxy(prompter.url, window=2048, data_dir=data)
    proxy.chat([user("I live in Busan.")], headers={"Authorization": f"Bearer {key}"})
    (config := tmp_path / "Caddyfile").write_text(CADDYFILE.format(port=port, upstream=proxy.url))
    argv, origin = [program("caddy", "caddy"), "run", "--config", config], f"https://localhost:{port}"
    home = {"XDG_DATA_HOME": str(tmp_path), "XDG_CONFIG_HOME": str(tmp_path)}
    with (
        listening(argv, port, tmp_path / "caddy.log", home),
        watched_page(browser, origin, ignore_https_errors=True) as page,
    ):
        eventually(lambda: "certificate obtained" in (tmp_path / "caddy.log").read_text())
        page.goto("/llm/windowseat")
        page.get_by_label("API key").fill(key)
        press(page, "Sign in")
        expect(row(page, "Busan")).to_be_visible()
        page.keyboard.press("3")
        press(region(page, "Facts"), "Pin")
        expect(region(page, "Pins")).to_contain_text("Busan")
        press(page, "Import")
        file = {"name": "chat.json", "mimeType": "", "buffer": b'[{"role": "user", "content": "I work as a welder."}]'}
        page.get_by_label("File").set_input_files(file)
        press(page.get_by_role("dialog"), "Import")
        expect(region(page, "Facts")).to_contain_text("welder")
        proxy.process.terminate()
        expect(page.locator("#trouble")).to_contain_text("answered with 502")


@contextmanager
def suspended(process):
    process.suspend()
    try:
        yield
    finally:
        process.resume()
