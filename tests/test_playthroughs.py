"""One address for all characters, as a role-play front end has it."""

import json

import pytest

from support.chats import assistant, small_talk, system, texts, user
from support.person import ENCODER
from support.processes import eventually
from support.real_ollama import MODEL

SECRET, ASKED = "I bury the silver astrolabe under the third stair.", "Where did I bury the astrolabe?"
BOND = "I trust you with my life."
MIRA = "Mira keeps the light on Gull Rock, and speaks little."
TOM = "Old Tom runs brandy past the customs, and trusts nobody."


class Chat:
    """Sends what such a front end does: a card in several system messages, a greeting, and the history."""

    def __init__(self, seat, prompter, name="Mira", card=MIRA, greeting="You made it ashore.", **ask):
        self.seat, self.prompter, self.name, self.card, self.ask = seat, prompter, name, card, ask
        self.history = [assistant(greeting)]

    def send(self, *messages, reply="Aye."):
        head = [system(f"Play {self.name} in a story that {self.name} tells with Robin."), system(self.card)]
        self.prompter.script = [reply]
        self.seat.chat(MODEL, [*head, *messages], user="robin", **self.ask)
        return self.prompter.prompt

    def say(self, *lines):
        for line in lines:
            reply = f"{self.name} nods, for the {len(self.history)}th time."
            prompt = self.send(*self.history, user(line), reply=reply)
            self.history += [user(line), assistant(reply)]
        return prompt


@pytest.fixture
def tavern(open_seat, prompter):
    def opened(**settings):
        seat = open_seat(preset="character", **settings)
        return seat.memory("robin"), lambda *given, **more: Chat(seat, prompter, *given, **more)

    return opened


def test_a_new_chat_is_a_new_playthrough_though_it_opens_alike(tavern):
    memory, chat = tavern()
    first, second = chat(), chat()
    first.say("Hello.", SECRET, BOND, "Remember that the password is kittiwake.")
    memory.pin("Write in the past tense.")
    prompt = second.say("Hello.", "I look about.", ASKED)
    assert "past tense" in prompt and not any(word in prompt for word in ("third stair", "trust you", "kittiwake"))
    remembered = first.say("I yawn.").partition("</memory>")[0]
    assert BOND in remembered and "kittiwake" in remembered


def test_each_playthrough_has_its_own_relationship(tavern):
    memory, chat = tavern(embedder=ENCODER)
    first, second, third = chat(), chat(), chat()
    first.say("Good evening.", BOND)
    second.say("Good morning.", BOND)
    third.say("Good night.", "I do not trust you at all.")
    eventually(lambda: sorted(texts(memory.relationship())) == ["I do not trust you at all.", BOND, BOND])
    assert BOND in second.send(*second.history, user("Well.")).partition("</memory>")[0]
    assert BOND not in third.say("Well.")
    memory.correct(memory.relationship()[0]["id"], "I trust you with my boat.")
    assert "my boat" in first.say("Well.") and "my boat" not in third.say("So.")


@pytest.mark.parametrize("kept", [1, 6])
def test_a_playthrough_outlasts_an_edit_to_the_card_and_the_front_ends_own_trimming(tavern, kept):
    _, chat = tavern()
    played = chat()
    played.say(SECRET, BOND, "I climb.", "I rest.", "I wait.")
    reply = "The wind drops at last, and for a long while there is only the slow turning of the lamp above you."
    played.send(*played.history, user("I listen."), reply=reply)
    played.name, played.card = "Mirabel", "She has left the sea for good."
    prompt = played.send(*[*played.history, user("I listen."), assistant(reply)][-kept:], user(ASKED))
    assert "third stair" in prompt and BOND in prompt


@pytest.mark.parametrize("greeting", ["You made it ashore.", "Back so soon?"])
def test_shared_playthroughs_stay_with_their_character(tavern, greeting):
    memory, chat = tavern(shared_playthroughs=True)
    chat().say("Hello.", SECRET, BOND)
    edited = chat(card=f"{MIRA} She grew up in Port Enys, and is afraid of the dark.", greeting=greeting)
    assert "third stair" in (prompt := edited.say(ASKED)) and BOND in prompt
    prompt = chat("Old Tom", TOM, greeting).say("Hello.", ASKED)
    assert "third stair" not in prompt and BOND not in prompt
    assert sorted(listed["name"].partition("@")[0] for listed in memory.chats()) == ["Mira", "Mira", "Old Tom"]


def test_a_known_greeting_outweighs_the_names_that_an_edit_brings(tavern):
    _, chat = tavern(shared_playthroughs=True)
    chat().say(SECRET)
    edited = chat(card=f"{MIRA} She misses Enys, dreams of Enys, writes to Enys and will die in Enys.")
    assert "third stair" in edited.say(ASKED)


def test_a_named_agent_keeps_its_memory_across_chats(tavern):
    _, chat = tavern()
    chat(agent="mira").say(SECRET, BOND)
    assert "third stair" in (prompt := chat(agent="mira").say(ASKED)) and BOND in prompt


def test_a_chat_from_before_the_preset_goes_on_with_its_memory(open_seat, tavern, prompter):
    old = Chat(open_seat(), prompter)
    old.say(SECRET, "I climb.", "I rest.", "I wait.")
    memory, chat = tavern()
    assert "third stair" in chat().send(*old.history[-4:], user(ASKED))
    assert len(memory.chats()) == 1


def test_a_reply_written_for_the_user_is_not_stored_as_the_characters(tavern):
    memory, chat = tavern()
    played = chat()
    played.say(SECRET)
    played.send(*played.history, system("Now write what Robin says next."), reply="I draw my cutlass.")
    assert "cutlass" not in json.dumps(memory.export())
    played.say("I draw my cutlass.")
    (scope,) = memory.export()["scopes"]
    assert [message["source"]["speaker"] for message in scope["messages"] if "cutlass" in message["text"]] == ["user"]


def test_a_group_keeps_who_said_what(tavern):
    memory, chat = tavern()
    rambling = "The tide is on the turn and the gulls have gone inland. " * 6
    history = [
        assistant("Mira: You made it ashore."),
        assistant("Old Tom: Who sent you?"),
        user("Evening, both."),
        assistant(f"Mira: {rambling}"),
        assistant(f"Old Tom: {rambling}I will bring the brass sextant to the quay on Friday. {rambling}"),
    ]
    for said in small_talk(60):
        history.append(said if said["role"] == "user" else assistant(f"Mira: {said['content']}"))
    prompt = chat().send(*history, user("Who will bring the brass sextant?"), system("Only Mira speaks next."))
    told = [line for line in prompt.splitlines() if "to the quay" in line]
    assert told and all("Old Tom: " in line for line in told)
    assert memory.chats()[0]["name"].startswith("Mira, Old Tom@")
