"""Inputs that hold categories. Each category is given a number, in the order of their first appearance."""

from collections.abc import Iterable
from contextlib import suppress
from math import nan
from numbers import Real
from typing import Any, Self

import numpy as np

from contend.hints import Floats, State

MAX_CATEGORIES = 4096  # of one input; later ones count as missing
Codes = dict[str | float, float]


class Categories:
    """It never changes, so that rows which are refused leave no trace."""

    def __init__(self, codes: dict[int, Codes], blank: Iterable[int]) -> None:
        self.codes = codes  # by column
        self.blank = frozenset(blank)  # columns that have held no value yet, and so may be of either kind
        self.are_possible = bool(self.codes or self.blank)

    def extended(self, table: np.ndarray, declared: list[int]) -> Self:
        """With what these rows show. A column that is `declared` holds categories even as numbers."""
        codes, blank = dict(self.codes), set(self.blank)
        for column in (*self.codes, *self.blank):
            if column in blank and table.dtype != object and column not in declared:
                blank -= set() if np.isnan(table[:, column]).all() else {column}
                continue
            keys = [key for key in dict.fromkeys(map(_key, table[:, column].tolist())) if key is not None]
            if keys and column in blank:
                blank.remove(column)
                if column in declared or _are_words(table[:, column], column):
                    codes[column] = {}
            if column in codes and len(known := codes[column]) < MAX_CATEGORIES:
                new = [key for key in keys if key not in known][: MAX_CATEGORIES - len(known)]
                codes[column] = (
                    known | {key: float(len(known) + i) for i, key in enumerate(new)} if new else known
                )
        return type(self)(codes, blank)

    def numbers(self, table: np.ndarray) -> Floats:
        """A category that was never learned is missing."""
        if table.dtype != object and not self.codes:
            return table
        numbers = np.empty(table.shape)
        for column, values in enumerate(table.T.tolist()):
            if column in self.codes:
                numbers[:, column] = [self.codes[column].get(_key(value), nan) for value in values]  # type: ignore[arg-type]
                continue
            try:
                is_blank = column in self.blank
                numbers[:, column] = [
                    nan if is_blank or _key(value) is None else float(value) for value in values
                ]
            except ValueError as error:
                raise ValueError(f"column {column} of X holds numbers, but {error}") from None
        return numbers

    def state(self) -> State:
        return {
            "codes": [[column, list(codes)] for column, codes in self.codes.items()],
            "blank": sorted(self.blank),
        }

    @classmethod
    def from_state(cls, state: State, inputs: int) -> Self:
        codes = {
            column: {key: float(code) for code, key in enumerate(keys)} for column, keys in state["codes"]
        }
        if not all(type(column) is int and 0 <= column < inputs for column in (*codes, *state["blank"])):
            raise ValueError("a category's column is out of range")
        return cls(codes, state["blank"])


def as_table(X: Any) -> tuple[np.ndarray, list[int]]:
    """X as an array of numbers, or else of objects; and the columns that a frame declares categorical."""
    kinds = [str(kind).lower() for kind in X.dtypes] if hasattr(X, "columns") and hasattr(X, "dtypes") else []
    table = np.asarray(X)
    if table.dtype.kind in "US":
        table = np.asarray(X, dtype=object)
    return table, [column for column, kind in enumerate(kinds) if kind.startswith(("categor", "enum"))]


def _key(value: Any) -> str | float | None:
    """None for what is missing: None itself, NaN, empty text and pandas' NA."""
    if isinstance(value, str):
        return str(value) or None
    if isinstance(value, float | Real):
        return float(value) if value == value else None
    return None if value is None or str(value) == "<NA>" else str(value)


def _are_words(values: np.ndarray, column: int) -> bool:
    keys = {_key(value) for value in values} - {None}
    words = {value for value in values if isinstance(value, str)} & keys
    for word in list(words):
        with suppress(ValueError):
            float(word)
            words.remove(word)
    if 0 < len(words) < len(keys) / 2:
        raise ValueError(
            f"column {column} of X mixes numbers with text such as {min(words)!r}: write a gap as NaN, "
            "or make the column a pandas categorical"
        )
    return bool(words)
