"""Learns the reward of a step."""

from collections.abc import Callable
from itertools import product

import numpy as np

from contend.agents.world.causes import few_causes
from contend.agents.world.predictor import Predictor
from contend.agents.world.trend import standardised
from contend.approximators import Settings
from contend.hints import Floats, Work

REWARD = Settings(max_competitors=30, cooldown=0.02, volume=1, input_floor=0.002, output_floor=0.002)
KNOTS = 20  # a reward's peak is often a kink, and a controller settles exactly where the model puts it
TESTED_ROWS = 1000
CLEARLY = 0.7  # share of the error that a rival must stay below

KERNEL_ROWS, IMAGINED_ROWS = 600, 10_000
LENGTHS, NOISES = (0.2, 0.4, 0.8, 2), (1e-6, 0.01, 0.3)  # in deviations, and in shares of the variance
SCATTER = 0.3  # deviations


def fit(
    steps: Floats, y: Floats, weights: Floats, features: int, rng: np.random.Generator, thorough: bool
) -> Work[Predictor]:
    """From the few columns that explain it, or else from the state and the action."""
    some = rng.permutation(len(y))[:TESTED_ROWS]
    few = yield from few_causes(steps[some], y[some])
    if few is not None and len(few) == 0 and np.ptp(y) > 0:  # the sample missed a rare reward
        few = None
    columns = np.arange(steps.shape[1] - features) if few is None else few
    if thorough and np.ptp(y) > 0:
        columns = _simplest_inputs(steps[some[:KERNEL_ROWS]], y[some[:KERNEL_ROWS]], columns, features)
        if columns is not few and len(y) <= KERNEL_ROWS:  # a formula in a few columns fills the gaps better
            x, y = _filled_in(steps[:, columns], y, rng)
            steps, weights = np.zeros((len(y), steps.shape[1])), np.ones(len(y))
            steps[:, columns] = x
    return (yield from Predictor.fit(steps, columns, y[:, None], weights, REWARD, KNOTS, rng))


def _simplest_inputs(steps: Floats, y: Floats, present: np.ndarray, features: int) -> np.ndarray:
    """The state alone, or the next one, if it predicts the reward clearly better than the present columns."""

    def error(columns: np.ndarray) -> float:
        z = standardised(steps[:, columns])
        return _ridge(_matern(_distances(z, z) / 0.5), y, 0.01)[0]

    options = [present, np.arange(features), np.arange(steps.shape[1])[-features:]]
    return options[np.argmin([error(columns) for columns in options] * np.array([CLEARLY, 1, 1]))]


def _filled_in(x: Floats, y: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Many rows near the given ones, by kernel ridge regression.

    With few rows a mixture invents peaks between them, and planning seeks those out.
    """
    centre, scales = x.mean(axis=0), np.maximum(x.std(axis=0), 1e-100)
    z = (x - centre) / scales
    distances = _distances(z, z)
    fits: list[tuple[float, Floats, Callable[[Floats], Floats], float]] = []
    for kernel, length in product((_matern, _gaussian), LENGTHS):
        gram = kernel(distances / length)
        fits += [(*_ridge(gram, y, noise), kernel, length) for noise in NOISES]
    _, weights, best, length = min(fits, key=lambda fit: fit[0])
    moves = SCATTER * rng.normal(size=(IMAGINED_ROWS, x.shape[1]))
    points = np.clip(rng.choice(z, IMAGINED_ROWS) + moves, z.min(axis=0), z.max(axis=0))
    return centre + scales * points, y.mean() + best(_distances(points, z) / length) @ weights


def _ridge(gram: Floats, y: Floats, noise: float) -> tuple[float, Floats]:
    """The squared error on a row left out, and the weights."""
    inverse = np.linalg.inv(gram + noise * np.eye(len(y)))
    weights = inverse @ (y - y.mean())
    return float(np.mean((weights / np.diag(inverse)) ** 2)), weights


def _distances(points: Floats, others: Floats) -> Floats:
    from scipy.spatial.distance import cdist  # slow to import, and DynaQ never needs it

    return np.asarray(cdist(points, others) / np.sqrt(max(points.shape[1], 1)))


def _matern(distances: Floats) -> Floats:
    return (1 + distances) * np.exp(-distances)


def _gaussian(distances: Floats) -> Floats:
    return np.exp(-(distances**2) / 2)


def by_limit(ends: Floats, y: Floats, limits: Floats, ranges: Floats) -> Predictor | None:
    """If the reward of a last step tells only which limit was passed, it holds along all of that limit.

    A log shows a limit at a few places, and a smooth fit would blur a goal into a failure beside it. Past two
    limits at once, the worse one counts.
    """
    signs, one = np.array([-1, 1]), len(limits)
    columns = np.arange(ends.shape[1])[-one:]
    passed = (ends[:, columns, None] - limits) * signs > 0
    if np.ptp(y) == 0 or not passed.any(axis=(1, 2)).all():
        return None
    alone = passed.sum(axis=(1, 2)) == 1
    bends: list[tuple[int, float]] = []
    terms = [(0, one, one, y.max())]
    for feature, side in np.argwhere(passed.any(axis=0)).tolist():
        own = passed[:, feature, side]
        rewards = y[own & alone if (own & alone).any() else own]
        if rewards.std() > 0.05 * np.ptp(y):
            return None
        # Two bends close together make a step from 0 to 1.
        limit, width = limits[feature, side], 1e-4 * ranges[feature]
        drop, bend = (rewards.mean() - y.max()) / 2, one + 1 + len(bends)
        bends += [(feature, limit - signs[side] * width), (feature, limit)]
        terms += [(0, one, one, drop), (0, bend, one, drop / width), (0, bend + 1, one, -drop / width)]
    return Predictor(columns, {"outputs": 1, "centre": np.zeros(one), "bends": bends, "terms": terms})
