"""Learns where episodes terminate, from what may be a single example.

Most plants end at a bound on one variable, so those are looked for first. Whatever they leave unexplained
goes to a logistic regression on quadratic features, which covers goal regions and bounds on a height.
"""

from itertools import product

import numpy as np
from scipy.special import expit

from contend.hints import Floats, Work
from contend.model.function import Function, plain
from contend.model.trend import Basis, Trend, optimism, standardised

MAX_ROWS = 1500  # in the regression: the nearest to an ending, and a random share of the others
NEWTON_STEPS = 20
SHARP, FADING = 1e-4, 0.01  # widths of a ramp, as shares of the range of the ends
RIDGE = np.array([1e-4, 0.01, 0.04])  # for constant, linear and quadratic terms


def find_bounds(features: Floats, ended: np.ndarray) -> tuple[Floats, np.ndarray]:
    """The (low, high) of each feature past which every episode ended, and the ends that this explains."""
    signed = np.stack([-features, features], axis=2).reshape(len(features), -1)
    bounds = np.full(signed.shape[1], np.inf)
    explained = np.zeros(len(features), bool)
    if ended.all():
        return bounds.reshape(-1, 2) * (-1, 1), explained
    edges = signed[~ended].max(axis=0)
    excess = np.maximum(signed - edges, 0) / (np.ptp(signed, axis=0) + 1e-300)
    while True:  # a greedy cover: the bound that explains the most, by the clearest margin
        open_excess = excess[ended & ~explained]
        scores = (open_excess > 0).sum(axis=0) + open_excess.max(axis=0, initial=0)
        face = scores.argmax()
        if scores[face] == 0:
            return bounds.reshape(-1, 2) * (-1, 1), explained
        beyond = excess[:, face] > 0
        bounds[face] = (edges[face] + signed[beyond, face].min()) / 2
        explained |= beyond


def reward_by_bound(steps: Floats, y: Floats, bounds: Floats) -> Function:
    """Gives last steps one reward for each bound that they pass. Its noise is its error on new ones.

    A log shows a bound at a few places, and a smooth fit would blur a goal into a failure beside it. Past two
    bounds at once, both count against the best reward. Beyond all the ends seen, it fades to the worst.
    """
    signs, one = np.array([-1, 1]), len(bounds)
    columns = np.arange(steps.shape[1])[-one:]
    ends, ranges = steps[:, columns], np.ptp(steps[:, columns], axis=0)
    passed = (ends[:, :, None] - bounds) * signs > 0
    alone, levels = passed.sum(axis=(1, 2)) == 1, np.full(len(y), y.max())
    hinges: list[tuple[int, float]] = []
    terms = [(0, one, one, y.max())]
    for feature, side in product(np.flatnonzero(ranges > 1e-50).tolist(), range(2)):
        if (own := passed[:, feature, side]).any():
            level = y[own & alone if (own & alone).any() else own].mean()
            levels[own] = np.minimum(levels[own], level)
            width = SHARP * ranges[feature]
            start = bounds[feature, side] - signs[side] * width
        else:
            level, width = y.min(), FADING * ranges[feature]
            start = (np.min, np.max)[side](ends[:, feature])
        # Two hinges make a ramp from 0 to 1.
        drop, hinge = (level - y.max()) / 2, one + 1 + len(hinges)
        hinges += [(feature, start), (feature, start + signs[side] * width)]
        terms += [(0, one, one, drop), (0, hinge, one, drop / width), (0, hinge + 1, one, -drop / width)]
    error = np.mean((y - levels) ** 2, keepdims=True) * optimism(passed.any(axis=0).sum() / 2, len(y))
    return Function(plain(columns), Trend(1, np.zeros(one), hinges, [], terms), noise=error)


def fit_log_odds(points: Floats, ended: np.ndarray, rng: np.random.Generator) -> Work[Trend]:
    """A quadratic whose value is the log-odds of an ending."""
    rows, counts = _informative_rows(points, ended, rng)
    basis, x, labels = Basis(points), points[rows], ended[rows]
    chosen = basis.grown(x, labels[:, None] * 1.0, basis.linear, degree=2)
    terms, penalty = basis.design(x, chosen).T, RIDGE[basis.degrees(chosen)]
    weights = np.zeros(len(penalty))
    for _ in range(NEWTON_STEPS):
        yield
        odds = expit(terms @ weights)
        hessian = (terms.T * (counts * odds * (1 - odds))) @ terms + np.diag(penalty)
        step = np.linalg.solve(hessian, terms.T @ (counts * (labels - odds)) - penalty * weights)
        # A full step overshoots when the classes are almost separable.
        weights += step / max(1, np.abs(terms @ step).max() / 20)
        if np.abs(step).max() < 1e-2:
            break
    return basis.trend([dict(zip(chosen, weights, strict=True))])


def _informative_rows(
    points: Floats, ended: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, Floats]:
    """A bounded sample of rows, and how many rows each stands for."""
    z = standardised(points)
    ends = z[rng.permutation(np.flatnonzero(ended))[:16]]
    gaps = ((z**2).sum(axis=1)[:, None] - 2 * z @ ends.T + (ends**2).sum(axis=1)).min(axis=1)
    order = np.argsort(gaps, kind="stable")
    near, far = order[: MAX_ROWS // 2], rng.permutation(order[MAX_ROWS // 2 :])
    sampled = far[: MAX_ROWS // 2]
    return np.r_[near, sampled], np.r_[
        np.ones(len(near)), np.full(len(sampled), len(far) / max(len(sampled), 1))
    ]
