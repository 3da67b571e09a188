"""Learns where episodes terminate, from what may be a single example.

Most plants end at a bound on one variable, so those are looked for first. Whatever they leave unexplained
goes to a logistic regression on quadratic features, which covers goal regions and bounds on a height.
"""

import numpy as np
from scipy.special import expit

from contend.hints import Floats, Work
from contend.model.trend import Basis, Trend, standardised

MAX_ROWS = 1500  # in the regression: the nearest to an ending, and a random share of the others
NEWTON_STEPS = 20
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
