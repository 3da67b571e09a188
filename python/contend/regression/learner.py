"""A pool and a trend on an endless stream, seen through one lens, and their upkeep."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import exp, inf
from numbers import Real

import numpy as np

from contend._core import EARLIER_ROWS, LATEST_ROWS, Lens, Origin, Stream
from contend.approximators import CompetitiveApproximator, Settings
from contend.hints import Floats
from contend.regression.ground import Settler
from contend.regression.rows import Rows
from contend.regression.thrift import Thrifty

# (19) and (20) find no competitor to remove in regression, so there are no reviews.
SETTINGS = Settings(cooldown=0.014, seniority=1000, output_floor=0.001, redundancy=0)
SPREAD = 0.5  # of a new Gaussian, over the side of its equal share of a box
FIRST_LOOK = 256  # rows
LONGEST_WAIT = 4096  # rows between looks
SETTLE = 128  # rows from a far input until it is clear whether the stream has moved
BURST = 128  # real rows between rehearsals
REHEARSALS = 2  # for each of them
LEAST_MEMORY = 20  # rows
FADE = 2  # sample counts fade over this many times `memory`


@dataclass
class Agenda:
    """Row counts at which each job is next due, and what the last look found."""

    look: int = FIRST_LOOK
    settling: int = 0
    is_travelling: bool = False


class Learner(Settler):
    """The lifecycle of `core`, with `tend` as one more event. It never starts over."""

    def __init__(
        self,
        lens: Lens,
        outputs: int,
        memory: float | None,
        seed: int,
        ramps: Sequence[tuple[int, int, float, float]] = (),
    ) -> None:
        if not (memory is None or (isinstance(memory, Real) and LEAST_MEMORY <= memory < inf)):
            raise ValueError(f"memory must be None or at least {LEAST_MEMORY} rows, got {memory!r}")
        seen = len(lens.columns)
        settings = replace(SETTINGS, initial_spread=SPREAD * SETTINGS.gaussians ** (-1 / max(seen, 1)))
        super().__init__(CompetitiveApproximator(seen, outputs, settings, seed).pool, SETTINGS)
        self.inputs, self.outputs, self.memory, self._seed = len(lens.warps), outputs, memory, seed
        self.core = Stream(self._pool, lens, ramps)
        self._agenda = Agenda()

    @property
    def competitors(self) -> int:
        return len(self._pool)

    def relearn(self, rows: Rows, in_order: bool = True) -> None:
        """Rows that are known not to be wild."""
        origin = Origin.REMEMBERED if in_order else Origin.UNORDERED
        self.core.learn(rows.x, rows.y, rows.weights, origin, self)

    def rehearse(self, rows: Rows) -> None:
        """Learn complete rows again. They tell nothing of how large errors are on new rows."""
        self._pool.learn(self.core.lens.view(rows.x), rows.y, False, Thrifty(self._pool, SETTINGS))

    def recollect(self, earlier: int = EARLIER_ROWS, latest: int = LATEST_ROWS) -> Rows:
        return Rows(self.core.recollect(earlier, latest), self.inputs)

    def filled(self, rows: Rows) -> Rows:
        if not np.isnan(rows.table).any():
            return rows
        return Rows.of(self.core.filled(rows.x, rows.y), rows.y, rows.weights)

    def extend(self, sample: list[float]) -> None:
        rows = self.core.rows_seen
        if rows > FIRST_LOOK and self._fence(sample) and self._agenda.settling < rows:
            self._agenda.settling = rows + SETTLE
            self.core.schedule_tending(0)
        super().extend(sample)

    def adapt(self) -> None:
        if self.core.rows_seen > self._agenda.settling:  # errors on new ground say nothing of the old
            super().adapt()

    def tend(self, has_woken_input: bool) -> None:
        if self.core.rows_seen == self._agenda.settling:
            before, latest = np.split(self._seen(256, LATEST_ROWS), [-SETTLE])
            self._follow(before, latest)
        if self.core.rows_seen >= self._agenda.look:
            self._look()
        rows = self.core.rows_seen
        wait = min(due for due in self._dues() if due > rows) - rows
        if self.memory is not None:
            wait = min(wait, int(self.memory / 8) + 1)
            self._pool.fade(exp(-wait / (FADE * self.memory)))
            self.core.fade(exp(-wait / self.memory))
        elif self._agenda.is_travelling:
            # EM drags the Gaussians along with such a stream, unless old rows hold them in place.
            wait, old, rng = min(wait, BURST), self.recollect(), self._random()
            self.rehearse(self.filled(old[rng.integers(len(old), size=REHEARSALS * wait)].drawn(rng)))
        self.core.schedule_tending(rows + wait)

    def _dues(self) -> tuple[int, ...]:
        return self._agenda.look, self._agenda.settling

    def _follow(self, before: Floats, latest: Floats) -> None:
        """Decide what the far input meant."""
        if (is_new := self._settle(before, latest)).any():
            new, rng = self.filled(self.recollect(0)[-SETTLE:][is_new]), self._random()
            for _ in range(REHEARSALS):
                self.rehearse(new.drawn(rng))

    def _look(self) -> None:
        """Whether, along some input, most rows lie outside the span of the last eighth of them."""
        rows = self.core.rows_seen
        latest = 256 * min(rows, LATEST_ROWS) // rows
        x = self._seen(256 - latest, latest)
        late = x[-32:]
        self._agenda.is_travelling = bool(
            ((x < late.min(axis=0)) | (x > late.max(axis=0))).mean(axis=0).max() > 0.5
        )
        self._agenda.look = rows + min(rows, LONGEST_WAIT)

    def _seen(self, earlier: int, latest: int) -> Floats:
        """By columns, along which NumPy reduces many times faster."""
        return np.asfortranarray(self.core.lens.view(self.filled(self.recollect(earlier, latest)).x))

    def _random(self) -> np.random.Generator:
        return np.random.default_rng([self._seed, self.core.rows_seen])
