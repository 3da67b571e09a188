"""Notices that a plant no longer does what its model says, and tells a changed plant from a poor model."""

from enum import Enum
from math import inf

import numpy as np

from contend._core import MAX_INPUTS
from contend.checks import require_whole
from contend.experience.transitions import Transitions
from contend.hints import Floats, State, Work
from contend.model.dynamics import Dynamics, is_unstopped
from contend.model.function import DEGREE, fit_trend, relative_errors, resample
from contend.model.trend import Basis, standardised

# A step surprises if it is missed by this many times the large errors, plus this share of a usual change.
TIMES, LEAST_MISS = 3, 0.02
WINDOW, SURPRISES = 8, 5  # an alarm takes this many of the last steps...
CALM = 60  # ...after this many without one: a model that has never held cannot stop holding
FIRST_REVIEW, LAST_REVIEW = 25, 400  # steps after an alarm; the gaps between reviews double
MAX_SHIFTS = 100

OLD_ROWS = 5  # for each new one, in a review
NEAR = 0.5  # deviations
NEGLIGIBLE, MATERIAL = 1e-4, 3e-3  # shares of a change's variance
CLEARLY = 0.15  # share of the error


class Verdict(Enum):
    SAME = "the model was wrong"
    LOAD = "a constant offset is new"
    CHANGED = "the plant is another"


class Monitor:
    """Follows the surprises of an agent's steps, which it knows by their numbers."""

    def __init__(self) -> None:
        self.is_alarmed = False
        self.onset: int | None = None  # of an alarm that is still under review
        self.shifts: list[int] = []  # where a hidden load changed within an episode
        self._age = 0  # of the onset, at the next review
        self._calm_since = 0
        self._surprises: list[int] = []

    @property
    def review_due(self) -> float:
        return inf if self.onset is None else self.onset + self._age

    def start(self, number: int) -> None:
        """With the first model of a plant."""
        self.is_alarmed, self.onset, self._calm_since, self._surprises = False, None, number, []

    def note_surprise(self, number: int) -> None:
        self._surprises = [*(earlier for earlier in self._surprises if earlier > number - WINDOW), number]
        if len(self._surprises) < SURPRISES:
            return
        if self.onset is None and self._surprises[0] - self._calm_since >= CALM:
            self.onset, self._age = self._surprises[0], FIRST_REVIEW
        self.is_alarmed, self._calm_since = self.onset is not None, number

    def conclude(self, verdict: Verdict, onset: int, number: int) -> bool:
        """Whether the model must be fitted anew. Only a change is final: more steps may yet show one."""
        if verdict is Verdict.CHANGED:
            self.onset, self.shifts = None, []
            return True
        is_news = verdict is Verdict.LOAD and not (self.shifts and self.shifts[-1] >= onset - WINDOW)
        self.shifts = [*self.shifts, onset][-MAX_SHIFTS:] if is_news else self.shifts
        self.is_alarmed = False
        while self.review_due <= number:
            self._age *= 2
        self.onset = self.onset if self._age <= LAST_REVIEW else None
        return is_news

    def state(self) -> State:
        return {
            "is_alarmed": self.is_alarmed,
            "onset": self.onset,
            "age": self._age,
            "shifts": list(self.shifts),
            "calm_since": self._calm_since,
            "surprises": list(self._surprises),
        }

    def restore(self, state: State) -> None:
        self.is_alarmed = bool(state["is_alarmed"])
        self.onset = None if state["onset"] is None else require_whole("the onset", state["onset"])
        self._age = require_whole("the onset's age", state["age"], least=self.onset is not None)
        self._calm_since = require_whole("calm_since", state["calm_since"])
        self.shifts, self._surprises = (
            [require_whole(key, n) for n in state[key]] for key in ("shifts", "surprises")
        )


def tolerances(dynamics: Dynamics, log: Transitions, weights: Floats) -> Floats:
    """The miss along each coordinate beyond which a step is a surprise."""
    rows = np.unique(np.linspace(0, len(log) - 1, 1000).astype(int))
    states, log = dynamics.encoder.states(log)[rows], log[rows]
    misses = free_misses(dynamics, states, log.actions, log.next_observations)
    changes = dynamics.encoder.core.changes(log.observations, log.next_observations)
    sizes = np.sqrt(np.average(changes**2, axis=0, weights=weights[rows]))
    return np.asarray(TIMES * np.quantile(misses, 0.9, axis=0) + LEAST_MISS * sizes)


def free_misses(dynamics: Dynamics, states: Floats, actions: Floats, reached: Floats) -> Floats:
    """Their sizes; 0 for a step that a bound stopped, which follows another law."""
    return np.abs(dynamics.misses(states, actions, reached)) * _is_free(dynamics, reached)[..., None]


def _is_free(dynamics: Dynamics, reached: Floats) -> np.ndarray:
    return is_unstopped(reached, dynamics.encoder.geometry.lines, dynamics.saturation)


def review(
    dynamics: Dynamics, log: Transitions, weights: Floats, first: int, rng: np.random.Generator
) -> Work[tuple[Verdict, int]]:
    """Whether the rows from `first` contradict the earlier ones, and the row from which they do."""
    encoder, is_free = dynamics.encoder, _is_free(dynamics, log.next_observations)
    x = np.hstack([encoder.states(log), encoder.actions.core.encode(log.actions)])
    y = encoder.core.changes(log.observations, log.next_observations)
    is_old = np.arange(len(log)) < first
    new, weights = np.flatnonzero(is_free & ~is_old)[: 2 * LAST_REVIEW], weights * (is_free & is_old)
    if len(new) < SURPRISES or not weights.any() or x.shape[1] == MAX_INPUTS:  # the flag below needs a column
        return Verdict.SAME, first

    # A trend of the old steps must miss new ones by far more than it misses the old ones beside them.
    old, z = np.unique(resample(weights, 1000, rng)), standardised(x)
    trend = yield from fit_trend(x[old], y[old], np.ones(len(old)), rng)
    new_misses, old_misses = (
        np.max(np.abs(y[at] - trend(x[at])) / (y.std(axis=0) + 1e-100), axis=1) for at in (new, old)
    )
    yield
    distances = np.sum(z[new] ** 2, axis=1)[:, None] - 2 * z[new] @ z[old].T + np.sum(z[old] ** 2, axis=1)
    nearest = np.argpartition(distances, min(OLD_ROWS, len(old) - 1), axis=1)[:, :OLD_ROWS]
    is_missed = new_misses > TIMES * old_misses[nearest].max(axis=1) + LEAST_MISS
    onset = np.argmin(np.r_[0, np.cumsum(is_missed - 0.2)][:-SURPRISES])  # the alarm may have come early
    new, is_missed, is_near = (
        new[onset:],
        is_missed[onset:],
        distances[onset:].min(axis=1) < NEAR**2 * x.shape[1],
    )
    if np.sum(is_missed & is_near) < max(SURPRISES, is_near.sum() / 2):
        return Verdict.SAME, first
    yield

    # And a trend must gain much from being told which steps are new (Chow 1960).
    rows = np.unique(np.r_[resample(weights, OLD_ROWS * len(new), rng), new])
    x, y, flags = x[rows], y[rows], (rows >= first) * 1.0
    runs = log.episodes()[rows] if len(dynamics.loads) else None

    def errors(x: Floats, groups: np.ndarray | None) -> Work[Floats]:
        trend = yield from Basis(x).fit(x, y, np.ones(len(x)), DEGREE, groups)  # with no row trimmed
        return relative_errors(trend, x, y, groups) + NEGLIGIBLE

    apart, together = (yield from errors(np.c_[x, flags], runs)), (yield from errors(x, runs))
    if (apart > CLEARLY * together).all():
        return Verdict.SAME, first
    shifted = yield from errors(x, flags if runs is None else runs + flags)
    is_slight = (apart > shifted / 2).all() or (together - apart < MATERIAL).all()
    return Verdict.LOAD if is_slight else Verdict.CHANGED, int(new[0])
