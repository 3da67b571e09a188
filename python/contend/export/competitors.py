"""A competitive approximator cut down for a microcontroller: each competitor is one bell and one linear law.

It is fitted once, by gradient descent. `evaluator.h` reads its tables.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from contend.hints import Floats

POWER, FARTHEST = 8, 300  # of `rig_relevance`
BATCH = 256
RATE = 0.04
SHARPNESS = 0.35  # at first, in spacings of the centres

Slopes = Callable[[np.ndarray, np.ndarray], np.ndarray]  # of the loss, given some rows' numbers and outputs


@dataclass(frozen=True)
class Frame:
    """Standardises rows."""

    low: Floats
    high: Floats
    mean: Floats
    scale: Floats

    @classmethod
    def of(cls, rows: Floats) -> Self:
        low, high = rows.min(axis=0), rows.max(axis=0)
        varies = high - low > 1e-6 * np.maximum(high, -low)  # as far as float32 can tell
        return cls(low, high, rows.mean(axis=0), varies / np.where(varies, rows.std(axis=0), 1))

    def __call__(self, rows: Floats) -> np.ndarray:
        return ((np.clip(rows, self.low, self.high) - self.mean) * self.scale).astype(np.float32)


class Competitors:
    """Of standardised points. Relevance is height / (1 + |sharpness (x - centre)|^2)^POWER."""

    def __init__(self, points: np.ndarray, count: int, outputs: int, rng: np.random.Generator) -> None:
        size = points.shape[1]
        self.outputs = outputs
        self._weights = np.zeros((count, 1 + 2 * size + outputs * (1 + size)), np.float32)
        self._log_heights, self._centres, self._log_sharpness, self.laws = self._parts(self._weights, size)
        gaps = np.ones(len(points))
        for k, centre in enumerate(self._centres):  # seeded as in k-means++
            centre[:] = points[rng.choice(len(points), p=gaps / gaps.sum())]
            gaps = np.minimum(gaps if k else np.inf, np.sum((points - centre) ** 2, axis=1) + 1e-9)
        self._log_sharpness[:] = np.log(SHARPNESS / np.sqrt(max(gaps.mean(), 0.01)))

    @staticmethod
    def _parts(table: np.ndarray, size: int) -> list[np.ndarray]:
        return np.hsplit(table, [1, 1 + size, 1 + 2 * size])

    @property
    def gates(self) -> tuple[Floats, Floats, Floats]:
        """The heights, centres and sharpnesses."""
        return np.exp(self._log_heights), self._centres, np.exp(self._log_sharpness)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        powers = _powers(points)
        return self._blend(powers, self._relevance(powers)[0])[0]

    def odds(self, points: np.ndarray) -> np.ndarray:
        return self._relevance(_powers(points))[0].sum(axis=0)

    def fit(self, points: np.ndarray, slopes: Slopes, steps: int, rng: np.random.Generator) -> None:
        """Goes on fitting the blend of the laws."""
        size = points.shape[1]
        for rows, powers, gradient in self._descent(points, steps, rng):
            relevance, nearness = self._relevance(powers)
            outputs, shares = self._blend(powers, relevance)
            pull = slopes(rows, outputs)
            by_weight = (pull[:, :, None] * powers[:, None, : 1 + size]).reshape(len(rows), -1)
            gradient[:, 1 + 2 * size :] = shares @ by_weight
            shares *= self.laws @ by_weight.T - np.einsum("ij,ij->i", pull, outputs)
            self._gate_gradient(powers, shares, nearness, gradient)

    def fit_odds(self, points: np.ndarray, chances: Floats, steps: int, rng: np.random.Generator) -> None:
        """Fits the sum of the relevances to the odds of `chances`, by cross-entropy."""
        for rows, powers, gradient in self._descent(points, steps, rng):
            relevance, nearness = self._relevance(powers)
            odds = relevance.sum(axis=0)
            relevance *= (odds / (1 + odds) - chances[rows]) / odds
            self._gate_gradient(powers, relevance, nearness, gradient)

    def _relevance(self, powers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of each competitor (rows) for each point, and the inverse of its distance."""
        squares = np.exp(2 * self._log_sharpness)
        pulled = squares * self._centres
        constant = 1 + (pulled * self._centres).sum(axis=1, keepdims=True)
        nearness = 1 / (np.concatenate([constant, -2 * pulled, squares], axis=1) @ powers.T).clip(1, FARTHEST)
        relevance = nearness * nearness
        relevance *= relevance
        relevance *= relevance
        relevance *= np.exp(self._log_heights)
        return relevance, nearness

    def _blend(self, powers: np.ndarray, relevance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shares, terms = relevance / relevance.sum(axis=0), 1 + self._centres.shape[1]
        laws = (shares.T @ self.laws).reshape(len(powers), self.outputs, terms)
        return np.einsum("ijk,ik->ij", laws, powers[:, :terms]), shares

    def _gate_gradient(
        self, powers: np.ndarray, pull: np.ndarray, nearness: np.ndarray, gradient: np.ndarray
    ) -> None:
        """From `pull`, the slope of the loss in the logarithm of each relevance."""
        centres, size = self._centres, self._centres.shape[1]
        moments = (pull * nearness) @ powers
        zeroth, first, second = moments[:, :1], moments[:, 1 : 1 + size], moments[:, 1 + size :]
        factor, offset = 2 * POWER * np.exp(2 * self._log_sharpness), first - centres * zeroth
        gradient[:, 0] = pull.sum(axis=1)
        gradient[:, 1 : 1 + size] = factor * offset
        gradient[:, 1 + size : 1 + 2 * size] = factor * (centres * (first + offset) - second)

    def _descent(
        self, points: np.ndarray, steps: int, rng: np.random.Generator
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Adam (Kingma and Ba 2015) at a falling rate. Yields batches, with a gradient to be filled in."""
        powers = _powers(points)
        gradient, mean, square = np.zeros((3, *self._weights.shape), np.float32)
        for step, rows in enumerate(rng.integers(len(points), size=(steps, BATCH)), 1):
            yield rows, powers.take(rows, axis=0), gradient
            mean += 0.1 * (gradient - mean)
            square += max(0.01, 1 / step) * (gradient * gradient + 1e-12 - square)
            self._weights -= RATE * (1 - step / steps) * mean / np.sqrt(square)


def _powers(points: np.ndarray) -> np.ndarray:
    return np.concatenate([np.ones((len(points), 1)), points, points**2], axis=1, dtype=np.float32)
