"""Whether a log can tell actions apart, and good from bad.

Under one fixed controller the action follows from the state, so no model can part their effects, however
small its error.
"""

from typing import NamedTuple

import numpy as np

from contend.hints import Floats

ROWS, LAGS, LEAST_ROWS = 2000, 2, 30
MAX_CHOICES = 10  # a log with more distinct actions than this has continuous ones, unless its space is given
FIXED, FIXED_CHOICE = 1e-3, 0.05  # shares of a guess's squared error, and of its wrong choices
CLEARLY = 0.7  # share of the error that may remain with the past
RIDGE, NEWTON_STEPS = 1e-6, 25

FLAT = "every reward is the same and no episode terminates, so the log cannot tell good from bad"
CONSTANT = "the action never changes, so the log cannot tell actions apart"
RULED = (
    "the action follows from the observations by a fixed rule, so the log cannot tell actions apart; "
    "record with some random dither on the action"
)


class Excitation(NamedTuple):
    needs_past: bool  # whether the last steps help to predict the action
    cause: str | None  # why the log cannot tell actions apart


def of(observations: Floats, actions: Floats, ages: np.ndarray) -> Excitation:
    """Of steps in their order, by how well a linear rule predicts each column of the actions."""
    if len(actions) > 1 and not np.ptp(actions, axis=0).any():
        return Excitation(False, CONSTANT)
    rows = np.arange(len(actions))
    aged = rows[ages >= LAGS]
    lags = LAGS if 2 * len(aged) > len(rows) else 0
    rows = aged if lags else rows
    rows = np.random.default_rng(0).choice(rows, min(len(rows), ROWS), replace=False)
    past = [observations[rows - lag] for lag in range(lags + 1)] + [actions[rows - 1]] * bool(lags)
    inputs, needs_past, is_fixed = [past[0], np.hstack(past)], False, True
    if len(rows) < max(LEAST_ROWS, 5 * inputs[1].shape[1]):
        return Excitation(False, None)
    for column in actions.T[np.ptp(actions, axis=0) > 0]:
        y, held = column[rows], column[rows - 1]
        values, labels = np.unique(y, return_inverse=True)
        if len(values) <= MAX_CHOICES:
            errors = [np.mean((_padded(x) @ logits(x, labels)).argmax(axis=1) != labels) for x in inputs]
            guess, share = min(1 - np.bincount(labels).max() / len(y), np.mean(y != held)), FIXED_CHOICE
        else:
            # Saturation breaks a linear rule, and anti-windup does so in the next step too.
            free = np.all([(own > y.min()) & (own < y.max()) for own in ([y, held] if lags else [y])], axis=0)
            if free.sum() < LEAST_ROWS:
                return Excitation(False, None)
            errors = [_squared_error(x[free], y[free]) for x in inputs]
            guess, share = min(y[free].var(), np.mean((y - held)[free] ** 2)), FIXED
        needs_past |= bool(errors[0] > share * guess and errors[1] < CLEARLY * errors[0])
        is_fixed &= bool(min(errors) < share * guess)
    return Excitation(needs_past, RULED if is_fixed else None)


def is_flat(rewards: Floats, terminations: np.ndarray) -> bool:
    return bool(np.ptp(rewards) == 0 and not terminations.any())


def logits(x: Floats, labels: np.ndarray, count: int | None = None) -> Floats:
    """Multinomial logistic regression: for each label, a column of weights on [1, x]."""
    mean, scale = x.mean(axis=0), 1 / np.where(np.ptp(x, axis=0) > 1e-100, x.std(axis=0), np.inf)
    design, seen = _padded((x - mean) * scale), np.eye(count or labels.max() + 1)[labels]
    weights = np.zeros((design.shape[1], seen.shape[1]))
    for _ in range(NEWTON_STEPS):
        largest = 0.0
        for label, own in enumerate(weights.T[1:], 1):  # one at a time; the first is the reference
            scores = design @ weights
            chances = np.exp(scores[:, label] - np.logaddexp.reduce(scores, axis=1))
            hessian = (design.T * (chances * (1 - chances))) @ design + RIDGE * np.eye(len(own))
            step = np.linalg.solve(hessian, design.T @ (seen[:, label] - chances) - RIDGE * own)
            size = np.abs(design @ step).max()
            own += step / max(1, size / (4 + np.abs(scores).max()))  # a full step may overshoot
            largest = max(largest, size)
        if largest < 0.05:
            break
    return np.vstack([weights[0] - (mean * scale) @ weights[1:], weights[1:] * scale[:, None]])


def _padded(x: Floats) -> Floats:
    return np.asarray(np.c_[np.ones(len(x)), x])


def _squared_error(x: Floats, y: Floats) -> float:
    if len(y) < 3 * (1 + x.shape[1]):
        return np.inf
    design = _padded((x - x.mean(axis=0)) / (x.std(axis=0) + 1e-100))
    return float(np.sum((y - design @ np.linalg.lstsq(design, y)[0]) ** 2) / (len(y) - design.shape[1]))
