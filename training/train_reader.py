"""Trains both readers on `train/`, and writes the package's weights.

A later model is trained on what the earlier ones say of lines that they have not seen, as they will in use.
"""

import random
from collections import Counter, defaultdict
from dataclasses import replace
from importlib.resources import files

import data
import labels
import numpy as np
import relations
from encoding import default_encoder
from models import FOLDS, Bag, layers_of, linear, network, packed

from windowseat.language import terms
from windowseat.statements import Labels, Reader, Span, Statement, features
from windowseat.statements.context import features_in_context, logits_of
from windowseat.statements.frames import frame_of, framed
from windowseat.statements.jobs import job_score
from windowseat.statements.networks import Network, Weights
from windowseat.statements.reader import PROBE, labels_from
from windowseat.statements.statement import TOPICS, context_in

VECTOR_SCALE, OPINION_SCALE = 5.0, 0.2  # so that a penalty on the weights treats all inputs alike
SHIFTS = (0, 0.3, 0.6, 0.9)
NEVER_SHIFTED = ("fact", "life", "forget", "private", "retracts", "supposed", "keep")
JOINED = 0.2  # the share of messages that also come after another line
AFTER_A_TRAP = 0.3  # the share of unrelated earlier messages that are not the user's own words
NEEDS_CONTEXT = {"supposed", "story", "dependent", "job", "intro", "retracts", "remember", "forget", "private"}
SINGLE = 0.4  # the weight of a line without a chat, for the model that reads the context


class Corpus:
    """All the training lines in one list, with the chats that they stand in."""

    def __init__(self):
        self.singles = [*data.lines("train"), *data.scoped("train")]
        self.chats, self.lives = data.chats("train"), data.lives("train")
        questions = data.questions("train")
        self.all_chats = [*self.chats, *questions, *(chat for life in self.lives for chat in life.chats)]
        self.systems = {chat.system.text: chat.system for chat in self.all_chats if chat.system}
        unknown = {line: labels.complete(line, is_of_chat=False) for line in self.singles}
        unknown |= {line: labels.complete(line, is_of_chat=True) for chat in self.chats for line in chat.lines}
        unknown |= {line: labels.complete(line, is_of_chat=False) for life in self.lives for line in life.lines}
        asking = [line for chat in questions for line in chat.lines]
        unknown |= {line: labels.complete(line, is_of_chat=False) | labels.OF_A_QUESTION for line in asking}
        unknown |= {line: set(labels.NAMES) - {"job"} for line in self.systems.values()}
        self.lines = list(unknown)
        self.rows = {line: row for row, line in enumerate(self.lines)}
        self.wanted, self.known = labels.targets(self.lines), labels.mask(unknown.values())
        self.known_alone = self.known & labels.mask(
            labels.BY_CONTEXT if labels.needs_context(line) else () for line in self.lines
        )
        chat_numbers = {line: number for number, chat in enumerate(self.all_chats) for line in chat.lines}
        self.folds = np.array([chat_numbers.get(line, row) for line, row in self.rows.items()]) % FOLDS


def best_shifts(logits, wanted, known):
    """A rare label is seldom given even odds. Each is raised as far as its F1 gains, if a mistake is cheap."""
    shifts = np.zeros(wanted.shape[1], np.float32)
    for at, label in enumerate(Labels._fields):
        scores, truth = logits[known[:, at], at], wanted[known[:, at], at]
        f1 = {s: ((scores + s > 0) & truth).sum() / ((scores + s > 0).sum() + truth.sum()) for s in SHIFTS}
        shifts[at] = 0 if label in NEVER_SHIFTED else max(f1, key=f1.__getitem__)
    return shifts


def train_labels(corpus, inputs, scales):
    """Gives the network, and for each line the logits of one that has not seen it."""

    def trained(rows, **more):
        return network(inputs[rows], corpus.wanted[rows], corpus.known_alone[rows], scales, 256, epochs=18, **more)

    logits = np.zeros(corpus.wanted.shape, np.float32)
    for held in (corpus.folds == fold for fold in range(FOLDS)):
        logits[held] = trained(~held, members=1).logits(inputs[held])
    model, shifts = trained(slice(None)), best_shifts(logits, corpus.wanted, corpus.known_alone)
    model.layers[-1][-1] += shifts
    return model, logits + shifts


def as_statements(lines, logits, vectors):
    return {
        line: Statement(
            line.text,
            line.span or Span(0, len(line.text)),
            terms(line.text),
            *found,
            vectors.get(line.text),
        )
        for line, found in zip(lines, labels_from(logits), strict=True)
    }


def users_messages(corpus, read):
    """Each as its lines, its statements, its context, and how likely its request is a program's job.

    The label `job` stands in for the model of system prompts, which has seen these, and would never err on them.
    """
    for chat in corpus.all_chats:
        said = [[read[line] for line in message] for message in chat.messages]
        roles = ["user" if message[0].by_user else "assistant" for message in chat.messages]
        job = job_score(read[corpus.systems[chat.system.text]].labels.job if chat.system else 0, chat.has_schema)
        for at, message in enumerate(chat.messages):
            if message[0].by_user:
                yield message, said[at], context_in(said, roles, at), job
    for line in corpus.singles:
        if line.by_user:
            yield [line], [read[line]], lambda _: (), 0


def joined_messages(corpus, read):
    """People say several things at once. A message that tells of their life changes nothing of what follows it."""
    rng, by_language = random.Random(0), defaultdict(list)
    for line in (line for line in corpus.singles if line.by_user and not line.labels & NEEDS_CONTEXT):
        by_language[line.language, bool(line.topics)].append(line)
    for message, said, context, job in users_messages(corpus, read):
        if rng.random() < JOINED and job < 0.5 and not message[0].labels & NEEDS_CONTEXT - {"intro"}:
            language, is_single = message[0].language, message[0].span is None
            first = [rng.choice(by_language[language, is_fact]) for is_fact in (False, True)[not is_single :]]
            yield [*first, *message], [*map(read.get, first), *said], context, job


def unrelated_messages(corpus, read):
    """People change the subject. A joke or a finished translation changes nothing of a later message."""
    rng = random.Random(0)
    said = [message for chat in corpus.all_chats for message in chat.messages]
    plain = [[line] for line in corpus.singles if line.by_user and not line.labels & NEEDS_CONTEXT]
    finished = [message for message in said if message[0].by_user and _hands_over_a_text(message)]
    finished += ([line] for line in corpus.singles if line.has("supposed") and not line.has("story"))
    replies = [
        message for message in said if not message[0].by_user and message[-1].labels <= {"-", "chatter", "accept"}
    ]
    for (line,) in plain:
        earlier = {
            place: rng.choice(finished if rng.random() < AFTER_A_TRAP else plain) for place in ("opening", "previous")
        }
        around = {
            place: list(map(read.get, lines)) for place, lines in (earlier | {"before": rng.choice(replies)}).items()
        }
        yield [line], [read[line]], lambda place, around=around: around.get(place, ()), 0


def _hands_over_a_text(message):
    found = set().union(*(line.labels for line in message))
    return {"intro", "supposed"} <= found and not found & {"story", "job"}


def train_context(corpus, read):
    """Gives the network, and the user's statements as it revises them."""
    messages = [*joined_messages(corpus, read), *unrelated_messages(corpus, read), *users_messages(corpus, read)]
    lines = [line for message, *_ in messages for line in message]
    inputs = features_in_context([(said, context, job) for _, said, context, job in messages])
    rows, singles = [corpus.rows[line] for line in lines], set(corpus.singles)
    offsets, weights = logits_of([read[line] for line in lines]), [SINGLE if line in singles else 1 for line in lines]
    model = network(inputs, corpus.wanted[rows], corpus.known[rows], 2, 192, 20, offsets, weights, decay=0.15)
    revised = labels_from(offsets + model.logits(inputs))
    return model, {
        line: replace(read[line], labels=found, topics=topics)
        for line, (found, topics) in zip(lines, revised, strict=True)
    }


def with_frames(corpus, read):
    return {
        line: framed(said[at], frame_of(at, said, context))
        for message, said, context, _ in users_messages(corpus, read)
        for at, line in enumerate(message)
    }


def worth_examples(corpus, read):
    """A single line borrows the surroundings of some user's message."""
    around, rng = [], random.Random(0)
    for chat in corpus.chats:
        said = [[], *([read[line] for line in message] for message in chat.messages), []]
        for at, message in enumerate(chat.messages, 1):
            around += [(said[at - 1], said[at + 1])] * message[0].by_user
            rows = features.surroundings(said[at], message[0].by_user, said[at - 1], said[at + 1])
            yield from zip(rows, (line.has("keep") for line in message), strict=True)
    others = [*corpus.singles, *(line for life in corpus.lives for line in life.lines if line.by_user)]
    for line in others[::3]:
        if corpus.known[corpus.rows[line], labels.NAMES.index("keep")]:
            (before, reply), own = rng.choice(around), read[line]
            yield features.surroundings([own], line.by_user, before, reply)[0], line.has("keep")


def frequent(lines, share, least):
    """The terms that so many of one language's lines have."""
    by_language = defaultdict(list)
    for line in lines:
        by_language[line.language].append(terms(line.text))
    for found in by_language.values():
        counts = Counter(term for some in found for term in some)
        yield from (term for term, count in counts.items() if count >= max(least, share * len(found)))


def word_lists(lines):
    facts = [line for line in lines if line.topics]
    frames = set(frequent([line for line in facts if not line.has("third")], 0.012, 5))
    for topic in set(TOPICS) - {"other", "family"}:
        frames.update(frequent([line for line in facts if topic in line.topics], 0.2, 3))
    requests = [line for line in lines if line.has("remember") or line.has("forget")]
    asking = {*frequent(requests, 0.04, 3), *frequent([line for line in requests if line.has("dependent")], 0, 1)}
    words = Counter(word for line in lines for word in set(features.TOKEN.findall(line.text)) if not word[0].isupper())
    common = {word for word, count in words.items() if count > 1 and word.isalpha()}
    told = set(frequent([line for line in facts if not (line.has("remember") or line.has("forget"))], 0, 3))
    labels = {"update", "note", "edit", "ps", "fyi", "question", "reminder", "todo", "user", "me"}  # as in "Update: …"
    return {
        "frame_terms": frames - set(filter(str.isdigit, frames)),
        "request_terms": asking - told | set(frequent(requests, 0.1, 3)),
        "common_words": common | labels,
    }


def person_terms(lines):
    """Those that facts about others have, and facts about the speaker seldom."""
    of_others, of_anyone = Counter(), Counter()
    for line in (line for line in lines if line.topics):
        of_anyone.update(set(terms(line.text)))
        of_others.update(set(terms(line.text)) if line.has("third") or "family" in line.topics else ())
    return {term for term, count in of_others.items() if count >= max(2, 0.7 * of_anyone[term])}


def train(embed):
    corpus = Corpus()
    lines, texts = corpus.lines, [line.text for line in corpus.lines]
    lists = word_lists([line for line in lines if line.span is None]) | {"person_terms": person_terms(lines)}
    written = relations.examples(data.pairs("train"), corpus.chats, corpus.singles, lists)
    unlabelled = sorted({text for pair in written for text in (pair.old, pair.new)}.difference(texts))
    vectors = embed([PROBE, *texts, *unlabelled])

    bag = Bag(map(features.tokens_of, texts))
    arrays, opinions = bag.train("labels", corpus.wanted, corpus.known_alone, corpus.folds, 10)
    arrays |= {name: packed(sorted(words)) for name, words in lists.items()} | {"probe": vectors[PROBE]}
    light = np.hstack([opinions, [features.form(line.text, line.by_user) for line in lines]])
    light_scales = [OPINION_SCALE] * opinions.shape[1] + [1] * (light.shape[1] - opinions.shape[1])
    full = np.hstack([light, [vectors[text] for text in texts]])
    full_scales = light_scales + [VECTOR_SCALE] * len(vectors[PROBE])

    readers = {"full": (full, full_scales, vectors), "light": (light, light_scales, {})}
    read = {}
    for name, (inputs, scales, seen) in readers.items():
        model, logits = train_labels(corpus, inputs, np.array(scales))
        read[name] = as_statements(lines, logits, seen)
        context, revised = train_context(corpus, read[name])
        rows, keeps = zip(*worth_examples(corpus, read[name] | revised), strict=True)
        worth = Network([linear(np.array(rows, float), keeps, 0.5)[:, None]])
        for head, layers in (("labels", model), ("context", context), ("worth", worth)):
            arrays |= layers_of(f"{name}.{head}", layers)

    framings = {name: with_frames(corpus, read[name]) for name in readers}
    pairs = [*written, *relations.in_lives(corpus.lives, framings["full"])]
    pair_arrays, pair_opinions = relations.train_grams(pairs)
    arrays |= pair_arrays
    for name, (*_, seen) in readers.items():
        reader = Reader(lambda _, seen=seen: seen, Weights.of(arrays))
        statements = {text: reader.read_one(text) for text in unlabelled} | {s.text: s for s in read[name].values()}
        relation = relations.train_network(pairs, pair_opinions, statements | framings[name], lists)
        arrays |= layers_of(f"{name}.relation", relation)
    return arrays


if __name__ == "__main__":
    np.savez_compressed(str(files("windowseat.statements") / "weights.npz"), **train(default_encoder()))
