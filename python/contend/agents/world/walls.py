"""Finds the walls and saturations that stop a plant, from the steps that pile up on an extreme."""

import numpy as np

from contend.hints import Floats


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
