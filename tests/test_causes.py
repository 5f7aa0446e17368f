"""The cause of a slow turn, on a real Ollama and a real llama-server. Each has one slot, and one slow thread."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import httpx2
import pytest

from support.browser import rows
from support.chats import assistant, small_talk, user
from support.llama_server import llama_server
from support.processes import eventually
from support.proxy import Proxy, running_proxy
from support.real_ollama import MODEL, RealOllama, real_ollama
from windowseat.backends.ollama_window import JUST_USED

pytestmark = pytest.mark.slow
BRIEF = {"num_predict": 4, "temperature": 0}
SIDE = {"X-Windowseat-Side-Request": "1"}


@dataclass
class Scene:
    proxy: Proxy
    ollama: RealOllama | None
    base: str = ""

    def say(self, chat, text, **fields):
        """Adds a turn to the chat, and returns its row."""
        chat.append(user(text))
        self.answer = self.proxy.chat(chat, self.base, **{"options": BRIEF} | fields).json()
        chat.append(self.answer["message"])
        return self.last

    @property
    def last(self):
        return rows(self.proxy, self.base)[-1]

    def delays(self, row):
        return self.proxy.http.get(f"{self.base}/windowseat/inspector/requests/{row['id']}").json()["delays"]

    def cached_for_last_answer(self):
        """The server's own count."""
        if self.ollama:
            return int(re.findall(r"loading cache slot.* used=(\d+)", self.ollama.log)[-1])
        return self.answer.get("prompt_eval_cached_count", 0)


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    with real_ollama(tmp_path_factory.mktemp("ollama"), flash_attention=0, debug=1) as server:
        yield server


@pytest.fixture(scope="module", params=["ollama", "llama-server"])
def _scene(request, ollama, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scene")
    if request.param == "ollama":
        with running_proxy(folder, ollama.url, window=2048) as proxy:
            yield Scene(proxy, ollama)
        return
    (weights := folder / "smol.gguf").symlink_to(ollama.weights_file())
    flags = ["-c", 2048, "-np", 1, "-b", 64, "--cache-ram", 0, "--chat-template", "chatml"]
    with llama_server(weights, *flags) as url, running_proxy(folder, url) as proxy:
        yield Scene(proxy, None)


@pytest.fixture
def scene(_scene, request):
    _scene.base = f"/u/{request.node.originalname[-40:]}"
    return _scene


def test_a_turn_that_waits_behind_our_warm_up_names_the_compaction_and_keeps_what_was_read(scene):
    chat = small_talk(42)
    for day in range(30):
        row = scene.say(chat, f"The log of day {day}: " + "calm sea and a light wind, " * 8)
        if day and row["epoch"]["new"]:
            break
        time.sleep(1)
    assert row["epoch"]["reason"] == "compaction" and row["delay"]["cause"] == "Re-read"
    assert "compaction" in row["delay"]["why"] and "in advance" in row["delay"]["why"]
    assert "Queue" not in [delay["cause"] for delay in scene.delays(row)]
    assert scene.cached_for_last_answer() > 100  # the old prompt shares only the template's first words


def test_a_side_request_that_keeps_the_cache_reads_little_and_only_one_that_evicts_it_is_blamed(scene):
    chat = small_talk(14)
    scene.say(chat, "Is the tide in?")
    scene.proxy.chat([*chat, user("Write a title for this chat.")], scene.base, SIDE, options=BRIEF)
    side, after = scene.last, scene.say(chat, "Thanks.")
    assert side["chat"] is None and side["afresh"] < side["tokens"]["prompt"] / 4
    assert not after["is_displaced"] and "Re-read" not in [delay["cause"] for delay in scene.delays(after)]

    scene.proxy.chat([user("Name a fish.")], "/u/another", options=BRIEF)
    after = scene.say(chat, "And now?")
    assert after["is_displaced"] and "Another request used the model" in after["delay"]["why"]


def test_a_turn_whose_client_gave_up_has_its_wait_broken_down(scene):
    chat = []
    scene.say(chat, "Hello")
    body = {"model": MODEL, "messages": [*chat, user("Read this: " + "calm sea and a light wind, " * 200)]}
    with pytest.raises(httpx2.ReadTimeout):
        scene.proxy.http.post(f"{scene.base}/api/chat", json=body | {"options": BRIEF}, timeout=1.5)
    row = eventually(lambda: (last := scene.last)["state"] == "cancelled" and last)
    assert row["first_token"] is None and row["waited"] > 1 and row["delay"]["cause"] == "New text"
    assert sum(delay["seconds"] for delay in scene.delays(row)) == pytest.approx(row["waited"], abs=0.01)
    scene.say(chat, "Never mind.")  # which leaves the server idle


def test_a_queue_is_named_behind_another_request(scene):
    with ThreadPoolExecutor() as pool:
        long = [user("Read this: " + "grey sky and a heavy swell, " * 120)]
        pool.submit(scene.proxy.chat, long, "/u/ahead", options=BRIEF)
        eventually(lambda: [row for row in rows(scene.proxy, "/u/ahead") if row["stage"] == "server"])
        time.sleep(0.2)
        row = scene.say([], "Hello")
    assert (row["delay"]["cause"], row["delay"]["why"]) == ("Queue", "The server was busy with another request.")
    assert sum(row["spent"].values()) == pytest.approx(row["seconds"], abs=0.01)


def test_a_load_is_named_only_when_there_was_one(ollama, start_proxy):
    scene, chat = Scene(start_proxy(ollama.url, window=2048), ollama, "/u/ana"), [user("Hello"), assistant("Aye.")]
    scene.say(chat, "Is the tide in?")
    for unloads in (False, True, False):
        if unloads:
            httpx2.post(f"{ollama.url}/api/chat", json={"model": MODEL, "keep_alive": 0}, timeout=60)
            eventually(lambda: not httpx2.get(f"{ollama.url}/api/ps").json()["models"])
            time.sleep(JUST_USED)
        loads = ollama.loads
        told = str(scene.delays(scene.say(chat, "And now?")))
        assert ("Model load" in told) == ("just loaded" in told) == (ollama.loads > loads) == unloads
