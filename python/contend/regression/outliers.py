"""Rows with a wild value wait in quarantine. Those that later rows bear out are learned after all."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from contend._core import MAX_MAGNITUDE
from contend.hints import Floats, State
from contend.regression.rows import Rows

CAPACITY = 256  # latest suspects
GAP = 2  # times the span of the values below it, that isolates those above
NEAR = 10  # spans of a column, within which recurring values are its tail
RECURRING = 3  # different values
PERSISTING = 8  # different values, in a row or at one place; a repeated one counts 1 / PERSISTING
CHANCE = 1e-6  # of scattered suspects to look like one place


def isolated(values: Floats) -> np.ndarray:
    """Which values of each column lie beyond a wide gap from its middle half."""
    quarter, signed = len(values) // 4, np.hstack([values, -values])
    ordered = np.sort(signed, axis=0)
    below, above = ordered[-quarter - 1 : -1], ordered[len(values) - quarter :]
    spans = below - ordered[quarter]
    found = signed >= np.min(above, axis=0, initial=np.inf, where=(above - below > GAP * spans) & (spans > 0))
    return np.asarray(found[:, : values.shape[1]] | found[:, values.shape[1] :])


def wild_among(x: Floats, y: Floats) -> np.ndarray:
    """Which of a stream's first values are isolated, in their column or in the errors of a straight line."""
    wild = isolated(np.hstack([x, y]))
    tame = ~wild.any(axis=1)
    if tame.sum() > max(4 * x.shape[1], 32):
        basis = np.linalg.qr(np.column_stack([np.ones(tame.sum()), x[tame] - x[tame][0]]))[0]
        rest = y[tame] - y[tame][0]
        errors = rest - basis @ (basis.T @ rest)
        errors[np.abs(errors) < 1e-6 * np.abs(rest).max(axis=0)] = 0  # rounding
        wild[tame, x.shape[1] :] = isolated(
            errors / np.maximum(1 - np.square(basis).sum(axis=1), 0.1)[:, None]
        )
    return wild


def lapse(y: Floats) -> np.ndarray:
    """The rows of a far level that persisted for a while and then ended, as in a sensor's outage."""
    wild = np.asarray(isolated(y).any(axis=1))
    return wild & bool(2 * (wild[1:] & wild[:-1]).sum() > wild.sum() and not wild[-1])


@dataclass
class Quarantine:
    suspects: Rows
    notes: Floats  # for each: the rows learned before it, the wild column, its offset, and 1 once acquitted
    count: int = 0  # set aside and not acquitted, ever

    @classmethod
    def empty(cls, inputs: int, outputs: int, count: int = 0) -> Self:
        return cls(Rows(np.empty((0, inputs + outputs + 1)), inputs), np.empty((0, 4)), count)

    def admit(self, suspect: Rows, time: int, column: int, offset: float, usual: Rows) -> Rows:
        """Takes one more suspect, and gives back those that it acquits. `usual` are some rows learned."""
        self.suspects = (self.suspects + suspect)[-CAPACITY:]
        self.notes = np.vstack([self.notes, [time, column, offset, 0]])[-CAPACITY:]
        freed = self._run()
        if not freed.any():
            freed = self._peers(column, usual)
        self.count += 1
        return self.acquit(freed)

    def acquit(self, chosen: np.ndarray) -> Rows:
        """Gives those of the chosen suspects that were still waiting."""
        chosen = chosen & (self.notes[:, 3] == 0)
        self.notes[chosen, 3] = 1
        self.count -= int(chosen.sum())
        return self.suspects[chosen]

    def forget_acquitted(self) -> None:
        """Before rows are judged a second time, or they would seem to repeat."""
        waiting = self.notes[:, 3] == 0
        self.suspects, self.notes = self.suspects[waiting], self.notes[waiting]

    def _run(self) -> np.ndarray:
        """A level that persists is a change."""
        times, columns = self.notes[:, :2].T.astype(int)
        run: np.ndarray = times == times[-1]
        return run & _persist(self.suspects.table[run, columns[run]])

    def _peers(self, column: int, usual: Rows) -> np.ndarray:
        """Suspects like the last one, if they are a long tail, a second regime or a narrow peak."""
        offsets, values = self.notes[:, 2], self.suspects.table[:, column]
        known = usual.table[~np.isnan(usual.table[:, column]), column]
        reach = NEAR * (np.ptp(known) if len(known) else 0) or np.inf
        is_near = abs(offsets[-1]) < reach
        same_column = self.notes[:, 1] == column
        peers: np.ndarray = same_column & (np.abs(offsets - (0 if is_near else offsets[-1])) < reach)
        # In a column whose values seldom repeat, one that does is a code such as -9999.
        is_single = (values[:, None] == values[same_column]).sum(axis=1) == 1
        if not (is_near and len(np.unique(known)) < len(known) / 2):
            peers &= is_single
        if peers[-1] and peers.sum() >= RECURRING and (is_near or column < usual.inputs):
            return peers
        peers = (
            same_column
            & (is_single == is_single[-1])
            & (np.abs(offsets - offsets[-1]) < 0.9 * np.maximum(np.abs(offsets), abs(offsets[-1])))
        )
        return peers & (
            column >= usual.inputs
            and _persist(values[peers])
            and _share_a_place(self.suspects.x[peers], usual.x)
        )

    def state(self) -> State:
        return {"suspects": self.suspects.table, "notes": self.notes, "count": self.count}

    @classmethod
    def from_state(cls, state: State, inputs: int, outputs: int) -> Self:
        notes = np.array(state["notes"], float).reshape(-1, 4)
        suspects = Rows(np.array(state["suspects"], float).reshape(len(notes), inputs + outputs + 1), inputs)
        if not (np.isin(notes[:, 1], range(inputs + outputs)).all() and (np.abs(notes[:, 0]) < 2**62).all()):
            raise ValueError("a suspect's row or column is out of range")
        if (
            (np.abs(suspects.table) > MAX_MAGNITUDE).any()
            or not (suspects.weights > 0).all()
            or np.isnan(suspects.y).any()
        ):
            raise ValueError("a suspect's value is out of range")
        return cls(suspects, notes, int(state["count"]))


def _persist(values: Floats) -> bool:
    different = len(set(values.tolist()))
    return different + (len(values) - different) / PERSISTING >= PERSISTING


def _share_a_place(x: Floats, usual: Floats) -> bool:
    """Whether their span along some input holds too few of the usual rows to be chance."""
    outside = (usual < np.fmin.reduce(x)) | (usual > np.fmax.reduce(x))
    share = 1 - outside.sum(axis=0).max() / (len(usual) + 2)
    return bool(x.size * share ** (len(x) - 1) < CHANCE)
