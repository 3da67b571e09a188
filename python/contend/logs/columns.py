"""The values of the columns that a log uses, with a row for each row of its table."""

from collections.abc import Sequence

import numpy as np

from contend._core import MAX_INPUTS
from contend.expressions import CONSTANTS, Expression
from contend.hints import Floats
from contend.logs.clocks import Clock, read_clock
from contend.logs.layout import Layout
from contend.logs.names import matching, plain
from contend.logs.roles import VECTORS, Roles
from contend.logs.table import Table, Worded

Part = tuple[str, list[int]]  # a vector and some of its entries, or "table" and some of its columns


class Columns:
    """Reads all that is needed at once, so that the table can be closed."""

    def __init__(self, table: Table, layout: Layout) -> None:
        self.table, self.roles = table, Roles(table, layout)
        self.numbers: dict[int, Floats] = {}  # NaN where missing
        self.words: dict[int, Worded] = {}
        self._empty: dict[int, np.ndarray] = {}
        self.size = len(table.cells(self.roles.columns["state"][0]))
        if not self.size:
            raise ValueError("it has no rows")
        for role, columns in self.roles.columns.items():
            for column in columns if role not in ("episode", "time") else []:
                self._read(column, as_words=role == "action")
        self.ids = {
            column: self._sized(column, table.ids(column)) for column in self.roles.columns["episode"]
        }
        self.clock: Clock | None = None
        for column in self.roles.columns["time"]:
            self.clock = read_clock(table, column)
            self._sized(column, self.clock.times)
        self.variables: dict[str, Part] = {}
        for rule in self.roles.rules.values():
            if isinstance(rule, Expression):
                self._read_variables(rule)

    def _read(self, column: int, as_words: bool) -> None:
        if as_words and (words := self.table.words(column)) is not None:
            self.words[column] = words
            self._empty[column] = (words.words == "")[self._sized(column, words.places)]
            self.numbers[column] = np.where(self._empty[column], np.nan, 0)[:, None]
        elif column not in self.numbers:
            numbers = self._sized(column, self.table.numbers(column))
            self.numbers[column] = np.ma.filled(numbers, np.nan)
            self._empty[column] = np.ravel(np.ma.getmaskarray(numbers).all(axis=1))

    def _sized(self, column: int, values: np.ndarray) -> np.ndarray:
        if len(values) != self.size:
            name, first = self.table.names[column], self.roles.names("state")[0]
            raise ValueError(f"{name} has {len(values)} rows, but {first} has {self.size}")
        return values

    def _read_variables(self, expression: Expression) -> None:
        """A name stands for the transition's own numbers where it can, since they may be resampled."""
        states, actions, reached = (self._entries(role) for role in VECTORS)
        named = {plain(name) for name, _ in reached}
        reached += [(f"next_{n}", places) for n, places in states if plain(f"next_{n}") not in named]
        known: list[tuple[str, Part]] = [
            (name, (role, places))
            for role, entries in zip(VECTORS, (states, actions, reached), strict=True)
            for name, places in entries
        ]
        taken = {name for name, _ in known}
        known += [(name, ("table", [c])) for c, name in enumerate(self.table.names) if name not in taken]
        names = [name for name, _ in known]
        for name in [*expression.names, *(name for name in CONSTANTS if name in names)]:
            if name in VECTORS:
                continue
            parts = [known[place][1] for place in matching(name, names)]
            if len({role for role, _ in parts}) != 1:
                parts = [("table", self.roles.required(name))]
            self.variables[name] = role, places = parts[0][0], [place for _, some in parts for place in some]
            for column in places if role == "table" else []:
                self._read(column, as_words=name in expression.worded)

    def _entries(self, role: str) -> list[tuple[str, list[int]]]:
        """The name of each column, and of each number in a column of vectors, with their places."""
        entries, start = [], 0
        for column in self.roles.columns[role]:
            name, width = self.table.names[column], self.numbers[column].shape[1]
            entries += [(name, list(range(start, start + width)))] * (width > 1)
            entries += [(name if width == 1 else f"{name}_{i}", [start + i]) for i in range(width)]
            start += width
        return entries

    def labels(self, role: str) -> tuple[str, ...]:
        """A name for each number."""
        return tuple(name for name, places in self._entries(role) if len(places) == 1)

    def values(self, columns: Sequence[int]) -> Floats:
        return np.hstack([self.numbers[column] for column in columns])

    def blank(self) -> np.ndarray:
        """The rows that hold nothing for a log."""
        used = [column for role in (*VECTORS, "reward") for column in self.roles.columns[role]]
        timeless = [np.isnan(self.clock.times)] if self.clock else []
        return np.logical_and.reduce([self._empty[column] for column in used] + timeless)

    def action_words(self) -> list[set[str]]:
        """For each number of the action, the words that name it; none if it is a number."""
        found: list[set[str]] = []
        for column in self.roles.columns["action"]:
            words = set(self.words[column].words.tolist()) - {""} if column in self.words else set()
            if len(words) > MAX_INPUTS:
                raise ValueError(
                    f"column {self.table.names[column]!r} holds {len(words):,} different words, but an "
                    f"action may have {MAX_INPUTS} categories"
                )
            found += [words] * self.numbers[column].shape[1]
        return found

    def number_words(self, vocabulary: Sequence[Sequence[str]]) -> None:
        """Give each word of the action its place in the vocabulary, which all files share."""
        start = 0
        for column in self.roles.columns["action"]:
            if column in self.words:
                codes = {word.lower(): float(code) for code, word in enumerate(vocabulary[start])}
                words, places = self.words[column]
                self.numbers[column][:, 0] = np.take([codes.get(w.lower(), np.nan) for w in words], places)
            start += self.numbers[column].shape[1]
