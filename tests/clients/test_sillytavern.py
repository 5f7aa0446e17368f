"""SillyTavern, set up as docs/sillytavern.md says, through stories that outgrow a window of 2,048."""

import json
from itertools import count

import pytest

from clients.sillytavern import Tavern, sillytavern
from support.browser import chromium
from support.chats import text_of
from support.prompter import rereadings
from support.proxy import running_proxy
from support.real_ollama import MODEL

MIRA = "Mira keeps the light on Gull Rock. She speaks little, and misses nothing."
TOM = "Old Tom runs brandy past the customs. He trusts nobody."
NOTE, LORE = "Keep the mood grim, and the sentences short.", "The kraken has slept under the rock for a century."
SECRET, ASKED = "I bury the silver astrolabe under the third stair.", "Where did I bury the astrolabe?"
WEATHER = ["fog", "sleet", "spray", "drizzle", "moonlight", "hail", "dusk"]
SCENES = count()


def scene(sentences=12):
    """About 200 tokens, and never the same twice."""
    n = next(SCENES)
    lines = (f"In scene {n} the {WEATHER[(n + at) % 7]} passes window {at} of the tower." for at in range(sentences))
    return " ".join(lines)


class Player:
    """Works the page, and tells what the model was sent."""

    def __init__(self, tavern, prompter, proxy):
        self.tavern, self.prompter, self.proxy = tavern, prompter, proxy

    def does(self, action, *given, reply=None):
        self.prompter.script = [reply or scene()]
        before = len(self.prompts)
        action(*given)
        assert len(self.prompts) > before
        return self.prompts[-1]

    def says(self, line, reply=None):
        return self.does(self.tavern.say, line, reply=reply)

    def outgrows_the_window(self):
        self.says(SECRET, reply=(first := scene()))
        prompts = [self.says(f"I climb to landing {n}.") for n in range(9)]
        assert first in prompts[0] and first not in prompts[-1]

    @property
    def prompts(self):
        chats = [text_of(body["messages"]) for body in self.prompter.chats]
        return chats + [body["prompt"] for body in self.prompter.completions]

    @property
    def stored(self):
        return json.dumps(self.proxy.http.get("/windowseat/memory/export").json())


@pytest.fixture(scope="module")
def tavern(tmp_path_factory):
    with sillytavern(tmp_path_factory.mktemp("sillytavern")) as url, chromium() as browser:
        tavern = Tavern(browser.new_page(viewport={"width": 1024, "height": 500}), url)
        tavern.add_character("Mira", MIRA, "You made it ashore.", "<START>\n{{user}}: Cold.\n{{char}}: It always is.")
        tavern.add_character("Old Tom", TOM, "Who sent you?")
        tavern.add_group("Crew", "Mira", "Old Tom")
        yield tavern


@pytest.fixture
def player(tavern, prompter, tmp_path):
    with running_proxy(tmp_path, prompter.url, window=2048, user="me", preset="character") as proxy:
        tavern.connect("custom", f"{proxy.url}/v1", f"{MODEL}:latest")
        tavern.set_context_size(200_000)
        tavern.run("/go Mira")
        tavern.run("/newchat")
        yield Player(tavern, prompter, proxy)


def test_a_note_lore_a_swipe_an_edit_and_impersonate(player, tavern):
    tavern.run(f"/note {NOTE}")
    tavern.add_lore("kraken", LORE)
    player.outgrows_the_window()

    lines = ["I rest.", "I think of the kraken.", "I yawn.", "I stretch.", "I wait."]
    prompts = [player.says(line, reply=scene(1)) for line in lines]
    assert all(prompt.count(NOTE) == prompt.count(MIRA) == 1 for prompt in prompts)
    assert [LORE in prompt for prompt in prompts] == [False, True, False, False, False]
    assert rereadings(prompts) <= 1

    assert "third stair" in player.says(ASKED, reply="Mira points at the purple walrus.").rpartition("<recalled>")[2]
    assert "walrus" not in player.does(tavern.swipe, reply="Mira points at the stairs.")
    assert tavern.last_message == "Mira points at the stairs."
    player.says("I hand her a golden ferret.", reply="She takes it.")
    tavern.edit(2, "I hand her a copper kettle.")
    player.says("I sit down.", reply="So does she.")
    prompt = player.says("What of the walrus, the ferret and the kettle?", reply="She shrugs.")
    assert "copper kettle" in prompt and "golden" not in prompt and "purple" not in prompt

    assert "She shrugs." in player.does(tavern.choose, "continue", reply="Then she smiles.")
    assert MIRA in player.does(tavern.choose, "impersonate", reply="I draw my cutlass.")
    assert tavern.draft == "I draw my cutlass."
    assert "She shrugs. Then she smiles." in player.stored
    assert "cutlass" not in player.stored


def test_characters_and_playthroughs_stay_apart(player, tavern):
    player.outgrows_the_window()
    tavern.run('/char-update description="She has left the sea for good."')
    tavern.set_context_size(1024)  # so that it leaves out the early turns by itself
    prompt = player.says(ASKED)
    assert "left the sea" in prompt and "third stair" in prompt.rpartition("<recalled>")[2]
    tavern.run(f'/char-update description="{MIRA}"')

    for opening, card in (("/newchat", MIRA), ("/go Old Tom", TOM)):
        tavern.run(opening)
        prompt = player.says(ASKED)
        assert card in prompt and "third stair" not in prompt
    chats = player.proxy.http.get("/windowseat/memory/chats").json()
    assert [chat["name"].partition("@")[0] for chat in chats] == ["Old Tom", "Mira", "Mira"]


def test_a_group_keeps_who_said_what_and_its_prefix(player, tavern, prompter):
    tavern.run("/go Crew")
    prompter.first = [[scene()], [f"{scene(5)} I have hidden the brass sextant in the well. {scene(5)}"]]
    for n in range(6):
        player.says(f"I pour round {n}.")
    short = [player.says(line, reply="Aye, so it is.") for line in ("I rest.", "I yawn.")]
    assert TOM in short[-1] and MIRA not in short[-1] and MIRA in player.prompts[-2]
    assert rereadings(player.prompts[-4:]) <= 1
    told = [line for line in player.says("Who hid the brass sextant?").splitlines() if "in the well" in line]
    assert told and all("Old Tom: " in line for line in told)


@pytest.mark.parametrize("api", ["ollama", "llamacpp", "generic"])
def test_text_completion(player, tavern, api):
    tavern.connect(api, player.proxy.url, f"{MODEL}:latest")
    tavern.run("/instruct-off | /context Default")
    player.outgrows_the_window()
    prompts = [player.says(line, reply="She nods.") for line in ("I rest.", "I yawn.", "I wait.")]
    assert all(MIRA in prompt and prompt.endswith("\nMira:") for prompt in prompts) and rereadings(prompts) <= 1
    assert tavern.last_message == "She nods."
    assert "third stair" in player.says(ASKED, reply="She frowns.").rpartition("<recalled>")[2]
    assert player.does(tavern.choose, "impersonate", reply="I draw my dagger.").endswith("\nRobin:")
    assert "She frowns." in player.stored and "dagger" not in player.stored and "It always is" not in player.stored

    tavern.run("/instruct ChatML | /context ChatML | /instruct-on")
    prompt = player.says(ASKED, reply="She points.")
    assert MIRA in prompt and "third stair" in prompt.rpartition("<recalled>")[2]
    assert prompt.endswith(f"{ASKED}<|im_end|>\n<|im_start|>assistant\n")
    assert player.does(tavern.choose, "impersonate", reply="I draw my cutlass.").endswith("<|im_start|>user\n")
    assert "She points." in player.stored and "cutlass" not in player.stored
