"""Fits both readers to `train/`, and writes the package's weights.

A later model is fitted to what the earlier ones say of lines that they have not seen, as they will in use.
"""

import random
import sys
import warnings
from collections import Counter, defaultdict
from importlib.resources import files
from itertools import pairwise

import data
import numpy as np
from scipy.sparse import csr_array
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

from windowseat import encoder
from windowseat.language import terms
from windowseat.settings import Settings
from windowseat.statements import Labels, Reader, Span, Statement, features
from windowseat.statements.networks import Network, Weights, sigmoid
from windowseat.statements.reader import PROBE
from windowseat.statements.statement import ONE_VALUE, TOPICS

FOLDS, COUNT = 4, len(Labels._fields)
KEEP = Labels._fields.index("keep")
VECTOR_SCALE, OPINION_SCALE, CUE_SCALE, WHOLE_WORD = (
    6.0,
    0.25,
    2.0,
    2.0,
)  # so that a penalty on the weights treats all inputs alike
SHIFTS = (0, 0.3, 0.6, 0.9)
NAMES = ("Arden", "Belmar", "Corvo", "Dunley", "Ostra", "Tarvin")
MEMBERS = 2  # networks that are averaged into one


def targets(lines):
    return np.array([[*map(line.has, Labels._fields), *(topic in line.topics for topic in TOPICS)] for line in lines])


def implies_worth(line):
    """Only chats are labelled with what to keep. Single lines for which it goes without saying get the label."""
    if any(map(line.has, ("rule", "decision", "todo", "remember"))) or line.topics & {"allergy", "name", "diet"}:
        line.labels |= set() if line.has("leans") else {"keep"}
    return line.has("keep") or not (line.topics or line.has("reversal") or line.has("done") or line.labels == {"-"})


class Bags:
    """Texts as rows over the grams that at least two of the given ones have."""

    def __init__(self, texts):
        self.grams = sorted(gram for gram, count in Counter(g for t in texts for g in self._of(t)).items() if count > 1)
        self._columns = {gram: at for at, gram in enumerate(self.grams)}
        self.emphasis = np.array([WHOLE_WORD if " " in g or g[0] + g[-1] == "<>" else 1 for g in self.grams], "f")

    @staticmethod
    def _of(text):
        return {gram for token in features.tokens_of(text) for gram in features.grams_of(token)}

    def __call__(self, texts):
        rows = [sorted(self._columns[gram] for gram in self._of(text) if gram in self._columns) for text in texts]
        values = [self.emphasis[at] / len(row) ** 0.5 for row in rows for at in row]
        starts = np.cumsum([0, *map(len, rows)], dtype=np.int32)
        return csr_array((values, np.concatenate(rows).astype(np.int32), starts), (len(texts), len(self.grams)))


def linear(inputs, wanted, strength, **more):
    model = LogisticRegression(C=strength, max_iter=2000, **more).fit(inputs, wanted)
    return np.append(model.coef_[0], model.intercept_).astype(np.float32)


def gram_weights(bag, wanted, has_worth, rows):
    """Not every line has a known worth, and only facts have a topic."""
    columns = []
    for label in range(wanted.shape[1]):
        known = rows & (has_worth if label == KEEP else wanted[:, 0] if label >= COUNT else True)
        columns.append(linear(bag[known], wanted[known, label], 10, solver="liblinear", dual=True, random_state=0))
    return np.column_stack(columns)


def pair_grams(bags, pairs):
    """How much the older and the newer text's own wording speak for a replacement, as "too" speaks against one."""
    replaces, folds = np.array([pair[1] == "replaces" for pair in pairs]), np.arange(len(pairs)) // 25 % FOLDS
    weights, opinions = [], np.zeros((len(pairs), 2))
    for side in (0, 1):
        bag = bags([pair[2 + side] for pair in pairs])
        for fold in (*range(FOLDS), None):
            fitted = linear(
                bag[folds != fold], replaces[folds != fold], 2, solver="liblinear", dual=True, random_state=0
            )
            opinions[folds == fold, side] = bag[folds == fold] @ fitted[:-1] + fitted[-1]
        weights.append(fitted)
    return np.column_stack(weights), opinions


def relation_network(reader, examples, opinions):
    """The pairs that were written come first, with the opinions of models that have not seen them. They count twice."""
    signs = np.array([reader.contrast(old, new) for old, new, _ in examples])
    signs[: len(opinions), :2] = opinions
    kinds = np.array([[relation == "same", relation == "replaces"] for *_, relation in examples])
    rows, is_full = [*range(len(examples)), *range(len(opinions))], examples[0][0].vector is not None
    scales = np.array([1, 1, *[2] * (signs.shape[1] - 2)])
    return network(signs[rows], kinds[rows], scales, 48, *((0.2, 20) if is_full else (0.02, 30)))


def network(inputs, wanted, scales, hidden, penalty, epochs, members=MEMBERS):
    """Several small networks side by side, as one that gives the mean of their logits."""
    firsts, seconds, centre = [], [], inputs.mean(axis=0)
    for seed in range(members):
        settings = {"alpha": penalty, "max_iter": epochs, "batch_size": 128, "learning_rate_init": 0.002}
        model = MLPClassifier([hidden], random_state=seed, **settings).fit(
            ((inputs - centre) * scales).astype("f"), wanted
        )
        first = model.coefs_[0] * np.reshape(scales, (-1, 1))
        firsts.append(np.vstack([first, model.intercepts_[0] - centre @ first]))
        seconds.append(np.vstack([model.coefs_[1], model.intercepts_[1]]) / members)
    second = np.vstack([*(layer[:-1] for layer in seconds), sum(layer[-1] for layer in seconds)])
    return Network([np.hstack(firsts).astype("f"), second.astype("f")])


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
            vectors and vectors[line.text],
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
        yield features.surroundings(own, True, before, [own], reply), line.has("keep")


def minimal_pairs(lines):
    """A line, and the same line with another number or name."""
    rng = random.Random(0)
    for line in lines:
        is_one, is_many = _gives_one_value(line), line.topics and line.topics <= {"taste", "habit", "family"}
        if is_one or is_many or (line.has("remember") and not line.has("leans")):
            other = features.DIGITS.sub(lambda digits: str(int(digits[0]) + rng.randrange(1, 40)), line.text) * (
                not is_many
            )
            other = features.NAME.sub(rng.choice(NAMES), line.text, 1) if other in ("", line.text) else other
            if other != line.text and (is_one or is_many or features.DIGITS.search(other)):
                yield line.language, "both" if is_many else "replaces", line.text, other


def relation_examples(pairs, chats, lines, read, reader):
    """Beside the written pairs: a chat's retraction with each note before it, and lines paired by their topics."""
    for _, relation, old, new in pairs:
        yield reader.read_one(old), reader.read_one(new), relation
    for chat in chats:
        for at, line in enumerate(chat.lines):
            ended = {label.removeprefix("ends") for label in line.labels if label.startswith("ends")}
            for old in (old for old in chat.lines[:at] if old.has("keep") and (ended or line.has("keep"))):
                if ended or not at % 4:
                    yield read[id(old)], read[id(line)], "replaces" if ended & old.labels else "both"
    standing = [line for line in lines if any(map(line.has, ("fact", "rule", "todo", "decision", "remember")))]
    by_language, rng = defaultdict(list), random.Random(0)
    for line in lines:
        by_language[
            line.language, "change" if line.has("reversal") or line.has("done") else "fact" * line.has("fact")
        ].append(line)
    for old in rng.sample(standing, 3000):
        new = rng.choice(by_language[old.language, rng.choice(["fact", "fact", "change"])])
        shares = (read[id(old)].terms & read[id(new)].terms) - reader.weights.frame_terms
        if not (shares or old.topics & new.topics & {*ONE_VALUE, "tool"}):
            yield read[id(old)], read[id(new)], "both"
    numbered = [line for line in standing if features.DIGITS.search(line.text)]
    for old, new in pairwise(numbered):
        if not old.topics & new.topics and len(read[id(old)].terms & read[id(new)].terms) < 2:
            yield read[id(old)], read[id(new)], "both"
    for old in (line for line in standing if _gives_one_value(line)):
        rivals = [new for new in by_language[old.language, "fact"] if new.topics == old.topics and new is not old]
        for new in rng.sample(rivals, min(len(rivals), 2)):
            if _gives_one_value(new) or new.has("third"):
                yield read[id(old)], read[id(new)], "both" if new.has("third") else "replaces"


def _gives_one_value(line):
    is_plain = not (line.has("third") or line.has("denies")) and len(line.topics) == 1
    return is_plain and line.topics <= set(ONE_VALUE) - {"job", "origin", "name", "partner"}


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


def packed(strings):
    return np.frombuffer("\n".join(strings).encode(), np.uint8)


def fit(embed):
    chats, singles = data.chats("train"), data.lines("train")
    pairs = [*data.pairs("train"), *minimal_pairs(singles)]
    lines = [*singles, *(line for chat in chats for line in chat.lines)]
    texts = [line.text for line in lines]
    vectors = embed([PROBE, *texts, *(text for pair in pairs for text in pair[2:])])
    has_worth, wanted = (
        np.array([at >= len(singles) or implies_worth(line) for at, line in enumerate(lines)]),
        targets(lines),
    )
    folds = np.array([*range(len(singles)), *(n for n, chat in enumerate(chats) for _ in chat.lines)]) % FOLDS

    bags = Bags(texts)
    bag = bags(texts)
    opinions = np.zeros(wanted.shape, np.float32)
    for fold in range(FOLDS):
        weights = gram_weights(bag, wanted, has_worth, folds != fold)
        opinions[folds == fold] = bag[folds == fold] @ weights[:-1] + weights[-1]
    weights = gram_weights(bag, wanted, has_worth, folds >= 0)
    pair_weights, pair_opinions = pair_grams(bags, pairs)
    weights = np.hstack([weights, pair_weights])
    weights[:-1] *= bags.emphasis[:, None]
    scale = np.abs(weights).max(axis=0) / 127
    arrays = {
        "grams": packed(bags.grams),
        "gram_weights": np.rint(weights / scale).astype(np.int8),
        "gram_scale": scale,
    }
    arrays |= {name: packed(sorted(words)) for name, words in word_lists(lines).items()} | {"probe": vectors[PROBE]}

    form, cues = [features.form(line.text, line.by_user) for line in lines], list(map(features.cues, texts))
    light = np.hstack([opinions, form, cues])
    light_scales = [OPINION_SCALE] * wanted.shape[1] + [1] * len(form[0]) + [CUE_SCALE] * len(cues[0])
    full = np.hstack([light, [vectors[text] for text in texts]])
    full_scales = light_scales + [VECTOR_SCALE] * len(vectors[PROBE])
    readers = {
        "light": (light, np.array(light_scales), 0.02, None),
        "full": (full, np.array(full_scales), 0.15, vectors),
    }
    for name, (inputs, scales, penalty, seen) in readers.items():

        def store(head, fitted, name=name):
            arrays.update({f"{name}.{head}.{depth}": layer.astype("f2") for depth, layer in enumerate(fitted.layers)})

        logits = np.zeros(wanted.shape, np.float32)
        for held in (folds == fold for fold in range(FOLDS)):
            logits[held] = label_network(inputs[~held], wanted[~held], has_worth[~held], scales, penalty, 1).logits(
                inputs[held]
            )
        labels, shifts = label_network(inputs, wanted, has_worth, scales, penalty), best_shifts(logits, wanted)
        labels.layers[-1][-1] += shifts
        store("labels", labels)
        read = as_statements(lines, logits + shifts, seen)

        signs, keeps = zip(*worth_examples(chats, singles, read), strict=True)
        store("worth", Network([linear(np.array(signs, float), keeps, 0.5)[:, None]]))

        reader = Reader(lambda _, seen=seen: seen or {}, Weights.of(arrays))
        examples = list(relation_examples(pairs, chats, singles, read, reader))
        store("relation", relation_network(reader, examples, pair_opinions))
    return arrays


def embedding_with(name):
    model = encoder.load(name, print)
    return lambda texts: dict(zip(distinct := list(dict.fromkeys(texts)), model(distinct), strict=True))


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)  # the networks are stopped early on purpose
    name = sys.argv[1] if sys.argv[1:] else Settings.model_fields["embedder"].default
    np.savez_compressed(str(files("windowseat.statements") / "weights.npz"), **fit(embedding_with(name)))
