"""A table of named columns, and what its cells mean. It knows nothing of transitions."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from contend.hints import Floats

MISSING = ("na", "n/a", "#n/a", "<na>", "nan", "nat", "null")
SPELLED = {"true": 1.0, "false": 0.0, **dict.fromkeys(MISSING, np.nan)}
SPACED = str.maketrans("[](),", "     ")
MAX_BYTES = 2**32  # of a file, or of what it unpacks to


class Worded(NamedTuple):
    words: np.ndarray  # each once; the empty one stands for a missing cell
    places: np.ndarray  # of each row's word among them


class Table:
    """Columns are known by place, since names may repeat. One may hold anything, or be a matrix."""

    decimal = "."

    def __init__(self, names: Sequence[str], columns: Sequence[Any] = ()) -> None:
        self.names, self._columns = list(names), columns
        self.hint = ""  # what to try if a column is not found

    def cells(self, column: int) -> np.ndarray:
        """Masked where empty."""
        cells = self._columns[column]
        if isinstance(cells, Exception):  # only a column in use has to be readable
            raise ValueError(f"column {self.names[column]!r}: {cells}")
        return cells

    def ids(self, column: int) -> np.ndarray:
        """Equal only where the cells are as written: 1.1 is not 1.10."""
        return self.cells(column)

    def where(self, row: int) -> str:
        return f"row {row}"

    def fault(self, column: int, row: int, cell: Any, cause: str) -> ValueError:
        return ValueError(f"column {self.names[column]!r} holds {str(cell)!r} in {self.where(row)}, {cause}")

    def numbers(self, column: int) -> np.ma.MaskedArray:
        """A matrix, masked where a cell is empty and NaN where it says that it is missing."""
        cells = self.cells(column)
        data, empty = np.ma.getdata(cells), np.ma.getmaskarray(cells)
        if data.dtype.kind in "mM":
            empty = empty | np.isnat(data)
            data = (data - data[empty.argmin()]) / np.timedelta64(1, "s")
        if data.dtype.kind in "biuf":
            return np.ma.array(data, np.float64, mask=empty).reshape(len(data), -1)
        parse = cache(self._parsed)
        rows = [
            () if gone else parse(cell) if isinstance(cell, str) else _vector(cell)
            for cell, gone in zip(
                data.tolist(), np.ravel(empty.reshape(len(data), -1).all(axis=1)), strict=True
            )
        ]
        width = next((len(row) for row in rows if row and row[0] == row[0]), 1)
        for number, row in enumerate(rows):
            if row is None or (len(row) not in (0, width) and not np.isnan(row).all()):
                wanted = "a number" if width == 1 else f"{width} numbers, as above it"
                raise self.fault(
                    column, number, data[number], f"which is not {wanted}{self._advice(data[number])}"
                )
        matrix = np.ma.array([row if row and len(row) == width else [np.nan] * width for row in rows])
        matrix[np.array([not row for row in rows])] = np.ma.masked
        return matrix

    def _advice(self, cell: Any) -> str:
        if re.fullmatch(r"\W*\d+([.,\s']\d{3})+[.,]\d+\s*", str(cell)):
            return "; save it without separators of thousands"
        is_comma = self.decimal == "." and re.search(r"\d,\d", str(cell))
        return '; for decimal commas give decimal="," (--decimal ,)' if is_comma else ""

    def _parsed(self, cell: str) -> list[float] | None:
        """The numbers in a text, which may be a printed vector."""
        text = cell.strip().lower().replace("\u2212", "-")
        if text.startswith("[") or (text.startswith("(") and ", " in text):  # (2.5) may be a negative number
            parts = text.translate(SPACED).split()
        elif self.decimal == ",":  # a point might then group thousands, so it must not pass for a decimal one
            parts = [text.replace(".", "?").replace(",", ".")]
        else:
            parts = [text]
        with suppress(ValueError):
            return [np.nan if part == "none" else float(SPELLED.get(part, part)) for part in parts if part]
        return None

    def words(self, column: int) -> Worded | None:
        """Of a column that holds words and no numbers."""
        if (cells := self.cells(column)).dtype.kind not in "OUT":
            return None
        seen: dict[Any, int] = {}
        try:
            places = np.array([seen.setdefault(cell, len(seen)) for cell in cells.tolist()])
        except TypeError:  # vectors
            return None
        found = set(words := texts(seen)) - {""}
        are_words = all(word[0].isalpha() for word in found) and not all(map(self._parsed, found))
        return Worded(np.array(words), places) if are_words else None


def texts(cells: Iterable[Any]) -> list[str]:
    """Each cell without the spaces around it; empty where it is missing."""
    stripped = ("" if cell is None else str(cell).strip() for cell in cells)
    return ["" if len(text) < 5 and text.lower() in MISSING else text for text in stripped]


def _vector(cell: Any) -> list[float] | None:
    with suppress(TypeError, ValueError):
        values: Floats = np.ma.filled(cell.astype(float), np.nan) if np.ma.is_masked(cell) else cell
        return [] if cell is None else np.asarray(values, np.float64).ravel().tolist()
    return None


def require_small(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"it exceeds the limit of {MAX_BYTES:,} bytes")
