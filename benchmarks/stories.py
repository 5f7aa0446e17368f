"""Long chats with questions about their early turns: generated from a seed, or read from a LoCoMo file.

The sentences and their labels here are model-written.
"""

import json
import random
from dataclasses import dataclass
from itertools import count, takewhile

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
# What is said, a question in its own words, one in other words, one about everybody, and the values.
TOPICS = [
    ("My {} moved to {} last spring.", "Where did my {} move to?", "Which city is home for my {} now?", "Where has everyone moved to?", "Lisbon Osaka Denver Nairobi Quito Perth Tallinn Cork"),
    ("My {} adopted a dog called {}.", "What is my {}'s dog called?", "What name does my {}'s pet go by?", "Which dogs were adopted?", "Biscuit Pepper Mango Ziggy Waffles Rocket Pickle Nugget"),
    ("My {} is learning to play the {}.", "What is my {} learning to play?", "Which instrument has my {} taken up?", "Which instruments are people learning?", "cello banjo oboe trumpet harp ukulele tuba accordion"),
    ("My {} bought a second-hand {} to drive.", "What did my {} buy to drive?", "Which make of car does my {} have?", "Which cars did people buy?", "Volvo Skoda Subaru Fiat Mazda Renault Kia Jeep"),
    ("My {} breaks out in a rash from {}.", "What gives my {} a rash?", "What is my {} allergic to?", "What are people allergic to?", "kiwi sesame celery shrimp mustard almonds lentils peaches"),
    ("My {} once earned a living as a {}.", "How did my {} once earn a living?", "What was my {}'s old job?", "Which jobs did people once have?", "plumber florist pilot butcher tailor locksmith chemist baker"),
    ("My {} hides the spare key inside a {}.", "Where does my {} hide the spare key?", "How could I get in if my {} is out?", "Where are all the spare keys hidden?", "lantern boot birdhouse teapot mailbox bucket drainpipe helmet"),
    ("My {} spends every Sunday on {}.", "What does my {} spend Sundays on?", "What is my {}'s weekend hobby?", "How does everyone spend Sundays?", "archery pottery fencing origami rowing knitting chess surfing"),
]  # fmt: skip
THINGS = (
    "the market;the bus ride;the new film;the rain;the queue at the bank;lunch;the park;the meeting;the match".split(
        ";"
    )
)
MOODS = "slow;noisy;rather pleasant;a bit of a mess;quiet;better than expected;dull;crowded;oddly cheerful".split(";")
DAYS = "this morning;yesterday;on Monday;last night;after work;at the weekend;earlier today".split(";")
REPLIES = "That sounds about right.;I can picture it.;Days like that happen.;Good to know.;What a time.".split(";")


def chatter(rng, sentences=2):
    def one():
        company = f" with my {rng.choice(PEOPLE)}" * (rng.random() < 0.25)
        return f"{rng.choice(THINGS).capitalize()}{company} was {rng.choice(MOODS)} {rng.choice(DAYS)}."

    return " ".join(one() for _ in range(sentences))


def exchange(rng, text):
    reply = f"{rng.choice(REPLIES)} I hope {rng.choice(THINGS)} is not {rng.choice(MOODS)} next time."
    return [{"role": "user", "content": text}, {"role": "assistant", "content": reply}]


def generate(seed, exchanges=800):
    """Every fact has seven like it about other people, and all lie in the first three quarters."""
    rng, facts, questions = random.Random(seed), [], []
    for said, *asked, about_all, values in TOPICS:
        pairs = list(zip(PEOPLE, rng.sample(values.split(), len(PEOPLE)), strict=True))
        facts += (lines := [said.format(*pair) for pair in pairs])
        questions += [Question(asked[at % 2].format(who), [lines[at]], key) for at, (who, key) in enumerate(pairs)]
        questions.append(Question(about_all, lines))
    planted = dict(zip(rng.sample(range(exchanges * 3 // 4), len(facts)), facts, strict=True))
    texts = (f"{chatter(rng, 1)} {planted[at]}" if at in planted else chatter(rng) for at in range(exchanges))
    rng.shuffle(questions)
    return Story([SYSTEM, *(message for text in texts for message in exchange(rng, text))], questions)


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
