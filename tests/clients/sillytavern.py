"""Real SillyTavern in a real browser, with the settings that it ships, worked as its users work it."""

import json
import subprocess
from contextlib import contextmanager, suppress

from playwright.sync_api import TimeoutError as PageTimeout

from clients.programs import environment, from_npm
from support.processes import free_port, listening

OFFLINE = {
    "SILLYTAVERN_BROWSERLAUNCH_ENABLED": "false",
    "SILLYTAVERN_ENABLEDOWNLOADABLETOKENIZERS": "false",
    "SILLYTAVERN_ENABLESERVERPLUGINSAUTOUPDATE": "false",
    "SILLYTAVERN_EXTENSIONS_AUTOUPDATE": "false",
    "SILLYTAVERN_EXTENSIONS_MODELS_AUTODOWNLOAD": "false",
    "SILLYTAVERN_WHITELISTDOCKERHOSTS": "false",
}
MODEL_LISTS = {
    "custom": "#model_custom_select",
    "ollama": "#ollama_model",
    "llamacpp": "#llamacpp_model",
    "generic": "#generic_model_fill",
}
WATCH = """
const on = (event, then) => it.eventSource.on(it.eventTypes[event], then);
on("GENERATION_STARTED", (type, options, isDryRun) => { window.begun ||= !isDryRun });
on("GENERATION_ENDED", () => { window.ended ||= !SillyTavern.getContext().groupId });
on("GROUP_WRAPPER_FINISHED", () => { window.ended = true });
"""
PATIENCE = 180  # seconds. Its first start bundles its own scripts.


@contextmanager
def sillytavern(folder):
    """Gives the address of one whose data is in `folder`."""
    command, port = from_npm("sillytavern", "sillytavern@1.19.0", "--ignore-scripts"), free_port()
    package = command.parents[1] / "sillytavern"
    shipped = json.loads((package / "default/content/settings.json").read_text("utf-8"))
    shipped |= {"firstRun": False, "main_api": "openai", "username": "Robin"}  # its first choice is a public service
    shipped["oai_settings"]["chat_completion_source"] = "custom"
    shipped["power_user"]["reduced_motion"] = True
    (own := folder / "data" / "default-user").mkdir(parents=True, exist_ok=True)
    (own / "settings.json").write_text(json.dumps(shipped), "utf-8")
    # The package's command would keep its data in the home folder, whatever it is told.
    argv = ["node", package / "server.js", "--port", str(port), "--dataRoot", own.parent]
    argv += ["--configPath", folder / "config.yaml"]

    def start(argv, **given):
        return subprocess.Popen(argv, **given | {"env": environment(folder / "home", **OFFLINE)})

    with listening(argv, port, folder / "sillytavern.log", start=start, seconds=PATIENCE) as (_, url):
        yield url


class Tavern:
    """Its page. Each method returns once the reply, if there is one, stands in the chat."""

    def __init__(self, page, url):
        self.page = page
        page.set_default_timeout(PATIENCE * 1000)
        page.route(lambda other: not other.startswith((url, "data:", "blob:")), lambda route: route.abort())
        page.goto(url)
        page.wait_for_function("window.SillyTavern?.getContext")
        self._in_page("await new Promise(ready => it.eventSource.once(it.eventTypes.APP_READY, ready))")
        self._in_page(WATCH)
        page.set_default_timeout(40_000)

    def run(self, script):
        """Slash commands, as if typed."""
        self._in_page("await it.executeSlashCommandsWithOptions(given, {handleExecutionErrors: false})", script)

    def connect(self, api, url, model):
        """`api` is "custom" for Chat Completion, or else one of Text Completion's."""
        self.run(f"/api {api} | /api-url api={api} {url}")
        self.page.locator(f'{MODEL_LISTS[api]} option[value="{model}"]').first.wait_for(state="attached")
        self.page.wait_for_function("SillyTavern.getContext().onlineStatus != 'no_connection'")
        self.run(f"/model {model}")

    def set_context_size(self, tokens):
        """For Chat Completion."""
        self.page.locator("#oai_max_context_unlocked").evaluate("box => box.checked || box.click()")
        slide = "(slider, to) => { slider.value = to; slider.dispatchEvent(new Event('input', {bubbles: true})) }"
        self.page.locator("#openai_max_context").evaluate(slide, tokens)

    def add_character(self, name, description, greeting, examples=""):
        card = {"ch_name": name, "description": description, "first_mes": greeting, "mes_example": examples}
        self._create("characters", card)

    def add_lore(self, key, text):
        self.run(f'/getchatbook | /createentry file={{{{pipe}}}} key="{key}" {text}')

    def add_group(self, name, *members):
        """Its members speak in turn."""
        self._create("groups", {"name": name, "members": [f"{m}.png" for m in members], "activation_strategy": 1})

    def say(self, text):
        self.page.fill("#send_textarea", text)
        self._generate("#send_but")

    def swipe(self):
        self._generate(".last_mes .swipe_right")

    def choose(self, option):
        """From the menu beside the input: "regenerate", "continue" or "impersonate"."""
        self._generate("#options_button", f"#option_{option}")

    def edit(self, back, text):
        """The message that stands `back` places from the end."""
        message = self.page.locator("#chat .mes").nth(-back)
        message.locator(".mes_edit").click()
        message.locator("#curEditTextarea").fill(text)
        message.locator(".mes_edit_done").click()

    @property
    def last_message(self):
        return self._in_page("return it.chat.at(-1).mes")

    @property
    def draft(self):
        return self.page.input_value("#send_textarea")

    def _create(self, kind, fields):
        post = "{method: 'POST', headers: it.getRequestHeaders(), body: JSON.stringify(given)}"
        self._in_page(f"await fetch('/api/{kind}/create', {post}); await it.getCharacters()", fields)

    def _generate(self, *buttons):
        """It ignores a click while it is still saving the last reply, so then its user clicks again."""
        self._in_page("window.begun = window.ended = false")
        for _ in range(5):
            for button in buttons:
                self.page.click(button)
            with suppress(PageTimeout):
                self.page.wait_for_function("begun", timeout=3000)
                break
        self.page.wait_for_function("ended && !document.body.dataset.generating && !document.body.dataset.swiping")
        self._in_page("await it.saveChat()")  # or a change of character would save this chat as the next one's

    def _in_page(self, code, given=None):
        return self.page.evaluate(f"async given => {{ const it = SillyTavern.getContext(); {code} }}", given)
