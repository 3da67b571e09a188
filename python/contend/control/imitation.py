"""Clones a controller from its actions, so that it can stand trial in the model.

The user's own function is never run there: it may have a state, and it may drive hardware.
"""

import numpy as np

from contend.control.controller import Controller, Law
from contend.control.simulator import Simulator
from contend.hints import Floats, Work
from contend.model.dynamics import RESIDUAL
from contend.model.function import Function, plain

CLEARLY = 0.1  # share of the error that a law must stay below, where a function would do
KNOTS = 3


def clone(
    simulator: Simulator, states: Floats, actions: Floats, firsts: np.ndarray, rng: np.random.Generator
) -> Work[Controller]:
    """Of steps in their order; `firsts` marks those that do not follow the one before."""
    encoder = simulator.encoder
    codes, inputs = encoder.actions.core.encode(actions), plain(simulator.dynamics.state_columns())
    policy = yield from Function.fit(states, inputs, codes, np.ones(len(states)), RESIDUAL, rng, KNOTS)
    if not encoder.actions.is_discrete:
        error = np.mean((policy(states) - codes) ** 2)
        free: np.ndarray = np.all((actions > encoder.actions.low) & (actions < encoder.actions.high), axis=1)
        anchor = states[len(states) // 2]
        signals = np.c_[np.ones(len(states)), encoder.core.tangents(anchor, states)]
        if free.sum() > 2 * signals.shape[1]:
            gains = np.linalg.lstsq(signals[free], actions[free])[0].T
            missed = np.clip(signals @ gains.T, encoder.actions.low, encoder.actions.high) - actions
            if np.mean(missed**2) <= max(error, 1e-6 * codes.var()):
                return Controller(simulator, Law(anchor, gains), guarded=False)
        pairs = np.flatnonzero(free[1:] & free[:-1] & ~firsts[1:])
        if encoder.past_actions and len(pairs) > 4 * signals.shape[1]:
            law, own_error = _with_integral(anchor, signals, actions, pairs, firsts)
            if own_error < CLEARLY * error:
                return Controller(simulator, law, guarded=False)
    return Controller(simulator, policy=policy, guarded=False)


def _with_integral(
    anchor: Floats, signals: Floats, actions: Floats, pairs: np.ndarray, firsts: np.ndarray
) -> tuple[Law, float]:
    """A PI controller in velocity form, and its error: the action changes by K (change of z) + G [1, z]."""
    design = np.hstack([np.diff(signals[:, 1:], axis=0)[pairs], signals[pairs]])
    changes = np.diff(actions, axis=0)[pairs]
    weights = np.linalg.lstsq(design, changes)[0]
    slopes, integral = np.hsplit(weights.T, [signals.shape[1] - 1])
    # In saturation the integral tracks the applied action within the integral time, the usual anti-windup.
    spreads, size = signals[:, 1:].std(axis=0), actions.shape[1]
    paces = np.abs(integral[:, 1:]) @ spreads / (np.abs(slopes) @ spreads + 1e-100)
    tracking = np.diag(np.minimum(paces, 1))
    # The memory at a start, as far as a few starts show it.
    starts, memories = signals[firsts], (actions - signals[:, 1:] @ slopes.T)[firsts]
    gains = np.c_[memories.mean(axis=0), slopes]
    offsets = (starts - starts.mean(axis=0)) / np.r_[1, spreads + 1e-100]
    initial = np.linalg.lstsq(offsets, memories - gains[:, 0], rcond=1e-3)[0].T / np.r_[1, spreads + 1e-100]
    initial[:, 0] = -initial[:, 1:] @ starts.mean(axis=0)[1:]
    update = np.c_[integral - tracking @ gains, np.eye(size) - tracking, tracking]
    return Law(anchor, gains, update, initial), float(np.mean((design @ weights - changes) ** 2))
