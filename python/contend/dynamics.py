"""A model of a plant, in the user's units."""

import os
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from gymnasium.spaces import Box

from contend import archive, blas
from contend._core import MAX_INPUTS
from contend.checks import as_floats, require_finite, require_whole
from contend.experience.coding import Coding
from contend.experience.glitches import without_glitches
from contend.experience.transitions import Transitions, require_log
from contend.hints import Floats, State
from contend.model import dynamics
from contend.model.identification import Identified
from contend.model.windows import Windows

MAX_STEPS = 10_000_000  # of one run
NUDGE = 1e-4  # of a spread, in a finite difference


class StateSpace(NamedTuple):
    A: Floats
    B: Floats
    C: Floats
    D: Floats


class Dynamics:
    """Learns how a plant answers its actions. It finds lags, dead time and curvature by itself.

    >>> heat, temperature = np.repeat([0.0, 1, 0.2, 0.7, 0], 10), [20.0]
    >>> for u in heat:
    ...     temperature.append(0.9 * temperature[-1] + 2 + 3 * u)
    >>> log = Transitions(temperature[:-1], heat, None, temperature[1:], terminations=np.zeros(50))
    >>> Dynamics(seed=0).fit(log).simulate([20.0], [1.0, 1.0]).round(2).ravel().tolist()
    [20.0, 23.0, 25.7]
    """

    def __init__(self, *, seed: int | None = None) -> None:
        self.seed = None if seed is None else require_whole("seed", seed, most=2**64)
        self._result: _Fit | None = None  # replaced whole, so that a failed fit changes nothing

    def fit(self, log: Transitions) -> Self:
        """Start afresh from `log`, which needs no reward."""
        require_log(log, needs_reward=False)
        log = without_glitches(log)
        coding = _coding(log)
        with blas.one_thread():
            rng = np.random.default_rng(self.seed)
            self._result = _Fit(
                coding, Identified.fit(coding.encode(log), coding.observations, coding.actions, rng)
            )
        return self

    def simulate(self, observations: Any, actions: Any, return_std: bool = False) -> Any:
        """A run of T + 1 observations, one a row, from the first k >= 1 of them and all T actions.

        The first k rows are those given. More of them pin down what one observation does not show; with one,
        the plant starts at rest. `return_std` adds the deviation of a measurement from each row.
        """
        fit = self._fit
        given, taken = fit.observations(observations), fit.actions(actions)
        if not 1 <= len(given) <= len(taken) + 1:
            raise ValueError(
                f"{len(taken):,} actions make a run of {len(taken) + 1:,} observations, so give the first "
                f"1 to {len(taken) + 1:,} of them; got {len(given):,}"
            )
        run, std = fit.simulate(given, taken, return_std)
        return (run, std) if return_std else run

    def linearize(self, observation: Any, action: Any) -> StateSpace:
        """A, B, C and D in discrete time, for deviations from a plant that rests at this point.

        The state holds the observations that move, in their order, then past actions and past changes.
        """
        fit = self._fit
        if fit.coding.actions.is_discrete:
            raise ValueError("discrete actions have no slopes, so this model cannot be linearized")
        given, taken = fit.observations(observation), fit.coding.asked([action])
        require_finite("the action", taken)
        if len(given) != 1:
            raise ValueError(f"linearize takes one observation, got {len(given):,}")
        return fit.linearize(given, taken[0])

    def summary(self) -> str:
        """A line on what the model holds."""
        model = self._fit.model
        encoder, change = model.forecaster.encoder, model.forecaster.dynamics.change
        parts = [
            f"{encoder.past_actions} past actions and {encoder.past_changes} past changes",
            f"{len(change.trend.terms)} terms",
            *["a competitive approximator"] * (change.residual is not None),
            *["each observation shows the action of its own row"] * model.has_feedthrough,
        ]
        return "; ".join(parts)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model. `contend.load` reads it."""
        archive.write(path, self._state())

    @classmethod
    def from_state(cls, state: State) -> Self:
        plant, coding = cls(seed=state["seed"]), Coding.from_state(state["coding"])
        model = Identified.from_state(state["model"], coding.actions)
        if model.forecaster.encoder.features != coding.observations.size:
            raise ValueError("its model and its spaces disagree on the size of an observation")
        plant._result = _Fit(coding, model)
        return plant

    def __reduce__(self) -> tuple[Any, ...]:
        return (type(self).from_state, (self._state(),)) if self._result else (type(self), (), vars(self))

    def _state(self) -> State:
        fit = self._fit
        return {
            "kind": "Dynamics",
            "seed": self.seed,
            "coding": fit.coding.state(),
            "model": fit.model.state(),
        }

    @property
    def _fit(self) -> "_Fit":
        if self._result is None:
            raise ValueError("this Dynamics has no model yet: call fit(log)")
        return self._result


def of_agent(coding: Coding, learned: dynamics.Dynamics, log: Transitions) -> Dynamics:
    """The face of an agent's model, given the log of features that it learned from."""
    plant = Dynamics()
    with blas.one_thread():
        plant._result = _Fit(coding, Identified.around(learned, log))
    return plant


def _coding(log: Transitions) -> Coding:
    """A step test uses few levels, but they are still numbers: only words or a space make them categories."""
    space = log.source.action_space
    if space is None and not log.source.action_words and log.actions.size:
        low, high = log.actions.min(axis=0), log.actions.max(axis=0)
        space = Box(low, np.maximum(high, np.nextafter(low, np.inf)), dtype=np.float64)
    coding = Coding.of(log, action_space=space)
    if (inputs := coding.observations.size + coding.actions.core.code_size) > MAX_INPUTS:
        raise ValueError(f"a state and an action make {inputs} inputs, over the limit of {MAX_INPUTS}")
    return coding


@dataclass(frozen=True)
class _Fit:
    coding: Coding
    model: Identified

    def observations(self, observations: Any) -> Floats:
        """Flat, one a row."""
        codec = self.coding.observations
        if isinstance(observations, dict | tuple) and codec.space.shape is None:
            observations = codec.flatten(observations)
        return _rows("observations", as_floats("the observations", observations), codec.flat_size)

    def actions(self, actions: Any) -> Floats:
        coding = self.coding
        if coding.words:
            return coding.asked(actions)
        rows = _rows("actions", as_floats("the actions", actions), coding.outer.size)
        if len(rows) > MAX_STEPS:
            raise ValueError(f"a run is limited to {MAX_STEPS:,} steps, got {len(rows):,}")
        return coding.inward(coding.outer.to_vectors(rows))

    def simulate(self, given: Floats, actions: Floats, with_std: bool) -> tuple[Floats, Floats]:
        codec, known = self.coding.observations, len(given)
        features = codec.features(given)
        run = np.vstack([given, np.empty((len(actions) + 1 - known, codec.flat_size))])
        std = np.zeros_like(run)
        if known > len(actions):
            return run, std
        if self.model.has_feedthrough:
            actions = np.vstack([actions[1:], actions[-1]])
        forecaster = self.model.forecaster.admitting(features)
        core, windows = forecaster.encoder.core, Windows.single(features, actions)
        start = forecaster.at_rest(features[0], actions[0])[None]
        states = forecaster.run(windows, start).states[known - 1 :]
        run[known:] = self._flat(states)
        run[known - 1 :, codec.periodic] = np.unwrap(run[known - 1 :, codec.periodic], axis=0)
        if with_std:
            tangents = np.zeros((len(states), forecaster.encoder.tangent_size))
            with blas.one_thread():
                deviations = self.model.band.deviations(forecaster, windows, start)[known - 1 :]
            tangents[:, : deviations.shape[1]] = deviations
            sides = [self._offsets(states, core.displaced(states, sign * tangents)) for sign in (-1, 1)]
            std[known:] = np.abs(sides).mean(axis=0)
        return run, std

    def linearize(self, given: Floats, action: Floats) -> StateSpace:
        features = self.coding.observations.features(given)
        forecaster = self.model.forecaster.admitting(features)
        encoder, state = forecaster.encoder, forecaster.holding(features[0], action)
        a, b = forecaster.slopes(state, action)
        sizes = NUDGE * forecaster.spreads
        ends = (encoder.core.displaced(state, sign * np.diag(sizes)) for sign in (-1, 1))
        c = self._offsets(*ends).T / (2 * sizes)
        c[np.abs(c) < 1e-9] = 0
        # A held observation, such as a setpoint, would be a mode that no controller can stabilise.
        moving = np.argsort((c[:, : encoder.coordinates] != 0).argmax(axis=0), kind="stable")
        axes = np.r_[moving, encoder.coordinates + len(encoder.held) : encoder.tangent_size]
        a, b, c = a[np.ix_(axes, axes)], b[axes], c[:, axes].round(6)
        if self.model.has_feedthrough:  # the state is then what it would be without the present action
            return StateSpace(a, a @ b, c, c @ b)
        return StateSpace(a, b, c, np.zeros((len(c), len(action))))

    def _flat(self, states: Floats) -> Floats:
        return self.coding.observations.flat(states[:, : self.coding.observations.size])

    def _offsets(self, states: Floats, others: Floats) -> Floats:
        """Between their observations; an angle's the short way round."""
        offsets, angles = self._flat(others) - self._flat(states), self.coding.observations.periodic
        offsets[:, angles] = np.angle(np.exp(1j * offsets[:, angles]))
        return offsets


def _rows(name: str, values: Floats, width: int) -> Floats:
    """A vector is one row, or one column if a row has one number."""
    if values.ndim < 2 and (width == 1 or values.size in (0, width)):
        values = values.reshape(-1, width)
    if values.ndim < 2 or np.prod(values.shape[1:]) != width:
        raise ValueError(f"the {name} must be rows of {width} numbers, got shape {values.shape}")
    require_finite(f"the {name}", values := values.reshape(-1, width))
    return values
