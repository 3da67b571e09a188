"""Finds the columns of a table that play each role in a log."""

import re
from collections.abc import Iterable, Sequence
from numbers import Integral

import numpy as np

from contend.experience.tables import SKIP_ROWS, Table, numbers
from contend.hints import Floats

Names = str | int | Sequence[str | int]  # of columns, or their places from 0

STATES = ("obs", "observation", "observations", "state", "states")
USUAL = {
    "state": STATES,
    "action": ("action", "actions"),
    "reward": ("reward", "rewards"),
    "next_state": (*(f"next_{name}" for name in STATES), "new_obs"),
    "terminated": ("terminated", "termination", "terminations", "terminal", "terminals", "absorbing"),
    "truncated": ("truncated", "truncation", "truncations", "timeout", "timeouts"),
    "episode": ("episode", "episodes", "episode_id", "eps_id"),
    "time": ("time", "t", "timestamp", "time_s"),
}
REQUIRED = ("state", "action", "reward")
AMBIGUOUS = ("done", "dones", "last")


def plain(name: str) -> str:
    """The form in which names are compared, and used in expressions: `Angle (rad)` is `angle_rad`."""
    return re.sub(r"[\W_]+", "_", name.lower()).strip("_")


def listed(role: str, given: Names) -> list[str | int]:
    """False must not pass for the place 0."""
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(name, str | Integral) and not isinstance(name, bool) for name in names):
        raise TypeError(f"{role} takes names of columns or their places, or [] for none; got {given!r}")
    return names


class Columns:
    def __init__(self, table: Table, decimal: str) -> None:
        self.table, self._decimal = table, decimal
        self._numbers: dict[str, Floats] = {}

    def matching(self, name: str | int) -> list[str]:
        """The column of that name or place, or else `name_0`, `name_1`, ... in order."""
        if isinstance(name, Integral):
            return list(self.table)[name : name + 1] if name >= 0 else []
        if name in self.table:
            return [str(name)]
        wanted = plain(str(name))
        same = [column for column in self.table if plain(column) == wanted]
        if len(same) > 1:
            raise ValueError(f"{name!r} could be any of the columns {same}")
        suffixes = ((re.fullmatch(rf"{wanted}_?(\d+)", plain(column)), column) for column in self.table)
        return same or [column for _, column in sorted((int(s[1]), c) for s, c in suffixes if s)]

    def find(self, role: str, given: Names | None) -> list[str]:
        """The columns given for a role, or else those with one of its usual names."""
        if given is not None:
            found = [column for name in listed(role, given) for column in self._required(name)]
        else:
            usual = [found for name in USUAL[role] if (found := self.matching(name))]
            if len(usual) > 1:
                raise ValueError(
                    f"both {usual[0]} and {usual[1]} could be the {role}: choose with {option(role)}"
                )
            found = usual[0] if usual else []
        if role in REQUIRED and not found:
            raise ValueError(f"no column is named like the {role}: give {option(role)}. {self._listing()}")
        return found

    def _required(self, name: str | int) -> list[str]:
        if not (found := self.matching(name)):
            raise ValueError(f"there is no column {name!r}. {self._listing()}")
        return found

    def values(self, names: Sequence[str]) -> Floats:
        for name in names:
            if name not in self._numbers:
                self._numbers[name] = numbers(name, self.table[name], self._decimal)
        return np.hstack([self._numbers[name] for name in names])

    def labels(self, names: Sequence[str]) -> list[str]:
        """A name for each number: a column of vectors has several."""
        widths = [self.values([name]).shape[1] for name in names]
        return [n if w == 1 else f"{n}_{i}" for n, w in zip(names, widths, strict=True) for i in range(w)]

    def _listing(self) -> str:
        listing = f"The columns are {', '.join(map(repr, list(self.table)[:30]))}"
        if any(re.fullmatch(r"column\d+", name) for name in self.table):  # DuckDB's for one without a name
            return f"{listing}. With no header, give places from 0; with a title above it, give {SKIP_ROWS}"
        return listing


def option(role: str) -> str:
    return f"{role}= (--{role.replace('_', '-')})"
