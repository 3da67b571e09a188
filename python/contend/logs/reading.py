"""Reads each source, and makes one log of them."""

import glob
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from contend.experience.transitions import Transitions, Words, joined, vocabulary
from contend.logs import timing
from contend.logs.assembly import Assembly
from contend.logs.columns import Columns
from contend.logs.layout import Layout, Names, Rule
from contend.logs.minari_data import is_minari, read_minari
from contend.logs.sources import opened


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
    separator: str | None = None,
    decimal: str = ".",
    encoding: str = "utf-8",
    skip_rows: int | None = None,
    skip_missing: bool = False,
) -> Transitions:
    """A log from a CSV, JSON, Parquet or npz file, a pattern, a DataFrame, a Minari data set, or a list.

    state, action, ..., time: the columns of each role, by name or by place from 0, unless they have a usual
        name. `[]` says that there is none.
    reward, terminated: may also be an expression such as "-next_angle ** 2", or a function of the matrices
        of all states, actions and next states.
    dt: the time step to resample to: in seconds, unless the log does not tell the unit of its clock.
    periodic: the state variables that are angles in radians.
    separator, decimal, encoding: of a text file. The separator " " stands for any run of blanks.
    skip_rows: the lines above the header, if a title has as many cells as the table.
    skip_missing: drop steps with empty cells, instead of refusing them.
    """
    layout = Layout(**{name: value for name, value in locals().items() if name != "source"})
    parts = _parts(source)
    names = [str(p) if isinstance(p, str | Path) else f"{type(p).__name__} {i}" for i, p in enumerate(parts)]
    contents = []
    for name, part in zip(names, parts, strict=True):
        with _blamed(name):
            contents.append(_read(part, layout))
    words, logs = _shared_words(names, contents), []
    for name, content in zip(names, contents, strict=True):
        with _blamed(name):
            logs.append(
                Assembly(content, layout, words).transitions() if isinstance(content, Columns) else content
            )
    return _as_one(names, logs)


@contextmanager
def _blamed(name: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"cannot read {name}: {error}") from error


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


def _read(part: Any, layout: Layout) -> Columns | Transitions:
    if not is_minari(part):
        with opened(part, layout) as table:
            return Columns(table, layout)
    if given := [name for name, value in vars(layout).items() if value not in (getattr(Layout, name), [])]:
        raise ValueError(f"a Minari data set is read as it is, so {given[0]} does not apply")
    return read_minari(part)


def _shared_words(names: list[str], contents: list[Columns | Transitions]) -> Words:
    """A word must get the same number in every file, whichever words that file has."""
    found = [
        c.action_words() if isinstance(c, Columns) else [set[str]()] * c.actions.shape[1] for c in contents
    ]
    kinds = [["words" if words else "a number" for words in each] for each in found]
    for name, kind in zip(names, kinds, strict=True):
        if kind != kinds[0]:
            raise ValueError(f"the columns of the action hold {kinds[0]} in {names[0]}, but {kind} in {name}")
    return tuple(vocabulary(set().union(*words)) for words in zip(*found, strict=True))


def _as_one(names: list[str], logs: list[Transitions]) -> Transitions:
    first, dropped = logs[0], Counter[str]()
    for number, (name, log) in enumerate(zip(names, logs, strict=True)):
        widths = [[len(labels) for labels in each.names()] for each in (first, log)]
        if widths[0] != widths[1]:
            raise ValueError(f"{names[0]} has the columns {first.names()}, but {name} has {log.names()}")
        if (first.rewards is None) != (log.rewards is None):
            raise ValueError(f"only one of {names[0]} and {name} has a reward; reward=[] reads both without")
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
