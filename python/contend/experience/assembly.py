"""Turns one table into transitions: pairs its rows, finds its episodes and calculates what it lacks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from contend.experience import timing
from contend.experience.columns import AMBIGUOUS, USUAL, Columns, Names, listed, option, plain
from contend.experience.tables import Table
from contend.experience.transitions import Source, Transitions
from contend.expressions import Expression
from contend.hints import Floats

Rule = Names | Callable[[Floats, Floats, Floats], ArrayLike]  # a column, an expression or a function


@dataclass(frozen=True)
class Layout:
    """The arguments of `read_transitions`."""

    state: Names | None
    action: Names | None
    reward: Rule | None
    next_state: Names | None
    terminated: Rule | None
    truncated: Names | None
    episode: Names | None
    time: Names | None
    dt: float | None
    periodic: Names
    decimal: str
    skip_rows: int | None
    skip_missing: bool


class Assembly:
    def __init__(self, table: Table, layout: Layout) -> None:
        self._layout, self._columns = layout, Columns(table, layout.decimal)
        self._dropped: dict[str, int] = {}
        self._rules = {
            role: rule for role in ("reward", "terminated") if self._is_rule(rule := getattr(layout, role))
        }
        self._names = {
            role: [] if role in self._rules else self._columns.find(role, getattr(layout, role))
            for role in USUAL
        }
        if layout.next_state is None and not self._names["next_state"]:
            twins = [self._columns.matching(f"next_{name}") for name in self._names["state"]]
            self._names["next_state"] = [twin[0] for twin in twins] if all(twins) else []
        self._require_clear_ends()
        self._size = self._checked_size()

    def _is_rule(self, rule: Rule | None) -> bool:
        return callable(rule) or (isinstance(rule, str) and not self._columns.matching(rule))

    def _require_clear_ends(self) -> None:
        given = self._layout.terminated is not None or self._layout.truncated is not None
        for name in [found for usual in AMBIGUOUS for found in self._columns.matching(usual)]:
            if not (given or (self._names["terminated"] and self._names["truncated"])):
                raise ValueError(
                    f"the column {name!r} may mark true ends or time limits. If nothing could follow such a "
                    f"step, give it as {option('terminated')}; if the run was just stopped, as "
                    f"{option('truncated')}"
                )

    def _checked_size(self) -> int:
        table, first = self._columns.table, self._names["state"][0]
        for name in (name for names in self._names.values() for name in names):
            if len(table[name]) != len(table[first]):
                raise ValueError(f"{name} has {len(table[name])} rows, but {first} has {len(table[first])}")
        if not len(table[first]):
            raise ValueError("it has no rows")
        return len(table[first])

    def transitions(self) -> Transitions:
        """Their `origins` are rows of the table, counted from 0 below the header."""
        labels = self._columns.labels
        source = Source((), tuple(labels(self._names["state"])), tuple(labels(self._names["action"])))
        source = replace(source, periodic=self._angles(source.state_names))
        log, rows, durations = self._paired()
        log.source = source  # resampling needs its angles
        log, rows, dt = self._evenly_timed(log, rows, durations)
        log.source = replace(source, dt=dt, dropped=self._dropped)
        log.origins = np.c_[np.zeros_like(rows), rows]
        if "reward" in self._rules:
            log.rewards = self._apply("reward", log, rows)
        if "terminated" in self._rules:
            log.terminations = self._flags("terminated", self._apply("terminated", log, rows), rows)
        return log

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
            timing.require_even(durations[timed], rows[timed])
            return log, rows, usual
        log, kept = timing.resample(log, self._column("time")[rows], np.where(timed, durations, usual), dt)
        self._drop("merged or left over by resampling", len(rows) - len(kept))
        return log, rows[kept], dt

    def _paired(self) -> tuple[Transitions, np.ndarray, Floats]:
        """The transitions, their rows, and how long each lasted, which is NaN if unknown."""
        states, actions = self._values("state"), self._values("action")
        rewards, times = self._column("reward"), self._column("time")
        times[np.isinf(times)] = np.nan  # or it would pass for the end of an episode
        rows = np.flatnonzero(~(np.isnan(states).all(axis=1) & np.isnan(actions).all(axis=1) & self._blank()))
        self._drop("blank", self._size - len(rows))
        ended, cut = (
            self._flags(role, self._column(role)[rows], rows) for role in ("terminated", "truncated")
        )
        last = ended | cut | self._breaks(rows, times[rows])
        following = np.where(last, rows, np.roll(rows, -1))
        durations = np.where(last, np.nan, times[following] - times[rows])
        if self._names["next_state"]:
            reached, usable = self._values("next_state")[rows], np.ones(len(rows), bool)
            if reached.shape[1] != states.shape[1]:
                raise ValueError(
                    f"the state has {states.shape[1]} numbers, but the next one {reached.shape[1]}"
                )
            durations[(reached != states[following]).any(axis=1)] = np.nan  # rows need not be in order
        else:
            # Nothing follows a termination, so its step is whole without a next state. But where the row
            # has no action, it only shows the state in which the step before it ended.
            shown = ended & np.isnan(actions[rows]).all(axis=1)
            ended = (ended & ~shown) | (np.roll(shown, -1) & ~last)
            reached, usable = states[following], ~last | ended
            cut = ~ended & np.roll(~usable, -1)
            self._drop("the last of an episode, with no next state", (~usable).sum())
        fields = states[rows], actions[rows], rewards[rows], reached, ended, cut
        usable &= self._complete(usable, rows, following)
        if not usable.any():
            raise ValueError(
                "it holds no whole transition: that takes next-state columns, or two rows of an episode"
            )
        if not self._names["time"]:
            durations[:] = np.nan
        return Transitions(*(field[usable] for field in fields)), rows[usable], durations[usable]

    def _blank(self) -> np.ndarray:
        blank = np.ones(self._size, bool)
        for role in ("reward", "next_state", "time"):
            if self._names[role]:
                blank &= np.isnan(self._values(role)).all(axis=1)
        return blank

    def _breaks(self, rows: np.ndarray, times: Floats) -> np.ndarray:
        """True at the table's last row, and before a change of episode or a clock that starts again."""
        breaks = np.diff(times) < 0
        for name in self._names["episode"]:
            column = self._columns.table[name][rows]
            ids = np.ma.getdata(column)
            if (empty := np.ma.getmaskarray(column) | (ids != ids)).any():
                raise ValueError(f"column {name!r} is empty in row {rows[empty.argmax()]}")
            breaks |= ids[1:] != ids[:-1]
        return np.r_[breaks, True][: len(rows)]

    def _complete(self, wanted: np.ndarray, rows: np.ndarray, following: np.ndarray) -> np.ndarray:
        needs = [(role, rows) for role in ("state", "action", "reward", "next_state", "time")]
        if not self._names["next_state"]:
            needs += [("state", following), ("time", following)]
        complete: np.ndarray = np.ones(len(rows), bool)
        for role, places in needs:
            for name in self._names[role]:
                present = np.isfinite(self._columns.values([name])[places]).all(axis=1)
                if (missing := wanted & ~present).any() and not self._layout.skip_missing:
                    raise ValueError(
                        f"column {name!r} is empty or not finite in row {places[missing.argmax()]}; "
                        "skip_missing=True (--skip-missing) drops such steps"
                    )
                complete &= present
        self._drop("missing values", (wanted & ~complete).sum())
        return complete

    def _apply(self, role: str, log: Transitions, rows: np.ndarray) -> Floats:
        states, actions = log.names()
        vectors = {"state": log.observations, "action": log.actions, "next_state": log.next_observations}
        names = [*states, *actions, *(f"next_{name}" for name in states)]
        columns = [column[:, None] for matrix in vectors.values() for column in matrix.T]
        known = vectors | dict(zip(map(plain, names), columns, strict=True))

        def variable(name: str) -> Floats:
            if plain(name) in known:
                return known[plain(name)]
            return self._columns.values(self._columns.find(role, name))[rows]

        rule: Any = self._rules[role]
        if callable(rule):
            result = np.asarray(rule(*(matrix.copy() for matrix in vectors.values())), dtype=np.float64)
        else:
            expression = Expression(rule)
            result = expression(vectors | {name: variable(name) for name in expression.names})
        if result.shape not in ((), (len(log),), (len(log), 1)):
            raise ValueError(
                f"{role} must give one number for each of the {len(log)} transitions, got {result.shape}. "
                "A function gets all rows at once, so its first state variable is state[:, 0]"
            )
        result = np.resize(result, len(log))
        if (odd := ~np.isfinite(result)).any():
            raise ValueError(f"{role} gives {result[odd][0]} in row {rows[odd][0]}")
        return result

    def _angles(self, labels: tuple[str, ...]) -> tuple[int, ...]:
        names, angles = [plain(label) for label in labels], set()
        for angle in listed("periodic", self._layout.periodic):
            if (plain(angle) not in names) if isinstance(angle, str) else (angle not in range(len(names))):
                raise ValueError(f"periodic must name state variables, out of {list(labels)}; got {angle!r}")
            angles.add(names.index(plain(angle)) if isinstance(angle, str) else int(angle))
        return tuple(sorted(angles))

    def _values(self, role: str) -> Floats:
        return self._columns.values(self._names[role])

    def _column(self, role: str) -> Floats:
        """Of a role that takes one number a row; zeros if it has no column."""
        values = self._values(role) if self._names[role] else np.zeros((self._size, 1))
        if values.shape[1] != 1:
            raise ValueError(
                f"{role} must be one number a row, but {self._names[role]} has {values.shape[1]}"
            )
        return values[:, 0]

    def _flags(self, role: str, values: Floats, rows: np.ndarray) -> np.ndarray:
        """An empty cell is false: people often mark only the ends."""
        if (odd := (values != 0) & (values != 1) & ~np.isnan(values)).any():
            raise ValueError(f"{role} must be true or false, but is {values[odd][0]:g} in row {rows[odd][0]}")
        return values == 1

    def _drop(self, cause: str, count: Any) -> None:
        if count > 0:
            self._dropped[cause] = int(count)
