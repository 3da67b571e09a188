"""Finds the columns of a table that play each role in a log."""

import re
from contextlib import suppress

from contend.expressions import Expression
from contend.logs import timing
from contend.logs.clocks import UNITS, clock_name, read_clock
from contend.logs.layout import Function, Layout, listed, option
from contend.logs.names import exactly, matching, plain
from contend.logs.table import Table

STATES = ("obs", "observation", "observations", "state", "states")
USUAL = {
    "state": STATES,
    "action": ("action", "actions"),
    "reward": ("reward", "rewards"),
    "next_state": (*(f"next_{name}" for name in STATES), "new_obs"),
    "terminated": ("terminated", "termination", "terminations", "terminal", "terminals", "absorbing"),
    "truncated": ("truncated", "truncation", "truncations", "timeout", "timeouts"),
}
AMBIGUOUS = ("done", "dones", "last")
VECTORS = ("state", "action", "next_state")  # as expressions name them
EPISODE = r"(episodes?|eps?|run|trial|experiment|rollout|traj|trajectory)(_?(id|idx|index|no|nr|num|number))?"
TIME = r"t|tout|(sim_|elapsed_|unix_|date_?)?time(_?stamp)?|time_elapsed|elapsed|stamp|clock"
CLOCKS = (  # by preference
    r"time|t|timestamp|time_s",
    rf"({TIME})(_(in_)?({'|'.join(UNITS)}|utc))?|millis|micros|(milli|micro|nano)?seconds",
)
COUNTERS = r"t|times|ts|date|ms|secs?|minutes|hours|(time_?)?step|sample"  # clocks only if they tick evenly


class Roles:
    """What the user names comes first. Usual names are then sought among the columns that are left."""

    def __init__(self, table: Table, layout: Layout) -> None:
        self._table = table
        self.columns: dict[str, list[int]] = {}
        self.rules: dict[str, Expression | Function] = {}
        for role in (*USUAL, "episode", "time"):
            if (given := getattr(layout, role)) is None:
                continue
            if role in ("reward", "terminated") and (rule := self._rule(given)):
                self.rules[role], self.columns[role] = rule, []
            else:
                self.columns[role] = [c for name in listed(role, given) for c in self.required(name)]
        for role in USUAL:
            if role not in self.columns:
                self.columns[role] = self._usual(role)
        for role in ("state", "action"):
            if not self.columns[role]:
                raise ValueError(
                    f"no column is named like the {role}: give {option(role)}. {self._listing()}"
                )
            if len(set(self.columns[role])) < len(self.columns[role]):
                raise ValueError(f"the {role} has a column twice: {self.names(role)}")
        if layout.next_state is None and not self.columns["next_state"]:
            self.columns["next_state"] = self._twins()
        if layout.episode is None:
            self.columns["episode"] = [
                c for c, n in enumerate(self._free()) if re.fullmatch(EPISODE, plain(n))
            ]
        if layout.time is None:
            self.columns["time"] = self._clock()
        if len(self.columns["time"]) > 1:
            raise ValueError(f"the time must be one column, got {self.names('time')}")
        if layout.terminated is None and layout.truncated is None:
            self._require_clear_ends()

    def names(self, role: str) -> list[str]:
        return [self._table.names[column] for column in self.columns[role]]

    def required(self, name: str | int) -> list[int]:
        names = self._table.names
        found = matching(name, names) if isinstance(name, str) else [int(name)] * (0 <= name < len(names))
        if not found:
            raise ValueError(f"there is no column {name!r}. {self._listing()}")
        return found

    def _rule(self, given: object) -> Expression | Function | None:
        """None if it names a column: an exact name is first, an expression next, and a loose name last."""
        if callable(given):
            return given
        names = self._table.names
        if not isinstance(given, str) or exactly(given, names):
            return None
        try:
            expression = Expression(given)
        except ValueError:
            if matching(given, names):
                return None
            raise
        known = [*names, *(f"next_{name}" for name in names), *VECTORS]
        is_sound = all(name in known or matching(name, known) for name in expression.names)
        return (
            expression
            if (is_sound and not given.strip().isidentifier()) or not matching(given, names)
            else None
        )

    def _free(self, but: tuple[str, ...] = ()) -> list[str]:
        """The names, blank where a column has its role."""
        taken = {column for role, columns in self.columns.items() if role not in but for column in columns}
        return ["" if column in taken else name for column, name in enumerate(self._table.names)]

    def _usual(self, role: str) -> list[int]:
        free = self._free(but=("reward", "terminated") if role in VECTORS else ())  # these may repeat one
        return self._only(role, [found for name in USUAL[role] if (found := matching(name, free))])

    def _twins(self) -> list[int]:
        twins = [matching(f"next_{name}", self._free()) for name in self.names("state")]
        columns = [twin[0] for twin in twins if len(twin) == 1]
        return columns if len(set(columns)) == len(twins) else []

    def _clock(self) -> list[int]:
        """`T` is a temperature more often than the time."""
        names = [(column, name.strip(), clock_name(name)) for column, name in enumerate(self._free())]
        for usual in CLOCKS:
            if found := [[c] for c, name, form in names if name != "T" and re.fullmatch(usual, form)]:
                return self._only("time", found)
        counters = [
            column for column, _, form in sorted(names, key=lambda n: n[2]) if re.fullmatch(COUNTERS, form)
        ]
        return [column for column in counters if self._ticks(column)][:1]

    def _ticks(self, column: int) -> bool:
        with suppress(ValueError):
            return timing.ticks(read_clock(self._table, column).times)
        return False

    def _only(self, role: str, candidates: list[list[int]]) -> list[int]:
        if len(candidates) > 1:
            one, other = ([self._table.names[column] for column in columns] for columns in candidates[:2])
            raise ValueError(f"both {one} and {other} could be the {role}: choose with {option(role)}")
        return candidates[0] if candidates else []

    def _require_clear_ends(self) -> None:
        unclear = [column for name in AMBIGUOUS for column in matching(name, self._free())]
        if unclear and not (self.columns["terminated"] and self.columns["truncated"]):
            raise ValueError(
                f"the column {self._table.names[unclear[0]]!r} may mark true ends or time limits. If nothing "
                f"could follow such a step, give it as {option('terminated')}; if the run was just stopped, "
                f"as {option('truncated')}"
            )

    def _listing(self) -> str:
        return f"The columns are {', '.join(map(repr, self._table.names[:30]))}{self._table.hint}"
