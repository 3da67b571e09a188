"""Designs a linear-quadratic regulator on the learned model, at the best equilibrium that it offers.

The law is u = u* - K (z - z*). The target (z*, u*) follows the setpoints and, with integral action, an
estimate of the hidden load: offset-free control after Pannocchia and Rawlings (2003). The weights of the
Riccati equation are the reward's own curvature, plus extra ones that the trial picks.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import solve_discrete_are

from contend.control.controller import Law
from contend.control.expansion import Expander, Expansion
from contend.control.simulator import Simulator
from contend.control.trial import Origins, Runs
from contend.hints import Floats, Work
from contend.model.function import resample
from contend.model.geometry import RARE

DISCOUNT = 0.9995  # in the Riccati equation, so that it has a solution even if some mode cannot be steered
TRUST = 0.5  # of the data's range, by which a law may go beyond it: unlike V, it seeks out no flaws
ARRIVED = 0.25  # deviations from the target


class Weights(NamedTuple):
    """Extra ones, as shares of the cost's scale, and the rate at which the load's estimate follows."""

    state: float = 1e-6
    action: float = 1e-6
    integral: float = 0


class Design(NamedTuple):
    law: Law
    gain: Floats  # K, in deviations
    metric: Floats  # |metric z|^2 is the cost to go


@dataclass(frozen=True)
class Regulator:
    simulator: Simulator
    expansion: Expansion
    scales: Floats
    targets: Floats  # the slope of the target (z*, u*) along each axis of z; 0 but for held features
    is_peak: bool  # whether the reward leads there, and not the action's range

    @classmethod
    def find(cls, simulator: Simulator, origins: Origins, rng: np.random.Generator) -> Work[Self | None]:
        """None if the task is not to come to rest: if moving or ending pays more."""
        encoder, task = simulator.encoder, simulator.task
        if encoder.actions.is_discrete or task.is_flat or not encoder.coordinates:
            return None
        simulator = simulator.widened(TRUST)
        expander, middle = Expander(simulator, origins, rng), (encoder.actions.low + encoder.actions.high) / 2
        states = origins.visited[np.unique(resample(origins.weights, 1000, rng))]
        actions = np.tile(middle, (len(states), 1))
        rewards = expander.rewards(states, actions, simulator.dynamics.step(states, actions))
        # Among equal rewards, the state nearest to where episodes start.
        away = np.sum(
            (encoder.core.tangents(origins.starts[0], states) / expander.scales[: -len(middle)]) ** 2, axis=1
        )
        state = states[np.lexsort((away, -rewards))[0]].copy()
        state[encoder.held] = np.median(states[:, encoder.held], axis=0)
        expansion, is_free = yield from expander.settle(state, middle)

        shortfall = np.quantile(rewards, 0.99) - expansion.reward
        ending_pays = task.final_reward and task.final_rewards[1] > expansion.reward * task.horizon
        shortfall *= not task.limits  # the best rewards may then be out of bounds
        if shortfall > 0.5 * rewards.std() + 1e-9 * abs(expansion.reward) or (
            ending_pays and task.final_rewards[1] >= task.rewards[1]
        ):
            return None
        targets = np.zeros((len(expander.scales), encoder.tangent_size))
        varies = (
            np.mean(states[:, encoder.held] != state[encoder.held], axis=0) > RARE
        )  # else it is a mere pulse
        for axis in expander.held[varies]:
            tangent = np.eye(encoder.tangent_size)[axis] * expander.scales[axis]
            moved, _ = yield from expander.settle(
                encoder.core.displaced(expansion.state, tangent), expansion.action
            )
            move = np.r_[encoder.core.tangents(expansion.state, moved.state), moved.action - expansion.action]
            targets[:, axis] = move / expander.scales
        cares = np.trace(expansion.rest_curvature[: encoder.coordinates]) > 1e-9 * expansion.cost_scale
        return cls(
            simulator, expansion, expander.scales, targets, is_free and bool(cares or task.final_reward)
        )

    def design(self, weights: Weights) -> Design | None:
        expansion, encoder = self.expansion, self.simulator.encoder
        size, free = encoder.tangent_size, expansion.moving
        states = free[free < size]
        extra = np.r_[np.full(encoder.coordinates, weights.state), np.full(size - encoder.coordinates, 1e-9)]
        extra = np.r_[extra, np.full(encoder.actions.size, weights.action)]
        cost = (expansion.curvature / (np.trace(expansion.curvature) or 1) + np.diag(extra))[free][:, free]
        cost, n = (cost + cost.T) / 2, len(states)
        a, b = np.hsplit(np.sqrt(DISCOUNT) * expansion.slopes[states][:, free], [n])
        try:
            with np.errstate(over="raise", invalid="raise", divide="raise"):
                to_go = solve_discrete_are(a, b, cost[:n, :n], cost[n:, n:], s=cost[:n, n:])
        except (ValueError, FloatingPointError):  # no solution; a LinAlgError is a ValueError
            return None
        gain = np.zeros((encoder.actions.size, size))
        gain[:, states] = np.linalg.solve(cost[n:, n:] + b.T @ to_go @ b, b.T @ to_go @ a + cost[n:, :n])
        values, vectors = np.linalg.eigh(to_go)
        metric = np.zeros((size, size))
        metric[:n] = (vectors * np.sqrt(np.maximum(values, 0))).T @ self.errors(np.eye(size)).T[states]
        return (
            self.realised(gain, weights.integral, metric)
            if np.abs(np.r_[gain, metric]).max() < 1e40
            else None
        )

    def realised(self, gain: Floats, integral: float, metric: Floats) -> Design:
        law = self._with_integral(gain, integral) if integral else self._proportional(gain, self.targets)
        return Design(law, gain, metric)

    def errors(self, tangents: Floats) -> Floats:
        """From the target, in deviations."""
        size = self.simulator.encoder.tangent_size
        return tangents / self.scales[:size] @ (np.eye(size) - self.targets[:size]).T

    def _proportional(self, gain: Floats, targets: Floats) -> Law:
        size = gain.shape[1]
        slopes = (
            (targets[size:] + gain @ targets[:size] - gain) * self.scales[size:, None] / self.scales[:size]
        )
        return Law(self.expansion.state, np.c_[self.expansion.action, slopes])

    def _with_integral(self, gain: Floats, rate: float) -> Law:
        """The load's estimate d follows whatever the linear model missed of the last change.

        With b = feed d as its share of the action, b = m + rate feed (last change), and then
        m' = (1 - rate) b - rate feed (expected change).
        """
        expansion, encoder = self.expansion, self.simulator.encoder
        (actions, size), width = gain.shape, encoder.coordinates
        last = size - encoder.past_changes * width + np.arange(width)
        # The target must be an equilibrium of the same linear model that the estimate completes.
        held = np.diag(np.diag(self.targets) != 0)
        targets = expansion.equilibria(
            -expansion.rest_curvature @ self.targets, expansion.slopes[:, :size] @ held
        )
        enters = np.eye(size, width)
        enters[last, range(width)] = 1
        shifts = expansion.equilibria(np.zeros((size + actions, width)), enters / self.scales[:size, None])
        feed = rate * self.scales[size:, None] * (shifts[size:] + gain @ shifts[:size])

        reading = np.zeros((actions, 1 + size))
        reading[:, 1 + last] = feed
        slopes = (
            (expansion.slopes - np.eye(size, size + actions))[:width]
            * self.scales[:width, None]
            / self.scales
        )
        on_state, on_action = np.hsplit(feed @ slopes, [size])
        constant = feed @ (expansion.drift * self.scales[:size])[:width] - on_action @ expansion.action
        update = np.c_[
            (1 - rate) * reading - np.c_[constant, on_state], (1 - rate) * np.eye(actions), -on_action
        ]
        law = self._proportional(gain, targets)
        return Law(law.anchor, law.gains + reading, update, np.zeros_like(reading))

    @property
    def can_integrate(self) -> bool:
        """Only where the data show a load: integral action makes a controller depend on its past."""
        return bool(len(self.simulator.dynamics.loads) and self.simulator.encoder.past_changes)

    def slowest_pole(self, design: Design) -> float:
        size, states = design.gain.shape[1], self.expansion.moving[: -len(design.gain)]
        closed = self.expansion.slopes[:, :size] - self.expansion.slopes[:, size:] @ design.gain
        return float(np.abs(np.linalg.eigvals(closed[states][:, states])).max())

    def arrivals(self, runs: Runs, law: Law) -> np.ndarray:
        encoder = self.simulator.encoder
        errors = self.errors(encoder.core.tangents(law.anchor, runs.ends))[:, : encoder.coordinates]
        arrived = np.sqrt(np.mean(errors**2, axis=1)) < ARRIVED
        for feature, low, high, margin in self.simulator.task.limits:  # a setpoint may lie beyond one
            arrived |= (runs.ends[:, feature] < low + margin) | (runs.ends[:, feature] > high - margin)
        return np.asarray(arrived & (runs.survivals > 0.5))

    def faces(self, states: Floats) -> np.ndarray:
        """Whether each state's angles are near enough to the target's for a linear law to make sense."""
        encoder = self.simulator.encoder
        tangents = encoder.core.tangents(self.expansion.state, states)
        return np.all(np.abs(tangents[:, len(encoder.geometry.lines) : encoder.coordinates]) < 1, axis=1)
