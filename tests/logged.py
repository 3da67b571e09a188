"""Logs of random actions that several test files use."""

from pathlib import Path

import numpy as np

from contend import Transitions, read_transitions
from contend.envs.maze import Maze


def slider_log(rows=600, choices=None, seed=0):
    """Episodes of 20 steps. The action is the speed of a point, which should go to zero."""
    rng, shape = np.random.default_rng(seed), (rows // 20, 20)
    actions = rng.uniform(-1, 1, shape) if choices is None else rng.choice(choices, shape)
    places = np.c_[rng.uniform(-1, 1, len(actions)), 0.1 * actions].cumsum(axis=1)
    reached = places[:, 1:].ravel()
    return Transitions(places[:, :-1].ravel(), actions.ravel(), -(reached**2), reached, np.zeros(rows))


def maze_log(rows, smooth=True):
    env, rng = Maze(smooth), np.random.default_rng(0)
    places, moves = rng.random((rows, 2)), rng.integers(4, size=rows)
    reached, rewards = env.advance(places, moves)
    return env, Transitions(places, moves, rewards, reached, np.zeros(rows))


FIELDS = ("observations", "actions", "rewards", "next_observations", "terminations", "truncations")


def read(text, name="log.csv", **roles):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_transitions(name, **roles)


def assert_same_log(log, other):
    for field in FIELDS:
        np.testing.assert_array_equal(getattr(log, field), getattr(other, field), err_msg=field)
