"""Finds the inputs that y depends on, by shuffling one at a time and watching the predictions.

Every useless input multiplies the space that the Gaussians must divide, so it pays to leave them out.
"""

import numpy as np

from contend.approximators import CompetitiveApproximator, Settings
from contend.hints import Floats

SCOUT = Settings(cooldown=0.02, max_competitors=80)
PROBES = 48  # rows, for the quick look
GROUP = 3  # left-out inputs that one scout tries together
KEEP, ADMIT, CLEAR = 2, 3, 4  # standard errors
RARE = 0.1  # a column that leaves its usual value less often than this cannot be judged


def doubtful(model: CompetitiveApproximator, x: Floats) -> list[int]:
    """The model's inputs that move its prediction by less than its own error does."""
    probes = np.tile(x[:: max(len(x) // PROBES, 1)], (model.inputs + 1, 1, 1))
    for i in range(model.inputs):
        probes[i, :, i] = probes[i, ::-1, i]
    means = model.predict(probes.reshape(-1, model.inputs))[0].reshape(model.inputs + 1, -1, model.outputs)
    weak = (np.square(means[:-1] - means[-1]).mean(axis=1) < model.pool.squared_errors()).all(axis=1)
    return [i for i in np.flatnonzero(weak).tolist() if np.mean(x[:, i] != np.median(x[:, i])) > RARE]


def useless(model: CompetitiveApproximator, x: Floats, y: Floats, rng: np.random.Generator) -> list[int]:
    """The model's inputs that show no effect, provided that another shows a clear one."""
    weak = doubtful(model, x)
    if not weak:
        return []
    evidence = _evidence(x, y, weak, rng)
    if len(weak) == model.inputs and evidence.max() < CLEAR:
        return []
    return [i for i, score in zip(weak, evidence, strict=True) if score < KEEP]


def missed(x: Floats, errors: Floats, kept: list[int], rng: np.random.Generator) -> set[int]:
    """The columns besides `kept` that explain some of the errors of a model on `kept`."""
    others = rng.permutation(np.setdiff1d(range(x.shape[1]), kept)).tolist()
    groups = [others[start : start + GROUP] for start in range(0, len(others), GROUP)]
    if len(groups) > 1:  # small groups show weak inputs; only all together show those that work in pairs
        groups.append(others)
    found: set[int] = set()
    for group in groups:
        evidence = _evidence(x[:, group + kept], errors, list(range(len(group))), rng)
        found.update(column for column, score in zip(group, evidence, strict=True) if score > ADMIT)
    return found


def _evidence(x: Floats, y: Floats, columns: list[int], rng: np.random.Generator) -> Floats:
    """By how many standard errors shuffling each column worsens a fresh model, on rows new to it."""
    test, train = np.split(rng.permutation(len(x)), [len(x) // 3])
    scout = CompetitiveApproximator(x.shape[1], y.shape[1], SCOUT)
    scout.learn(x[train], y[train])
    x, y, scale = x[test], y[test], np.ptp(y, axis=0) + 1e-100
    usual = np.square((scout.predict(x)[0] - y) / scale)
    scores = []
    for column in columns:
        shuffled = x.copy()
        shuffled[:, column] = np.roll(x[:, column], 1)
        loss = np.square((scout.predict(shuffled)[0] - y) / scale) - usual
        scores.append(np.max(loss.mean(axis=0) / (loss.std(axis=0) + 1e-100)) * np.sqrt(len(x)))
    return np.array(scores)
