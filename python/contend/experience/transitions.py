"""The one container of transitions, for replay and for logs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from contend.checks import as_floats, require_finite
from contend.experience.spaces import Space
from contend.hints import Floats


@dataclass(frozen=True)
class Source:
    """What a reader knows about a log, beyond its numbers."""

    files: tuple[str, ...] = ()
    state_names: tuple[str, ...] = ()
    action_names: tuple[str, ...] = ()
    periodic: tuple[int, ...] = ()  # columns of the observations that are angles
    dt: float | None = None
    dropped: dict[str, int] = field(default_factory=dict)  # rows, by cause
    observation_space: Space | None = None
    action_space: Space | None = None


class Transitions:
    """Steps of a plant, one a row. `terminations` marks true ends; a time limit is a truncation.

    >>> log = Transitions(
    ...     observations=[0.0, 0.1], actions=[1, 0], rewards=[0, 1], next_observations=[0.1, 0.3],
    ...     terminations=[False, True],
    ... )
    >>> log[log.rewards > 0].next_observations
    array([[0.3]])
    """

    source = Source()
    origins: np.ndarray | None = None  # if read from files: each row's place in `source.files` and row there

    def __init__(
        self,
        observations: ArrayLike,
        actions: ArrayLike,
        rewards: ArrayLike,
        next_observations: ArrayLike,
        terminations: ArrayLike,
        truncations: ArrayLike | None = None,
    ) -> None:
        self.observations = _table("observations", observations)
        rows, width = self.observations.shape
        self.actions = _table("actions", actions, rows)
        self.rewards = _table("rewards", rewards, rows, 1)[:, 0]
        self.next_observations = _table("next_observations", next_observations, rows, width)
        self.terminations = _flags("terminations", terminations, rows)
        self.truncations = _flags("truncations", np.zeros(rows) if truncations is None else truncations, rows)

    def __len__(self) -> int:
        return len(self.rewards)

    def __getitem__(self, rows: Any) -> Self:
        """The transitions at a row number, a slice, a list of row numbers or a mask."""
        chosen = object.__new__(type(self))
        rows = [rows] if isinstance(rows, int | np.integer) else rows
        for name, value in vars(self).items():
            setattr(chosen, name, value[rows] if isinstance(value, np.ndarray) else value)
        return chosen

    def __repr__(self) -> str:
        widths = f"{self.observations.shape[1]} observations and {self.actions.shape[1]} actions"
        return f"<Transitions: {len(self):,} rows of {widths}>"

    def episode_starts(self) -> np.ndarray:
        """True at each row that does not go on from the one before it."""
        jumps = (self.observations[1:] != self.next_observations[:-1]).any(axis=1)
        return np.r_[True, jumps | self.terminations[:-1] | self.truncations[:-1]][: len(self)]

    def episodes(self) -> np.ndarray:
        """The number of each row's episode."""
        return np.cumsum(self.episode_starts()) - 1

    def split(self, share: float = 0.2, seed: int | None = None) -> tuple[Self, Self]:
        """The rest, and a random `share` of the episodes to hold out. No episode is cut."""
        episodes, count = self.episodes(), int(self.episode_starts().sum())
        if not 0 < share < 1:
            raise ValueError(f"share must be between 0 and 1, got {share}")
        if count < 2:
            raise ValueError(f"a split needs two episodes, but the log has {count}; slice it instead")
        ranks = np.random.default_rng(seed).permutation(count)
        held = ranks[episodes] < np.clip(round(share * count), 1, count - 1)
        return self[~held], self[held]

    def names(self) -> tuple[list[str], list[str]]:
        """Of the columns of the observations, and of the actions."""
        return (
            list(self.source.state_names) or [f"state_{i}" for i in range(self.observations.shape[1])],
            list(self.source.action_names) or [f"action_{i}" for i in range(self.actions.shape[1])],
        )

    def summary(self) -> str:
        """A few lines on the episodes, the rows that a reader dropped, and the actions covered."""
        if not len(self):
            return "0 transitions"
        lengths, (states, actions) = np.bincount(self.episodes()), self.names()
        pace = f", every {self.source.dt:.4g}" if self.source.dt else ""
        lines = [
            f"{len(self):,} transitions of {', '.join(states)}{pace}",
            f"Episodes: {len(lengths):,} of {lengths.min():,} to {lengths.max():,} steps; "
            f"{self.terminations.sum():,} terminated",
            f"Rewards: {self.rewards.min():.4g} to {self.rewards.max():.4g}, mean {self.rewards.mean():.4g}",
            *(
                f"Action {name}: {_shares(column)}"
                for name, column in zip(actions, self.actions.T, strict=True)
            ),
            *(f"Rows dropped: {count:,} ({cause})" for cause, count in self.source.dropped.items()),
        ]
        return "\n".join(lines)


def require_log(log: Transitions) -> None:
    """Its fields may have been changed since it was made."""
    if not isinstance(log, Transitions):
        raise TypeError(f"expected Transitions, as from read_transitions, got {type(log).__name__}")
    for name, values in vars(log).items():
        if isinstance(values, np.ndarray):
            _require_rows(name, values, len(log.observations))
            require_finite(name, values[:, None] if values.ndim == 1 else values)


def joined(logs: Sequence[Transitions]) -> Transitions:
    """One after the other, with the first one's source."""
    whole = logs[0][:0]
    for name, value in vars(logs[0]).items():
        if isinstance(value, np.ndarray):
            setattr(whole, name, np.concatenate([getattr(log, name) for log in logs]))
    return whole


def _shares(column: Floats) -> str:
    values, counts = np.unique(column, return_counts=True)
    if len(values) <= 10:
        return ", ".join(f"{v:g} ({n / len(column):.1%})" for v, n in zip(values, counts, strict=True))
    fifths = ", ".join(f"{n / len(column):.0%}" for n in np.histogram(column, 5)[0])
    return f"{values[0]:.4g} to {values[-1]:.4g}; by fifths of that range {fifths}"


def _table(name: str, values: ArrayLike, rows: int | None = None, width: int | None = None) -> Floats:
    table = as_floats(name, values)
    if table.ndim == 0:
        raise ValueError(f"{name} must have a row for each transition, got the single value {table}")
    table = table.reshape(len(table), int(np.prod(table.shape[1:])))
    _require_rows(name, table, rows)
    if width not in (None, table.shape[1]):
        raise ValueError(f"{name} must have {width} columns, got {table.shape[1]}")
    require_finite(name, table)
    return table


def _require_rows(name: str, table: np.ndarray, rows: int | None) -> None:
    if rows not in (None, len(table)):
        raise ValueError(f"{name} has {len(table)} rows, but observations has {rows}")


def _flags(name: str, values: ArrayLike, rows: int) -> np.ndarray:
    column = _table(name, values, rows, 1)[:, 0]
    if (odd := (column != 0) & (column != 1)).any():
        raise ValueError(f"{name} must be true or false, but holds {column[odd][0]} in row {odd.argmax()}")
    return column.astype(bool)
