"""One Gaussian mixture over the whole domain, which grows as needed: Agostini and Celaya (2010)."""

from dataclasses import dataclass
from math import sqrt, tau

import numpy as np
from numpy.typing import ArrayLike

from contend._core import MAX_GAUSSIANS, Mixture
from contend.approximators.bounded import BoundedApproximator

NEWBORN_ODDS = 19  # a new Gaussian takes 95% of the responsibility for the sample that asked for it


@dataclass(eq=False, kw_only=True)
class GrowingMixture(BoundedApproximator):
    """Adds a Gaussian at a sample that is both badly predicted and unlikely."""

    gaussians: int = 10  # at the start, placed at random
    max_error: float = 0.5  # squared, in the output's units
    min_density: float = 0.1  # of (x, y), where samples spread evenly over the domain would have 1
    initial_weight: float = 1.0  # in samples
    initial_spread: float = 0.2  # deviation of a first Gaussian, and the most for later ones, per side
    floor: float = 0.01  # least deviation, as a share of the side

    _ALSO_SAVED = "gaussians", "max_error", "min_density", "initial_weight", "initial_spread", "floor"

    def _start(self) -> Mixture:
        if not 1 <= self.gaussians <= MAX_GAUSSIANS:
            raise ValueError(f"gaussians must be between 1 and {MAX_GAUSSIANS}, got {self.gaussians}")
        self._mixture = Mixture(
            self.low, self.high, self.forgetting, self.memory, self.floor, self.max_error, self.min_density
        )
        deviations = [self.initial_spread] * self.inputs + [self.initial_deviation / self._sides[-1]]
        rng = np.random.default_rng(self.seed)
        for centre in rng.uniform(self.low[:-1], self.high[:-1], (self.gaussians, self.inputs)):
            self._mixture.add([*centre, self.initial_value], deviations, self.initial_weight)
        return self._mixture

    def learn(self, x: ArrayLike, y: ArrayLike) -> None:
        self._mixture.learn(x, y, self._grow)

    def _grow(self, sample: list[float], weighted_density: float) -> None:
        if len(self) == MAX_GAUSSIANS:
            return
        peak = max(NEWBORN_ODDS * weighted_density / self.initial_weight, 1e-300)
        spread = min(peak ** (-1 / len(sample)) / sqrt(tau), self.initial_spread)
        self._mixture.add(sample, [spread] * len(sample), self.initial_weight)
