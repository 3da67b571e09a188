"""A competitive approximator on an endless stream, and the upkeep that the core calls for now and then."""

from dataclasses import asdict, dataclass, replace
from math import exp, inf
from typing import Any, Self

import numpy as np

from contend._core import EARLIER_ROWS, LATEST_ROWS, Lens, Stream
from contend.approximators import CompetitiveApproximator, Settings
from contend.hints import Floats, State
from contend.regression import screening
from contend.regression.ground import Settler, is_creeping

# (19) and (20) find no competitor to remove in regression, so there are no reviews.
SETTINGS = Settings(cooldown=0.01, seniority=1000, output_floor=0.001, redundancy=0)
SPREAD = 0.5  # of a new Gaussian, over the side of its equal share of a box
FIRST_LOOK = 256  # rows
LONGEST_WAIT = 4096  # rows between looks
SCREENING_PACE = 4  # the stream grows this many times from one screening to the next
SETTLE = 128  # rows from a far input until it is clear whether the stream has moved
BURST = 128  # real rows between rehearsals
REHEARSALS = 2  # for each of them
FADE = 2  # sample counts fade over this many times `memory`


@dataclass
class Agenda:
    """Row counts at which each job is next due, and what the last look found."""

    look: int = FIRST_LOOK
    screening: int = 2 * FIRST_LOOK
    settling: int = 0
    least_error: float = inf  # since the last screening
    is_travelling: bool = False


class StreamModel(Settler):
    """`core` learns and predicts; this is its lifecycle, with `tend` as one more event."""

    def __init__(
        self, lens: Lens, approximator: CompetitiveApproximator, memory: float | None, seed: int
    ) -> None:
        super().__init__(approximator.pool, approximator.settings)
        self.inputs, self.outputs = len(lens.warps), approximator.outputs
        self.approximator, self.memory, self._seed = approximator, memory, seed
        self.core = Stream(self._pool, lens)
        self._agenda = Agenda()
        self._may_start_over = True

    @classmethod
    def untrained(cls, lens: Lens, outputs: int, memory: float | None, seed: int) -> Self:
        inputs = len(lens.columns)
        settings = replace(SETTINGS, initial_spread=SPREAD * SETTINGS.gaussians ** (-1 / inputs))
        return cls(lens, CompetitiveApproximator(inputs, outputs, settings, seed), memory, seed)

    def learn(self, x: Floats, y: Floats) -> None:
        self.core.learn(x, y, self)

    def learn_set(self, x: Floats, y: Floats, passes: int) -> None:
        """Rows whose order means nothing. Some come only at the end, to calibrate the finished model."""
        rng = self._random()
        late, early = np.split(rng.permutation(len(x)), [min(len(x) // 4, LATEST_ROWS)])
        self.learn(x[early], y[early])
        for _ in range(passes - 1):
            rng.shuffle(early)
            self.rehearse(x[early], y[early])
        self.learn(x[late], y[late])

    def rehearse(self, x: Floats, y: Floats) -> None:
        """Learn rows again. They tell nothing of how large errors are on new rows."""
        self.approximator.learn(self.core.lens.view(x), y, real=False)

    def recollect(self, earlier: int = EARLIER_ROWS, latest: int = LATEST_ROWS) -> tuple[Floats, Floats]:
        rows = self.core.recollect(earlier, latest)
        return rows[:, : self.inputs], rows[:, self.inputs :]

    def extend(self, sample: list[float]) -> None:
        rows = self.core.rows_seen
        if rows > FIRST_LOOK and self._fence(sample) and self._agenda.settling < rows:
            self._agenda.settling = rows + SETTLE
            self.core.schedule_tending(0)
        super().extend(sample)

    def adapt(self) -> None:
        rows, agenda = self.core.rows_seen, self._agenda
        soon = rows + LATEST_ROWS // 2
        if self._pool.inputs < self.inputs and soon < agenda.screening:  # a left-out one may be why
            agenda.screening, agenda.look = soon, min(agenda.look, soon)
            self.core.schedule_tending(0)
        if rows > agenda.settling:  # errors on new ground say nothing of the old
            super().adapt()

    def tend(self) -> None:
        rows, agenda = self.core.rows_seen, self._agenda
        if rows == agenda.settling:
            self._follow()
        if rows >= agenda.look:
            self._look(rows)
        wait = min(due for due in (agenda.look, agenda.settling) if due > rows) - rows
        if self.memory is not None:
            wait = min(wait, int(self.memory / 8) + 1)
            self._pool.fade(exp(-wait / (FADE * self.memory)))
        elif agenda.is_travelling:
            # EM drags the Gaussians along with such a stream, unless old rows hold them in place.
            wait = min(wait, BURST)
            x, y = self.recollect()
            chosen = self._random().integers(len(x), size=REHEARSALS * wait)
            self.rehearse(x[chosen], y[chosen])
        self.core.schedule_tending(rows + wait)

    def _follow(self) -> None:
        """Decide what the far input meant."""
        before, latest = np.split(self.core.lens.view(self.recollect(earlier=256)[0]), [-SETTLE])
        if self.memory is None and self._may_start_over and is_creeping(before, latest):
            # Births thin out as a stream goes on, so most competitors would stay where it began.
            x, y = self.recollect()
            order = self._random().permutation(len(x))
            self._start_over(self.core.lens, x[order], y[order])
        else:
            self._settle(before, latest)

    def _look(self, rows: int) -> None:
        agenda = self._agenda
        error = float(np.exp(np.log(np.add(self._pool.squared_errors(), 1e-300)).mean()))
        if rows >= agenda.screening:
            pace = 2 if self._screen(rows) else SCREENING_PACE  # a new lens often shows what else to change
            agenda.screening, agenda.least_error = pace * rows, error
        elif error > 2 * agenda.least_error:  # an input that was left out may have come to matter
            agenda.screening = min(agenda.screening, rows + LATEST_ROWS)
        else:
            agenda.least_error = min(agenda.least_error, error)
        agenda.is_travelling = self._has_left_most_behind(rows)
        agenda.look = min(rows + min(rows, LONGEST_WAIT), agenda.screening)

    def _has_left_most_behind(self, rows: int) -> bool:
        """Whether, along some input, most rows lie outside the span of the last eighth of them."""
        latest = 256 * min(rows, LATEST_ROWS) // rows
        x = self.core.lens.view(self.recollect(256 - latest, latest)[0])
        late = x[-32:]
        return bool(((x < late.min(axis=0)) | (x > late.max(axis=0))).mean(axis=0).max() > 0.5)

    def _screen(self, rows: int) -> bool:
        """Choose the lens anew. If it changes, learn the history again through the new one, and say so."""
        if not self._may_start_over:
            return False
        x, y = self.recollect(earlier=LATEST_ROWS)
        is_whole = rows <= EARLIER_ROWS + LATEST_ROWS  # starting over loses nothing
        lens = screening.better_lens(self.approximator, self.core.lens, x, y, is_whole, self._random())
        if lens is not None:
            self._start_over(lens, *self.recollect())
        return lens is not None

    def _start_over(self, lens: Lens, x: Floats, y: Floats) -> None:
        twin = self.untrained(lens, self.outputs, self.memory, self._seed)
        twin._may_start_over = False
        twin.learn(x, y)
        self.core.adopt(twin.core)
        self.approximator.settings = twin.approximator.settings

    def _random(self) -> np.random.Generator:
        return np.random.default_rng([self._seed, self.core.rows_seen])

    def state(self) -> State:
        def gather() -> State:
            return {
                "lens": {"columns": self.core.lens.columns, "warps": np.array(self.core.lens.warps)},
                "memory": self.memory,
                "seed": self._seed,
                "approximator": self.approximator.state(),
                "stream": self.core.state(),
                "agenda": asdict(self._agenda),
            }

        return self.core.exclusively(gather)

    @classmethod
    def from_state(cls, state: State) -> Self:
        approximator = CompetitiveApproximator.from_state(state["approximator"])
        lens = Lens(state["lens"]["columns"], state["lens"]["warps"].tolist())
        model = cls(lens, approximator, state["memory"], state["seed"])
        model.core.restore(state["stream"])
        model._agenda = Agenda(**state["agenda"])
        return model

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_state, (self.state(),)
