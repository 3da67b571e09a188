"""From a log to a model for long runs: a trend fitted to free runs, unless the agents' model does better."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from contend.experience.actions import ActionCodec
from contend.experience.observations import ObservationCodec
from contend.experience.transitions import Transitions
from contend.hints import Floats, State, finish
from contend.model import consensus, feedthrough
from contend.model.band import Band
from contend.model.dynamics import Dynamics
from contend.model.forecaster import Forecaster, step_errors
from contend.model.search import NOISE_RATIOS, OVERLAP, Search
from contend.model.trend import Trend, standardised
from contend.model.windows import FOLDS, Windows

LEAST_ROWS = 10
MOST_ROWS, STRETCHES = 40_000, 20  # a longer log is sampled in so many stretches
TRIAL_ROWS, FINAL_ROWS = 1000, 3000  # that the agents' model is fitted to: for its trial, and if it wins
LAGS, UNCORRELATED, SLACK = 10, 23.2, 1.2  # the second is the 99th percentile of chi-squared for the first
CHASED = np.log(2)  # of the score: what a linear fit to free runs may gain by chasing disturbances
REFITTED_STATE = 10  # numbers; a larger approximator takes too long to fit twice
NEAR = 0.02  # of a feature's range
HORIZON = 100  # steps of the runs that an agent's band is measured on
RUN_ROWS, SMALL_STATE = 3000, 5  # of all the runs that test the agents' model, up to that size of state


@dataclass(frozen=True)
class Identified:
    forecaster: Forecaster
    band: Band
    has_feedthrough: bool = False  # if so, the dynamics take the action of the row that they lead to

    @classmethod
    def fit(
        cls, log: Transitions, observations: ObservationCodec, actions: ActionCodec, rng: np.random.Generator
    ) -> Self:
        """From a log of features."""

        def by_single_steps(rows: int) -> Dynamics:
            first = max(len(log) - rows, 0)
            return finish(Dynamics.fit(log, np.ones(len(log)), observations, actions, rng, first))

        log = usable(log)
        held_out = log[: len(log) // FOLDS]
        draft = by_single_steps(min(len(log) - len(held_out), TRIAL_ROWS))
        _require_motion(draft)
        if has_feedthrough := feedthrough.is_present(draft.encoder, log):
            log = feedthrough.shifted(log)
        search = Search(_with_sure_saturation(draft, log), log, rng)
        fits, windows = search.finalists(), search.windows
        finalists = [search.forecaster(fit.draft).confined(log) for fit in fits]
        chosen, rivals = consensus.choose(finalists, np.array([fit.score for fit in fits]), windows, rng)
        best, optimism = finalists[chosen], search.optimism(fits[chosen])
        if not has_feedthrough:
            unseen = Windows.of(held_out, windows.horizon, _affordable(draft) / 3, OVERLAP)
            whole = Windows.of(log, windows.horizon, _affordable(draft), OVERLAP)
            challenger = _filtering(draft, log, unseen)
            is_better = all(
                search.score_of(challenger, trial) < search.score_of(best, trial) + allowance
                for trial, allowance in ((unseen, 0), (whole, optimism))
            )
            least_errors = np.minimum(search.noise, step_errors(best.dynamics, log))
            is_enough = (
                _leaves_only_disturbances(draft, log, least_errors)
                and search.score_of(challenger, whole) < fits[-1].score + CHASED
            )
            if is_better or is_enough:
                is_small = draft.encoder.size <= REFITTED_STATE
                final = _filtering(by_single_steps(FINAL_ROWS), log, unseen) if is_small else challenger
                final = final if final.encoder.matches(challenger.encoder) else challenger
                return cls(final, Band.of(challenger, whole, _level(final)))
        band = Band.of(best, windows, search.doubts(fits[chosen].draft), fits[chosen].misses)
        return cls(best, replace(band, rivals=rivals), has_feedthrough)

    @classmethod
    def around(cls, dynamics: Dynamics, log: Transitions) -> Self:
        """An agent's model as it is, with a filter and a band that suit its log."""
        _require_motion(dynamics)
        windows = Windows.of(log, HORIZON, _affordable(dynamics), OVERLAP)
        forecaster = _filtering(dynamics, log, windows)
        return cls(forecaster, Band.of(forecaster, windows, _level(forecaster)))

    def state(self) -> State:
        parts = {"forecaster": self.forecaster.state(), "band": self.band.state()}
        return parts | {"has_feedthrough": self.has_feedthrough}

    @classmethod
    def from_state(cls, state: State, actions: ActionCodec) -> Self:
        forecaster = Forecaster.from_state(state["forecaster"], actions)
        return cls(forecaster, Band.from_state(state["band"], forecaster), bool(state["has_feedthrough"]))


def usable(log: Transitions) -> Transitions:
    """A bounded sample, without the endings for which a log only repeats the state."""
    if len(log) > MOST_ROWS:
        length = MOST_ROWS // STRETCHES
        log = log[
            (np.linspace(0, len(log) - length, STRETCHES).astype(int)[:, None] + np.arange(length)).ravel()
        ]
    log = log[~(log.terminations & (log.observations == log.next_observations).all(axis=1))]
    if len(log) < LEAST_ROWS:
        raise ValueError(
            f"a model needs {LEAST_ROWS} steps or more, but the log has {len(log)} that it can use"
        )
    return log


def _require_motion(dynamics: Dynamics) -> None:
    if not dynamics.encoder.coordinates:
        raise ValueError("no observation moves from step to step, so there are no dynamics to model")


def _leaves_only_disturbances(dynamics: Dynamics, log: Transitions, least_errors: Floats) -> bool:
    """Whether its one-step misses are as small as any, and uncorrelated (the Box-Pierce test).

    Then single steps are the right thing to fit, and a fit to free runs would only chase the disturbances.
    """
    log = log[-TRIAL_ROWS:]
    misses = dynamics.misses(dynamics.encoder.states(log), log.actions, log.next_observations)
    scaled = standardised(misses)
    statistic = sum(np.sum(scaled[lag:] * scaled[:-lag], axis=0) ** 2 for lag in range(1, LAGS + 1)) / len(
        log
    )
    return bool(np.all((statistic < UNCORRELATED) & (np.mean(misses**2, axis=0) < SLACK * least_errors)))


def _with_sure_saturation(dynamics: Dynamics, log: Transitions) -> Dynamics:
    """A slow plant also lingers at its extreme. One that saturates is at it more often than near it."""
    bounds, after = dynamics.saturation.copy(), log.next_observations
    for feature, side in np.argwhere(bounds == np.c_[after.min(axis=0), after.max(axis=0)]):
        values, bound = after[:, feature], bounds[feature, side]
        near = np.abs(values - bound) < NEAR * np.ptp(values)
        if np.sum(values == bound) < np.sum(near & (values != bound)):
            bounds[feature, side] += (2 * side - 1) * np.ptp(values)
    return replace(dynamics, saturation=bounds)


def _affordable(dynamics: Dynamics) -> float:
    """Rows of runs. Their slopes take a query for each axis of the state, and a query grows with it too."""
    return RUN_ROWS * min(SMALL_STATE / dynamics.encoder.size, 1) ** (2 if dynamics.change.residual else 1)


def _filtering(dynamics: Dynamics, log: Transitions, windows: Windows) -> Forecaster:
    """With the share of the one-step error that is best put down to the sensors."""
    blank = Forecaster.of(dynamics, dynamics.encoder.states(log), step_errors(dynamics, log)).confined(log)
    rivals = [replace(blank, process_noise=ratio * blank.sensor_noise) for ratio in NOISE_RATIOS[2:]]
    return min(rivals, key=lambda each: np.log(np.abs(each.misses(windows)[0]).mean(axis=0) + 1e-100).sum())


def _level(forecaster: Forecaster) -> Trend:
    """A constant for each change: the error that builds up fastest."""
    coordinates, inputs = forecaster.hull.outer_slopes.shape
    return Trend.constant(inputs, np.ones(coordinates))
