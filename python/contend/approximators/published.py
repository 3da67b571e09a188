"""Competitive function approximation as Agostini and Celaya (2011) give it, with none of our changes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from contend._core import Pool
from contend.approximators.bounded import BoundedApproximator
from contend.approximators.competitive import CompetitiveApproximator
from contend.approximators.lifecycle import PROBES, REVIEW_INTERVAL, ROOT, Box, Lifecycle
from contend.approximators.settings import Settings
from contend.hints import Floats


@dataclass(eq=False, kw_only=True)
class PublishedCFA(BoundedApproximator):
    """The winner takes all (1, 2). The first five settings are Table 1's, by default the pendulum's."""

    gaussians: int = 10  # K
    volume: float = 1.0  # V in (11), in the inputs' units
    max_error: float = 0.5  # e_g in (16), in the output's units
    maturity: int = 200  # n_g in (17)
    redundancy: float = 0.2  # thr_v and thr_r in (19, 20)

    initial_weight: float = 1.0  # of a new Gaussian, in samples
    initial_spread: float = 0.2  # its deviation, as a share of its box's side
    floor: float = 0.01  # least deviation, as a share of that side
    output_floor: float = 0.01  # the same for the output, as a share of its overall deviation
    max_competitors: int = 5000

    _ALSO_SAVED = (
        *("gaussians", "volume", "max_error", "maturity", "redundancy"),
        *("initial_weight", "initial_spread", "floor", "output_floor", "max_competitors"),
    )

    def _start(self) -> Pool:
        settings = Settings(
            gaussians=self.gaussians,
            volume=self.volume / self._sides[:-1].prod(),
            birth_floor=self.max_error / self._sides[-1] ** 2,
            maturity=self.maturity,
            redundancy=self.redundancy,
            forgetting=self.forgetting,
            memory=self.memory,
            initial_weight=self.initial_weight,
            initial_spread=self.initial_spread,
            input_floor=self.floor,
            output_floor=self.output_floor,
            max_competitors=self.max_competitors,
            # Everything that we added is switched off.
            blend=False,
            taper=0,
            prior_weight=0,
            max_memory=1e6,
            staleness=0,
            max_miss=1e10,
            recall=1,  # a newborn knows only the sample that asked for it
            inherit_slopes=False,
            birth_error=0,
            birth_noise=0,
            cooldown=0,
            drift=1e29,
            split_by_curvature=False,
        )
        self._pool = CompetitiveApproximator(self.inputs, 1, settings, self.seed).pool
        self._pool.expect(self.initial_value, self.initial_deviation**2)
        self._pool.restart(self.low, self.high)
        self._lifecycle = PublishedLifecycle(self._pool, settings)
        return self._pool

    def learn(self, x: ArrayLike, y: ArrayLike) -> None:
        self._pool.learn(x, y, True, self._lifecycle)


class PublishedLifecycle(Lifecycle):
    """Section 3.1 on a domain that is given and never changes."""

    def __init__(self, pool: Pool, settings: Settings) -> None:
        super().__init__(pool, settings)
        self._low, self._high = np.array(pool.range())[:, :-1]
        self._probe_shares = np.random.default_rng(0).random((PROBES, len(self._low)))
        self._cover_box(self._pool.box(ROOT))
        pool.schedule_review(REVIEW_INTERVAL)

    def extend(self, sample: list[float]) -> None:
        """The outer boxes take whatever lies outside the domain."""

    def review(self) -> None:
        for candidate in range(len(self._pool) - 1, ROOT, -1):  # a removal renumbers only the last one
            self._drop_if_redundant(candidate)
        self._pool.schedule_review(self._pool.rows_seen + REVIEW_INTERVAL)

    def _probes(self, box: Box) -> Floats:
        low, high = np.clip(box, self._low, self._high)
        return low + (high - low) * self._probe_shares

    def _magnitudes(self, means: Floats) -> Floats:
        return means
