"""A competitive approximator on an endless stream, and the upkeep that the core calls for now and then."""

from dataclasses import asdict, dataclass, replace
from math import exp, inf
from typing import Any, Self

import numpy as np

from contend._core import EARLIER_ROWS, LATEST_ROWS, Stream
from contend.approximators import CompetitiveApproximator, Settings
from contend.approximators.lifecycle import Lifecycle
from contend.hints import Floats, State
from contend.regression import screening

SETTINGS = Settings(cooldown=0.01, seniority=1000)
FIRST_LOOK = 256  # rows
LONGEST_WAIT = 4096  # rows between looks
BURST = 128  # real rows between rehearsals
REHEARSALS = 2  # for each of them
FADE = 2
SETTLE = 128
MARGIN = 0.2


SPREAD = 0.5


def _approximator(inputs: int, outputs: int, seed: int) -> CompetitiveApproximator:
    spread = SPREAD * SETTINGS.gaussians ** (-1 / inputs)  # of each Gaussian's equal share of a box
    return CompetitiveApproximator(inputs, outputs, replace(SETTINGS, initial_spread=spread), seed)


@dataclass
class Agenda:
    """Row counts at which each job is next due, and what the last look found."""

    look: int = FIRST_LOOK
    screening: int = 2 * FIRST_LOOK
    settling: int = 0
    least_error: float = inf  # since the last screening
    is_travelling: bool = False


class StreamModel(Lifecycle):
    """`core` learns and predicts; this is its lifecycle, with `tend` as one more event."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        memory: float | None,
        seed: int,
        columns: list[int] | None = None,
        approximator: CompetitiveApproximator | None = None,
    ) -> None:
        columns = list(range(inputs)) if columns is None else columns
        self.inputs, self.outputs, self.memory, self._seed = inputs, outputs, memory, seed
        self.approximator = approximator or _approximator(len(columns), outputs, seed)
        super().__init__(self.approximator.pool, self.approximator.settings)
        self.core = Stream(self._pool, inputs, columns)
        self._agenda = Agenda()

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
        self.approximator.learn(x[:, self.core.columns], y, real=False)

    def recollect(self, earlier: int = EARLIER_ROWS, latest: int = LATEST_ROWS) -> tuple[Floats, Floats]:
        rows = self.core.recollect(earlier, latest)
        return rows[:, : self.inputs], rows[:, self.inputs :]

    def extend(self, sample: list[float]) -> None:
        super().extend(sample)
        rows = self.core.rows_seen
        if rows > FIRST_LOOK and self._agenda.settling < rows and SETTLE:
            self._agenda.settling = rows + SETTLE
            self.core.schedule_tending(0)

    def _settle(self) -> None:
        """If the stream has moved to new ground, give that an initial cover of its own."""
        x = self.recollect(earlier=256)[0][:, self.core.columns]
        low, high = x[-SETTLE + 1 :].min(axis=0), x[-SETTLE + 1 :].max(axis=0)
        low, high = low - MARGIN * (high - low), high + MARGIN * (high - low)
        old = x[:-SETTLE]
        mid = np.median(old, axis=0)
        is_new = ((old < low) | (old > high)).mean(axis=0) > 0.5
        if is_new.any():
            old = np.quantile(old, [0, 1], axis=0)
            faces_low = np.where(is_new & (mid < low), np.where(low == high, (low + mid) / 2, low), -inf)
            faces_high = np.where(is_new & (mid > high), np.where(low == high, (high + mid) / 2, high), inf)
            box = faces_low.tolist(), faces_high.tolist()
            self._spawn([box], parent=0)
            for axis in range(len(low)):
                self._spawn(self._halves(box, axis), parent=0)

    def tend(self) -> None:
        rows, agenda = self.core.rows_seen, self._agenda
        if rows == agenda.settling:
            self._settle()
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

    def _look(self, rows: int) -> None:
        agenda = self._agenda
        error = float(np.exp(np.log(np.add(self._pool.squared_errors(), 1e-300)).mean()))
        if rows >= agenda.screening:
            self._screen(rows)
            agenda.screening, agenda.least_error = 2 * rows, inf
        elif error > 2 * agenda.least_error:  # an input that was left out may have come to matter
            agenda.screening = min(agenda.screening, rows + LATEST_ROWS)
        else:
            agenda.least_error = min(agenda.least_error, error)
        agenda.is_travelling = self._has_left_most_behind(rows)
        agenda.look = min(rows + min(rows, LONGEST_WAIT), agenda.screening)

    def _has_left_most_behind(self, rows: int) -> bool:
        """Whether, along some input, most rows lie outside the span of the last eighth of them."""
        latest = 256 * min(rows, LATEST_ROWS) // rows
        x = self.recollect(256 - latest, latest)[0][:, self.core.columns]
        late = x[-32:]
        return bool(((x < late.min(axis=0)) | (x > late.max(axis=0))).mean(axis=0).max() > 0.5)

    def _screen(self, rows: int) -> None:
        """Choose the columns anew. If they change, learn the history again, in its order, on the new ones."""
        kept = self.core.columns
        may_drop = rows <= EARLIER_ROWS + LATEST_ROWS  # while starting over loses nothing
        x, y = self.recollect(earlier=LATEST_ROWS)
        chosen, narrow = set(kept), x[:, kept]
        if may_drop:
            chosen -= {kept[i] for i in screening.useless(self.approximator, narrow, y, self._random())}
        if len(kept) < self.inputs:
            chosen |= screening.missed(x, y - self.approximator.predict(narrow)[0], kept, self._random())
        if chosen != set(kept):
            twin = StreamModel(self.inputs, self.outputs, self.memory, self._seed, sorted(chosen))
            twin._agenda.screening = 2**62
            twin.learn(*self.recollect())
            self.core.adopt(twin.core)
            self.approximator.settings = twin.approximator.settings

    def _random(self) -> np.random.Generator:
        return np.random.default_rng([self._seed, self.core.rows_seen])

    def state(self) -> State:
        def gather() -> State:
            shape = {"inputs": self.inputs, "outputs": self.outputs, "columns": self.core.columns}
            return {
                "arguments": {**shape, "memory": self.memory, "seed": self._seed},
                "approximator": self.approximator.state(),
                "stream": self.core.state(),
                "agenda": asdict(self._agenda),
            }

        return self.core.exclusively(gather)

    @classmethod
    def from_state(cls, state: State) -> Self:
        approximator = CompetitiveApproximator.from_state(state["approximator"])
        model = cls(**state["arguments"], approximator=approximator)
        model.core.restore(state["stream"])
        model._agenda = Agenda(**state["agenda"])
        return model

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_state, (self.state(),)
