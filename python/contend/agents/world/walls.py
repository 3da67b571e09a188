"""Finds the walls and saturations that stop a plant, from the steps that pile up on an extreme."""

from collections.abc import Callable

import numpy as np

from contend.agents.world.geometry import Geometry
from contend.agents.world.predictor import Predictor
from contend.hints import Floats, Work

LEAST_FREE_ROWS = 20
TOLERANCE = 0.2  # deviations of a change, up to which a wall explains the steps that it stopped


def find(reached: Floats) -> Floats:
    """The (low, high) of each feature; infinite where nothing stops it."""
    walls = np.tile([-np.inf, np.inf], (reached.shape[1], 1))
    for feature, column in enumerate(reached.T):
        for side, extreme in enumerate((np.min, np.max)):
            inner = column[column != extreme(column)]
            # A coarse sensor repeats every value, so the pile must dwarf the one beside it.
            if len(inner) and len(column) - len(inner) >= 3 * np.sum(inner == extreme(inner)) - 1:
                walls[feature, side] = extreme(column)
    return walls


def fit_between(
    fit: Callable[[np.ndarray], Work[Predictor]],
    steps: Floats,
    changes: Floats,
    geometry: Geometry,
    walls: Floats,
) -> Work[Predictor | None]:
    """The change of state without the stopped steps, which blur a simple law, if it explains them too."""
    states, reached = steps[:, : len(walls)], steps[:, -len(walls) :]
    stopped = (reached[:, geometry.lines, None] == walls[geometry.lines]).any(axis=(1, 2))
    if not stopped.any() or np.sum(~stopped) < LEAST_FREE_ROWS:
        return None
    change = yield from fit(~stopped)
    moved = np.clip(geometry.moved(states[stopped], change.core(steps[stopped])), *walls.T)
    errors = np.abs(geometry.changes(moved, reached[stopped])).mean(axis=0)
    return change if (errors <= TOLERANCE * changes.std(axis=0)).all() else None
