"""Lets the trial choose among the laws that a regulator can give, and find how far the winner reaches."""

from dataclasses import replace

import numpy as np

from contend.control.controller import Controller, Law
from contend.control.regulator import DISCOUNT, Design, Regulator, Weights
from contend.control.trial import LEAST_HORIZON, Origins, Runs, Trial, lead
from contend.hints import Floats, Work
from contend.task.task import Task

SMOOTHNESS, CALM = 0.08, 0.1  # half the chatter is worth 6% more cost, down to this share of the range
WORTH = 0.01  # share of the cost that a change must save
LADDERS = {  # each is climbed until the score clearly falls
    "integral": (0.03, 0.08, 0.2, 0.5),
    "action": (1e-3, 1e-2, 0.03, 0.1, 0.3, 1, 3, 10, 100),
    "state": (1e-2, 0.1, 1),
}
AS_DESIGNED = 1.4  # factor, within which runs cost what the Riccati equation says
CLEARANCE = 0.25  # share of the way from the goal to a termination bound that a law should leave unused
REFINEMENTS, STEP = 12, 1.2  # of single gains

RELIABLY = 0.95  # share of the runs
REGION_TRIALS, TIME_CONSTANTS = 120, 3


class Tuner:
    def __init__(self, regulator: Regulator, trial: Trial, visited: Floats) -> None:
        simulator = replace(regulator.simulator, task=_cautious(regulator, visited))
        self._regulator, self._trial = replace(regulator, simulator=simulator), trial

    def best(self, incumbent: Law | None) -> Work[Design | None]:
        """The law in use stays unless the new one clearly beats it."""
        regulator, trial = self._regulator, self._trial
        yield
        if (design := regulator.design(Weights())) is None:
            return None
        yield
        runs = yield from self._run(design.law)
        faced = regulator.faces(trial.origins)
        # Saving a nearly doomed run is not worth a worse law for the others.
        survived = faced & (runs.survivals > 0.5)
        fair = survived if 2 * survived.sum() > faced.sum() else faced
        if not fair.any():
            return design
        if not fair.all():
            self._trial = replace(trial, origins=trial.origins[fair])
            runs = yield from self._run(design.law)
        untuned, scores, weights = design, self._scores(runs), Weights()

        is_calm = np.median(runs.movements) < CALM and not regulator.can_integrate
        only_finishes = faced.mean() < 0.5
        is_optimal = only_finishes or (yield from self._is_as_designed(design))
        may_fall = only_finishes and regulator.simulator.task.final_reward  # it must catch what it is handed
        if may_fall or not (is_calm and is_optimal):
            weights, design, scores = yield from self._climb(design, scores)
        if not is_optimal:
            design, scores = yield from self._refine(design, scores, weights.integral)
        if incumbent:
            incumbent = replace(incumbent, region=np.zeros((0, 0)))
            runs = yield from self._run(incumbent)
            if regulator.arrivals(runs, incumbent).any() and lead(scores + WORTH / 2, self._scores(runs)) < 0:
                return design._replace(law=incumbent)
        if design is not untuned:
            runs = yield from self._run(design.law)
            if np.mean(runs.survivals) > 0.5 and not regulator.arrivals(runs, design.law).any():
                return untuned  # a law that never sets out would teach the model nothing
        return design

    def _climb(self, best: Design, best_scores: Floats) -> Work[tuple[Weights, Design, Floats]]:
        """One extra weight at a time."""
        weights = Weights()
        for name, rungs in LADDERS.items():
            if name == "integral" and not self._regulator.can_integrate:
                continue
            bar = best_scores.mean() + WORTH
            for option in [weights._replace(**{name: value}) for value in rungs]:
                if (design := self._regulator.design(option)) is None:
                    continue
                scores = self._scores((yield from self._run(design.law)))
                if scores.mean() > max(bar, best_scores.mean()):
                    weights, best, best_scores = option, design, scores
                elif scores.mean() < best_scores.mean() - 2 * WORTH:
                    break
        return weights, best, best_scores

    def _refine(self, best: Design, best_scores: Floats, integral: float) -> Work[tuple[Design, Floats]]:
        """A pattern search on the gains, which sees the saturation and curvature that the equation cannot."""
        coordinates, stale = self._regulator.simulator.encoder.coordinates, 0
        for attempt in range(REFINEMENTS):
            stale += 1
            for step in (STEP, 1 / STEP):
                factors = np.where(np.arange(best.gain.shape[1]) == attempt % coordinates, step, 1)
                design = self._regulator.realised(best.gain * factors, integral, best.metric)
                scores = self._scores((yield from self._run(design.law)))
                if scores.mean() > best_scores.mean() + WORTH:
                    best, best_scores, stale = design, scores, 0
                    break
            if stale == coordinates:
                break
        return best, best_scores

    def _is_as_designed(self, design: Design) -> Work[bool]:
        """Whether runs cost what the Riccati equation says. If so, no other gain can do better."""
        regulator, trial = self._regulator, replace(self._trial, noise=0)
        runs = yield from trial.run(Controller(regulator.simulator, design.law, guarded=False))
        tangents = regulator.simulator.encoder.core.tangents(design.law.anchor, trial.origins)
        promised = (
            np.sum((tangents @ design.metric.T) ** 2, axis=1) * np.trace(regulator.expansion.curvature) / 2
        )
        ratio = np.median(np.log(self._costs(runs) + 1e-300) - np.log(promised + 1e-300))
        return bool(abs(ratio) < np.log(AS_DESIGNED))

    def _run(self, law: Law) -> Work[Runs]:
        return self._trial.run(Controller(self._regulator.simulator, law, guarded=False))

    def _scores(self, runs: Runs) -> Floats:
        """Logarithms, so that a run from near the target counts as much as one from afar."""
        task = self._regulator.simulator.task
        floor = 1e-4 * (np.ptp(task.rewards) or np.ptp(task.values)) + 1e-300
        chatter = np.log1p(runs.movements / CALM) * (runs.survivals > 0.5)
        return -np.log(self._costs(runs) + floor) - SMOOTHNESS * chatter

    def _costs(self, runs: Runs) -> Floats:
        simulator = self._regulator.simulator
        at_rest = (
            self._regulator.expansion.reward * simulator.task.horizon * (1 - self._trial.discount(simulator))
        )
        return np.maximum(at_rest - runs.returns, 0)


def _cautious(regulator: Regulator, visited: Floats) -> Task:
    """Tuning goes right up to any bound that it is given, so it is given nearer ones."""
    task, encoder = regulator.simulator.task, regulator.simulator.encoder
    goal, seen = regulator.expansion.state[: encoder.features], visited[:, : encoder.features]
    safe = np.c_[seen.min(axis=0), seen.max(axis=0)]
    safe += CLEARANCE * (goal[:, None] - safe)
    limits = []
    # A second margin leaves the guard room to work in. A setpoint may lie beyond a limit, so it gets none.
    for feature, low, high, margin in () if len(encoder.held) else task.limits:
        inside = np.clip(goal[feature], low, high)
        limits.append(
            (feature, min(low + margin, (low + inside) / 2), max(high - margin, (high + inside) / 2), margin)
        )
    bounds = task.termination_bounds
    return replace(task, limits=limits, termination_bounds=np.where(np.isfinite(bounds), safe, bounds))


def confined(
    regulator: Regulator, design: Design, origins: Origins, rng: np.random.Generator
) -> Work[Law | None]:
    """The law, in charge up to that cost to go from which it reliably arrives without a detour."""
    simulator, anchor = regulator.simulator, design.law.anchor
    tangents = simulator.encoder.core.tangents(anchor, origins.anywhere(REGION_TRIALS))
    tangents -= (
        regulator.errors(tangents) * regulator.scales[: tangents.shape[1]] * rng.random((REGION_TRIALS, 1))
    )
    slowest = np.clip(regulator.slowest_pole(design), 0.5, DISCOUNT)
    horizons = min(TIME_CONSTANTS / -np.log(slowest) / max(simulator.task.horizon, LEAST_HORIZON), 1)
    trial = Trial.lasting(horizons, simulator, simulator.encoder.core.displaced(anchor, tangents))
    runs = yield from trial.run(Controller(simulator, design.law, guarded=False))
    order = np.argsort(distances := np.linalg.norm(tangents @ design.metric.T, axis=1))
    arrived = regulator.arrivals(runs, design.law)[order]
    reliable = np.flatnonzero(arrived & (np.cumsum(arrived) >= RELIABLY * np.arange(1, REGION_TRIALS + 1)))
    if not len(reliable) or not (reach := distances[order[reliable[-1]]]) > 1e-50:
        return None
    return replace(design.law, region=design.metric / reach)
