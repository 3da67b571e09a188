"""Designs a linear-quadratic regulator on the learned model, at the best equilibrium that it offers.

The law is u = u* - K (z - z*). The target (z*, u*) follows the setpoints and, with integral action, an
estimate of the hidden load: offset-free control after Pannocchia and Rawlings (2003). The weights of the
Riccati equation are the reward's own curvature, plus extra ones that the trial picks.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import solve_discrete_are

from contend.control.controller import Controller, Law
from contend.control.expansion import Expander, Expansion
from contend.control.simulator import Simulator
from contend.control.trial import Origins, Runs, Trial, lead
from contend.hints import Floats, Work
from contend.model.function import resample

DISCOUNT = 0.9995  # in the Riccati equation, so that it has a solution even if some mode cannot be steered
HORIZONS, TRIALS = 1, 10  # from starts, and as many from elsewhere
SMOOTHNESS, CALM = 0.05, 0.1  # half the chatter is worth 3.5% more cost, down to this share of the range
WORTH = 0.01  # share of the cost that a further weight must save
TRUST = 0.5  # of the data's range, by which a law may go beyond it: unlike V, it seeks out no flaws
AS_DESIGNED, MAX_REFINEMENTS, STEP = 1.4, 12, 1.2
ARRIVED = 0.25  # deviations from the target
RELIABLY = 0.95  # share of the runs
REGION_TRIALS, TIME_CONSTANTS = 120, 3


class Tuning(NamedTuple):
    """Extra weights, as shares of the cost's scale, and the rate at which the load's estimate follows."""

    state: float = 1e-6
    action: float = 1e-6
    integral: float = 0


LADDERS = {  # each is climbed until the score clearly falls
    "integral": (0.03, 0.08, 0.2, 0.5),
    "action": (1e-3, 1e-2, 0.03, 0.1, 0.3, 1, 3, 10, 100),
    "state": (1e-2, 0.1, 1),
}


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
    is_peak: bool  # whether the reward itself puts the equilibrium there, and not a bound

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
        expansion, is_inside = yield from expander.settle(state, middle)

        shortfall = np.quantile(rewards, 0.99) - expansion.reward
        ending_pays = task.final_reward and task.final_rewards[1] > expansion.reward * task.horizon
        if shortfall > 0.5 * rewards.std() + 1e-9 * abs(expansion.reward) or (
            ending_pays and task.final_rewards[1] >= task.rewards[1]
        ):
            return None
        targets = np.zeros((len(expander.scales), encoder.tangent_size))
        for axis in expander.held[origins.spreads[expander.held] > 0]:
            tangent = np.eye(encoder.tangent_size)[axis] * expander.scales[axis]
            moved, _ = yield from expander.settle(
                encoder.core.displaced(expansion.state, tangent), expansion.action
            )
            move = np.r_[encoder.core.tangents(expansion.state, moved.state), moved.action - expansion.action]
            targets[:, axis] = move / expander.scales
        cares = np.trace(expansion.rest_curvature[: encoder.coordinates]) > 1e-9 * expansion.cost_scale
        return cls(
            simulator, expansion, expander.scales, targets, is_inside and bool(cares or task.final_reward)
        )

    def design(self, tuning: Tuning) -> Design | None:
        expansion, encoder = self.expansion, self.simulator.encoder
        size, free = encoder.tangent_size, expansion.moving
        states = free[free < size]
        extra = np.r_[np.full(encoder.coordinates, tuning.state), np.full(size - encoder.coordinates, 1e-9)]
        extra = np.r_[extra, np.full(encoder.actions.size, tuning.action)]
        cost = (expansion.curvature / (np.trace(expansion.curvature) or 1) + np.diag(extra))[free][:, free]
        cost, n = (cost + cost.T) / 2, len(states)
        a, b = np.hsplit(np.sqrt(DISCOUNT) * expansion.slopes[states][:, free], [n])
        try:
            to_go = solve_discrete_are(a, b, cost[:n, :n], cost[n:, n:], s=cost[:n, n:])
        except ValueError:  # which LinAlgError is too
            return None
        gain = np.zeros((encoder.actions.size, size))
        gain[:, states] = np.linalg.solve(cost[n:, n:] + b.T @ to_go @ b, b.T @ to_go @ a + cost[n:, :n])
        values, vectors = np.linalg.eigh(to_go)
        metric = np.zeros((size, size))
        metric[:n] = (vectors * np.sqrt(np.maximum(values, 0))).T @ self._errors[states]
        return (
            self._realised(gain, tuning.integral, metric)
            if np.abs(np.r_[gain, metric]).max() < 1e40
            else None
        )

    def _realised(self, gain: Floats, integral: float, metric: Floats) -> Design:
        law = self._with_integral(gain, integral) if integral else self._proportional(gain, self.targets)
        return Design(law, gain, metric)

    @property
    def _errors(self) -> Floats:
        """From a tangent to its distance from the target, in deviations."""
        size = self.simulator.encoder.tangent_size
        return (np.eye(size) - self.targets[:size]) / self.scales[:size]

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

    def tune(self, trial: Trial, incumbent: Law | None) -> Work[Design | None]:
        """One extra weight at a time. The law in use stays if the new one does not clearly beat it."""
        tuning, best = Tuning(), self.design(Tuning())
        best_scores = np.full(len(trial.origins), -np.inf)
        if best:
            runs = yield from trial.run(Controller(self.simulator, best.law, guarded=False))
            best_scores, survived = self.score(trial, runs), runs.survivals > 0.5
            if survived.mean() > 1 / 2:  # saving a nearly doomed run is not worth a worse law for the others
                trial = replace(trial, origins=trial.origins[survived])
                best_scores = (
                    best_scores[survived] if survived.all() else (yield from self.scores(trial, best.law))
                )
        for name, rungs in LADDERS.items():
            if (
                name == "integral"
                and not len(self.simulator.dynamics.loads) * self.simulator.encoder.past_changes
            ):
                continue
            bar = best_scores.mean() + WORTH
            for option in [tuning._replace(**{name: value}) for value in rungs]:
                if (design := self.design(option)) is None:
                    continue
                scores = yield from self.scores(trial, design.law)
                if scores.mean() > max(bar, best_scores.mean()):
                    tuning, best, best_scores = option, design, scores
                elif scores.mean() < best_scores.mean() - 2 * WORTH:
                    break
        if best is None:
            return None
        if not (yield from self._is_as_designed(trial, best)):
            best, best_scores = yield from self._refined(trial, best, best_scores, tuning.integral)
        if incumbent:
            incumbent = replace(incumbent, region=np.zeros((0, 0)))
            runs = yield from trial.run(Controller(self.simulator, incumbent, guarded=False))
            if (
                self.arrivals(runs, best.law).any()
                and lead(best_scores + WORTH / 2, self.score(trial, runs)) < 0
            ):
                return best._replace(law=incumbent)
        return best

    def _is_as_designed(self, trial: Trial, design: Design) -> Work[bool]:
        """Whether runs cost what the Riccati equation says. If so, no other gain can do better."""
        runs = yield from replace(trial, noise=0).run(Controller(self.simulator, design.law, guarded=False))
        tangents = self.simulator.encoder.core.tangents(design.law.anchor, trial.origins)
        promised = np.sum((tangents @ design.metric.T) ** 2, axis=1) * np.trace(self.expansion.curvature) / 2
        ratio = np.median((self._costs(trial, runs) + 1e-300) / (promised + 1e-300))
        return bool(1 / AS_DESIGNED < ratio < AS_DESIGNED)

    def _refined(
        self, trial: Trial, best: Design, best_scores: Floats, integral: float
    ) -> Work[tuple[Design, Floats]]:
        """A pattern search on the gains, which sees the saturation and curvature that the equation cannot."""
        coordinates, stale = self.simulator.encoder.coordinates, 0
        for attempt in range(MAX_REFINEMENTS):
            axis, factors = attempt % coordinates, np.ones(best.gain.shape[1])
            stale += 1
            for factors[axis] in (STEP, 1 / STEP):
                design = self._realised(best.gain * factors, integral, best.metric)
                if (
                    scores := (yield from self.scores(trial, design.law))
                ).mean() > best_scores.mean() + WORTH:
                    best, best_scores, stale = design, scores, 0
                    break
            if stale == coordinates:
                break
        return best, best_scores

    def scores(self, trial: Trial, law: Law) -> Work[Floats]:
        runs = yield from trial.run(Controller(self.simulator, law, guarded=False))
        return self.score(trial, runs)

    def score(self, trial: Trial, runs: Runs) -> Floats:
        """Logarithms, so that a run from near the target counts as much as one from afar."""
        task = self.simulator.task
        floor = 1e-4 * (np.ptp(task.rewards) or np.ptp(task.values))
        return -np.log(self._costs(trial, runs) + floor) - SMOOTHNESS * np.log(runs.movements + CALM) * (
            runs.survivals > 0.5
        )

    def _costs(self, trial: Trial, runs: Runs) -> Floats:
        at_rest = self.expansion.reward * self.simulator.task.horizon * (1 - trial.discount(self.simulator))
        return np.maximum(at_rest - runs.returns, 0)

    def arrivals(self, runs: Runs, law: Law) -> np.ndarray:
        encoder = self.simulator.encoder
        errors = encoder.core.tangents(law.anchor, runs.ends) @ self._errors[: encoder.coordinates].T
        return np.asarray((runs.survivals > 0.5) & (np.sqrt(np.mean(errors**2, axis=1)) < ARRIVED))

    def faces(self, states: Floats) -> np.ndarray:
        """Whether each state's angles are near enough to the target's for a linear law to make sense."""
        encoder = self.simulator.encoder
        tangents = encoder.core.tangents(self.expansion.state, states)
        return np.all(np.abs(tangents[:, len(encoder.geometry.lines) : encoder.coordinates]) < 1, axis=1)

    def confined(self, design: Design, origins: Origins, rng: np.random.Generator) -> Work[Law | None]:
        """The law, in charge up to that cost to go from which it reliably arrives without a detour."""
        core, anchor = self.simulator.encoder.core, design.law.anchor
        tangents = core.tangents(anchor, origins.anywhere(REGION_TRIALS))
        errors = tangents @ self._errors.T * self.scales[: tangents.shape[1]]
        tangents -= errors * rng.random((REGION_TRIALS, 1))
        size, states = design.gain.shape[1], self.expansion.moving[: -len(design.gain)]
        closed = self.expansion.slopes[:, :size] - self.expansion.slopes[:, size:] @ design.gain
        slowest = np.clip(np.abs(np.linalg.eigvals(closed[states][:, states])).max(), 0.5, DISCOUNT)
        horizons = min(TIME_CONSTANTS / -np.log(slowest) / self.simulator.task.horizon, HORIZONS)
        trial = Trial.lasting(horizons, self.simulator, core.displaced(anchor, tangents))
        runs = yield from trial.run(Controller(self.simulator, design.law, guarded=False))
        order = np.argsort(distances := np.linalg.norm(tangents @ design.metric.T, axis=1))
        arrived = self.arrivals(runs, design.law)[order]
        reliable = np.flatnonzero(
            arrived & (np.cumsum(arrived) >= RELIABLY * np.arange(1, REGION_TRIALS + 1))
        )
        if not len(reliable) or not (reach := distances[order[reliable[-1]]]) > 0:
            return None
        return replace(design.law, region=design.metric / reach)
