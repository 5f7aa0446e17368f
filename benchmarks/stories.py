"""Long chats with questions about their early turns: generated from a seed, or read from a LoCoMo file.

The sentences and their labels here are model-written.
"""

import json
import random
import tomllib
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path

SYSTEM = {"role": "system", "content": "You are an attentive friend. Answer questions in one short sentence."}


@dataclass
class Question:
    text: str
    evidence: list[str]
    key: str = ""  # the words that a right answer holds, if there is one short answer


@dataclass
class Story:
    messages: list[dict]
    questions: list[Question]


PEOPLE = "aunt uncle landlord dentist neighbour cousin boss nephew".split()
TOPICS = tomllib.loads(Path(__file__).with_name("topics.toml").read_text("utf-8"))["topics"]
THINGS = (
    "the market;the bus ride;the new film;the rain;the queue at the bank;lunch;the park;the meeting;the match".split(
        ";"
    )
)
MOODS = "slow;noisy;rather pleasant;a bit of a mess;quiet;better than expected;dull;crowded;oddly cheerful".split(";")
DAYS = "this morning;yesterday;on Monday;last night;after work;at the weekend;earlier today".split(";")
REPLIES = "That sounds about right.;I can picture it.;Days like that happen.;Good to know.;What a time.".split(";")
TIPS = "Open with {}.;Say how {} felt.;Keep {} short.;Give one detail of {}.;End on {}.".split(";")


def chatter(rng, sentences=2):
    def one():
        company = f" with my {rng.choice(PEOPLE)}" * (rng.random() < 0.25)
        return f"{rng.choice(THINGS).capitalize()}{company} was {rng.choice(MOODS)} {rng.choice(DAYS)}."

    return " ".join(one() for _ in range(sentences))


def exchange(rng, text):
    reply = f"{rng.choice(REPLIES)} I hope {rng.choice(THINGS)} is not {rng.choice(MOODS)} next time."
    return [{"role": "user", "content": text}, {"role": "assistant", "content": reply}]


def advice(rng, points):
    """A reply of about 25 tokens a point, which touches on the same people and things, and tells nothing."""
    topics = rng.choices(TOPICS, k=points)
    asides = (rng.choice(topic["asides"]).format(rng.choice(PEOPLE)).rstrip(".") for topic in topics)
    return "\n".join(
        f'{n}. {rng.choice(TIPS).format(rng.choice(THINGS))} You might note: "{aside}".'
        for n, aside in enumerate(asides, 1)
    )


def generate(seed, exchanges=800, points=0, topics=TOPICS, told_within=None):
    """Each fact has seven like it about other people, and drowns in talk that only touches on the same things.

    The facts are in the first `told_within` exchanges, or three quarters. With `points`, each reply is a list of so many.
    """
    rng, facts, questions = random.Random(seed), [], []
    for topic in topics:
        pairs = list(zip(PEOPLE, rng.sample(topic["values"].split(), len(PEOPLE)), strict=True))
        facts += (lines := [topic["fact"].format(*pair) for pair in pairs])
        for at, (who, key) in enumerate(pairs):
            questions.append(Question(topic["questions"][at % 2].format(who), [lines[at]], key))
        questions.append(Question(topic["about_all"], lines))
    for at, who in enumerate(PEOPLE):
        questions.append(Question(f"What do you know about my {who}?", facts[at :: len(PEOPLE)]))
    planted = dict(zip(rng.sample(range(told_within or exchanges * 3 // 4), len(facts)), facts, strict=True))

    def say(at):
        aside = rng.choice(rng.choice(TOPICS)["asides"]).format(rng.choice(PEOPLE))
        return f"{chatter(rng, 1)} {planted.get(at, aside)} {chatter(rng, 1)}"

    rng.shuffle(questions)
    messages = [message for at in range(exchanges) for message in exchange(rng, say(at))]
    for asked, reply in zip(messages[::2], messages[1::2], strict=True) if points else ():
        asked["content"] += " Help me turn that into a diary entry."
        reply["content"] = advice(rng, points)
    return Story([SYSTEM, *messages], questions)


def read_locomo(path):
    """`locomo10.json` of Maharana et al. (2024), without its unanswerable questions."""
    for sample in json.loads(path.read_bytes()):
        chat, messages, texts = sample["conversation"], [SYSTEM], {}
        sessions = takewhile(bool, (chat.get(f"session_{number}") for number in count(1)))
        for turn in (turn for session in sessions for turn in session):
            role = "user" if turn["speaker"] == chat["session_1"][0]["speaker"] else "assistant"
            texts[turn["dia_id"]], line = turn["text"], f"{turn['speaker']}: {turn['text']}"
            if messages[-1]["role"] == role:
                line = f"{messages.pop()['content']}\n{line}"
            messages.append({"role": role, "content": line})
        messages += [{"role": "assistant", "content": "OK."}] * (messages[-1]["role"] == "user")
        labelled = (
            qa for qa in sample["qa"] if qa["category"] != 5 and qa["evidence"] and {*qa["evidence"]} <= {*texts}
        )
        yield Story(
            messages, [Question(qa["question"], [texts[id] for id in qa["evidence"]], _key(qa)) for qa in labelled]
        )


def _key(qa):
    answer = str(qa.get("answer", ""))
    return answer if len(answer.split()) <= 2 else ""
