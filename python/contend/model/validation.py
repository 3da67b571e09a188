"""Tests a model by free runs through a log, beside the usual linear one."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from contend.checks import LARGEST
from contend.experience.transitions import Transitions, numbered, spelled
from contend.hints import Floats
from contend.model.windows import Windows

BAND = NormalDist().inv_cdf(0.95)  # deviations on either side that hold 90%
LAGS = (1, 2, 3, 4, 6, 8, 12, 16)
CHOICE_ROWS, RUN_ROWS = 4000, 100_000  # of the free runs that choose the lags, and of those that test


class Model(Protocol):
    def simulate(self, observations: Any, actions: Any, return_std: bool = False) -> Any: ...


class FreeRuns(NamedTuple):
    rows: np.ndarray  # of the log, whose outcomes were simulated; then for each of those:
    ages: np.ndarray  # the steps since its run's last reading,
    misses: Floats  # the measured less the simulated,
    deviations: Floats  # and the deviation that the model expects of that

    @property
    def longest(self) -> int:
        return int(self.ages.max()) + 1

    @property
    def errors(self) -> Floats:
        """Root mean square."""
        return np.asarray(np.sqrt(np.mean(self.misses**2, axis=0)))

    @property
    def coverage(self) -> Floats:
        return np.asarray(np.mean(np.abs(self.misses) <= BAND * self.deviations, axis=0))


def free_runs(model: Model, log: Transitions, horizon: int | None, most_rows: int = RUN_ROWS) -> FreeRuns:
    """Each run is shown a few readings first. Without a horizon it then goes on to its episode's end."""
    windows, parts = Windows.of(log, min(horizon or len(log), most_rows), most_rows), []
    actions = spelled(log.actions, words) if (words := log.source.action_words) else log.actions
    cuts, angles = np.flatnonzero(windows.ages == 0)[1:], list(log.source.periodic)
    for rows, is_read in zip(np.split(windows.rows, cuts), np.split(windows.is_read, cuts), strict=True):
        known, free = 1 + is_read.sum(), rows[~is_read]
        run, std = model.simulate(log.observations[rows[:known]], actions[rows], return_std=True)
        misses = log.next_observations[free] - run[known:]
        misses[:, angles] = np.angle(np.exp(1j * misses[:, angles]))
        parts.append((free, free - free[0], misses, std[known:]))
    return FreeRuns(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True)
class Arx:
    """Each observation as a linear function of the last few observations and actions, by least squares."""

    lags: int
    weights: Floats
    log: Transitions

    @classmethod
    def fit(cls, log: Transitions, horizon: int | None = None) -> Self:
        """With the lags that simulate the log best."""
        log = log[-RUN_ROWS:]
        rows, width = np.arange(len(log)), log.observations.shape[1] + log.actions.shape[1]
        ages, models = log.ages(), []
        changes, angles = log.next_observations - log.observations, list(log.source.periodic)
        changes[:, angles] = np.angle(np.exp(1j * changes[:, angles]))
        unwound = np.cumsum(changes, axis=0) - changes
        unwound += (log.observations - unwound)[rows - ages]
        table = np.hstack([unwound, log.actions])
        for lags in LAGS:
            if len(own := rows[ages >= lags - 1]) > 2 * lags * width or lags == 1:
                design = np.hstack([*(table[own - lag] for lag in range(lags)[::-1]), np.ones((len(own), 1))])
                models.append(cls(lags, np.linalg.lstsq(design, (unwound + changes)[own])[0], log))
        return min(
            models, key=lambda m: np.log(free_runs(m, log, horizon, CHOICE_ROWS).errors + 1e-100).sum()
        )

    def simulate(self, observations: Floats, actions: Any, return_std: bool = False) -> Any:
        """As `Dynamics.simulate`, with no deviation. The first row stands for those before it."""
        source, outputs = self.log.source, observations.shape[1]
        actions = numbered(actions, source.action_words) if source.action_words else actions
        table = np.zeros((len(actions) + self.lags, outputs + actions.shape[1]))
        run, angles = table[self.lags - 1 :, :outputs], list(source.periodic)
        run[: len(observations)], table[self.lags - 1 : -1, outputs:] = observations, actions
        run[: len(observations), angles] = np.unwrap(observations[:, angles], axis=0)
        table[: self.lags - 1] = table[self.lags - 1]
        for step in range(len(observations), len(run)):
            expected = table[step - 1 : step - 1 + self.lags].ravel() @ self.weights[:-1] + self.weights[-1]
            run[step] = np.minimum(np.maximum(expected, -LARGEST), LARGEST)
        return (run, np.zeros_like(run)) if return_std else run
