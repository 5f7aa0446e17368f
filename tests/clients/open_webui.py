"""Real Open WebUI, set up as docs/open-webui.md says, and a person who uses it in a browser."""

import subprocess
from contextlib import contextmanager

import httpx2
from playwright.sync_api import expect

from clients.programs import environment, from_pip
from support.processes import free_port, listening

MACHINE_LEARNING = (
    *("accelerate", "einops", "faster-whisper", "opencv-python-headless", "rapidocr"),
    *("sentence-transformers", "transformers"),
)
PATIENCE = 120_000  # milliseconds
RECIPE = {"ENABLE_FORWARD_USER_INFO_HEADERS": "true"}
BY_ITSELF = {  # no downloads, no telemetry, and no server but the proxy
    "OFFLINE_MODE": "true",
    "ENABLE_VERSION_UPDATE_CHECK": "false",
    "ANONYMIZED_TELEMETRY": "false",
    "ENABLE_COMMUNITY_SHARING": "false",
    "ENABLE_OPENAI_API": "false",
    "RAG_EMBEDDING_ENGINE": "ollama",
    "BYPASS_EMBEDDING_AND_RETRIEVAL": "true",  # so an attachment is pasted whole
}
OPEN_TO_ALL = {"BYPASS_MODEL_ACCESS_CONTROL": "true", "DEFAULT_USER_ROLE": "user"}


@contextmanager
def running_open_webui(home, proxy_url, **variables):
    command = from_pip("open-webui", "open-webui==0.12.4", "--no-compile", without=MACHINE_LEARNING)
    own = {"DATA_DIR": str(home / "data"), "OLLAMA_BASE_URL": proxy_url}
    env, port = environment(home, **RECIPE, **BY_ITSELF, **OPEN_TO_ALL, **own, **variables), free_port()

    def start(argv, **streams):
        return subprocess.Popen(argv, **streams | {"env": env, "cwd": home})

    argv = [command, "serve", "--host", "127.0.0.1", "--port", str(port)]
    with listening(argv, port, home / "open-webui.log", start=start, seconds=600) as (_, url):
        yield url


class Person:
    """A new account, signed in. The first is the administrator, who adds the others."""

    def __init__(self, browser, url, name, admin=None):
        account = {"name": name, "email": f"{name}@example.com", "password": f"{name}-has-a-long-one", "role": "user"}
        self.api = httpx2.Client(base_url=url, timeout=120)
        made = (admin or self).api.post(f"/api/v1/auths/{'add' if admin else 'signup'}", json=account)
        self.id, token = (made.raise_for_status().json()[key] for key in ("id", "token"))
        self.api.headers["Authorization"] = f"Bearer {token}"
        self.api.post("/api/v1/users/user/settings/update", json={"ui": {"showChangelog": False}}).raise_for_status()
        context = browser.new_context(base_url=url)
        context.add_init_script(f"localStorage.token = '{token}'")
        context.route(lambda address: not address.startswith(url), lambda route: route.abort())
        self.page = context.new_page()
        self.page.set_default_timeout(PATIENCE)

    @property
    def chat_id(self):
        return self.page.url.rpartition("/c/")[2]

    def new_chat(self, temporary=False):
        self.page.goto("/")
        self.page.get_by_role("button", name="Selected model").wait_for()
        if temporary:
            self._button("Temporary Chat").click()

    def attach(self, name, text):
        with self.page.expect_response(lambda response: "/process/status" in response.url) as processing:
            file = {"name": name, "mimeType": "text/plain", "buffer": text.encode()}
            self.page.locator("input[type=file][multiple]").first.set_input_files(file)
        processing.value.finished()

    def say(self, text):
        self.page.locator("#chat-input").fill(text)
        self._button("Send message").click()

    def regenerate(self):
        self._button("Regenerate").click()
        self._button("Try Again").click()

    def edit_last(self, text):
        message = self.page.locator(".user-message").last
        message.hover()
        message.get_by_role("button", name="Edit").click()
        message.get_by_role("textbox").fill(text)
        message.get_by_role("button", name="Send").click()

    def sees(self, text):
        expect(self.page.get_by_role("log").get_by_text(text).first).to_be_visible(timeout=PATIENCE)

    def _button(self, name):
        return self.page.get_by_role("button", name=name, exact=True).last
