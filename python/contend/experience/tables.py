"""Tables as named columns, from and to CSV, Parquet and npz files. It knows nothing of transitions."""

import glob
import os
import zipfile
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from contend.extras import require
from contend.files import replacing
from contend.hints import Floats

Table = dict[str, np.ndarray]  # a column may hold anything, be masked where empty, or be a matrix

PARQUET, NPZ, CSV = (".parquet", ".pq"), (".npz",), (".csv",)
MAX_BYTES = 2**32  # of a file, or of what an npz unpacks to
NO_TABLE = "it must be UTF-8 text with one kind of line end, and as many cells in every row as in the header"
SKIP_ROWS = "skip_rows= (--skip-rows)"
TRUTHS = {"true": "1", "false": "0"}
SPACED = str.maketrans("[]()", "    ")


def read_table(path: Path, decimal: str = ".", skip_rows: int | None = None) -> Table:
    """Anything that is neither Parquet nor npz is taken for delimited text."""
    if not (size := path.stat().st_size):
        raise ValueError("it is empty")
    _require_small(size)
    if path.suffix.lower() in NPZ:
        return _read_arrays(path)
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise ValueError("it is a workbook: save the sheet as CSV")
    duckdb, literal = require("duckdb", "logs"), glob.escape(str(path.resolve()))
    try:
        with _connect() as connection:
            if path.suffix.lower() in PARQUET:
                return dict(connection.read_parquet(literal, hive_partitioning=False).fetchnumpy())
            return _read_text(connection, literal, decimal, skip_rows)
    except duckdb.Error as error:
        cause = " ".join(str(error).split("Possible")[0].split("The search space")[0].split())
        raise ValueError(cause if path.suffix.lower() in PARQUET else f"{NO_TABLE} ({cause})") from error


def _read_text(connection: Any, literal: str, decimal: str, skip_rows: int | None) -> Table:
    # No integers: that type, guessed from the first rows, would round the later ones.
    types = ["BOOLEAN", "DOUBLE", "TIMESTAMP", "VARCHAR"]
    settings = {"auto_type_candidates": types, "decimal": decimal, "skiprows": skip_rows, "comment": ""}
    relation = connection.read_csv(literal, **settings, hive_partitioning=False)
    if len(relation.columns) == 1:
        raise ValueError(NO_TABLE)
    # DuckDB takes all rows above a wider one for a title, which would lose them silently.
    [(skipped, has_header)] = connection.execute(
        "SELECT SkipRows, HasHeader FROM sniff_csv(?, comment = '')", [literal]
    ).fetchall()
    if skip_rows is None and skipped and not has_header:
        raise ValueError(
            f"line {skipped + 1} has more cells than those above it; if they are a title, give {SKIP_ROWS}"
        )
    return dict(relation.fetchnumpy())


def _connect() -> Any:
    return require("duckdb", "logs").connect(config={"autoinstall_known_extensions": False})


def _read_arrays(path: Path) -> Table:
    try:
        with zipfile.ZipFile(path) as bundle:
            _require_small(sum(entry.file_size for entry in bundle.infolist()))
        with np.load(path, allow_pickle=False) as arrays:
            return {name: array for name in arrays.files if np.ndim(array := arrays[name])}
    except (zipfile.BadZipFile, EOFError, MemoryError) as error:
        raise ValueError(f"it is not an npz file, or is damaged: {error}") from error


def _require_small(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"its {size:,} bytes exceed the limit of {MAX_BYTES:,}")


def numbers(name: str, column: np.ndarray, decimal: str = ".") -> Floats:
    """A matrix with NaN for empty cells. A cell may hold a vector, even printed. Times become seconds."""
    cells, empty = np.ma.getdata(column), np.ma.getmaskarray(column)
    if cells.dtype.kind in "mM":
        known = cells[~(empty := empty | np.isnat(cells))]
        cells = (cells - (known[0] if len(known) else cells)) / np.timedelta64(1, "s")
    if cells.dtype.kind in "biuf":
        return np.where(empty, np.nan, cells.astype(np.float64)).reshape(len(cells), -1)
    rows: list[Any] = [
        [] if gone else _cell(cell, decimal) for cell, gone in zip(cells.tolist(), empty, strict=True)
    ]
    width = next((len(row) for row in rows if len(row)), 1)
    matrix = np.full((len(rows), width), np.nan)
    for number, row in enumerate(rows):
        try:
            if len(row) not in (0, width):
                raise ValueError
            matrix[number, : len(row)] = row
        except (ValueError, TypeError):
            wanted = "a number" if width == 1 else f"{width} numbers, as above it"
            hint = '; for decimal commas give decimal="," (--decimal ,)' if "," in str(cells[number]) else ""
            raise ValueError(
                f"column {name!r} holds {cells[number]!r} in row {number}, which is not {wanted}{hint}"
            ) from None
    return matrix


def _cell(cell: Any, decimal: str) -> Any:
    if not isinstance(cell, str):
        return [] if cell is None else np.ravel(cell)
    text = cell.strip().lower()
    if text.startswith("[") or (text.startswith("(") and ", " in text):  # (2.5) may be a negative number
        return text.translate(SPACED).replace(",", " ").split()
    if decimal == ",":  # a point might then group thousands, so it must not pass for a decimal one
        text = text.replace(".", "?").replace(",", ".")
    return [TRUTHS.get(text, text)] if text else []


def write_table(path: str | os.PathLike[str], table: Table, overwrite: bool = False) -> None:
    """In the format that the suffix names. The file appears whole or not at all."""
    target = Path(path)
    if target.suffix.lower() not in CSV + PARQUET + NPZ:
        raise ValueError(f"{target} must end in .csv, .parquet or .npz")
    if target.exists() and not overwrite:
        raise FileExistsError(f"{target} exists; choose another name, or give overwrite=True")
    with replacing(target) as draft:
        if draft.suffix in NPZ:
            np.savez(draft, allow_pickle=False, **table)
        elif draft.suffix in PARQUET:
            with _connect() as connection:
                connection.register("log", {name: np.ascontiguousarray(c) for name, c in table.items()})
                connection.table("log").write_parquet(str(draft))
        else:  # without DuckDB, so that the rows selected from any log can be written
            cells = zip(*(map(str, column.tolist()) for column in table.values()), strict=True)
            with draft.open("x", encoding="utf-8") as file:
                file.writelines(",".join(line) + "\n" for line in chain([table], cells))
