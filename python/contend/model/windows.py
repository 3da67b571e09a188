"""Cuts a log into stretches that a model must forecast: a few steps with readings, then a free run."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from contend.experience.transitions import Transitions
from contend.hints import Floats
from contend.model.encoder import StateEncoder

LEAD_IN = 16  # steps with readings, from which a model finds its state,
LEAD_SHARE = 8  # but no more than one in so many of an episode
FOLDS = 5


@dataclass(frozen=True)
class Windows:
    log: Transitions  # of features
    rows: np.ndarray  # of the log, one window after the other; then for each of those:
    ages: np.ndarray  # its place in its window,
    is_read: np.ndarray  # and whether the model is shown its outcome

    @classmethod
    def of(cls, log: Transitions, horizon: int, most_rows: float = np.inf, overlap: int = 1) -> Self:
        """Free runs of up to `horizon` steps, `overlap` of them through each row. Of too many, a sample."""
        edges = np.r_[np.flatnonzero(log.episode_starts()), len(log)].tolist()
        spans = []
        for first, end in pairwise(edges):
            lead = min(LEAD_IN, round((end - first) / LEAD_SHARE))
            frees = range(first + lead, end, max(horizon // overlap, 1))
            spans += [(free - lead, free, min(free + horizon, end)) for free in frees]
        share = min(most_rows / sum(stop - first for first, _, stop in spans), 1)
        chosen = np.linspace(0, len(spans) - 1, max(round(share * len(spans)), min(FOLDS, len(spans))))
        firsts, frees_, stops = np.array(spans)[chosen.round().astype(int)].T
        lengths = stops - firsts
        ages = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        rows = np.repeat(firsts, lengths) + ages
        return cls(log, rows, ages, rows < np.repeat(frees_, lengths))

    @classmethod
    def single(cls, features: Floats, actions: Floats) -> Self:
        """One run through all the actions, from its first features. The last of those stands for the rest."""
        rows = np.arange(len(actions))
        padded = features[np.minimum(np.arange(len(rows) + 1), len(features) - 1)]
        log = Transitions(padded[:-1], actions, None, padded[1:], np.zeros(len(rows)))
        return cls(log, rows, rows, rows < len(features) - 1)

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def lookaheads(self) -> np.ndarray:
        """For each step of a free run, how many steps its outcome lies after the last reading."""
        window = np.cumsum(self.ages == 0) - 1
        return np.asarray(1 + self.ages - np.bincount(window, self.is_read)[window], int)[~self.is_read]

    @property
    def horizon(self) -> int:
        return int(self.lookaheads.max())

    @cached_property
    def folds(self) -> list[np.ndarray]:
        """The steps of the free runs, by the part of the log that they lie in."""
        rows = self.rows[~self.is_read]
        parts = rows * FOLDS // len(self.log)
        return [np.flatnonzero(parts == part) for part in np.unique(parts)]

    @cached_property
    def actions(self) -> Floats:
        return self.log.actions[self.rows]

    @cached_property
    def readings(self) -> Floats:
        return self.log.next_observations[self.rows]

    def starts(self, encoder: StateEncoder) -> Floats:
        past = encoder.past_actions, encoder.past_changes
        if past not in self._starts:
            self._starts[past] = encoder.states(self.log)[self.rows[self.ages == 0]]
        return self._starts[past]

    @cached_property
    def _starts(self) -> dict[tuple[int, int], Floats]:
        return {}
