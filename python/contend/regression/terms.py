"""Chooses a trend's curved terms for a small set of rows: products of ramps, as in MARS (Friedman 1991)."""

import numpy as np

from contend._core import MAX_CURVED_TERMS
from contend.hints import Floats

Ramp = tuple[int, float, float]  # an input, and where along it the ramp is 0 and 1
Term = tuple[int, ...]  # the numbers of its ramps

KNOTS = 6
MAX_FACTORS = 4
ROUNDS = 2  # of growing and pruning
PATIENCE = 6  # terms in a row that do not pay, since a later one may need them
RIDGE = 1e-3  # on a term's mean square: one that few rows support could run wild between them


def curved_terms(x: Floats, y: Floats, weights: Floats) -> list[tuple[int, int, float, float]]:
    """The ramps of the terms that earn their place beside a straight line, each after its term's number."""
    ramps, y = _ramps(x), y[:, np.ptp(y, axis=0) > 1e-100]
    most = min(MAX_CURVED_TERMS, len(x) // 4 - x.shape[1])
    if not ramps or not y.size or most < 1:
        return []
    columns, starts, ends = np.transpose(ramps)
    heights = np.clip((x[:, columns.astype(int)] - starts) / (ends - starts), 0, 1).T.astype(
        np.float32, order="C"
    )
    lines: list[Term] = [
        (),
        *((i,) for i, (column, start, _) in enumerate(ramps) if start == x[:, column].min()),
    ]
    roots = np.sqrt(weights / weights.mean())
    y = ((y - y.mean(axis=0)) / y.std(axis=0)).T * roots
    # What the best of so many useless candidates would gain by chance, in twice the log likelihood.
    price = 2 * np.log(len(lines) * len(ramps)) + 2 * (len(y) - 1)
    # The k-th must only beat the k-th best (Foster and Stine 1999).
    prices = price - 2 * np.log(np.arange(1, most + 1))
    prices[0] *= 2  # or chance would bend lines
    terms = lines
    for _ in range(ROUNDS):
        terms, design = _grown(terms, heights, roots, y, prices[len(terms) - len(lines) :])
        terms = lines + [terms[i] for i in _pruned(design, len(lines), y, prices)]
    return [(number, *ramps[ramp]) for number, term in enumerate(terms[len(lines) :]) for ramp in term]


def _ramps(x: Floats) -> list[Ramp]:
    """From each end and from some quantiles of an input, to either end."""
    ramps = []
    for column, values in enumerate(np.sort(x, axis=0).T):
        knots = np.unique(values[np.linspace(0, len(x) - 1, KNOTS + 2).astype(int)]).tolist()
        ends = knots[0], knots[-1]
        ramps += [(column, knot, end) for knot in knots for end in ends if abs(end - knot) > 1e-100]
    return ramps


def _grown(
    given: list[Term], heights: np.ndarray, roots: Floats, y: Floats, prices: Floats
) -> tuple[list[Term], Floats]:
    """Orthogonal least squares. The candidates are every term so far times every ramp."""
    rows, size = y.shape[1], len(given) + len(prices)
    terms, squares, rest = list(given), np.square(heights), y.astype(np.float32)
    design, basis = np.zeros((2, size, rows), np.float32)
    novelty = np.zeros((size, len(heights)))  # each candidate's sum of squares outside the basis
    misses = 0
    for n in range(size):
        if n >= len(given):
            novel = np.where(novelty[:n] > RIDGE, novelty[:n] + RIDGE * rows, np.inf)
            merits = (
                sum(np.square((design[:n] * own) @ heights.T) / (own @ own / rows + 1e-9) for own in rest)
                / novel
            )
            parent, ramp = np.unravel_index(merits.argmax(), merits.shape)
            misses = 0 if merits[parent, ramp] > prices[n - len(given)] else misses + 1
            if misses > PATIENCE:
                break
            terms.append((*terms[parent], int(ramp)))
        design[n] = new = roots * heights[list(terms[n])].prod(axis=0)
        for _ in range(2):  # once is not orthogonal in float32
            new = new - (basis[:n] @ new.astype(np.float32)) @ basis[:n]
        if new @ new > 1e-9 * rows:
            basis[n] = new / np.sqrt(new @ new)
        rest -= np.outer(rest @ basis[n], basis[n])
        novelty[:n] -= np.square((design[:n] * basis[n]) @ heights.T)
        if len(terms[n]) < MAX_FACTORS:
            novelty[n] = squares @ np.square(design[n]) - np.square(
                (basis[: n + 1] * design[n]) @ heights.T
            ).sum(axis=0)
    return terms, design[: len(terms)].astype(float)


def _pruned(design: Floats, lines: int, y: Floats, prices: Floats) -> list[int]:
    """Drops the weakest curved term again and again, and gives the best set on the way."""
    rows, moments = y.shape[1], design @ y.T
    inverse = np.linalg.inv(design @ design.T + 1e-8 * rows * np.eye(len(design)))
    kept, costs = list(range(lines, len(design))), []
    while True:
        weights = inverse @ moments
        errors = np.maximum(np.square(y).sum(axis=1) - (weights * moments).sum(axis=0), 1e-7 * rows)
        costs.append((rows * np.log(errors).sum() + prices[: len(kept)].sum(), list(kept)))
        if not kept:
            return min(costs)[1]
        weakest = kept.pop(((np.square(weights[kept]) / errors).sum(axis=1) / inverse[kept, kept]).argmin())
        inverse = inverse - np.outer(inverse[weakest], inverse[weakest] / inverse[weakest, weakest])
