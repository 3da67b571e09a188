"""Data and small plants that several test files use."""

import multiprocessing
import signal
import warnings
from contextlib import contextmanager

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box

from contend.approximators import CompetitiveApproximator, Settings


def wave(rows, inputs=2, outputs=1, seed=0, noise=0.05):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (rows, inputs))
    y = np.sin(3 * x[:, :1] + np.arange(outputs)) * np.cos(2 * x[:, -1:])
    return x, y + noise * rng.normal(size=y.shape)


def trained(x, y, **settings):
    model = CompetitiveApproximator(x.shape[1], y.shape[1], Settings(**settings))
    model.learn(x, y)
    return model


def error(model, x, y):
    return np.mean((model.predict(x)[0] - y) ** 2) / y.var()


def assert_same(state, other):
    np.testing.assert_equal(state, other)


@contextmanager
def alarms(handler, first, interval=0):
    old = signal.signal(signal.SIGALRM, handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, first, interval)
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, old)


def forked(work):
    """The exit status of a child that does the work: 1 if it raises, None if it hangs."""
    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # about threads
        child.start()
    child.join(60)
    return child.exitcode


class Slider(gym.Env):
    """Move a point to zero: the action, mapped to [-1, 1] by `push`, is its speed. About -1.2 is optimal."""

    def __init__(self, action_space=None, push=lambda action: action[0], bound=3.0, length=20):
        self.observation_space = Box(-bound, bound, (1,), np.float64)
        self.action_space = action_space or Box(-1, 1, (1,))
        self.push, self.length, self.actions = push, length, []

    def observation(self):
        return np.array([self.position])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.time = self.np_random.uniform(-1, 1), 0
        return self.observation(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.actions.append(action)
        self.position = float(np.clip(self.position + 0.1 * self.push(action), -2, 2))
        self.time += 1
        return self.observation(), -(self.position**2), False, self.time >= self.length, {}


class Constant(gym.Env):
    """One state and a reward of 1, for five steps."""

    observation_space, action_space = Box(-1, 1, (1,)), gym.spaces.Discrete(2)

    def __init__(self, length=5, terminates=False):
        self.length, self.terminates = length, terminates

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.time += 1
        over = self.time >= self.length
        return np.zeros(1, np.float32), 1.0, over and self.terminates, over, {}
