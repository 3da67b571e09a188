"""Notices that a plant no longer does what its model says, and tells a changed plant from a poor model."""

from enum import Enum
from typing import Self

import numpy as np

from contend._core import MAX_INPUTS
from contend.checks import require_whole
from contend.experience.transitions import Transitions
from contend.hints import Floats, State, Work
from contend.model.dynamics import Dynamics
from contend.model.function import fit_trend, relative_errors, resample
from contend.model.trend import standardised

# A step surprises if it is missed by this many times the large errors, plus this share of a usual change.
TIMES, LEAST_MISS = 3, 0.02
WINDOW, SURPRISES = 8, 5  # an alarm takes this many of the last steps...
CALM = 60  # ...after this many without one: a model that has never held cannot stop holding
NEGLIGIBLE, MATERIAL = 1e-4, 3e-3  # shares of a change's variance
NEAR = 0.5  # deviations
OLD_ROWS = 5  # for each new one, in the test
CLEARLY = 0.25  # share of the error


class Verdict(Enum):
    SAME = "the model was wrong"
    LOAD = "a constant offset is new"
    CHANGED = "the plant is another"


class Monitor:
    """Of one model: the next gets a monitor of its own."""

    def __init__(self, tolerances: Floats, calm_since: int) -> None:
        self.tolerances, self.calm_since = tolerances, calm_since
        self.onset: int | None = None  # the number of the first step of a run of surprises
        self._surprises: list[int] = []

    @classmethod
    def of(cls, dynamics: Dynamics, log: Transitions, weights: Floats, calm_since: int) -> Self:
        rows = np.unique(np.linspace(0, len(log) - 1, 1000).astype(int))
        states, log = dynamics.encoder.states(log)[rows], log[rows]
        misses = free_misses(dynamics, states, log.actions, log.next_observations)
        changes = dynamics.encoder.core.changes(log.observations, log.next_observations)
        sizes = np.sqrt(np.average(changes**2, axis=0, weights=weights[rows]))
        return cls(TIMES * np.quantile(np.abs(misses), 0.9, axis=0) + LEAST_MISS * sizes, calm_since)

    def is_surprised(self, misses: Floats) -> bool:
        return bool((np.abs(misses) > self.tolerances).any())

    def note_surprise(self, number: int) -> None:
        self._surprises = [*(earlier for earlier in self._surprises if earlier > number - WINDOW), number]
        if len(self._surprises) >= SURPRISES and self.onset is None:
            self.onset = self._surprises[0] if self._surprises[0] - self.calm_since >= CALM else None
            self.calm_since = number

    def state(self) -> State:
        alarm = {"calm_since": self.calm_since, "onset": self.onset, "surprises": self._surprises}
        return {"tolerances": self.tolerances, **alarm}

    @classmethod
    def from_state(cls, state: State, dynamics: Dynamics) -> Self:
        tolerances = state["tolerances"].reshape(dynamics.encoder.coordinates)
        monitor = cls(tolerances, require_whole("calm_since", state["calm_since"]))
        monitor.onset = state["onset"] and require_whole("the onset", state["onset"])
        monitor._surprises = [require_whole("a surprise", number) for number in state["surprises"]]
        return monitor


def free_misses(dynamics: Dynamics, states: Floats, actions: Floats, reached: Floats) -> Floats:
    """None for a step that a bound stopped, which follows another law."""
    lines = dynamics.encoder.geometry.lines
    is_free = (reached[..., lines, None] != dynamics.saturation[lines]).all(axis=(-1, -2))
    return dynamics.misses(states, actions, reached) * is_free[..., None]


def judge(
    dynamics: Dynamics, log: Transitions, weights: Floats, is_new: np.ndarray, rng: np.random.Generator
) -> Work[Verdict]:
    """Whether new steps contradict old ones, where a poor model would only have met something new."""
    encoder = dynamics.encoder
    states = encoder.states(log)
    x = np.hstack([states, encoder.actions.core.encode(log.actions)])
    if is_new.all() or not is_new.any() or x.shape[1] == MAX_INPUTS:  # the flag below needs a column
        return Verdict.SAME
    new, old = np.flatnonzero(is_new)[:200], np.unique(resample(weights * ~is_new, 2000, rng))
    y = encoder.core.changes(log.observations, log.next_observations)

    # The model must miss new steps by far more than it misses the old ones beside them.
    z, sizes = standardised(x), y.std(axis=0) + 1e-100
    new_misses, old_misses = (
        np.max(
            np.abs(free_misses(dynamics, states[rows], log.actions[rows], log.next_observations[rows]))
            / sizes,
            axis=1,
        )
        for rows in (new, old)
    )
    distances = np.sum(z[new] ** 2, axis=1)[:, None] - 2 * z[new] @ z[old].T + np.sum(z[old] ** 2, axis=1)
    nearest = np.argsort(distances, axis=1)[:, :OLD_ROWS]
    is_near = distances.min(axis=1) < NEAR**2 * x.shape[1]
    if np.sum(is_near & (new_misses > TIMES * old_misses[nearest].max(axis=1) + LEAST_MISS)) < SURPRISES:
        return Verdict.SAME
    yield

    # And a trend must gain much from being told which steps are new (Chow 1960).
    rows = np.unique(np.r_[resample(weights * ~is_new, OLD_ROWS * len(new), rng), new])
    x, y, flags = x[rows], y[rows], is_new[rows] * 1.0
    runs = log.episodes()[rows] if len(dynamics.loads) else None

    def errors(x: Floats, groups: np.ndarray | None) -> Work[Floats]:
        trend = yield from fit_trend(x, y, np.ones(len(x)), rng, groups=groups)
        return relative_errors(trend, x, y, groups) + NEGLIGIBLE

    apart, together = (yield from errors(np.c_[x, flags], runs)), (yield from errors(x, runs))
    if (apart > CLEARLY * together).all():
        return Verdict.SAME
    shifted = yield from errors(x, flags if runs is None else runs + flags)
    is_offset = (apart > 2 * CLEARLY * shifted).all()
    return Verdict.LOAD if is_offset or (together - apart < MATERIAL).all() else Verdict.CHANGED
