"""Weighted rows of a stream."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from contend.hints import Floats
from contend.model.function import resample


@dataclass(frozen=True)
class Rows:
    """One table, as the core remembers it: the inputs, the targets, and last a weight."""

    table: Floats
    inputs: int

    @classmethod
    def of(cls, x: Floats, y: Floats, weights: Floats) -> Self:
        return cls(np.column_stack([x, y, weights]), x.shape[1])

    @property
    def x(self) -> Floats:
        return self.table[:, : self.inputs]

    @property
    def y(self) -> Floats:
        return self.table[:, self.inputs : -1]

    @property
    def weights(self) -> Floats:
        return self.table[:, -1]

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, chosen: Any) -> Self:
        return type(self)(self.table[chosen], self.inputs)

    def __add__(self, later: Self) -> Self:
        return type(self)(np.vstack([self.table, later.table]), self.inputs)

    def drawn(self, rng: np.random.Generator) -> Self:
        """Shuffled, each about as often as its weight is above the mean, for a learner without weights."""
        return self[resample(self.weights, len(self), rng)]

    def thinned(self, rng: np.random.Generator) -> Self:
        """Light rows are left out by chance and none is repeated, so that a held-out row is new."""
        if np.ptp(self.weights) == 0:
            return self
        return self[rng.random(len(self)) * np.quantile(self.weights, 0.75) <= self.weights]

    def scrambled(self, rng: np.random.Generator) -> Self:
        """In a random order that does not depend on the present one, with equal rows side by side."""
        bits = self.table.view(np.uint64)
        hashes = (bits ^ (bits >> 32)) @ (2 * rng.integers(2**63, size=bits.shape[1], dtype=np.uint64) + 1)
        return self[hashes.argsort()]
