"""The Bellman target over a finite set of actions, for any approximator of Q(s, a)."""

from itertools import product
from math import ceil, log, prod
from numbers import Integral

import numpy as np

from contend.approximators.protocol import QFunction
from contend.experience.actions import ActionCodec
from contend.hints import Floats

MAX_CANDIDATES = 256
LEVELS = 9  # of a single continuous action
NEGLIGIBLE = 0.01  # discount


def require_discount(gamma: float) -> float:
    if not 0 <= gamma < 1:
        raise ValueError(f"gamma must be at least 0 and below 1, got {gamma}")
    return gamma


def sweeps_for(gamma: float) -> int:
    """After this many backups, the rewards that are still missing hardly count."""
    return ceil(log(NEGLIGIBLE) / log(max(gamma, NEGLIGIBLE)))


def candidate_actions(actions: ActionCodec, levels: int | None = None) -> Floats:
    """Every discrete action, or a grid of continuous ones, by default coarser as their dimensions grow."""
    if levels is not None and (actions.is_discrete or not isinstance(levels, Integral) or levels < 2):
        raise ValueError(
            f"action_levels needs continuous actions and a whole number from 2 up, got {levels!r}"
        )
    if actions.is_discrete:
        counts = [int(high) + 1 for high in actions.high]
    else:
        counts = [levels or max(3, LEVELS // actions.size | 1)] * actions.size
    if prod(counts) > MAX_CANDIDATES:
        raise ValueError(
            f"{actions.space} needs {prod(counts):,} candidate actions, over the limit of {MAX_CANDIDATES}; "
            "DynaQ needs no such grid"
        )
    return np.array(list(product(*map(np.linspace, actions.low, actions.high, counts))))


def bellman_targets(
    q: QFunction,
    rewards: Floats,
    next_states: Floats,
    terminations: np.ndarray,
    codes: Floats,
    gamma: float,
) -> Floats:
    means, _ = q.q_values(next_states, codes)
    return backup(rewards, terminations, means.max(axis=(1, 2)), gamma)


def backup(rewards: Floats, terminations: np.ndarray, next_values: Floats, gamma: float) -> Floats:
    """r + gamma * V(s') (21). Only termination drops the future; a time limit does not."""
    return rewards + gamma * np.where(terminations, 0, next_values)
