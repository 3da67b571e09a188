"""The one container of transitions, for replay and for logs."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from math import prod
from typing import Any, Self

import numpy as np
from gymnasium.spaces import Dict, Tuple
from numpy.typing import ArrayLike

from contend.checks import as_floats, require_finite
from contend.experience import excitation
from contend.experience.observations import ObservationCodec
from contend.experience.spaces import Space
from contend.hints import Floats

Words = tuple[tuple[str, ...], ...]  # for each column of the actions, what 0, 1, ... stand for, if anything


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
    action_words: Words = ()
    dt_in_seconds: bool = False  # if not, it is in the unit of the log's clock


class Transitions:
    """Steps of a plant, one a row. `terminations` marks true ends; a time limit is a truncation.

    `rewards` may be None. Actions given as words are numbered, and `source.action_words` keeps the words.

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
        rewards: ArrayLike | None,
        next_observations: ArrayLike,
        terminations: ArrayLike,
        truncations: ArrayLike | None = None,
    ) -> None:
        self.observations = _table("observations", observations)
        rows, width = self.observations.shape
        if words := _words(actions):
            actions, self.source = numbered(actions, words), Source(action_words=words)
        self.actions = _table("actions", actions, rows)
        # Not typed as optional: what needs a reward calls `require_log` once.
        self.rewards: Floats | Any = None if rewards is None else _table("rewards", rewards, rows, 1)[:, 0]
        self.next_observations = _table("next_observations", next_observations, rows, width)
        self.terminations = _flags("terminations", terminations, rows)
        self.truncations = _flags("truncations", np.zeros(rows) if truncations is None else truncations, rows)

    def __len__(self) -> int:
        return len(self.terminations)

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

    def ages(self) -> np.ndarray:
        """How many steps of its episode come before each row."""
        rows = np.arange(len(self))
        return np.asarray(rows - np.maximum.accumulate(rows * self.episode_starts()))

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

    def ordered_as(self, space: Space) -> Self:
        """The same log, with the entries of a Dict observation in the order that `space` has them."""
        if not isinstance(own := self.source.observation_space, Dict | Tuple) or type(own) is not type(space):
            return self
        order = ObservationCodec(space).flatten(_places(own, count())).astype(int)
        log = self[:]
        log.observations, log.next_observations = log.observations[:, order], log.next_observations[:, order]
        log.source = replace(self.source, observation_space=space)
        return log

    def names(self) -> tuple[list[str], list[str]]:
        """Of the columns of the observations, and of the actions."""
        return (
            list(self.source.state_names) or [f"state_{i}" for i in range(self.observations.shape[1])],
            list(self.source.action_names) or [f"action_{i}" for i in range(self.actions.shape[1])],
        )

    def summary(self) -> str:
        """A few lines on the episodes, the actions, the rows dropped, and what it cannot tell."""
        if not len(self):
            return "0 transitions"
        lengths, (states, actions) = np.bincount(self.episodes()), self.names()
        unit = "s" if self.source.dt_in_seconds else "(the log does not tell the unit of its clock)"
        pace = f", every {self.source.dt:.4g} {unit}" if self.source.dt else ""
        paid, words = self.rewards, self.source.action_words or [()] * len(actions)
        lines = [
            f"{len(self):,} transitions of {', '.join(states)}{pace}",
            f"Episodes: {len(lengths):,} of {lengths.min():,} to {lengths.max():,} steps; "
            f"{self.terminations.sum():,} terminated",
            "Rewards: "
            + ("none" if paid is None else f"{paid.min():.4g} to {paid.max():.4g}, mean {paid.mean():.4g}"),
            *(
                f"Action {name}: {_shares(column, named)}"
                for name, column, named in zip(actions, self.actions.T, words, strict=True)
            ),
            *(f"Rows dropped: {count:,} ({cause})" for cause, count in self.source.dropped.items()),
        ]
        flat = paid is not None and excitation.is_flat(paid, self.terminations) and excitation.FLAT
        ruled = excitation.of(self.observations, self.actions, self.ages()).cause
        return "\n".join(lines + [f"Warning: {cause}" for cause in (flat, ruled) if cause])


def require_log(log: Transitions, needs_reward: bool = True) -> None:
    """Its fields may have been changed since it was made."""
    if not isinstance(log, Transitions):
        raise TypeError(f"expected Transitions, as from read_transitions, got {type(log).__name__}")
    if needs_reward and log.rewards is None:
        raise ValueError(
            "this needs a reward, but the log has none: read it with reward= (--reward), which takes a "
            'column or an expression such as "-abs(next_state[0] - 30)"'
        )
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


def vocabulary(words: Iterable[str]) -> tuple[str, ...]:
    """In alphabetical order. Letter case makes no new word."""
    spellings = {word.lower(): word for word in sorted(set(words))}
    return tuple(spellings[word] for word in sorted(spellings))


def numbered(actions: Any, words: Words) -> Floats:
    """A matrix, with each word's place among those of its column, or -1 if it is not there."""
    cells = np.array(actions, dtype=object).reshape(-1, len(words))
    for column, known in zip(cells.T, words, strict=True):
        if places := {word.lower(): place for place, word in enumerate(known)}:
            column[:] = [places.get(str(cell).lower(), -1) for cell in column]
    return as_floats("an action", cells)


def spelled(actions: Floats, words: Words) -> np.ndarray:
    """The reverse. It is an array of objects only if words and numbers are mixed."""
    columns = [np.array(w)[c.astype(int)] if w else c for c, w in zip(actions.T, words, strict=True)]
    return np.array(columns, dtype=object if any(words) and not all(words) else None).T


def _places(space: Space, places: Iterator[int]) -> Any:
    """An observation whose numbers are their own columns in a log."""
    if isinstance(space, Dict):
        return {key: _places(part, places) for key, part in space.items()}
    if isinstance(space, Tuple):
        return [_places(part, places) for part in space]
    return np.fromiter(places, int, prod(space.shape or ())).reshape(space.shape or ())


def _words(actions: Any) -> Words:
    """Empty, unless every cell is a text that begins with a letter."""
    with suppress(ValueError):  # `_table` names what is wrong with them
        if (cells := np.asarray(actions)).dtype.kind in "OUT" and cells.ndim in (1, 2) and cells.size:
            columns = cells.reshape(len(cells), -1).T.tolist()
            if all(isinstance(cell, str) and cell[:1].isalpha() for column in columns for cell in column):
                return tuple(map(vocabulary, columns))
    return ()


def _shares(column: Floats, words: Sequence[str]) -> str:
    values, counts = np.unique(column, return_counts=True)
    if words or len(values) <= 10:
        names = [words[int(value)] if words else f"{value:g}" for value in values]
        return ", ".join(f"{v} ({n / len(column):.1%})" for v, n in zip(names, counts, strict=True))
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
