"""How the writing of dates, order and today's date changes a small model's answers. The quotes stay the same."""

import argparse
import random
import re
from collections import Counter
from datetime import date, timedelta
from typing import NamedTuple

import lab
from headline import SMALL_WINDOW
from rivals import Model

from support.chats import system, user
from windowseat.evidence import Quote, Today
from windowseat.fitting.quoting import Recalled
from windowseat.statements.split import RECALL_LEAD

TODAY = date(2026, 5, 21)
OTHER_LEAD = "Using that where it helps, answer the user's message:"
HELPER = system("You are a helpful assistant.")
CHANGES = [  # what was said first, what was said later, the question, and the values
    ("I live in {}.", "We have moved to {}.", "Where do I live?", "Porto Lyon Graz Bergen"),
    ("I drive a {}.", "Picked up my new {} today.", "Which car do I drive?", "Skoda Mazda Volvo Fiat"),
    ("I work at {}.", "I have started at {}.", "Where do I work?", "Siemens Nokia Airbus Ikea"),
    ("My dentist is Dr {}.", "My dentist is Dr {}.", "Who is my dentist?", "Okafor Lindqvist Tanaka Moreau"),
    ("The rent is {} a month.", "The rent went up to {}.", "How much is my rent?", "840 915 760 980"),
    ("Choir is on {}.", "Choir is on {} now.", "On which day is choir?", "Monday Tuesday Friday Sunday"),
    ("My locker is number {}.", "They gave me locker {}.", "Which locker is mine?", "37 84 62 49"),
    ("I am learning {}.", "I gave that language up for {}.", "Which language am I learning?", "Greek Dutch Thai Czech"),
]
DAYS = [
    ("I had {} for dinner.", "What did I have for dinner yesterday?", "lasagne curry goulash risotto"),
    ("I had coffee with {}.", "Who did I have coffee with yesterday?", "Marta Idris Yuki Pavel"),
    ("I went to the {}.", "Where did I go yesterday?", "library zoo market cinema"),
    ("I bought a {}.", "What did I buy yesterday?", "lamp kettle scarf hammer"),
]


class Case(NamedTuple):
    said: list  # each the number of days ago, and the words. Oldest first.
    question: str
    right: str
    wrong: list


def changes(rng):
    for old, new, question, values in CHANGES * args.rounds:
        first, later = rng.sample(values.split(), 2)
        said = [(rng.randint(60, 120), old.format(first)), (rng.randint(10, 50), new.format(later))]
        yield Case(said, question, later, [first])


def days(rng):
    """Yesterday's words are the last in one half, and not in the other, so that their place tells nothing."""
    for ago in ((9, 1, 0), (9, 4, 1)) * (args.rounds // 2):
        for words, question, values in DAYS:
            told = dict(zip(ago, rng.sample(values.split(), 3), strict=True))
            said = [(then, words.format(value)) for then, value in told.items()]
            yield Case(said, question, told.pop(1), list(told.values()))


def day(ago):
    return (TODAY - timedelta(ago)).isoformat()


def in_use(said):
    quotes = (Quote(text, text, 0, len(text), "user", text, day(ago), (at, 0)) for at, (ago, text) in enumerate(said))
    return "".join(Recalled(tuple(quotes), Today(f"{TODAY:%A}", day(0), day(1))).lines(with_lead=True))


def oldest_first(block):
    of_days = re.findall(r"On .*\n.*\n", block)
    return block.replace("".join(of_days), "".join(reversed(of_days))).replace("newest day", "oldest day")


def with_latest(said):
    newest = day(said[-1][0])
    return in_use(said).replace(f"On {newest}:", f"On {newest} (latest):")


OF_CHANGES = {
    "as in use": in_use,
    "oldest first": lambda said: oldest_first(in_use(said)),
    "the date on each line": lambda said: re.sub(r"On (\S+):\nuser:", r"[\1] user:", in_use(said)),
    "another line before the message": lambda said: in_use(said).replace(RECALL_LEAD, OTHER_LEAD),
    "the newest date marked as latest": with_latest,
}
OF_DAYS = {
    "as in use": in_use,
    "yesterday not marked": lambda said: in_use(said).replace(" (yesterday)", ""),
    "nor today's date given": lambda said: re.sub(r"Today is .*\n| \(yesterday\)", "", in_use(said)),
}


def outcome(case, answer):
    """Whether it names the right value, and whether a wrong one."""
    patterns = (rf"\b({'|'.join(values)})\b" for values in ([case.right], case.wrong))
    return tuple(bool(re.search(pattern, answer, re.IGNORECASE)) for pattern in patterns)


def compare(title, wordings, cases):
    for name, wording in wordings.items():
        answers = (model.answer([HELPER, user(wording(case.said) + case.question)]) for case in cases)
        count = Counter(map(outcome, cases, answers))
        named = f"{count[True, False]} right, {count[True, True]} both, {count[False, True]} wrong"
        print(f"{title}, {name}: {named}, of {len(cases)}", flush=True)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--size", choices=["135M", "360M", "1.7B"], default="360M", help="of the model that answers")
parser.add_argument("--seed", type=int, default=2, help="of the values and the dates")
parser.add_argument("--rounds", type=int, default=2, help="each of eight changes")
args = parser.parse_args()

with lab.ollama() as server:
    model, rng = Model(server.url, lab.smol(server, args.size), SMALL_WINDOW), random.Random(args.seed)
    compare("A changed value", OF_CHANGES, list(changes(rng)))
    compare("Yesterday", OF_DAYS, list(days(rng)))
