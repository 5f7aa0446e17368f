"""The kinds of model that the reader is made of, and how each is trained and packed."""

from collections import Counter
from importlib.resources import files

import numpy as np
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression

from windowseat.statements import features
from windowseat.statements.networks import Network, sigmoid

FOLDS = 3
MEMBERS = 2  # networks that are averaged into one
BATCH, RATE, DROPOUT = 128, 0.003, 0.25
WHOLE_WORD = 2.0  # how much more a word or a pair of words weighs than a run of letters


class Bag:
    """Texts, each given as its tokens, as `rows` over the grams that several of them have."""

    def __init__(self, texts, least=2):
        found = [{gram for token in tokens for gram in features.grams_of(token)} for tokens in texts]
        self.grams = sorted(
            gram for gram, count in Counter(g for some in found for g in some).items() if count >= least
        )
        self._emphasis = np.array([WHOLE_WORD if _is_whole(gram) else 1 for gram in self.grams], "f")
        columns = {gram: at for at, gram in enumerate(self.grams)}
        rows = [sorted(columns[gram] for gram in some if gram in columns) for some in found]
        sizes, places = np.array(list(map(len, rows))), np.concatenate(rows).astype(np.int32)
        values = self._emphasis[places] / np.repeat(sizes, sizes) ** 0.5
        self.rows = csr_array((values, places, np.cumsum([0, *sizes], dtype=np.int32)), (len(rows), len(self.grams)))

    def train(self, name, wanted, known, folds, strength):
        """A linear model for each column of `wanted`, on the rows where it is `known`.

        Gives their arrays, and for each row the opinion of models that have not seen it.
        """

        def weights_from(rows):
            settings = {"solver": "liblinear", "dual": True, "random_state": 0}
            columns = zip(wanted.T, known.T & rows, strict=True)
            return np.column_stack([linear(self.rows[at], column[at], strength, **settings) for column, at in columns])

        opinions = np.zeros(wanted.shape, np.float32)
        for held in (folds == fold for fold in range(FOLDS)):
            weights = weights_from(~held)
            opinions[held] = self.rows[held] @ weights[:-1] + weights[-1]
        weights = weights_from(True)
        weights[:-1] *= self._emphasis[:, None]
        scale = np.abs(weights).max(axis=0) / 127
        arrays = {"grams": packed(self.grams), "weights": np.rint(weights / scale).astype(np.int8), "scale": scale}
        return {f"{name}.{part}": array for part, array in arrays.items()}, opinions


def write_gram_model(name, texts, wanted, strength, least=2):
    """Trains a linear model, and writes it where `trained_grams` finds it. Texts are as in `Bag`."""
    bag, wanted = Bag(texts, least), np.array(wanted)
    arrays, _ = bag.train(name, wanted, np.ones_like(wanted), np.arange(len(wanted)) % FOLDS, strength)
    np.savez_compressed(str(files("windowseat.statements") / f"{name}.npz"), **arrays)


def _is_whole(gram):
    gram = gram[2:] if gram[:2] in ("- ", "+ ") else gram
    return " " in gram or gram[:1] + gram[-1:] == "<>"


def linear(inputs, wanted, strength, **more):
    model = LogisticRegression(C=strength, max_iter=2000, **more).fit(inputs, wanted)
    return np.append(model.coef_[0], model.intercept_).astype(np.float32)


def network(inputs, wanted, known, scales, hidden, epochs, offsets=0, weights=1, decay=0.06, members=MEMBERS):
    """Several small networks side by side, as one that gives the mean of their logits.

    Only what is `known` of `wanted` counts, by its row's weight. Its logits are trained to be added to `offsets`.
    """
    centre = inputs.mean(axis=0)
    scaled = ((inputs - centre) * scales).astype("f")
    counted = (known * np.reshape(weights, (-1, 1))).astype("f")
    offsets = np.broadcast_to(np.float32(offsets), wanted.shape)
    firsts, seconds = [], []
    for seed in range(members):
        first, bias, second, last_bias = _trained(scaled, wanted, counted, offsets, hidden, epochs, decay, seed)
        first = first * np.reshape(scales, (-1, 1))
        firsts.append(np.vstack([first, bias - centre @ first]))
        seconds.append(np.vstack([second, last_bias]) / members)
    second = np.vstack([*(layer[:-1] for layer in seconds), sum(layer[-1] for layer in seconds)])
    return Network([np.hstack(firsts).astype("f"), second.astype("f")])


def _trained(inputs, wanted, counted, offsets, hidden, epochs, decay, seed):
    """By AdamW, with dropout. scikit-learn's networks cannot leave a label out of the loss."""
    rng = np.random.default_rng(seed)
    first = rng.normal(0, inputs.shape[1] ** -0.5, (inputs.shape[1], hidden)).astype("f")
    second = np.zeros((hidden, wanted.shape[1]), "f")
    share = ((wanted * counted).sum(axis=0) + 1) / (counted.sum(axis=0) + 2)
    bias, last_bias = np.zeros(hidden, "f"), np.float32(0 if offsets.any() else 1) * np.log(share / (1 - share))
    parameters = [first, bias, second, last_bias]
    means, squares = ([np.zeros_like(parameter) for parameter in parameters] for _ in range(2))
    batches = [
        rows for _ in range(epochs) for rows in np.array_split(rng.permutation(len(inputs)), len(inputs) // BATCH)
    ]
    for step, rows in enumerate(batches, 1):
        batch = inputs[rows]
        before = batch @ first + bias
        gates = ((before > 0) & (rng.random(before.shape, "f") > DROPOUT)) / np.float32(1 - DROPOUT)
        active = before * gates
        errors = (sigmoid(active @ second + last_bias + offsets[rows]) - wanted[rows]) * counted[rows] / len(rows)
        back = errors @ second.T * gates
        gradients = [batch.T @ back, back.sum(axis=0), active.T @ errors, errors.sum(axis=0)]
        rate = RATE * (1 - step / len(batches))
        for parameter, gradient, mean, square in zip(parameters, gradients, means, squares, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient**2 - square)
            parameter *= 1 - rate * decay * (parameter.ndim - 1)
            parameter -= rate * mean / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
    return parameters


def layers_of(name, model):
    return {f"{name}.{depth}": layer.astype("f2") for depth, layer in enumerate(model.layers)}


def packed(strings):
    return np.frombuffer("\n".join(strings).encode(), np.uint8)
