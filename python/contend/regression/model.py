"""A learner that may start over: without a wild row, through a better lens, or after a change."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from contend._core import EARLIER_ROWS, LATEST_ROWS, UNGUARDED_ROWS, Lens, Origin
from contend.approximators.lifecycle import NEVER
from contend.blas import one_thread
from contend.checks import require_whole
from contend.hints import Floats, State
from contend.regression import screening
from contend.regression.categories import Categories
from contend.regression.ground import is_creeping, unvisited
from contend.regression.learner import FIRST_LOOK, Agenda, Learner
from contend.regression.outliers import Quarantine, lapse, wild_among
from contend.regression.rows import Rows
from contend.regression.terms import curved_terms

PACE = 4  # the stream grows this many times from one audit or screening to the next
# Rows from a change until a fresh model is tried, and how many of them it learns.
TRIALS = {768: 704, LATEST_ROWS: LATEST_ROWS // 2}
CLEAR_WIN = 0.7  # of the error
CONTRADICTION = 1.5  # times a fresh model's own error, that it makes on the rows before a true change
EXPLAINED = 6  # deviations
FEW_ROWS = 500  # for each input: the pool needs the help of a curved trend
TERM_ROWS = 4096  # suffice to choose its terms


class StreamModel(Learner):
    def __init__(
        self,
        lens: Lens,
        outputs: int,
        memory: float | None,
        seed: int,
        ramps: Sequence[tuple[int, int, float, float]] = (),
    ) -> None:
        super().__init__(lens, outputs, memory, seed, ramps)
        self.categories = Categories({}, range(self.inputs))
        self.quarantine = Quarantine.empty(self.inputs, outputs)
        self._audit, self._screening = UNGUARDED_ROWS, 2 * FIRST_LOOK  # rows at which they are due
        self._change = NEVER  # the row at which errors rose
        self._holds_trials = True

    def learn(self, x: Floats, y: Floats, weights: Floats | None = None) -> None:
        self.core.learn(x, y, weights, Origin.FRESH, self)

    def learn_set(self, rows: Rows, passes: int) -> None:
        """Rows whose order means nothing. Some come only at the end, to calibrate the finished model."""
        rng = self._random()
        rows, cut = rows.scrambled(rng), min(len(rows) // 4, LATEST_ROWS)
        early, late = rows[cut + rng.permutation(len(rows) - cut)], rows[rng.permutation(cut)]
        self.learn(early.x, early.y, early.weights)
        if self.categories.codes:
            self._screen()
        if passes > 1:
            accepted = self.filled(self.recollect())
            for _ in range(passes - 1):
                self.rehearse(accepted.drawn(rng))
        is_curved = len(rows) <= FEW_ROWS * self.inputs and self._bend_trend()
        self.core.reopen_stacking()
        self.learn(late.x, late.y, late.weights)
        self._hear_appeals()
        if is_curved:
            self._bend_trend()

    def _hear_appeals(self) -> None:
        """The suspects were judged by a model that knew less."""
        suspects = self.quarantine.suspects
        means, deviations = self.core.predict(suspects.x, True)
        assert deviations is not None
        is_explained = (np.abs(suspects.y - means) < EXPLAINED * deviations).all(axis=1)
        self.relearn(
            self.quarantine.acquit(is_explained & (self.core.support(suspects.x) > 1)), in_order=False
        )

    def _bend_trend(self) -> bool:
        rows = self.filled(self.recollect())
        rows = Rows.of(self.core.lens.encode(rows.x), rows.y, rows.weights)
        table, counts = np.unique(rows.table[-TERM_ROWS:], axis=0, return_counts=True)  # a repeat is no news
        different = Rows(table, self.inputs)
        with one_thread():
            ramps = curved_terms(different.x, different.y, different.weights * counts)
        self.core.fit_trend(ramps, rows.x, rows.y, rows.weights)
        return bool(ramps)

    def widened(self, inputs: int) -> "StreamModel":
        wider, rows = (
            StreamModel(screening.clear_lens(inputs), self.outputs, self.memory, self._seed),
            self.recollect(),
        )
        wider.categories = Categories(
            self.categories.codes, self.categories.blank | set(range(self.inputs, inputs))
        )
        wider.quarantine.count = self.quarantine.count
        x = np.pad(rows.x, [(0, 0), (0, inputs - self.inputs)], constant_values=np.nan)
        wider.relearn(Rows.of(x, rows.y, rows.weights))
        return wider

    def doubt(self, row: list[float], column: int, offset: float) -> None:
        """The core has passed over a row, since the value in this column lies so far off."""
        self._judge(Rows(np.array([row]), self.inputs), self.core.rows_seen, column, offset)

    def _judge(self, suspect: Rows, time: int, column: int, offset: float) -> None:
        if freed := self.quarantine.admit(suspect, time, column, offset, self.recollect(128, 128)):
            self.relearn(freed, in_order=False)

    def tend(self, has_woken_input: bool) -> None:
        if has_woken_input:
            self._take_in_woken_inputs()
        if self.core.rows_seen >= self._audit:
            self._audit_first_rows()
        self._watch_errors()
        if (rows := self.core.rows_seen) >= self._screening:
            # A new lens often shows what else to change.
            self._screening = rows * (2 if self._screen() else PACE)
        super().tend(False)

    def _dues(self) -> tuple[int, ...]:
        return *super()._dues(), self._audit, self._screening, *(self._change + age for age in TRIALS)

    def _watch_errors(self) -> None:
        """While they stay high, a left-out input may have come to matter, or everything has changed."""
        rows = self.core.rows_seen
        if (age := rows - self._change) in TRIALS and self._holds_trials:
            self._try_fresh_model(TRIALS[age])
        if age == max(TRIALS):
            self.core.accept_errors()
        if not self.core.is_poor:
            self._change = NEVER
        elif self._change == NEVER:
            self._change = rows
            if self._pool.inputs < self.inputs:
                self._screening = min(self._screening, rows + LATEST_ROWS // 2)

    def _follow(self, before: Floats, latest: Floats) -> None:
        if self.memory is None and is_creeping(before, latest):
            # Births thin out as a stream goes on, so most competitors would stay where it began.
            rows = self.recollect()
            self._start_over(self.core.lens, rows[self._random().permutation(len(rows))], in_order=False)
        else:
            super()._follow(before, latest)

    def _take_in_woken_inputs(self) -> None:
        lens, rows = self.core.lens, self.recollect()
        x = self.filled(rows).x
        woken = np.flatnonzero((x[:-1] == x[0]).all(axis=0) & (x[-1] != x[0])).tolist()
        self._start_over(Lens(sorted({*lens.columns, *woken}), lens.warps, lens.effects), rows)

    def _audit_first_rows(self) -> None:
        """They were learned before the core could tell what is wild."""
        self._audit = PACE * self._audit if self._audit < FIRST_LOOK else NEVER
        rows = self.recollect()
        complete = self.filled(rows)
        cells = wild_among(complete.x, complete.y) & ~np.isnan(rows.table[:, :-1])
        cells[:, list(self.categories.codes)] = False
        wild = cells.any(axis=1)
        if (
            not wild.any() or wild.sum() > len(rows) // 4 or (wild[2:] & wild[1:-1] & wild[:-2]).any()
        ):  # a level
            return
        self._start_over(self.core.lens, rows[~wild])
        self.core.forget_all_but(rows.table[~wild])
        self.quarantine.forget_acquitted()
        offsets = complete.table - np.median(complete.table, axis=0)
        for row in np.flatnonzero(wild).tolist():
            column = int(cells[row].argmax())
            self._judge(rows[[row]], row, column, offsets[row, column])

    def _screen(self) -> bool:
        """Choose the lens anew. If it changes, learn the history again through the new one, and say so."""
        rng, old = self._random(), self.core.lens
        rows = self.filled(self.recollect(earlier=LATEST_ROWS).thinned(rng))
        is_whole = self.core.rows_seen <= EARLIER_ROWS + LATEST_ROWS  # starting over loses nothing
        lens = screening.better_lens(
            self._pool, old, rows.x, rows.y, is_whole, list(self.categories.codes), rng
        )
        if lens is not None:
            self._start_over(lens, self.recollect())
        return lens is not None

    def _try_fresh_model(self, count: int) -> None:
        """If so many rows since a change predict better alone, forget the old ones that they contradict."""
        rows = self.filled(self.recollect())
        old, latest = rows[:-count], rows[-count:]
        fresh = self._fresh_model(latest)
        errors = fresh.core.latest_errors() + 1e-300
        if not old or np.mean(errors / (self.core.latest_errors() + 1e-300)) > CLEAR_WIN:
            return
        is_kept = unvisited(self.core.lens.view(old.x), self.core.lens.view(latest.x))
        misses, is_lapse = (
            np.abs(fresh.core.predict(old.x, False)[0] - old.y)[~is_kept],
            lapse(rows.y)[:-count],
        )
        if is_kept.all() or not (np.median(misses, axis=0) > CONTRADICTION * errors).any():
            if not is_lapse.any():
                return
            is_kept[:] = True
        kept = old[is_kept & ~is_lapse] + latest
        if len(kept) > count:
            fresh = self._fresh_model(kept[self._random().permutation(len(kept))], in_order=False)
        self.core.adopt(fresh.core)
        self.core.forget_all_but(kept.table)
        self._agenda, self._screening, self._change = fresh._agenda, fresh._screening, NEVER
        self.quarantine = Quarantine.empty(self.inputs, self.outputs, self.quarantine.count)

    def _fresh_model(self, rows: Rows, in_order: bool = True) -> "StreamModel":
        fresh = StreamModel(screening.clear_lens(self.inputs), self.outputs, self.memory, self._seed)
        fresh.categories, fresh._audit = self.categories, NEVER
        fresh._holds_trials = False
        fresh.relearn(rows, in_order)
        return fresh

    def _start_over(self, lens: Lens, rows: Rows, in_order: bool = True) -> None:
        ramps = self.core.ramps if lens.effects == self.core.lens.effects else []
        twin = Learner(lens, self.outputs, self.memory, self._seed, ramps)
        twin.relearn(self.filled(rows), in_order)
        self.core.adopt(twin.core)
        if in_order and (wait := twin._agenda.settling - twin.core.rows_seen) > 0:
            self._agenda.settling = self.core.rows_seen + wait

    def state(self) -> State:
        def gather() -> State:
            lens, agenda = self.core.lens, self._agenda
            return {
                "outputs": self.outputs,
                "lens": {
                    "columns": lens.columns,
                    "warps": np.array(lens.warps),
                    "effects": [np.array(own) for own in lens.effects],
                },
                "ramps": [list(ramp) for ramp in self.core.ramps],
                "memory": self.memory,
                "seed": self._seed,
                "pool": self._pool.state(),
                "stream": self.core.state(),
                "quarantine": self.quarantine.state(),
                "categories": self.categories.state(),
                "agenda": {
                    "look": agenda.look,
                    "settling": agenda.settling,
                    "is_travelling": agenda.is_travelling,
                    "audit": self._audit,
                    "screening": self._screening,
                    "change": self._change,
                },
            }

        return self.core.exclusively(gather)

    @classmethod
    def from_state(cls, state: State) -> Self:
        saved = state["lens"]
        lens = Lens(saved["columns"], saved["warps"].tolist(), [own.tolist() for own in saved["effects"]])
        model = cls(lens, state["outputs"], state["memory"], state["seed"], state["ramps"])
        model._pool.restore(state["pool"])
        model.core.restore(state["stream"])
        model.quarantine = Quarantine.from_state(state["quarantine"], model.inputs, model.outputs)
        model.categories = Categories.from_state(state["categories"], model.inputs)
        agenda = state["agenda"]
        look, settling, model._audit, model._screening, model._change = (
            require_whole(job, agenda[job], most=NEVER)
            for job in ("look", "settling", "audit", "screening", "change")
        )
        model._agenda = Agenda(look, settling, bool(agenda["is_travelling"]))
        return model

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_state, (self.state(),)
