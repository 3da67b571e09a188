"""Turns one table's columns into transitions: pairs rows, finds episodes and calculates what is lacking."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from contend.experience.transitions import Source, Transitions, Words, spelled
from contend.expressions import Expression
from contend.hints import Floats
from contend.logs import timing
from contend.logs.columns import Columns
from contend.logs.layout import Layout, listed, option
from contend.logs.names import matching, plain

WIDEST_WRAP = 13.0  # radians: some drives wrap their angle at two turns


class Assembly:
    def __init__(self, columns: Columns, layout: Layout, words: Words) -> None:
        columns.number_words(words)
        self._columns, self._layout, self._words = columns, layout, words
        self._roles, self._rules, self._where = (
            columns.roles.columns,
            columns.roles.rules,
            columns.table.where,
        )
        self._times = columns.clock.times if columns.clock else np.zeros(columns.size)
        self._dropped: dict[str, int] = {}

    def transitions(self) -> Transitions:
        """Their `origins` are rows of the table, counted from 0 below the header."""
        states, actions = self._columns.labels("state"), self._columns.labels("action")
        log, rows, durations = self._paired(self._in_order())
        source = log.source = Source((), states, actions, self._angles(log, rows))  # resampling needs angles
        log, rows, dt = self._evenly_timed(log, rows, durations)
        log.source = replace(
            source,
            dt=dt,
            dt_in_seconds=bool(self._columns.clock and self._columns.clock.in_seconds),
            dropped=self._dropped,
            action_words=self._words if any(self._words) else (),
        )
        log.origins = np.c_[np.zeros_like(rows), rows]
        if not self._roles["reward"]:
            log.rewards = self._apply("reward", log, rows) if "reward" in self._rules else None
        if "terminated" in self._rules:
            log.terminations = self._flags("terminated", self._apply("terminated", log, rows), rows)
        return log

    def _in_order(self) -> np.ndarray:
        """The rows that hold something: from the bottom, if the clock mostly runs backwards."""
        rows = np.flatnonzero(~self._columns.blank())
        self._drop("blank, units or totals", self._columns.size - len(rows))
        steps = np.diff(self._times[rows])[~self._new_ids(rows)]
        return rows[::-1] if (steps < 0).sum() > 2 * (steps > 0).sum() else rows

    def _new_ids(self, rows: np.ndarray) -> np.ndarray:
        """Whether the episode's id changes, between each row and the next."""
        changes = np.zeros(max(len(rows) - 1, 0), bool)
        for column, cells in self._columns.ids.items():
            ids = np.ma.getdata(cells)[rows]
            if (empty := np.ma.getmaskarray(cells)[rows]).any() or (empty := ids != ids).any():
                raise ValueError(
                    f"column {self._columns.table.names[column]!r} is empty in "
                    f"{self._where(rows[np.nonzero(empty)[0][0]])}; if it holds no episodes, give episode=[]"
                )
            changes |= (ids[1:] != ids[:-1]).any(axis=tuple(range(1, ids.ndim)))
        return changes

    def _paired(self, rows: np.ndarray) -> tuple[Transitions, np.ndarray, Floats]:
        """The transitions, their rows, and how long each lasted, which is NaN if unknown."""
        states, actions, times = self._values("state"), self._values("action")[rows], self._times
        ended, cut = (
            self._flags(role, self._column(role)[rows], rows) for role in ("terminated", "truncated")
        )
        last = ended | cut | np.r_[self._new_ids(rows) | (np.diff(times[rows]) < 0), True][: len(rows)]
        following = np.where(last, rows, np.roll(rows, -1))
        durations = np.where(
            last | (not np.nan_to_num(np.diff(times[rows])).any()), np.nan, times[following] - times[rows]
        )
        if self._roles["next_state"]:
            reached, usable = self._values("next_state")[rows], np.ones(len(rows), bool)
            if reached.shape[1] != states.shape[1]:
                raise ValueError(
                    f"the state has {states.shape[1]} numbers, but the next one {reached.shape[1]}"
                )
            chained = (reached == states[np.roll(rows, -1)]).all(axis=1)  # rows need not be in order
            durations[~chained] = np.nan
            cut[:-1] |= (last & chained & ~ended)[:-1]  # or the next episode would seem to go on from it
        else:
            # Nothing follows a termination, so its step is whole without a next state. But where the row
            # has no action, it only shows the state in which the step before it ended.
            shown = ended & np.isnan(actions).all(axis=1)
            ended = (ended & ~shown) | (np.roll(shown, -1) & ~last)
            reached, usable = states[following], ~last | ended
            self._drop("the last of an episode, with no next state", (~usable).sum())
        usable &= self._complete(usable, rows, following)
        durations[~usable] = np.nan
        usable &= ~self._gaps(durations, rows)
        if not usable.any():
            raise ValueError(
                "it holds no whole transition: that takes next-state columns, or two rows of an episode"
            )
        cut[:-1] |= ~ended[:-1] & ~usable[1:]
        fields = states[rows], actions, self._column("reward")[rows], reached, ended, cut
        return (
            Transitions(*(field.compress(usable, axis=0) for field in fields)),
            rows[usable],
            durations[usable],
        )

    def _complete(self, wanted: np.ndarray, rows: np.ndarray, following: np.ndarray) -> np.ndarray:
        used = [
            column for role in ("state", "action", "reward", "next_state") for column in self._roles[role]
        ]
        used += [c for role, columns in self._columns.variables.values() if role == "table" for c in columns]
        needs = [(column, self._columns.numbers[column]) for column in used]
        needs += [(column, self._times[:, None]) for column in self._roles["time"]]
        onward = [] if self._roles["next_state"] else self._roles["state"] + self._roles["time"]
        complete: np.ndarray = np.ones(len(rows), bool)
        for column, values in needs:
            if (finite := np.isfinite(values)).all():
                continue
            for places in (rows, following) if column in onward else (rows,):
                present = finite[places].all(axis=1)
                if (missing := wanted & ~present).any() and not self._layout.skip_missing:
                    raise ValueError(
                        f"column {self._columns.table.names[column]!r} is missing or not finite in "
                        f"{self._where(places[missing.argmax()])}; skip_missing=True (--skip-missing) drops "
                        "such steps"
                    )
                complete &= present
        self._drop("missing values", (wanted & ~complete).sum())
        return complete

    def _gaps(self, durations: Floats, rows: np.ndarray) -> np.ndarray:
        """The few steps of another length. Resampling has its own way with them."""
        if self._layout.dt is not None or not (timed := ~np.isnan(durations)).any():
            return np.zeros(len(rows), bool)
        odd, usual = timing.odd_steps(durations), np.nanmedian(durations)
        if odd.any() and not (timing.are_lone(odd[timed]) and usual > 0):
            raise ValueError(
                f"its time steps are uneven: usually {usual:.4g}, but {durations[odd][0]:.4g} after "
                f"{self._where(rows[odd][0])}, and {odd.sum() - 1:,} more differ. Give {option('dt')} to "
                "resample, or time=[] (a bare --time) to ignore time"
            )
        self._drop("a gap in time", odd.sum())
        return odd

    def _evenly_timed(
        self, log: Transitions, rows: np.ndarray, durations: Floats
    ) -> tuple[Transitions, np.ndarray, float | None]:
        """The transitions and their rows, resampled if that was asked for, and their time step if known."""
        dt, timed = self._layout.dt, np.isfinite(durations)
        if not timed.any():
            if dt is not None:
                raise ValueError(f"dt needs the time of each row: give {option('time')}")
            return log, rows, None
        usual = float(np.median(durations[timed]))
        if dt is None:
            return log, rows, usual
        worded = np.array([bool(words) for words in self._words])
        log, kept = timing.resample(log, self._times[rows], np.where(timed, durations, usual), dt, worded)
        self._drop("merged or left over by resampling", len(rows) - len(kept))
        return log, rows[kept], dt

    def _apply(self, role: str, log: Transitions, rows: np.ndarray) -> Floats:
        vectors = {"state": log.observations, "action": log.actions, "next_state": log.next_observations}
        if isinstance(rule := self._rules[role], Expression):
            variables = {name: self._variable(name, rule, vectors, rows) for name in self._columns.variables}
            if "action" in rule.worded:
                variables["action"] = spelled(log.actions, self._words)
            result = rule(vectors | variables)
        else:
            result = np.asarray(rule(*(matrix.copy() for matrix in vectors.values())), dtype=np.float64)
        if result.shape not in ((), (len(log),), (len(log), 1)):
            raise ValueError(
                f"{role} must give one number for each of the {len(log)} transitions, got {result.shape}. "
                "A function gets all rows at once, so its first state variable is state[:, 0]"
            )
        result = np.resize(result, len(log))
        if (odd := ~np.isfinite(result)).any():
            raise ValueError(f"{role} gives {result[odd][0]} in {self._where(rows[odd][0])}")
        return result

    def _variable(self, name: str, rule: Expression, vectors: dict[str, Floats], rows: np.ndarray) -> Any:
        role, places = self._columns.variables[name]
        if role == "table":
            worded = self._columns.words.get(places[0])
            return worded.words[worded.places[rows]] if worded else self._columns.values(places)[rows]
        if role == "action" and name in rule.worded:
            return spelled(vectors[role][:, places], tuple(self._words[place] for place in places))
        return vectors[role][:, places]

    def _angles(self, log: Transitions, rows: np.ndarray) -> tuple[int, ...]:
        labels, angles = self._columns.labels("state"), set()
        for angle in listed("periodic", self._layout.periodic):
            found = matching(angle, labels) if isinstance(angle, str) else [int(angle)]
            if not found or found[0] not in range(len(labels)):
                raise ValueError(f"periodic must name state variables, out of {list(labels)}; got {angle!r}")
            angles.update(found)
        for place in angles:
            self._require_radians(
                labels[place], log.observations[:, place], log.next_observations[:, place], rows
            )
        return tuple(sorted(angles))

    def _require_radians(self, name: str, before: Floats, after: Floats, rows: np.ndarray) -> None:
        """Degrees show in the name, in a wrap by 360, or in steps too long for resampling to unwrap."""
        steps, sizes = np.abs(after - before), np.maximum(np.abs(before), np.abs(after))
        odd = (steps > 270) & (steps <= 360) & (sizes <= 360)
        if self._layout.dt is not None:
            odd |= (steps > np.pi) & (sizes > WIDEST_WRAP)
        if odd.any() or re.search(r"(^|_)deg(rees?)?$", plain(name.replace("°", "_deg"))):
            row = odd.argmax()
            raise ValueError(
                f"periodic takes radians, but {name!r} seems to be in degrees: it goes from {before[row]:g} "
                f"to {after[row]:g} after {self._where(rows[row])}. Convert it first"
            )

    def _values(self, role: str) -> Floats:
        return self._columns.values(self._roles[role])

    def _column(self, role: str) -> Floats:
        """Of a role that takes one number a row; zeros if it has no column."""
        values = self._values(role) if self._roles[role] else np.zeros((self._columns.size, 1))
        if values.shape[1] != 1:
            names = self._columns.roles.names(role)
            raise ValueError(f"{role} must be one number a row, but {names} has {values.shape[1]}")
        return values[:, 0]

    def _flags(self, role: str, values: Floats, rows: np.ndarray) -> np.ndarray:
        """An empty cell is false: people often mark only the ends."""
        if (odd := (values != 0) & (values != 1) & ~np.isnan(values)).any():
            raise ValueError(
                f"{role} must be true or false, but is {values[odd][0]:g} in {self._where(rows[odd][0])}"
            )
        return values == 1

    def _drop(self, cause: str, count: Any) -> None:
        if count > 0:
            self._dropped[cause] = int(count)
