"""Writes a log as a table that reads back the same."""

import csv
import os
import zipfile
from pathlib import Path

import numpy as np

from contend.experience.transitions import Transitions, require_log
from contend.extras import require
from contend.files import replacing
from contend.logs.sources import NPZ, PARQUET, connect

Named = dict[str, np.ndarray]


def write_transitions(log: Transitions, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write CSV, Parquet or npz that `read_transitions` reads with no roles given, except `periodic`.

    A log that was read from files also gets the column `row`, and from several `file`: their places from 0.
    The file appears whole or not at all.
    """
    require_log(log, needs_reward=False)
    writers = {".csv": _csv} | dict.fromkeys(PARQUET, _parquet) | dict.fromkeys(NPZ, _npz)
    if (suffix := Path(path).suffix.lower()) not in writers:
        raise ValueError(f"{path} must end in .csv, .parquet or .npz")
    if Path(path).exists() and not overwrite:
        raise FileExistsError(f"{path} exists; choose another name, or give overwrite=True")
    with replacing(path) as draft:
        writers[suffix](draft, _columns(log))


def _columns(log: Transitions) -> Named:
    columns: Named = {}
    if log.origins is not None:
        columns = {"file": log.origins[:, 0]} if len(log.source.files) > 1 else {}
        columns["row"] = log.origins[:, 1]
    vectors = {"state": log.observations, "action": log.actions, "next_state": log.next_observations}
    for role, matrix in vectors.items():
        columns |= {f"{role}_{i}": column for i, column in enumerate(matrix.T)}
    for i, words in enumerate(log.source.action_words):
        if words:
            columns[f"action_{i}"] = np.array(words)[log.actions[:, i].astype(int)]
    if log.rewards is not None:
        columns["reward"] = log.rewards
    return columns | {"terminated": log.terminations, "truncated": log.truncations}


def _csv(path: Path, columns: Named) -> None:
    """Without DuckDB, so that the rows selected from any log can be written."""
    with path.open("x", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows(zip(*(column.tolist() for column in columns.values()), strict=True))


def _parquet(path: Path, columns: Named) -> None:
    try:
        with connect() as database:
            database.register("log", {name: np.ascontiguousarray(column) for name, column in columns.items()})
            database.table("log").write_parquet(str(path))
    except require("duckdb", "logs").IOException as error:
        raise OSError(str(error)) from error


def _npz(path: Path, columns: Named) -> None:
    """`np.savez` takes no array named `file`."""
    with zipfile.ZipFile(path, "x") as bundle:
        for name, column in columns.items():
            with bundle.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as entry:
                np.save(entry, column, allow_pickle=False)
