"""Kernel ridge regression, as a rival for a reward that follows no simple formula.

With few rows a trend and a mixture invent peaks between them, and planning seeks those out. The rival costs
more than a round of `DynaQ` can spare, and there the next steps correct a false peak anyway.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from contend.hints import Floats, Work
from contend.model.encoder import StateEncoder
from contend.model.function import NEGLIGIBLE, Function, Input, plain, read
from contend.model.trend import standardised
from contend.task import rewards

ROWS, IMAGINED_ROWS = 600, 10_000
KERNELS = (lambda r: (1 + r) * np.exp(-r), lambda r: np.exp(-(r**2) / 2))  # Matérn's and Gauss's
LENGTHS, NOISES = (0.2, 0.4, 0.8, 2), (1e-6, 0.01, 0.3)  # in deviations, and in shares of the variance
SCATTERS = (0.3, 0.3, 0.3, 0.8)  # deviations; without the wide one, the trend would soar beyond the log
FOLDS = 3


class Ridge(NamedTuple):
    error: float  # mean squared, on a row left out
    weights: Floats
    kernel: int
    length: float


def challenge(
    reward: Function,
    encoder: StateEncoder,
    steps: Floats,
    y: Floats,
    weights: Floats,
    rng: np.random.Generator,
) -> Work[Function]:
    """`reward`, unless other inputs or the kernel predict rows that they have not seen better."""
    missed = np.mean((reward(steps)[:, 0] - y) ** 2)
    if missed <= NEGLIGIBLE * y.var() or np.ptp(y) == 0:
        return reward
    some, columns = rng.permutation(len(y))[:ROWS], np.arange(steps.shape[1])
    options = [reward.inputs, plain(columns[: encoder.features]), plain(columns[-encoder.features :])]
    errors = [_ridge(read(steps[some], inputs), y[some], 0, 0.5, 0.01).error for inputs in options]
    inputs = options[np.argmin(errors * np.array([0.7, 1, 1]))]
    if len(y) > ROWS:  # they leave no gaps to fill
        if inputs is reward.inputs:
            return reward
        rival = yield from _fitted(steps, inputs, y, weights, rng)
        return rival if np.mean((rival(steps)[:, 0] - y) ** 2) < missed else reward

    x = read(steps, inputs)
    ridge = min(
        (_ridge(x, y, *setting) for setting in product(range(len(KERNELS)), LENGTHS, NOISES)),
        key=lambda ridge: ridge.error,
    )
    if ridge.error > missed and ridge.error > (yield from _held_out_error(encoder, steps, y, weights, rng)):
        return reward
    scatters = rng.choice(SCATTERS, (IMAGINED_ROWS, 1)) * steps.std(axis=0)
    imagined = rng.choice(steps, IMAGINED_ROWS) + scatters * rng.normal(size=scatters.shape)
    scales = np.maximum(x.std(axis=0), 1e-100)
    inside = np.clip(read(imagined, inputs), x.min(axis=0), x.max(axis=0))
    asked, known = ((rows - x.mean(axis=0)) / scales for rows in (inside, x))
    paid = y.mean() + _gram(asked, known, ridge.kernel, ridge.length) @ ridge.weights
    return (yield from _fitted(imagined, inputs, paid, np.ones(IMAGINED_ROWS), rng))


def _fitted(
    steps: Floats, inputs: list[Input], y: Floats, weights: Floats, rng: np.random.Generator
) -> Work[Function]:
    return Function.fit(steps, inputs, y[:, None], weights, rewards.RESIDUAL, rng, rewards.KNOTS)


def _held_out_error(
    encoder: StateEncoder, steps: Floats, y: Floats, weights: Floats, rng: np.random.Generator
) -> Work[float]:
    """Of the first learner. Each fold holds a tenth of the rows out."""
    folds, misses = rng.permutation(len(y)) % 10, []
    for fold in range(min(FOLDS, len(y))):
        held = folds == fold
        reward = yield from rewards.fit(encoder, steps[~held], y[~held], weights[~held], rng)
        misses.append(reward(steps[held])[:, 0] - y[held])
    return float(np.mean(np.concatenate(misses) ** 2))


def _ridge(x: Floats, y: Floats, kernel: int, length: float, noise: float) -> Ridge:
    z = standardised(x)
    inverse = np.linalg.inv(_gram(z, z, kernel, length) + noise * np.eye(len(y)))
    weights = inverse @ (y - y.mean())
    return Ridge(float(np.mean((weights / np.diag(inverse)) ** 2)), weights, kernel, length)


def _gram(points: Floats, others: Floats, kernel: int, length: float) -> Floats:
    return np.asarray(KERNELS[kernel](cdist(points, others) / (length * np.sqrt(max(points.shape[1], 1)))))
