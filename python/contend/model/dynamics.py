"""The next state of a plant, learned from its steps."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from contend import _core
from contend.approximators import Settings
from contend.experience.actions import ActionCodec
from contend.experience.observations import ObservationCodec
from contend.experience.transitions import Transitions
from contend.hints import Floats, State, Work
from contend.model import history
from contend.model.encoder import StateEncoder
from contend.model.function import (
    DEGREE,
    NEGLIGIBLE,
    Function,
    fit_trend,
    plain,
    relative_errors,
    usual_variance,
)
from contend.model.geometry import Geometry
from contend.model.trend import Trend, centred, misfit, standardised

RESIDUAL = Settings(
    max_competitors=160, memory=20, cooldown=0.004, volume=1, initial_spread=0.3, input_floor=0.04
)
MARGIN = 0.15  # of the range seen, that still counts as known on either side
LEAST_RUN = 30  # steps that a load must last, on average, to be told from the plant
LEAST_LOAD = 1e-3  # share of a change's variance
MAX_LOADS = 32
RINGS, LEAST_PRECISION = 6, 1e-4


@dataclass(frozen=True)
class Dynamics:
    encoder: StateEncoder
    change: Function  # of the state and the action's code
    saturation: Floats  # (low, high) of each feature: where it can be,
    data_range: Floats  # and where it was seen, with a margin
    loads: Floats  # rows of hidden offsets of the change, each constant over a run; none if there are none

    @cached_property
    def core(self) -> _core.Dynamics:
        return _core.Dynamics(self.encoder.core, self.change.core, self.saturation, self.data_range)

    @classmethod
    def fit(
        cls,
        log: Transitions,
        weights: Floats,
        observations: ObservationCodec,
        actions: ActionCodec,
        rng: np.random.Generator,
        first: int = 0,
        runs: np.ndarray | None = None,
        least_past: tuple[int, int] | None = (0, 0),
        is_local: bool = False,
        degree: int = DEGREE,
    ) -> Work[Self]:
        """From a log of features.

        first: the row from which the plant is as it is now. Earlier ones show only its geometry and range.
        runs: a number for each row that changes wherever a hidden load may. By default, its episode.
        least_past: past actions and changes that the state must hold. With None it holds none at all.
        is_local: the trend should be exact where the plant mostly is, even at the cost of the outskirts.
        degree: the highest of the trend's terms.
        """
        seen = np.vstack([log.observations, log.next_observations])
        low, high = seen.min(axis=0), seen.max(axis=0)
        geometry = Geometry.of(log.observations, log.next_observations, observations.plain_size)
        encoder = StateEncoder(actions, observations.size, geometry)
        yield
        saturation = _saturation(log.next_observations, observations, low, high)
        fit = _ChangeFit(log[first:], weights[first:], encoder, saturation, rng, degree)
        change, loads = yield from fit.best(
            (log.episodes() if runs is None else runs)[first:], least_past, is_local
        )
        data_range = np.c_[low, high] + MARGIN * np.outer(high - low, [-1, 1])
        return cls(fit.encoder, change, saturation, data_range, loads)

    def step(self, states: Floats, actions: Floats) -> Floats:
        """The expected next states."""
        return self.core.simulate(states, actions, 1)[..., 0, :]

    def misses(self, states: Floats, actions: Floats, reached: Floats) -> Floats:
        """From the features that were expected to those that were reached, as changes."""
        return self.encoder.core.changes(self.step(states, actions)[..., : self.encoder.features], reached)

    def state_columns(self) -> list[int]:
        """Those that matter to the plant's future; a state may hold more of the past than that."""
        encoder, change = self.encoder, self.change
        codes, first = (
            encoder.actions.core.code_size,
            encoder.size - encoder.past_changes * encoder.coordinates,
        )
        used = [column for column, _ in change.inputs if column < encoder.size]
        last = max(
            [encoder.features + codes * encoder.actions.is_limited - 1, *(c for c in used if c < first)]
        )
        return [*range(last + 1), *(column for column in used if column >= first)]

    def state(self) -> State:
        return {
            "encoder": self.encoder.state(),
            "change": self.change.state(),
            "saturation": self.saturation,
            "data_range": self.data_range,
            "loads": self.loads,
        }

    @classmethod
    def from_state(cls, state: State, actions: ActionCodec) -> Self:
        encoder, change = (
            StateEncoder.from_state(state["encoder"], actions),
            Function.from_state(state["change"]),
        )
        loads = state["loads"].reshape(len(state["loads"]), encoder.coordinates)
        return cls(encoder, change, state["saturation"], state["data_range"], loads)


class _ChangeFit:
    """Begins with the simplest account of the changes, and adds a past or loads only where they pay."""

    def __init__(
        self,
        log: Transitions,
        weights: Floats,
        encoder: StateEncoder,
        saturation: Floats,
        rng: np.random.Generator,
        degree: int,
    ) -> None:
        self.encoder, self._log, self._weights, self._rng = encoder, log, weights, rng
        self._degree = degree
        self._y = encoder.core.changes(log.observations, log.next_observations)
        lines, angles = encoder.geometry.lines, np.full((len(log), len(encoder.geometry.circles)), np.inf)
        self._room = [
            np.hstack([saturation[lines, side] - log.observations[:, lines], sign * angles])
            for side, sign in enumerate((-1, 1))
        ]
        # A step that a bound stopped says only that the plant would have gone at least as far.
        free = is_unstopped(log.next_observations, lines, saturation)
        self._free = free if free.sum() >= min(20, len(log)) else np.ones(len(log), bool)

    def best(
        self, runs: np.ndarray, least_past: tuple[int, int] | None, is_local: bool
    ) -> Work[tuple[Function, Floats]]:
        encoder, y = self.encoder, self._y
        if not encoder.coordinates:
            self.encoder = encoder.with_past(*(least_past or (0, 0)))
            return Function([], Trend.constant(0, np.zeros(0))), np.zeros((0, 0))
        lasting = runs if 0 < runs[-1] - runs[0] < len(runs) / LEAST_RUN else None
        x, trend, errors, groups = yield from self._trend(encoder, lasting)
        if least_past is not None and (
            past := (yield from self._needed_past(x, trend, errors, groups, lasting))
        ):
            encoder = encoder.with_past(*past)
            x, trend, errors, groups = yield from self._trend(encoder, lasting)
        if is_local and groups is None and errors.max() > NEGLIGIBLE:
            inputs, outputs = x[self._free], y[self._free]
            precisions = _precisions(inputs, outputs)
            if precisions.min() < 0.25:
                trend = yield from fit_trend(
                    inputs,
                    outputs,
                    self._weights[self._free],
                    self._rng,
                    degree=self._degree,
                    precisions=precisions,
                )
        change = yield from self._function(encoder, x, trend, groups)

        missed, loads = self._missed(trend, x), np.zeros((0, y.shape[1]))
        if groups is not None:
            levels = missed - centred(missed.T, self._weights, groups).T
            loads = levels[np.linspace(0, len(levels) - 1, MAX_LOADS).astype(int)]
        # Integral action reads the last change.
        lags = np.maximum(least_past or 0, [encoder.past_actions, encoder.past_changes])
        if (
            least_past is not None
            and len(loads)
            and encoder.size + x.shape[1] - encoder.features <= _core.MAX_INPUTS
        ):
            lags = np.maximum(lags, 1)
        self.encoder = encoder.with_past(*lags.tolist())
        inputs = plain(_columns(encoder, self.encoder))
        return Function(inputs, change.trend, change.residual, change.corrected, change.noise), loads

    def _needed_past(
        self, x: Floats, trend: Trend, errors: Floats, groups: np.ndarray | None, runs: np.ndarray | None
    ) -> Work[tuple[int, int] | None]:
        """Past actions and changes, if a trend in the present alone leaves errors that they explain."""
        if errors.max() <= history.NOTICEABLE:
            return None
        # What went before an episode is a guess, which a long past would be spent on correcting.
        encoder, rows = self.encoder, np.flatnonzero(self._free & ~self._log.episode_starts())
        actions, changes, left = yield from history.needed_past(
            encoder, self._log, self._y, trend(x), rows, runs
        )
        if actions and history.is_decisive(errors, left):
            return actions, changes
        if not actions or not history.is_material(errors, left):
            return None
        # The present may do after all, if only the trend is too simple.
        rest = (yield from self._function(encoder, x, trend, groups)).noise
        share = (rest + 1e-300) / (usual_variance(self._missed(trend, x)) + 1e-300)
        return (actions, changes) if history.is_material(errors * share, left) else None

    def _trend(
        self, encoder: StateEncoder, runs: np.ndarray | None
    ) -> Work[tuple[Floats, Trend, Floats, np.ndarray | None]]:
        """The inputs, a trend in them, its relative errors, and the runs if each has a load of its own."""
        inputs = np.hstack([encoder.states(self._log), encoder.actions.core.encode(self._log.actions)])
        x, y, weights = inputs[self._free], self._y[self._free], self._weights[self._free]
        trend = yield from fit_trend(x, y, weights, self._rng, degree=self._degree)
        errors = relative_errors(trend, x, y)
        if (
            runs is not None
            and errors.max() > LEAST_LOAD / 4
            and _hint_of_loads(x, y, groups := runs[self._free])
        ):
            loaded = yield from fit_trend(x, y, weights, self._rng, groups=groups, degree=self._degree)
            left = relative_errors(loaded, x, y, groups)
            # Curved terms can mimic a few loads, so an equal fit with fewer terms wins as well.
            simpler = len(loaded.terms) < len(trend.terms) and (left <= 1.05 * errors).all()
            if (simpler or (left < 0.7 * errors).any()) and _are_loads(y - loaded(x), y.var(axis=0), groups):
                return inputs, loaded, left, runs
        return inputs, trend, errors, None

    def _missed(self, trend: Trend, x: Floats) -> Floats:
        return self._y - np.clip(trend(x), *self._room)

    def _function(
        self, encoder: StateEncoder, x: Floats, trend: Trend, groups: np.ndarray | None
    ) -> Work[Function]:
        missed = self._missed(trend, x)
        missed = missed if groups is None else centred(missed.T, self._weights, groups).T
        # Every Gaussian spans the whole range of the action, so that all actions share their data.
        settings = replace(RESIDUAL, broad_inputs=encoder.actions.core.code_size)
        inputs, variances = plain(range(x.shape[1])), self._y.var(axis=0)
        return Function.around(trend, inputs, x, missed, variances, self._weights, settings, self._rng)


def is_unstopped(reached: Floats, lines: np.ndarray, saturation: Floats) -> np.ndarray:
    """Whether a step, or each of many, ended short of every bound."""
    return np.asarray((reached[..., lines, None] != saturation[lines]).all(axis=(-1, -2)))


def _precisions(x: Floats, y: Floats) -> Floats:
    """Weights for generalised least squares, as a linear model's error grows away from the latest steps.

    They fall as far as curvature outweighs noise, so a noisy linear plant keeps all of its rows.
    """
    z, y = standardised(x), standardised(y)
    distances = np.sum((z - np.median(z[-1 - len(z) // 4 :], axis=0)) ** 2, axis=1)
    count = min(len(x) // (2 * x.shape[1] + 2), RINGS)
    if count < 2:
        return np.ones(len(x))
    rings, design, weights = (
        np.array_split(np.argsort(distances), count),
        np.c_[np.ones(len(z)), z],
        np.ones(len(z)),
    )
    for _ in range(3):
        weighted = design.T * weights
        fitted = np.linalg.solve(weighted @ design + 1e-9 * np.eye(design.shape[1]), weighted @ y)
        errors = np.mean((y - design @ fitted) ** 2, axis=1)
        levels = np.maximum.accumulate([np.mean(errors[ring]) + 1e-12 for ring in rings])
        middles = [np.median(distances[ring]) for ring in rings]
        weights = np.exp(-np.interp(distances, middles, np.log(levels / levels[0])))
    return np.maximum(weights, LEAST_PRECISION)


def _hint_of_loads(x: Floats, y: Floats, groups: np.ndarray) -> bool:
    """Whether a linear model gains from a level for each group."""
    table = standardised(np.hstack([x, y]))
    within, width = centred(table.T, np.ones(len(x)), groups).T, x.shape[1]
    whole, apart = (misfit(part[:, :width], part[:, width:]) for part in (table, within))
    return bool(((apart < 0.7 * whole) & (whole - apart > LEAST_LOAD)).any())


def _are_loads(missed: Floats, variances: Floats, groups: np.ndarray) -> bool:
    """Whether long runs differ in their level, materially and by more than they scatter."""
    runs = [run for run in np.split(missed, np.flatnonzero(np.diff(groups)) + 1) if len(run) >= LEAST_RUN / 2]
    if len(runs) < 2:
        return False
    levels = [np.median(run, axis=0) for run in runs]
    scatter = usual_variance(np.vstack([run - level for run, level in zip(runs, levels, strict=True)]))
    return bool((np.ptp(levels, axis=0) ** 2 > np.maximum(scatter, LEAST_LOAD * variances)).any())


def _columns(own: StateEncoder, wider: StateEncoder) -> np.ndarray:
    """Where a state and an action's code lie among those of an encoder with a longer past."""
    changes, codes = own.past_changes * own.coordinates, own.actions.core.code_size
    first = wider.size - wider.past_changes * wider.coordinates
    return np.r_[: own.size - changes, first : first + changes, wider.size : wider.size + codes]


def _saturation(reached: Floats, observations: ObservationCodec, low: Floats, high: Floats) -> Floats:
    """Declared bounds, as far as the data agrees and comes near them; or an extreme that steps pile up on."""
    bounds = np.c_[
        np.clip(observations.low, 2 * low - high, low), np.clip(observations.high, high, 2 * high - low)
    ]
    for side, extreme in enumerate((np.min, np.max)):
        for feature, column in enumerate(reached.T):
            inner = column[column != extreme(column)]
            # A coarse sensor repeats every value, so the pile must dwarf the one beside it.
            if (pile := len(column) - len(inner)) < 2 or not len(inner):
                continue
            if pile >= 3 * np.sum(inner == extreme(inner)) or len(np.unique(inner[:100])) == len(inner[:100]):
                bounds[feature, side] = extreme(column)
    return bounds
