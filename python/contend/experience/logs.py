"""Reads and writes logs of transitions; see docs/logs.md."""

import glob
import os
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from contend.checks import require_whole
from contend.experience import tables, timing
from contend.experience.assembly import Assembly, Layout, Rule
from contend.experience.columns import Names
from contend.experience.minari_data import is_minari, read_minari
from contend.experience.transitions import Transitions, joined, require_log


def read_transitions(
    source: Any,
    *,
    state: Names | None = None,
    action: Names | None = None,
    reward: Rule | None = None,
    next_state: Names | None = None,
    terminated: Rule | None = None,
    truncated: Names | None = None,
    episode: Names | None = None,
    time: Names | None = None,
    dt: float | None = None,
    periodic: Names = (),
    decimal: str = ".",
    skip_rows: int | None = None,
    skip_missing: bool = False,
) -> Transitions:
    """A log from a CSV, Parquet or npz file, a pattern, a DataFrame, a Minari data set, or a list of those.

    state, action, ..., time: the columns of each role, by name or by place from 0, unless they have a usual
        name. `[]` says that there is none.
    reward, terminated: may also be an expression such as "-next_angle ** 2", or a function of the matrices
        of all states, actions and next states.
    dt: the time step to resample to.
    periodic: the state variables that are angles in radians.
    skip_rows: the lines above the header, if a title has as many cells as the table.
    skip_missing: drop steps with empty cells, instead of refusing them.
    """
    if dt is not None and not 0 < dt < np.inf:
        raise ValueError(f"dt must be a positive number, got {dt}")
    if skip_rows is not None:
        require_whole("skip_rows", skip_rows)
    if decimal not in (".", ","):
        raise ValueError(f"decimal must be '.' or ',', got {decimal!r}")
    layout = Layout(
        state,
        action,
        reward,
        next_state,
        terminated,
        truncated,
        episode,
        time,
        dt,
        periodic,
        decimal,
        skip_rows,
        skip_missing,
    )
    names, logs = [], []
    for number, part in enumerate(_parts(source)):
        names.append(str(part) if isinstance(part, str | Path) else f"{type(part).__name__} {number}")
        try:
            logs.append(_read(part, layout))
        except ValueError as error:
            raise ValueError(f"cannot read {names[-1]}: {error}") from error
    return _as_one(names, logs)


def _parts(source: Any) -> list[Any]:
    if isinstance(source, list | tuple):
        if not source:
            raise ValueError("the list of logs is empty")
        return [part for entry in source for part in _parts(entry)]
    if not isinstance(source, str | os.PathLike) or is_minari(source):
        return [source]
    path = Path(source).expanduser()
    matches = [path] if path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    if not matches:
        raise FileNotFoundError(f"there is no file {source}")
    return matches


def _read(part: Any, layout: Layout) -> Transitions:
    if is_minari(part):
        if given := [k for k, v in vars(layout).items() if v not in (None, (), [], ".") and v is not False]:
            raise ValueError(f"a Minari data set is read as it is, so {given[0]} does not apply")
        return read_minari(part)
    if isinstance(part, Path):
        if part.is_dir():
            raise ValueError(f"it is a folder: give a pattern such as {part / '*.csv'}")
        return Assembly(tables.read_table(part, layout.decimal, layout.skip_rows), layout).transitions()
    if not hasattr(part, "keys"):
        raise TypeError(f"expected a path, a DataFrame, a dict of columns or a Minari data set, got {part!r}")
    return Assembly({str(name): _array(part[name]) for name in part.keys()}, layout).transitions()  # noqa: SIM118


def _array(column: Any) -> np.ndarray:
    values = np.asarray(column)
    return np.ma.array(values, mask=np.asarray(column.isna())) if hasattr(column, "isna") else values


def _as_one(names: list[str], logs: list[Transitions]) -> Transitions:
    first, dropped = logs[0], Counter[str]()
    for number, (name, log) in enumerate(zip(names, logs, strict=True)):
        widths = [[len(labels) for labels in each.names()] for each in (first, log)]
        if widths[0] != widths[1]:
            raise ValueError(f"{names[0]} has the columns {first.names()}, but {name} has {log.names()}")
        assert log.origins is not None
        log.origins[:, 0] = number
        if number < len(logs) - 1:  # the next file may start in the very same state
            log.truncations[-1] |= not log.terminations[-1]
        dropped.update(log.source.dropped)
    if steps := {name: log.source.dt for name, log in zip(names, logs, strict=True) if log.source.dt}:
        timing.require_same(steps)
    whole = joined(logs)
    whole.source = replace(first.source, files=tuple(names), dropped=dict(dropped))
    return whole


def write_transitions(log: Transitions, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write CSV, Parquet or npz that `read_transitions` reads with no roles given, except `periodic`.

    A log that was read from files also gets the column `row`, and from several `file`: their places from 0.
    """
    require_log(log)
    table: tables.Table = {}
    if log.origins is not None:
        table = {"file": log.origins[:, 0]} if len(log.source.files) > 1 else {}
        table["row"] = log.origins[:, 1]
    for role, matrix in (
        ("state", log.observations),
        ("action", log.actions),
        ("next_state", log.next_observations),
    ):
        table |= {f"{role}_{i}": column for i, column in enumerate(matrix.T)}
    table |= {"reward": log.rewards, "terminated": log.terminations, "truncated": log.truncations}
    tables.write_table(path, table, overwrite)
