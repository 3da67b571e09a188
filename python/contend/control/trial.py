"""The one contest of controllers: runs in the model, from the same states and with the same disturbances."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from contend.control.controller import Controller
from contend.control.simulator import Simulator
from contend.hints import Floats, Work
from contend.model.function import resample

NOISE = 0.5  # of the model's deviation: much of that is its own ignorance, which is not new at every step
DOUBT = 2  # standard errors, of its losses alone, by which a challenger must win
SCATTER = 0.15  # deviations of the state by which an origin is moved
START_SCATTER = 0.6  # the same for a start, in deviations of the starts
CROSSING = 0.3  # the chance that a coordinate of an origin comes from another state
MAX_DECISIONS = 500
LEAST_HORIZON = 15  # steps: under a steep discount, a run must still get to where the rewards are


class Runs(NamedTuple):
    returns: Floats  # discounted
    survivals: Floats  # the chance that each is still going at its end
    movements: Floats  # of the actuator over the second half, in ranges: chatter
    ends: Floats  # the last states
    states: Floats  # at each decision, if the controller has values...
    targets: Floats  # ...and their lambda-returns


class Origins:
    """Draws the states that runs begin in."""

    def __init__(
        self, simulator: Simulator, visited: Floats, weights: Floats, starts: Floats, rng: np.random.Generator
    ) -> None:
        self.visited, self.weights, self.starts = visited, weights, starts
        self._encoder, self._range, self._rng = simulator.encoder, simulator.dynamics.data_range, rng
        self.spreads = self._encoder.spreads(visited[resample(weights, 500, rng)])

    def anywhere(self, count: int) -> Floats:
        """Near visited states, or crosses of two: V would have traps in gaps that no episode has crossed."""
        core = self._encoder.core
        own, other = (self.visited[resample(self.weights, count, self._rng)] for _ in range(2))
        taken = self._rng.random((count, len(self.spreads))) < CROSSING
        return self.beside(core.displaced(own, core.tangents(own, other) * taken))

    def near_starts(self, count: int) -> Floats:
        """The fewer starts were seen, the likelier it is that the next lies anywhere."""
        numbers = self._rng.integers(len(self.starts) + 1, size=count)
        seen = self._moved(
            self.starts[numbers[numbers > 0] - 1], START_SCATTER * self._encoder.spreads(self.starts[:100])
        )
        return np.vstack([seen, self.anywhere(count - len(seen))]) if len(seen) < count else seen

    def beside(self, states: Floats) -> Floats:
        return self._moved(states, SCATTER * self.spreads)

    def _moved(self, states: Floats, deviations: Floats) -> Floats:
        moved = self._encoder.core.displaced(
            states, self._rng.normal(size=(len(states), len(deviations))) * deviations
        )
        features = np.r_[self._encoder.geometry.lines, self._encoder.held]
        moved[:, features] = np.clip(moved[:, features], *self._range[features].T)
        return moved


@dataclass(frozen=True)
class Trial:
    origins: Floats
    decisions: int
    seed: int = 0
    noise: float = NOISE
    randomness: float = 0  # the share of random decisions
    trace: float = 0.9  # lambda
    repeat: int | None = None  # steps that a decision lasts, if not the simulator's

    @classmethod
    def lasting(cls, horizons: float, simulator: Simulator, origins: Floats, noise: float = NOISE) -> "Trial":
        decisions = int(horizons * max(simulator.task.horizon, LEAST_HORIZON) / simulator.repeat)
        return cls(origins, min(max(decisions, 1), MAX_DECISIONS), noise=noise)

    def discount(self, simulator: Simulator) -> float:
        """Of what would follow a run."""
        return float(simulator.task.gamma ** (self.decisions * (self.repeat or simulator.repeat)))

    def run(self, controller: Controller) -> Work[Runs]:
        simulator, count = controller.simulator, len(self.origins)
        loads = np.zeros((count, simulator.encoder.coordinates))
        if len(known := simulator.dynamics.loads):
            loads = known[np.random.default_rng(self.seed).integers(len(known), size=count)]
        is_slow = controller.lookahead or (controller.guarded and simulator.task.limits)
        batch = max((100 if is_slow else 1000 // simulator.repeat) // self.decisions, 1)  # between pauses
        results = []
        for first in range(0, count, batch):
            some = slice(first, first + batch)
            results.append(
                controller.core.roll_out(
                    self.origins[some],
                    loads[some],
                    decisions=self.decisions,
                    repeat=self.repeat or simulator.repeat,
                    noise=self.noise,
                    randomness=self.randomness,
                    trace=self.trace,
                    seed=self.seed + first,
                )
            )
            yield
        totals, ends, states, targets = map(np.concatenate, zip(*results, strict=True))
        returns, discounts, movements = totals.T
        return Runs(
            returns, discounts / max(self.discount(simulator), 1e-300), movements, ends, states, targets
        )


def lead(challenger: Floats, incumbent: Floats) -> float:
    """How far a challenger's scores are surely ahead; it wins if that is positive.

    Real steps have tested the incumbent, while the challenger may only have found the model's flaws.
    """
    gains = challenger - incumbent
    return float(gains.mean() - DOUBT * np.linalg.norm(np.minimum(gains, 0)) / len(gains))
