"""Real Open WebUI with its default tools and tasks, at 4,096 tokens. It is slow to start, so one test has it all."""

import json
from itertools import count, pairwise, takewhile
from operator import eq

from clients.open_webui import Person, running_open_webui
from support.browser import chromium
from support.chats import on_disk, text_of, user
from support.prompter import Prompter, serving
from support.scripted_ollama import NAME

WINDOW, TURNS = 4096, 16
ADVICE = "Check the fastenings often, and keep a tidy list of the small jobs that remain. " * 11
LIGHTS = [
    f"Lighthouse number {n} was rebuilt in stone, and its keeper wrote to the board each spring." for n in range(190)
]
DOCUMENT = " ".join([*LIGHTS[:150], "The fog bell at Skarvik weighs 812 kilograms.", *LIGHTS[150:]])


class Model(Prompter):
    """Numbers its replies. A task, which it knows by the JSON that is asked for, gets the last reply's number."""

    def __init__(self):
        super().__init__()
        self.numbers, self.number, self.turns = count(1), 0, []

    async def handle(self, request):
        body = json.loads(await request.body()) if request.url.path == "/api/chat" else {}
        if body.get("messages") and not body.get("_debug_render_only") and body["options"].get("num_predict") != 1:
            if "JSON" in body["messages"][-1]["content"]:
                answers = {"title": "A chat", "tags": ["Boats"], "follow_ups": [f"After {self.number}?"], "queries": []}
                self.script = [json.dumps(answers)]
            else:
                self.number = next(self.numbers)
                self.script = [f"Reply {self.number}. {ADVICE}"]
                self.turns.append(body)
        return await super().handle(request)


class Scene:
    def __init__(self, model, proxy, ana, bo):
        self.model, self.proxy, self.ana, self.bo = model, proxy, ana, bo
        self.long_chat = None  # its id

    def sent(self, person, action, *given):
        """The prompt that the model got for this turn, once the reply and its follow-up suggestion are shown."""
        number = self.model.number + 1
        action(*given)
        person.sees(f"Reply {number}.")
        person.sees(f"After {number}?")
        return text_of(self.model.turns[-1]["messages"])

    def says(self, person, text):
        return self.sent(person, person.say, text)

    def stored(self, person):
        return self.proxy.http.get(f"/u/{person.id}/windowseat/memory/export").text


def outgrows_the_window(scene):
    ana, model = scene.ana, scene.model
    ana.new_chat()
    scene.says(ana, "I am allergic to celery. The spare key lies under the third stair.")
    assert len(model.turns[0]["tools"]) == 36
    for turn in range(TURNS):
        scene.says(ana, f"How do I mend plank {turn}?")
    prompt = scene.says(ana, "Where is the spare key?")
    turns, _, recalled = prompt.rpartition("<recalled>")
    assert "under the third stair" in recalled and "Reply 2." not in turns and f"Reply {TURNS + 1}." in turns
    assert len(model.turns[-1]["tools"]) < 10


def keeps_the_cache_through_follow_ups(scene):
    """With one cache slot, each turn would find nothing of the chat after a request that went by itself."""
    prompts = list(map(scene.model.rendered, scene.model.chats))
    shares = [sum(takewhile(bool, map(eq, before, now))) / len(now) for before, now in pairwise(prompts)]
    assert sum(share > 0.6 for share in shares) >= 0.7 * len(shares), shares  # the rest are compactions


def regenerates_and_edits(scene):
    ana = scene.ana
    scene.says(ana, "I live in Tartoo.")
    rejected = f"Reply {scene.model.number}."
    assert rejected not in (again := scene.sent(ana, ana.regenerate)) and again.endswith("I live in Tartoo.")
    assert "Tartoo" not in scene.sent(ana, ana.edit_last, "I live in Tartu.")
    scene.long_chat = ana.chat_id
    ana.new_chat()
    prompt = scene.says(ana, "Where do I live, and what must I not eat?")
    assert "Tartu" in prompt and "celery" in prompt and "Tartoo" not in prompt


def keeps_two_users_apart(scene):
    scene.bo.new_chat()
    assert scene.says(scene.bo, line := "I live in Porto. Where is the spare key?") == line
    scene.ana.new_chat()
    assert "Porto" not in scene.says(scene.ana, "Does anybody live in Portugal?")
    assert "Porto" in scene.stored(scene.bo) and "Porto" not in scene.stored(scene.ana)


def forgets_a_temporary_chat(scene):
    scene.ana.new_chat(temporary=True)
    assert "celery" not in scene.says(scene.ana, "I have shingles. What must I not eat?")
    assert "shingles" in scene.says(scene.ana, "And to drink?")
    assert b"shingles" not in on_disk(scene.proxy.data) + scene.proxy.log.read_bytes()


def reads_an_attachment(scene):
    scene.ana.new_chat()
    scene.ana.attach("lights.txt", DOCUMENT)
    for question in ("How heavy is the fog bell?", "Is that a lot?"):
        prompt = scene.says(scene.ana, question)
        assert "812 kilograms" in prompt and "[…]" in prompt and 'name="lights.txt"' in prompt
        assert prompt.endswith(question) and "How heavy is the fog bell?" in prompt
    assert "Lighthouse" not in scene.stored(scene.ana)


def stores_no_task(scene):
    """Those that the chats above did not bring on are asked of Open WebUI as its page would."""
    ana, line = scene.ana, "Are quinces in season?"
    asked = {"model": NAME, "prompt": line, "messages": [user(line)]}
    asked |= {"responses": ["They are.", "Not until October."], "type": "retrieval"}
    for task in ("emoji", "moa", "queries", "auto", "image_prompt", "title", "tags", "follow_up"):
        ana.api.post(f"/api/v1/tasks/{task}/completions", json=asked).raise_for_status()
        assert line in scene.model.prompt and "celery" not in scene.model.prompt, task
    assert "quinces" not in scene.stored(ana) and "JSON" not in scene.stored(ana)


def names_a_task_in_a_header(scene):
    """An administrator's own template can be in any words."""
    api, line = scene.ana.api, "Are medlars in season?"
    connection = {"0": {"headers": {"X-Windowseat-Side-Request": "{{TASK}}"}}}

    def configure(route, **change):
        api.post(f"{route}/update", json=api.get(route).json() | change).raise_for_status()

    configure("/ollama/config", OLLAMA_API_CONFIGS=connection)
    scene.ana.new_chat()
    scene.says(scene.ana, "I keep bees.")  # a turn has the header too, but empty
    assert "I keep bees." in scene.stored(scene.ana)
    configure("/api/v1/tasks/config", TITLE_GENERATION_PROMPT_TEMPLATE="{{prompt}}")
    api.post("/api/v1/tasks/title/completions", json={"model": NAME, "messages": [user(line)]}).raise_for_status()
    assert scene.model.prompt == line and "medlars" not in scene.stored(scene.ana)


def forgets_a_deleted_chat_by_its_id(scene):
    ana = scene.ana
    ana.api.delete(f"/api/v1/chats/{scene.long_chat}").raise_for_status()
    assert "third stair" in scene.stored(ana)
    scene.proxy.http.delete(f"/u/{ana.id}/windowseat/memory/{scene.long_chat}").raise_for_status()
    assert b"third stair" not in on_disk(scene.proxy.data) and "fog bell" in scene.stored(ana)


def test_open_webui(tmp_path, start_proxy, dead_end):
    variables, refused = dead_end
    settings = {"user_header": "X-OpenWebUI-User-Id", "long_messages": "excerpt", "window": WINDOW, "log_text": True}
    with serving(Model()) as model:
        proxy = start_proxy(model.url, **settings)
        variables |= {"ENABLE_AUTOCOMPLETE_GENERATION": "true"}
        with running_open_webui(tmp_path / "home", proxy.url, **variables) as url, chromium() as browser:
            ana = Person(browser, url, "ana")
            scene = Scene(model, proxy, ana, Person(browser, url, "bo", admin=ana))
            outgrows_the_window(scene)
            keeps_the_cache_through_follow_ups(scene)
            regenerates_and_edits(scene)
            keeps_two_users_apart(scene)
            forgets_a_temporary_chat(scene)
            reads_an_attachment(scene)
            stores_no_task(scene)
            names_a_task_in_a_header(scene)
            forgets_a_deleted_chat_by_its_id(scene)
    assert not refused, "it called something other than the proxy"
