"""Finds how much of the past a plant's next change depends on: dead time, and states that no sensor shows."""

from itertools import product

import numpy as np

from contend._core import MAX_INPUTS
from contend.experience.transitions import Transitions
from contend.hints import Floats, Work
from contend.model.encoder import StateEncoder
from contend.model.trend import centred, optimism, standardised

MAX_ACTIONS, MAX_CHANGES = 16, 6  # steps back
MATERIAL = 0.05  # share of a change's variance that the past must explain...
CLEARLY = 0.5  # ...and the share of the error that may remain
NOTICEABLE = 2e-3  # share of that variance, below which the past is not tried
WORTH = 0.01  # share of the error that each further input must remove, however many rows there are
ROWS = 2000


def needed_past(
    encoder: StateEncoder,
    log: Transitions,
    changes: Floats,
    expected: Floats,
    rows: np.ndarray,
    groups: np.ndarray | None,
) -> Work[tuple[int, int, Floats]]:
    """How many past actions and changes, and the share of each change's variance that they leave on `rows`.

    Linear models of each size compete on the Bayesian information criterion. All of them also see the change
    that was `expected` without the past, or the past would be credited with the plant's curvature.
    """
    codes, width = encoder.actions.core.code_size, encoder.coordinates
    room = min(MAX_INPUTS - encoder.features - codes, len(rows) // 3)
    if room < codes:
        return 0, 0, np.ones(width)
    most_actions, most_changes = min(MAX_ACTIONS, room // codes), min(MAX_CHANGES, room // width)
    actions = encoder.with_past(most_actions, 0).states(log)[:, encoder.features :]
    moves = encoder.with_past(0, most_changes).states(log)[:, encoder.features :]
    present = np.hstack([log.observations, encoder.actions.core.encode(log.actions), expected])
    some = np.union1d(rows[: ROWS // 2], rows[:: 1 + 2 * len(rows) // ROWS])  # the first are the most varied
    table = standardised(np.hstack([present, actions, moves, changes])[some]).T
    table = centred(table, np.ones(len(some)), None if groups is None else groups[some])
    gram = table @ table.T / len(some) + 1e-9 * np.eye(len(table))
    price = max(np.log(len(some)) / len(some), WORTH)

    best = (np.inf, 0, 0, np.ones(width))
    for past_changes, past_actions in product(range(most_changes + 1), range(most_actions + 1)):
        if (added := past_actions * codes + past_changes * width) > room or past_changes > 0 == past_actions:
            continue
        first = present.shape[1] + actions.shape[1]
        used = np.r_[: present.shape[1] + past_actions * codes, first : first + past_changes * width]
        moments = gram[used, -width:]
        errors = np.diag(gram)[-width:] - np.sum(
            moments * np.linalg.solve(gram[used][:, used], moments), axis=0
        )
        errors = np.maximum(errors, NOTICEABLE / 200)
        if (score := np.log(errors).mean() + price * added) < best[0]:
            best = score, past_actions, past_changes, errors * optimism(len(used), len(some))
        if past_actions == most_actions:
            yield
    return best[1:]


def is_decisive(without: Floats, with_past: Floats) -> bool:
    """Whether the past makes a poor fit nearly exact, which it cannot by mimicking curvature."""
    return bool(((without > NOTICEABLE) & (with_past < without / 100)).any())


def is_material(without: Floats, with_past: Floats) -> bool:
    return bool(((without - with_past > MATERIAL) & (with_past < CLEARLY * without)).any())
