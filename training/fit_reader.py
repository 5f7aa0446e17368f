"""Fits both readers to `train/`, and writes the package's weights.

A later model is fitted to what the earlier ones say of lines that they have not seen, as they will in use.
"""

import random
import sys
import warnings
from collections import Counter, defaultdict
from importlib.resources import files

import data
import numpy as np
import relations
from models import FOLDS, MEMBERS, Bag, layers_of, linear, network, packed
from sklearn.exceptions import ConvergenceWarning

from windowseat import encoder
from windowseat.language import terms
from windowseat.settings import Settings
from windowseat.statements import Labels, Reader, Span, Statement, features
from windowseat.statements.networks import Network, Weights, sigmoid
from windowseat.statements.reader import PROBE
from windowseat.statements.statement import TOPICS

COUNT = len(Labels._fields)
KEEP = Labels._fields.index("keep")
VECTOR_SCALE, OPINION_SCALE = 6.0, 0.25  # so that a penalty on the weights treats all inputs alike
SHIFTS = (0, 0.3, 0.6, 0.9)


def targets(lines):
    return np.array([[*map(line.has, Labels._fields), *(topic in line.topics for topic in TOPICS)] for line in lines])


def implies_worth(line):
    """Only chats are labelled with what to keep. Single lines for which it goes without saying get the label."""
    is_plot = line.has("story") and line.has("event")
    if (
        is_plot
        or any(map(line.has, ("rule", "decision", "todo", "remember")))
        or line.topics & {"allergy", "name", "diet"}
    ):
        line.labels |= set() if line.has("leans") else {"keep"}
    return line.has("keep") or not (
        line.topics or line.labels & {"reversal", "done", "event", "proposal"} or line.labels <= {"-", "not", "when"}
    )


def label_network(inputs, wanted, has_worth, scales, penalty, members=MEMBERS):
    """What to keep is a linear model of its own, since not every line says it."""
    fitted = network(inputs, np.delete(wanted, KEEP, 1), scales, 128, penalty, 30, members)
    hidden = np.maximum(inputs @ fitted.layers[0][:-1] + fitted.layers[0][-1], 0)
    direct = linear((inputs * scales)[has_worth], wanted[has_worth, KEEP], 0.05)
    direct[:-1] *= scales
    # A linear model passes through a rectifier as two units, one for each sign.
    first = np.column_stack([fitted.layers[0], direct, -direct])
    second = np.insert(np.insert(fitted.layers[1], KEEP, 0, 1), [hidden.shape[1]] * 2, 0, 0)
    second[-3:-1, KEEP] = 1, -1
    return Network([first, second])


def best_shifts(logits, wanted):
    """A rare label is seldom given even odds. Each is raised as far as its F1 gains, if a mistake is cheap."""
    shifts = np.zeros(wanted.shape[1], np.float32)
    for at, label in enumerate(Labels._fields):
        f1 = {
            s: ((found := logits[:, at] + s > 0) & wanted[:, at]).sum() / (found.sum() + wanted[:, at].sum())
            for s in SHIFTS
        }
        shifts[at] = 0 if label in ("fact", "forget", "supposed", "keep") else max(f1, key=f1.__getitem__)
    return shifts


def as_statements(lines, logits, vectors):
    scores = sigmoid(logits)
    return {
        id(line): Statement(
            line.text,
            Span(0, len(line.text)),
            frozenset(terms(line.text)),
            Labels(*row[:COUNT].tolist()),
            row[COUNT:] / row[COUNT:].sum(),
            vectors.get(line.text),
        )
        for line, row in zip(lines, scores, strict=True)
    }


def worth_examples(chats, singles, read):
    """A single line borrows the surroundings of some user's message."""
    around, rng = [], random.Random(0)
    for chat in chats:
        said = [[], *([read[id(line)] for line in message] for message in chat.messages), []]
        for at, message in enumerate(chat.messages, 1):
            around += [(said[at - 1], said[at + 1])] * message[0].by_user
            for line in message:
                yield features.surroundings(read[id(line)], line.by_user, *said[at - 1 : at + 2]), line.has("keep")
    for line in filter(implies_worth, singles[::3]):
        (before, reply), own = rng.choice(around), read[id(line)]
        yield features.surroundings(own, line.by_user, before, [own], reply), line.has("keep")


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
    asking = {*frequent(requests, 0.04, 3), *frequent([line for line in requests if line.has("leans")], 0, 1)}
    words = Counter(word for line in lines for word in set(features.TOKEN.findall(line.text)) if not word[0].isupper())
    common = {word for word, count in words.items() if count > 1 and word.isalpha()}
    told = set(frequent([line for line in facts if not (line.has("remember") or line.has("forget"))], 0, 3))
    looking_back = [line for line in lines if line.has("lookback")]
    theirs, anyones = (Counter(term for line in some for term in terms(line.text)) for some in (looking_back, lines))
    pointing = {term for term, count in theirs.items() if count > max(1, anyones[term] / 8)} | {
        *frequent(looking_back, 0.05, 3)
    }
    labels = {"update", "note", "edit", "ps", "fyi", "question", "reminder", "todo", "user", "me"}  # as in "Update: …"
    return {
        "frame_terms": frames - set(filter(str.isdigit, frames)),
        "request_terms": asking - told | set(frequent(requests, 0.1, 3)),
        "lookback_terms": pointing,
        "common_words": common | labels,
    }


def fit(embed):
    chats, singles = data.chats("train"), data.lines("train")
    lines = [*singles, *(line for chat in chats for line in chat.lines)]
    has_worth = np.array([at >= len(singles) or implies_worth(line) for at, line in enumerate(lines)])
    folds = np.array([*range(len(singles)), *(n for n, chat in enumerate(chats) for _ in chat.lines)]) % FOLDS
    lists, wanted = word_lists(lines), targets(lines)
    pairs = relations.examples(data.pairs("train"), chats, singles, lists["frame_terms"])
    texts = [line.text for line in lines]
    unlabelled = sorted({text for pair in pairs for text in (pair.old, pair.new)}.difference(texts))
    vectors = embed([PROBE, *texts, *unlabelled])

    known = np.ones_like(wanted)  # not every line has a known worth, and only facts have a topic
    known[:, KEEP], known[:, COUNT:] = has_worth, wanted[:, :1]
    arrays, opinions = Bag(map(features.tokens_of, texts)).fit("labels", wanted, known, folds, 10)
    pair_arrays, pair_opinions = relations.fit_grams(pairs)
    arrays |= pair_arrays | {name: packed(sorted(words)) for name, words in lists.items()} | {"probe": vectors[PROBE]}

    light = np.hstack([opinions, [features.form(line.text, line.by_user) for line in lines]])
    light_scales = [OPINION_SCALE] * wanted.shape[1] + [1] * (light.shape[1] - wanted.shape[1])
    full = np.hstack([light, [vectors[text] for text in texts]])
    full_scales = light_scales + [VECTOR_SCALE] * len(vectors[PROBE])
    readers = {"light": (light, np.array(light_scales), 0.02, {}), "full": (full, np.array(full_scales), 0.15, vectors)}
    for name, (inputs, scales, penalty, seen) in readers.items():
        logits = np.zeros(wanted.shape, np.float32)
        for held in (folds == fold for fold in range(FOLDS)):
            fitted = label_network(inputs[~held], wanted[~held], has_worth[~held], scales, penalty, members=1)
            logits[held] = fitted.logits(inputs[held])
        labels, shifts = label_network(inputs, wanted, has_worth, scales, penalty), best_shifts(logits, wanted)
        labels.layers[-1][-1] += shifts
        arrays |= layers_of(f"{name}.labels", labels)
        statements = as_statements(lines, logits + shifts, seen)

        signs, keeps = zip(*worth_examples(chats, singles, statements), strict=True)
        arrays |= layers_of(f"{name}.worth", Network([linear(np.array(signs, float), keeps, 0.5)[:, None]]))

        reader = Reader(lambda _, seen=seen: seen, Weights.of(arrays))
        read = {text: reader.read_one(text) for text in unlabelled} | {s.text: s for s in statements.values()}
        relation = relations.fit_network(pairs, pair_opinions, read, lists["frame_terms"], 0.2 if seen else 0.05)
        arrays |= layers_of(f"{name}.relation", relation)
    return arrays


def embedding_with(name):
    model = encoder.load(name, print)
    return lambda texts: dict(zip(distinct := list(dict.fromkeys(texts)), model(distinct), strict=True))


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)  # the networks are stopped early on purpose
    name = sys.argv[1] if sys.argv[1:] else Settings.model_fields["embedder"].default
    np.savez_compressed(str(files("windowseat.statements") / "weights.npz"), **fit(embedding_with(name)))
