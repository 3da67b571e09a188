"""The region in which a change was learned. Beyond it the change goes on in a straight line."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from contend.hints import Floats
from contend.model.dynamics import Dynamics

MARGIN = 0.05  # of its width, by which the hull exceeds the data
NUDGE = 1e-3  # of a spread, in a finite difference
ROWS = 200  # that slopes are averaged over


class Hull(NamedTuple):
    """A polynomial runs away outside its data, and also in a corner that the data never reached."""

    walls: Floats  # (low, high) of each combination of the inputs
    normals: Floats  # the combinations: walls by inputs
    pushes: Floats  # how the inputs move to change one of them by 1
    outer_slopes: Floats  # the change's mean slopes: coordinates by inputs

    @classmethod
    def everywhere(cls, coordinates: int, inputs: int) -> Self:
        return cls(
            np.zeros((0, 2)), np.zeros((0, inputs)), np.zeros((0, inputs)), np.zeros((coordinates, inputs))
        )

    @classmethod
    def of(cls, dynamics: Dynamics, inputs: Floats) -> Self:
        """Along the principal axes of the inputs that bend the change, then along each of those inputs."""
        change, count = dynamics.change, inputs.shape[1]
        one = len(change.inputs)
        curved = [term for term in change.trend.terms if max(term[1:3]) != one]
        bending = range(one) if change.residual else replace(change.trend, terms=curved).inputs_in_use()
        columns = np.setdiff1d([change.inputs[i][0] for i in bending], dynamics.encoder.geometry.circles)
        own = np.eye(count)[[int(c) for c in columns if np.ptp(inputs[:, c]) > 1e-100]]
        values = inputs @ own.T
        spreads, rows = values.std(axis=0), inputs[:: 1 + len(inputs) // ROWS]
        scaled = (values - values.mean(axis=0)) / spreads
        axes = np.linalg.eigh(scaled.T @ scaled)[1].T
        normals, pushes = np.vstack([axes / spreads @ own, own]), np.vstack([axes * spreads @ own, own])
        low, high = (extreme(inputs @ normals.T, axis=0) for extreme in (np.min, np.max))
        slopes = np.zeros((dynamics.encoder.coordinates, count))
        for direction, size in zip(own, NUDGE * spreads, strict=True):
            rises = change(rows + size * direction) - change(rows - size * direction)
            slopes += np.outer(rises.mean(axis=0) / (2 * size), direction)
        return cls(np.c_[low, high], normals, pushes, slopes).widened(MARGIN)

    def widened(self, share: float) -> Self:
        return self._replace(walls=self.walls + share * np.outer(np.ptp(self.walls, axis=1), [-1, 1]))
