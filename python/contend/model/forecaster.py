"""Runs a plant's dynamics from a few readings through any number of actions."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from contend import _core
from contend.checks import LARGEST
from contend.experience.actions import ActionCodec
from contend.experience.transitions import Transitions
from contend.hints import Floats, State
from contend.model.dynamics import Dynamics
from contend.model.encoder import StateEncoder
from contend.model.hull import NUDGE, Hull
from contend.model.trend import Trend
from contend.model.windows import Windows

EXACT = 1e-14  # share of a coordinate's variance that counts as no noise
POINTS, ROWS = 10, 1000  # that poles, and one-step errors, are averaged over
STABLE = 1.001  # the largest pole that can be an integrator's
FAR = 100  # ranges of the data


class Forecast(NamedTuple):
    """Each step's outcome, before its reading."""

    states: Floats
    variances: Floats  # of each coordinate's reading, if asked for
    slopes: Floats  # (steps, coordinates, terms of the probe)


@dataclass(frozen=True)
class Forecaster:
    """An extended Kalman filter finds the state while there are readings. Then the dynamics run freely."""

    dynamics: Dynamics
    spreads: Floats  # along each axis of a tangent
    past: Floats  # the covariance of the past in a state, which the first reading does not show
    sensor_noise: Floats  # a variance for each coordinate
    process_noise: Floats
    hull: Hull

    @classmethod
    def of(cls, dynamics: Dynamics, states: Floats, noise: Floats) -> Self:
        """For a plant that has been in these states. It has no hull yet."""
        encoder = dynamics.encoder
        spreads = encoder.spreads(states)
        spreads = np.where(spreads > 1e-100, spreads, 1.0)
        past = states[:, encoder.features :] - states[:, encoder.features :].mean(axis=0)
        inputs = encoder.size + encoder.actions.core.code_size
        return cls(
            dynamics,
            spreads,
            past.T @ past / len(past),
            np.maximum(noise, EXACT * spreads[: encoder.coordinates] ** 2),
            noise,
            Hull.everywhere(encoder.coordinates, inputs),
        )

    @property
    def encoder(self) -> StateEncoder:
        return self.dynamics.encoder

    @cached_property
    def core(self) -> _core.Forecaster:
        prior, first = np.zeros((len(self.spreads),) * 2), len(self.spreads) - len(self.past)
        prior[np.diag_indices(len(self.sensor_noise))], prior[first:, first:] = self.sensor_noise, self.past
        noises = self.process_noise, self.sensor_noise
        return _core.Forecaster(self.dynamics.core, self.spreads, prior, *noises, *self.hull)

    def run(
        self, windows: Windows, starts: Floats, probe: Trend | None = None, with_variances: bool = False
    ) -> Forecast:
        steps = windows.actions, windows.readings, windows.ages, windows.is_read
        return Forecast(*self.core.run(starts, *steps, probe.core if probe else None, with_variances))

    def misses(self, windows: Windows, probe: Trend | None = None) -> tuple[Floats, Floats]:
        """For each step of a free run: from the forecast to the reading, and the forecast's slopes."""
        states, _, slopes = self.run(windows, windows.starts(self.encoder), probe)
        misses = self.encoder.core.changes(states[:, : self.encoder.features], windows.readings)
        return misses[~windows.is_read], slopes[~windows.is_read]

    def step(self, states: Floats, actions: Floats) -> Floats:
        never = np.zeros(len(states), int)
        return self.core.run(states, actions, states[:, : self.encoder.features], never, never, None, False)[
            0
        ]

    def confined(self, log: Transitions) -> Self:
        """Ready for runs that go beyond this log."""
        states, some = self.encoder.states(log), slice(None, None, 1 + len(log) // POINTS)
        hull = Hull.of(self.dynamics, np.hstack([states, self.encoder.actions.core.encode(log.actions)]))
        return replace(self, hull=hull)._unfenced(states[some], log.actions[some])

    def _unfenced(self, states: Floats, actions: Floats) -> Self:
        """Saturation beyond the data only stops runaways. A plant that is stable can do without it."""
        mean = np.mean([self.slopes(*pair)[0] for pair in zip(states, actions, strict=True)], axis=0)
        if np.abs(np.linalg.eigvals(mean)).max() > STABLE:
            return self
        bounds, known = self.dynamics.saturation, self.dynamics.data_range
        far = known + FAR * np.outer(np.ptp(known, axis=1), [-1, 1])
        is_fence = (bounds - known) * [-1, 1] > 0.5 * np.ptp(known, axis=1)[:, None]
        return replace(self, dynamics=replace(self.dynamics, saturation=np.where(is_fence, far, bounds)))

    def admitting(self, features: Floats) -> Self:
        """With the saturation moved out as far as these readings lie beyond what was known."""
        bounds, known = self.dynamics.saturation, self.dynamics.data_range
        room = np.maximum((bounds - known) * [-1, 1], 0)
        low = np.minimum(bounds[:, 0], features.min(axis=0) - room[:, 0])
        high = np.maximum(bounds[:, 1], features.max(axis=0) + room[:, 1])
        return replace(self, dynamics=replace(self.dynamics, saturation=np.c_[low, high]))

    def holding(self, features: Floats, action: Floats) -> Floats:
        """The state of a plant that has stood still under one action."""
        encoder = self.encoder
        past = np.tile(encoder.actions.core.encode(action), encoder.past_actions)
        return np.r_[features, past, np.zeros(encoder.past_changes * encoder.coordinates)]

    def at_rest(self, features: Floats, next_action: Floats) -> Floats:
        """The same, under the action that comes nearest to keeping it there."""
        encoder, codec = self.encoder, self.encoder.actions
        if codec.is_discrete or not encoder.past_actions:
            return self.holding(features, next_action)
        middle, half = (codec.low + codec.high) / 2, (codec.high - codec.low) / 2
        actions = middle + np.vstack([0 * half, np.diag(half)])
        states = np.array([self.holding(features, action) for action in actions])
        moves = encoder.core.changes(features, self.step(states, actions)[:, : encoder.features])
        moves /= np.sqrt(self.sensor_noise)
        shares = np.linalg.lstsq((moves[1:] - moves[0]).T, -moves[0])[0]
        return self.holding(features, middle + half * np.clip(shares, -1, 1))

    def slopes(self, state: Floats, action: Floats) -> tuple[Floats, Floats]:
        """Of the next state's tangent: along each axis of the state's, and in each continuous action."""
        core, codec, axes = self.encoder.core, self.encoder.actions, len(self.spreads)
        widths = np.where(
            codec.high - codec.low > 1e-9 * np.abs(codec.high) + 1e-100, codec.high - codec.low, 1
        )
        sizes = NUDGE * np.r_[self.spreads, widths]
        # At a bound of the saturation, the slopes wanted are those within it.
        free = replace(self.dynamics, saturation=np.tile([-LARGEST, LARGEST], (self.encoder.features, 1)))
        step = replace(self, dynamics=free).step
        before, after = (
            step(core.displaced(state, nudges[:, :axes]), action + nudges[:, axes:])
            for nudges in (-np.diag(sizes), np.diag(sizes))
        )
        slopes = core.tangents(before, after).T / (2 * sizes)
        return slopes[:, :axes], slopes[:, axes:]

    def state(self) -> State:
        return {
            "dynamics": self.dynamics.state(),
            "spreads": self.spreads,
            "past": self.past,
            "sensor_noise": self.sensor_noise,
            "process_noise": self.process_noise,
            "hull": list(self.hull),
        }

    @classmethod
    def from_state(cls, state: State, actions: ActionCodec) -> Self:
        dynamics, hull = Dynamics.from_state(state["dynamics"], actions), Hull(*state["hull"])
        arrays = [state[key] for key in ("spreads", "past", "sensor_noise", "process_noise")]
        encoder, walls = dynamics.encoder, len(hull.walls)
        past, inputs = encoder.size - encoder.features, encoder.size + actions.core.code_size
        shapes = [encoder.tangent_size, (past, past), encoder.coordinates, encoder.coordinates]
        shapes += [(walls, 2), (walls, inputs), (walls, inputs), (encoder.coordinates, inputs)]
        shaped = [array.reshape(shape) for array, shape in zip([*arrays, *hull], shapes, strict=True)]
        forecaster = cls(dynamics, shaped[0], shaped[1], shaped[2], shaped[3], Hull(*shaped[4:]))
        _ = forecaster.core  # checks the numbers
        return forecaster


def step_errors(dynamics: Dynamics, log: Transitions) -> Floats:
    """The mean squared miss of a single step, on a sample of the log."""
    rows = slice(None, None, 1 + len(log) // ROWS)
    misses = dynamics.misses(
        dynamics.encoder.states(log)[rows], log.actions[rows], log.next_observations[rows]
    )
    return np.asarray(np.mean(misses**2, axis=0))
