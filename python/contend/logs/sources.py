"""Opens each kind of file and frame as a `Table`."""

import glob
import gzip
import json
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from contend._core import MAX_INPUTS
from contend.extras import require
from contend.logs import table
from contend.logs.delimited import Delimited
from contend.logs.layout import Layout, option
from contend.logs.table import Table, require_small

PARQUET, NPZ, JSON = (".parquet", ".pq"), (".npz",), (".json", ".jsonl", ".ndjson")


@contextmanager
def opened(source: Any, layout: Layout) -> Iterator[Table]:
    """A file with an unknown suffix is taken for delimited text."""
    if not isinstance(source, Path):
        yield _in_memory(source)
        return
    if source.is_dir():
        raise ValueError(f"it is a folder: give a pattern such as {source / '*.csv'}")
    if not (size := source.stat().st_size):
        raise ValueError("it is empty")
    require_small(size)
    suffix = Path(source.name.lower().removesuffix(".gz")).suffix
    if suffix in (".xlsx", ".xls", ".ods"):
        raise ValueError("it is a workbook: save the sheet as CSV")
    if suffix in NPZ:
        yield _arrays(source)
        return
    duckdb = require("duckdb", "logs")
    try:
        with connect() as database, TemporaryDirectory() as folder:
            if suffix in PARQUET:
                yield _parquet(glob.escape(str(source.resolve())), database)
            elif suffix in JSON:
                yield _json(_text(source, layout.encoding), database, Path(folder, "log"))
            else:
                yield Delimited(_text(source, layout.encoding), layout, database, Path(folder, "log"))
    except duckdb.Error as error:
        cause = str(error).split("Possible")[0].split("The search space")[0].split("\n\nLINE")[0]
        raise ValueError(" ".join(re.sub(r' in file ".*?"', "", cause).split())) from error


def connect() -> Any:
    return require("duckdb", "logs").connect(config={"autoinstall_known_extensions": False})


def _text(path: Path, encoding: str) -> str:
    try:
        text = path.read_text(encoding) if path.suffix.lower() != ".gz" else _unpacked(path, encoding)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"line {line} is not {encoding} text: give {option('encoding')}, such as cp1252 or utf-16"
        ) from error
    except (LookupError, EOFError, gzip.BadGzipFile) as error:
        raise ValueError(str(error)) from error
    return text.removeprefix("\ufeff")


def _unpacked(path: Path, encoding: str) -> str:
    with gzip.open(path, "rb") as file:
        require_small(file.seek(table.MAX_BYTES + 1))
    with gzip.open(path, "rt", encoding=encoding) as file:
        return file.read()


def _parquet(path: str, database: Any) -> Table:
    # DuckDB would rename one of two columns that differ only in case.
    names = _top_names(
        database.execute("SELECT name, num_children FROM parquet_schema(?)", [path]).fetchall()
    )
    columns = list(database.read_parquet(path, hive_partitioning=False).fetchnumpy().values())
    # Parquet has no type for a duration: pandas notes the unit of its integers.
    query = "SELECT decode(value) FROM parquet_kv_metadata(?) WHERE key = 'pandas'"
    for (notes,) in database.execute(query, [path]).fetchall():
        for note in json.loads(notes).get("columns", []):
            if str(note.get("numpy_type")).startswith("timedelta64[") and note.get("field_name") in names:
                place = names.index(note["field_name"])
                columns[place] = columns[place].astype(note["numpy_type"])
    return Table(names, columns)


def _top_names(schema: list[tuple[str, int | None]]) -> list[str]:
    """Parquet lists its tree of fields depth first, from a root."""
    names, nested = [], 0
    for name, children in schema[1:]:
        if not nested:
            names.append(name)
        nested = max(nested - 1, 0) + (children or 0)
    return names


def _json(text: str, database: Any, draft: Path) -> Table:
    """A record is a step, or a whole episode with a list in each field, as RLlib writes it."""
    draft.write_text(text, "utf-8")
    query = (
        "FROM read_json(?, sample_size = -1, records = true, map_inference_threshold = -1, "
        "hive_partitioning = false)"
    )
    columns = database.execute(query, [str(draft)]).fetchnumpy()
    # DuckDB renames one of two keys that differ only in case.
    first = json.JSONDecoder().raw_decode(text, max(text.find("{"), 0))[0]
    if isinstance(first, dict):
        columns = dict(zip([*first, *list(columns)[len(first) :]], columns.values(), strict=True))
    lists = {name: c for name, c in columns.items() if len(c) and all(isinstance(x, np.ndarray) for x in c)}
    lengths = {tuple(map(len, column)) for column in lists.values()}
    if len(lengths) == 1 and len(lists) > 1:
        [counts] = lengths
        # In a step, lists are flat vectors of one short length, and a reward is none.
        is_odd = any(c[0].dtype.kind in "Ob" or name.startswith("reward") for name, c in lists.items())
        if is_odd or len(counts) == 1 or len(set(counts)) > 1 or counts[0] >= MAX_INPUTS:
            columns = {"episode": np.arange(len(counts))} | columns
            columns = {
                name: np.ma.hstack(list(column)) if name in lists else np.repeat(column, counts)
                for name, column in columns.items()
            }
    return Table(list(columns), list(columns.values()))


def _arrays(path: Path) -> Table:
    columns: dict[str, Any] = {}
    try:
        with zipfile.ZipFile(path) as bundle:
            require_small(sum(entry.file_size for entry in bundle.infolist()))
        with np.load(path, allow_pickle=False) as arrays:
            for name in arrays.files:
                try:
                    if np.ndim(array := arrays[name]):
                        columns[name] = array
                except ValueError as error:  # it holds objects
                    columns[name] = error
    except (zipfile.BadZipFile, EOFError, MemoryError) as error:
        raise ValueError(f"it is not an npz file, or is damaged: {error}") from error
    return Table(list(columns), list(columns.values()))


def _in_memory(source: Any) -> Table:
    import narwhals.stable.v2 as narwhals

    frame = narwhals.from_native(source, eager_only=True, pass_through=True)
    if isinstance(frame, narwhals.DataFrame):
        columns = {series.name: series for series in frame.iter_columns()}
        index: Any = narwhals.maybe_get_index(frame)
        for level in map(index.get_level_values, range(index.nlevels)) if index is not None else ():
            if level.name or level.dtype.kind in "mM":
                columns.setdefault(level.name or "datetime", level.to_series())
    elif hasattr(source, "keys"):
        columns = {name: source[name] for name in source.keys()}  # noqa: SIM118
    else:
        raise TypeError(
            f"expected a path, a DataFrame, a dict of columns or a Minari data set, got {source!r}"
        )

    def array(column: Any) -> Any:
        series = narwhals.from_native(column, series_only=True, pass_through=True)
        try:
            if isinstance(series, narwhals.Series):
                cells = series.to_numpy()
                return np.ma.array(cells, mask=series.is_null().to_numpy()) if cells.ndim == 1 else cells
            return np.asanyarray(column) if np.ndim(column) else ValueError("it is a single value")
        except ValueError as error:
            return error

    return Table(list(map(str, columns)), list(map(array, columns.values())))
