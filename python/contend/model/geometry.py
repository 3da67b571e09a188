"""Sorts a plant's features into lines, circles and those that are held, such as a setpoint."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from contend.hints import Floats, State

ROWS = 200  # that the search for circles looks at
EXACT, NOISY = 1e-3, 0.1  # shares of the radius, within which the points must lie
LEAST_ARC = 0.3  # rad: any short curve looks like a piece of some circle
RARE = 0.1  # share of the steps, up to which a feature's changes can be jumps


@dataclass(frozen=True)
class Geometry:
    lines: np.ndarray  # features that change by addition
    circles: np.ndarray  # rows of two features that are the cosine and sine of one angle, in any units
    centres: Floats
    radii: Floats

    @classmethod
    def of(cls, features: Floats, reached: Floats, plain: int | None = None) -> Self:
        """Of steps in their order. Only the first `plain` features can be held while they jump at times."""
        held = ~(reached != features).any(axis=0)
        held[:plain] |= _only_jump(features, reached)[:plain]
        # A plant at rest fills a sample with one point, which lies on any curve. So the extremes join it.
        rows = np.unique(
            np.r_[0 : len(features) : 1 + len(features) // ROWS, np.argsort(reached, axis=0)[[0, -1]].ravel()]
        )
        before, after = features[rows], reached[rows]
        rich = np.flatnonzero((np.diff(np.sort(after, axis=0), axis=0) > 1e-100).sum(axis=0) >= 10)
        rich = rich[~held[rich]]
        pairs = rich[np.transpose(np.triu_indices(len(rich), 1))]
        # A short or noisy arc pins no ellipse down, so the unit circle gets a try of its own.
        fitted, unit = _fit_ellipses(after[:, pairs]), (np.zeros(pairs.shape), np.ones(pairs.shape))
        centres, radii = map(np.vstack, zip(unit, fitted, strict=True))
        pairs = np.vstack([pairs, pairs])
        misses = _misses(*(cls(rich, pairs, centres, radii).points(rows) for rows in (before, after)))
        found: list[int] = []
        for pair in np.argsort(misses * np.repeat([0.5, 1], len(misses) // 2), kind="stable"):
            if np.isfinite(misses[pair]) and not np.isin(pairs[pair], pairs[found]).any():
                found.append(int(pair))
        found.sort(key=lambda pair: pairs[pair, 0])
        return cls(
            np.setdiff1d(np.flatnonzero(~held), pairs[found]), pairs[found], centres[found], radii[found]
        )

    def points(self, states: Floats) -> np.ndarray:
        """On each circle, as complex numbers."""
        unit = (states[:, self.circles] - self.centres) / self.radii
        return np.asarray(unit[..., 0] + 1j * unit[..., 1])

    def spreads(self, states: Floats) -> Floats:
        """The deviation of each line, then of each angle."""
        lines = states[:, self.lines] - states[0, self.lines]
        return np.hstack([lines, _arcs(self.points(states))]).std(axis=0)

    def state(self) -> State:
        return {"lines": self.lines, "circles": self.circles, "centres": self.centres, "radii": self.radii}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(state["lines"], state["circles"], state["centres"], state["radii"])


def _only_jump(features: Floats, reached: Floats) -> np.ndarray:
    """Rarely, far, and hardly ever twice in a row. A coarse sensor at rest changes rarely, but not far."""
    sizes = np.abs(reached - features)
    moves = sizes > 0
    count, twice = moves.sum(axis=0), (moves[1:] & moves[:-1]).sum(axis=0)
    far = sizes.sum(axis=0) > 0.25 * count * reached.std(axis=0)
    return np.asarray((count <= RARE * len(moves)) & far & (twice <= count // 4))


def _misses(before: np.ndarray, after: np.ndarray) -> Floats:
    """How far points lie off each circle; infinite if it is none.

    A lightly damped swing also keeps near an ellipse, but strays smoothly, while noise is new at each step.
    """
    early, late = np.abs(before) - 1, np.abs(after) - 1
    rank = max(len(late) - 2, 0)  # one wild reading must not decide
    misses = np.partition(np.abs(late), rank, axis=0)[rank]
    is_on = np.abs(late) <= misses
    early, late = (np.clip(part, -misses, misses) for part in (early, late))
    arcs = _arcs(after)
    is_noise = np.sum(early * late, axis=0) < 0.4 * np.sum(late**2, axis=0)
    is_bent = misses < 1 - np.cos(arcs.std(axis=0))  # clearly more than a straight line with that noise
    is_round = (misses < EXACT) | ((misses < NOISY) & is_noise & is_bent)
    return np.where(is_round & (np.ptp(np.where(is_on, arcs, 0), axis=0) > LEAST_ARC), misses, np.inf)


def _arcs(points: np.ndarray) -> Floats:
    """Each point's angle from their mean direction."""
    return np.asarray(np.angle(points * points.mean(axis=0).conj()))


def _fit_ellipses(points: Floats) -> tuple[Floats, Floats]:
    """For (rows, pairs, 2) points, each pair's best upright ellipse: x^2 + b y^2 = c x + d y + e."""
    mean, spread = points.mean(axis=0), points.std(axis=0)
    x, y = ((points - mean) / spread).T
    design = np.stack([-(y**2), x, y, np.ones_like(x)], axis=1)
    gram = design @ design.transpose(0, 2, 1) + 1e-10 * np.eye(4)
    b, c, d, e = np.linalg.solve(gram, design @ x[..., None] ** 2)[..., 0].T
    b = np.maximum(b, 1e-9)  # not an ellipse: the fit below then misses the points, as it should
    centres = np.c_[c / 2, d / (2 * b)]
    squared = np.maximum(e + c**2 / 4 + d**2 / (4 * b), 1e-9)
    return mean + spread * centres, spread * np.sqrt(np.c_[squared, squared / b])
