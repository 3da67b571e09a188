"""The regression problems that the benchmarks share. Each gives a stream, and rows to test on afterwards."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

ROWS = 20_000
TEST_ROWS = 2000


@dataclass
class Problem:
    x: np.ndarray
    y: np.ndarray
    test_x: np.ndarray
    test_y: np.ndarray  # as measured, with its noise
    truth: np.ndarray | None = None  # without it, where that is known

    def error(self, predicted: np.ndarray) -> float:
        """nMSE where the truth is known, else RMSE."""
        if self.truth is None:
            return float(np.sqrt(np.mean((predicted - self.test_y) ** 2)))
        return float(np.mean((predicted - self.truth) ** 2) / np.var(self.truth))


def cross_of(x: np.ndarray) -> np.ndarray:
    a, b = x[:, 0] ** 2, x[:, 1] ** 2
    return np.max([np.exp(-10 * a), np.exp(-50 * b), 1.25 * np.exp(-5 * (a + b))], axis=0)


def friedman_of(x: np.ndarray) -> np.ndarray:
    """Friedman's first function, moved to [-1, 1]."""
    a, b, c, d, e = (x[:, :5].T + 1) / 2
    return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


def shuffled(function: Callable, inputs: int, noise: float, seed: int, rows: int) -> Problem:
    rng = np.random.default_rng(seed)
    test_x, x = rng.uniform(-1, 1, (TEST_ROWS, inputs)), rng.uniform(-1, 1, (rows, inputs))
    truth = function(test_x)
    return Problem(x, rng.normal(function(x), noise), test_x, rng.normal(truth, noise), truth)


def cross(seed: int, rows: int = ROWS, inputs: int = 2) -> Problem:
    return shuffled(cross_of, inputs, 0.1, seed, rows)


def friedman(seed: int, rows: int = ROWS, inputs: int = 5) -> Problem:
    return shuffled(friedman_of, inputs, 1.0, seed, rows)


def cross_at(x: np.ndarray, seed: int, test_low: float = -1, test_high: float = 1) -> Problem:
    """The cross on these inputs, tested where the first input lies in the given range."""
    problem = cross(seed, len(x))
    problem.x, problem.y = x, problem.y - cross_of(problem.x) + cross_of(x)
    kept = (test_low <= problem.test_x[:, 0]) & (problem.test_x[:, 0] <= test_high)
    problem.test_x, problem.test_y, problem.truth = (
        problem.test_x[kept],
        problem.test_y[kept],
        problem.truth[kept],
    )
    return problem


def varying_noise(seed: int, side: int) -> Problem:
    """A deviation of 0.03 on the left and 0.3 on the right, tested on one side."""
    problem = cross_at(cross(seed).x, seed, *sorted((0, side)))
    rng = np.random.default_rng([seed, 1])
    problem.y, problem.test_y = (
        rng.normal(cross_of(x), np.where(x[:, 0] < 0, 0.03, 0.3)) for x in (problem.x, problem.test_x)
    )
    return problem


def changed(seed: int, before: int, after: int = 2000) -> Problem:
    """The cross turns upside down."""
    problem = cross(seed, before + after)
    problem.y[:before] = 1 - problem.y[:before]
    return problem


def unvisited(seed: int) -> Problem:
    """The left half is seen in the first 20,000 rows only, and tested after 100,000 more."""
    x = cross(seed, 6 * ROWS).x
    x[ROWS:, 0] = np.abs(x[ROWS:, 0])
    return cross_at(x, seed, test_high=0)


def in_order(seed: int) -> Problem:
    x = cross(seed).x
    return cross_at(x[x[:, 0].argsort()], seed)


def trajectory(seed: int) -> Problem:
    """A mass under random pushes and friction, which bounces off the square's walls."""
    speeds = lfilter([0.01], [1, -0.95], np.random.default_rng([seed, 1]).normal(size=(ROWS, 2)), axis=0)
    return cross_at(np.abs((speeds.cumsum(axis=0) + 1) % 4 - 2) - 1, seed)


def table(file: Path, seed: int) -> Problem:
    return split(np.loadtxt(file), seed)


def split(rows: np.ndarray, seed: int) -> Problem:
    """Shuffled, with the last tenth held out."""
    rows = np.random.default_rng(seed).permutation(rows)
    train, test = np.split(rows, [len(rows) - len(rows) // 10])
    return Problem(train[:, :-1], train[:, -1], test[:, :-1], test[:, -1])


def one_step(file: Path) -> tuple[np.ndarray, np.ndarray]:
    """A pendulum's position, velocity and torque, and the change of its velocity over the next step."""
    rows = np.loadtxt(file, delimiter=",", skiprows=1)[:, 1:]
    return rows[:-1], np.diff(rows[:, 1])
