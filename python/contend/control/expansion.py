"""Linear dynamics and a quadratic cost around a point of the model, and its best equilibrium."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from contend.control.simulator import Simulator
from contend.control.trial import Origins
from contend.hints import Floats, Work
from contend.model.function import resample
from contend.model.trend import EXACT, standardised

REACH = 0.3  # of the deviation of the nearest third of the data: slopes are secants over twice this
ITERATIONS = 25
SETTLED = 2e-4  # a move this small ends the search
FAINT = 3e-3  # of the rewards' range: the least error of a reward that is not exact
RIDGE = 1e-7  # of the cost's scale: where the reward is indifferent, stay


@dataclass(frozen=True)
class Expansion:
    """Of a point v = (tangent, action) away from `state` and `action`, in units of `scales`.

    The next tangent is drift + slopes v. Staying at v would cost gradient v + v' rest_curvature v / 2, and
    `curvature` is that of a step from v.
    """

    state: Floats
    action: Floats
    reward: float
    drift: Floats
    slopes: Floats
    gradient: Floats
    rest_curvature: Floats
    curvature: Floats
    moving: np.ndarray  # the places in v other than the held features

    @cached_property
    def cost_scale(self) -> float:
        return float(np.trace(self.rest_curvature) + np.abs(self.gradient).sum())

    def equilibria(self, gradients: Floats, drifts: Floats, pinned: dict[int, float] | None = None) -> Floats:
        """For each column of gradients and drifts, the cheapest v at which the plant stays (a KKT system)."""
        size, width = self.slopes.shape
        free, states = self.moving, self.moving[self.moving < size]
        pinned, scale = pinned or {}, self.cost_scale or 1
        rows = np.vstack([(self.slopes - np.eye(size, width))[states], np.eye(width)[list(pinned)]])[:, free]
        goals = np.vstack([-drifts[states], np.tile(np.c_[list(pinned.values())], drifts.shape[1])])
        curvature = self.rest_curvature[free][:, free] / scale + RIDGE * np.eye(len(free))
        system = np.block([[curvature, rows.T], [rows, -1e-13 * np.eye(len(rows))]])
        points = np.zeros((width, drifts.shape[1]))
        points[free] = np.linalg.solve(system, np.vstack([-gradients[free] / scale, goals]))[: len(free)]
        return points


class Expander:
    def __init__(self, simulator: Simulator, origins: Origins, rng: np.random.Generator) -> None:
        self._simulator, encoder = simulator, simulator.encoder
        self._visited = origins.visited[resample(origins.weights, min(len(origins.visited), 300), rng)]
        self._home = origins.starts[np.argmin(np.sum(standardised(origins.starts) ** 2, axis=1))]
        task = simulator.task
        is_exact = task.given or task.reward.noise[0] <= (EXACT * np.ptp(task.rewards)) ** 2
        self._reward_error = (
            0 if is_exact else max(np.sqrt(task.reward.noise[0]), FAINT * np.ptp(task.rewards))
        )
        half_ranges = (encoder.actions.high - encoder.actions.low) / 2
        self.scales = np.where((scales := np.r_[origins.spreads, half_ranges]) > 1e-50, scales, 1)
        self.held = encoder.coordinates + np.arange(len(encoder.held))
        self._moving = np.setdiff1d(np.arange(len(self.scales)), self.held)
        # Four points for each pair of axes give its cross derivative; a pair of one axis gives its own.
        self._pairs = np.triu_indices(len(self.scales))
        one, other = (np.eye(len(self.scales))[axes] for axes in self._pairs)
        self._stencil = np.vstack(
            [one + other, -one - other, one - other, other - one, np.zeros_like(one[0])]
        )

    def rewards(self, states: Floats, actions: Floats, reached: Floats) -> Floats:
        task = self._simulator.task
        learned = task.reward(self._simulator.encoder.steps(states, actions, reached))[:, 0]
        if task.given is None:
            return learned
        return np.where(np.abs(given := task.given(states, actions, reached)) < 1e50, given, learned)

    def expand(self, state: Floats, action: Floats) -> Expansion:
        encoder, scales = self._simulator.encoder, self.scales
        size = encoder.tangent_size
        offsets = encoder.core.tangents(state, self._visited) / scales[:size]
        offsets[:, self.held] = 0
        nearest = offsets[np.argsort(np.sum(offsets**2, axis=1))[: 1 + len(offsets) // 3]]
        widths = REACH * np.clip(np.r_[nearest.std(axis=0), np.full(len(action), 0.5)], 0.05, 1)
        moves = self._stencil * widths * scales
        states, actions = encoder.core.displaced(state, moves[:, :size]), action + moves[:, size:]
        reached = self._simulator.dynamics.step(states, actions)
        tangents = encoder.core.tangents(state, reached) / scales[:size]
        slopes = (tangents - tangents[-1]).T @ self._stencil / np.sum(self._stencil**2, axis=0) / widths
        staying = self.rewards(states, actions, states)
        gradient, rest_curvature = self._quadratic(-staying, widths)
        # Along an axis whose effect is within the reward's error, slopes mean nothing: go where runs start.
        error, own = self._reward_error, np.arange(encoder.coordinates)
        moot = own[np.abs(gradient[own]) + rest_curvature[own, own] < error]
        rest_curvature[moot] = rest_curvature[:, moot] = 0
        rest_curvature[moot, moot] = error
        gradient[moot] = -error * (encoder.core.tangents(state, self._home) / scales[:size])[moot]
        _, curvature = self._quadratic(-self.rewards(states, actions, reached), widths)
        return Expansion(
            state,
            action,
            staying[-1],
            tangents[-1],
            slopes,
            gradient,
            rest_curvature,
            curvature,
            self._moving,
        )

    def _quadratic(self, costs: Floats, widths: Floats) -> tuple[Floats, Floats]:
        """The gradient of costs on the stencil, and the convex part of their curvature."""
        up, down, across, back = costs[:-1].reshape(4, -1)
        curvature = np.zeros((len(widths), len(widths)))
        curvature[self._pairs] = curvature[self._pairs[::-1]] = (up + down - across - back) / 4
        curvature[self.held] = curvature[:, self.held] = 0
        values, vectors = np.linalg.eigh(curvature / np.outer(widths, widths))
        gradient = (up - down)[self._pairs[0] == self._pairs[1]] / (4 * widths)
        return gradient, (vectors * np.maximum(values, 0)) @ vectors.T

    def settle(self, state: Floats, action: Floats) -> Work[tuple[Expansion, bool]]:
        """At the best equilibrium near a point, and whether the action is unsaturated there."""
        encoder, radius, last = self._simulator.encoder, 1.0, np.zeros(len(self.scales))
        for _ in range(ITERATIONS):
            expansion = self.expand(state, action)
            move, is_free = self._bounded_move(expansion)
            if (length := np.abs(move).max()) < SETTLED or radius < SETTLED:
                break
            if move @ last < 0:  # it has passed a kink
                radius = min(radius, np.abs(last).max()) / 2
            last = move * min(1, radius / length)
            tangent, push = np.split(last * self.scales, [encoder.tangent_size])
            state, action = encoder.core.displaced(state, tangent), action + push
            yield
        return expansion, is_free

    def _bounded_move(self, expansion: Expansion) -> tuple[Floats, bool]:
        """Within the action's range, the data and the limits. Each bound that is passed pins its axis."""
        encoder = self._simulator.encoder
        allowed, lines = self._simulator.dynamics.data_range.copy(), encoder.geometry.lines
        # A target that follows a setpoint must stay linear in it, so that one leaves the limits to the guard.
        for feature, low, high, _ in () if len(self.held) else self._simulator.task.limits:
            allowed[feature] = np.clip(allowed[feature], low, high)
        bounds = np.tile([-np.inf, np.inf], (len(self.scales), 1))
        bounds[: len(lines)] = allowed[lines] - expansion.state[lines, None]
        bounds[encoder.tangent_size :] = (
            np.c_[encoder.actions.low, encoder.actions.high] - expansion.action[:, None]
        )
        bounds /= self.scales[:, None]
        pinned: dict[int, float] = {}
        while True:
            move = expansion.equilibria(expansion.gradient[:, None], expansion.drift[:, None], pinned)[:, 0]
            inside = np.clip(move, *bounds.T)
            # The bound that the move meets first; each action frees the equilibrium along one axis.
            shares = np.where(np.abs(move - inside) > 1e-6, np.abs(move - inside) / (np.abs(move) + 1e-9), 0)
            shares[list(pinned)] = 0
            if not shares.any() or len(pinned) == encoder.actions.size:
                return inside, all(axis < encoder.tangent_size for axis in pinned)
            pinned[int(shares.argmax())] = inside[shares.argmax()]
