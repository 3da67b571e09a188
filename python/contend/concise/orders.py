"""Orders in which to take the candidates, one row at a time."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from contend.agents.q_iteration import RegressorQ
from contend.experience.transitions import Transitions
from contend.hints import Floats

ANCHORS, SMOOTHING = 1000, 16  # an error is the mean over the nearest 16 of 1,000 rows
DOUBT = 2.0  # deviations of the reward nearby, by which an error must exceed 0
STRETCH = 4.0  # of a squared distance, at the largest error
GROWTH = 1.1  # of the set, from one update of the errors to the next
TIE = 1e-3  # squared deviations, so that rows which end alike still differ by where they start


def largest_error(candidates: Transitions, learner: RegressorQ, rng: np.random.Generator) -> Iterator[int]:
    """Ernst's algorithm. He leaves the error open; ours is the Bellman residual."""
    chosen = [int(rng.integers(len(candidates)))]
    while True:
        yield chosen[-1]
        learner.iterate(candidates[chosen])
        errors = np.abs(
            learner.targets(candidates) - learner.predict(candidates.observations, candidates.actions)
        )
        errors[chosen] = -1
        chosen.append(int(errors.argmax()))


def farthest(points: Floats, weights: Floats) -> Iterator[int]:
    """Each row is the one whose weighted squared distance from those before it is the largest."""
    gaps, factors = _Gaps(points), weights.astype(np.float32)
    while True:
        yield (row := int((gaps.squares * factors).argmax()))
        gaps.add(row)


def for_a_model(points: Floats, reached: Floats, rewards: Floats, rng: np.random.Generator) -> Iterator[int]:
    """Far both in where a row starts and in where it ends: a model's actions share what they show of a place.

    Distances stretch where the nearest chosen row has the wrong reward. Only an error beyond the reward's
    local scatter counts, so noise and jumps attract nothing.
    """
    starts, ends, guesses = _Gaps(points), _Gaps(reached), np.full(len(rewards), np.median(rewards))
    anchors = rng.permutation(len(rewards))[:ANCHORS]
    around = anchors[KDTree(reached[anchors]).query(reached, 1 + np.arange(min(SMOOTHING, len(anchors))))[1]]
    due, doubt = 0.0, DOUBT * rewards[around].std(axis=1)
    for size in count():
        if size >= due:
            errors = np.maximum(np.abs((rewards - guesses)[around].mean(axis=1)) - doubt, 0) ** 2
            weights = ((1 + STRETCH * errors / (errors.max() or 1)) ** 2).astype(np.float32)
            due = size * GROWTH
        yield (row := int((starts.squares * (np.abs(ends.squares) + TIE) * weights).argmax()))
        starts.add(row)
        guesses[ends.add(row)] = rewards[row]


def in_runs(
    order: Iterator[int], ages: np.ndarray, length: int, size: int, progress: Callable[[], Any]
) -> np.ndarray:
    """Each row of `order` brings the steps of its episode before it, up to a run of that `length`."""
    chosen: set[int] = set()
    while len(chosen) < size:
        last = next(order)
        for row in range(last, last - min(length, ages[last] + 1), -1):
            if row not in chosen and len(chosen) < size:
                chosen.add(row)
                progress()
    return np.array(sorted(chosen))


class _Gaps:
    """The squared distance from each point to the nearest chosen one; -1 for those themselves."""

    def __init__(self, points: Floats) -> None:
        self._columns = np.ascontiguousarray(points.T, np.float32)
        self.squares = np.full(len(points), 1e9, np.float32)

    def add(self, row: int) -> np.ndarray:
        """Returns the points that it is now the nearest to."""
        offsets = self._columns - self._columns[:, row, None]
        squares = np.einsum("ij,ij->j", offsets, offsets)
        squares[row] = -1
        nearer = np.flatnonzero(squares < self.squares)
        self.squares[nearer] = squares[nearer]
        return nearer
