"""Finds logs in which a reading already shows the action of its own row."""

import numpy as np

from contend.experience.transitions import Transitions
from contend.model.encoder import StateEncoder
from contend.model.trend import misfit, standardised

LAGS = 4
CLEARLY = 0.5  # share of the error that may remain
FEEDBACK = 0.8  # share of an action's error, below which past readings are taken to steer it


def shifted(log: Transitions) -> Transitions:
    """Each step with the action of the row that it leads to. An episode loses its last."""
    rows = np.flatnonzero(~log.episode_starts()[1:])
    steps = log[rows]
    steps.actions = log.actions[rows + 1]
    return steps


def is_present(encoder: StateEncoder, log: Transitions) -> bool:
    """The next action also tells of the next reading if a controller chose it from that reading.

    A model of that would be the controller's inverse. So the readings must not help to predict the actions
    (Granger 1969), and the response must go on growing after its first step, as that of no such inverse does.
    """
    rows, width = np.flatnonzero(log.ages() > LAGS), LAGS * (encoder.features + log.actions.shape[1])
    if encoder.actions.is_discrete or len(rows) < 10 * width:
        return False
    actions, readings = (
        standardised(np.hstack([values[rows - lag] for lag in range(1, LAGS + 1)]))
        for values in (log.actions, log.observations)
    )
    past, action = np.hstack([actions, readings]), standardised(log.actions[rows])
    lines = encoder.geometry.lines
    reading = standardised(log.observations[rows][:, lines])
    design = np.hstack([action, past])
    if not (misfit(design, reading) < CLEARLY * misfit(past, reading)).any():
        return False
    if (misfit(past, action) < FEEDBACK * misfit(actions, action)).any():
        return False
    weights, size = np.linalg.lstsq(design, reading)[0], action.shape[1]
    first = weights[:size]
    second = weights[size : 2 * size] + first @ weights[size + actions.shape[1] + lines]
    return bool(np.sum(first * second) > np.sum(first**2))
