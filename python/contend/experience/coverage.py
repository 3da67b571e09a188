"""Where a log has data: how crowded each row's place is, and which rows lie near a state and an action."""

from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from contend.experience.actions import ActionCodec
from contend.experience.transitions import Transitions
from contend.hints import Floats

CELLS = 2**12  # of the grid in which crowds are counted, in a log that fills it
BUCKETS = 1_048_573  # a prime: cells are hashed, since most of a grid in many dimensions is empty
APART = 10.0  # deviations between two discrete actions: neither says anything about the other
LEAST_REACH = 0.5  # deviations
SEARCH_ROWS = 1000  # at a time: SciPy's search does not answer Ctrl-C


def crowds(log: Transitions, actions: ActionCodec, kinds: np.ndarray | None = None) -> Floats:
    """For each row, how many share its cell of states and actions, and its kind. One pass, no search."""
    columns = [*log.observations.T, *([] if actions.is_discrete else log.actions.T)]
    side = max(CELLS ** (1 / len(columns)), 3)
    cells = np.zeros(len(log), np.int64) if kinds is None else kinds.astype(np.int64)
    for column in columns:
        low, high = column.min(), column.max()
        cells = cells * 8191 + ((column - low) * (side / (high - low + 1e-300))).astype(np.int64)
    for column in log.actions.T if actions.is_discrete else []:
        cells = cells * 8191 + column.astype(np.int64)
    cells %= BUCKETS
    return np.bincount(cells)[cells].astype(np.float64)


def spread_rows(crowding: Floats, count: int, rng: np.random.Generator) -> np.ndarray:
    """Up to `count` distinct rows, about as many from each cell."""
    if count >= len(crowding):
        return np.arange(len(crowding))
    return np.sort(np.argpartition(rng.random(len(crowding)) * crowding, count)[:count])


def some_episodes(log: Transitions, count: int, rng: np.random.Generator) -> np.ndarray:
    """Up to `count` rows in order, which keep their history: random episodes, each from its start."""
    episodes = log.episodes()
    return np.sort(np.argsort(rng.permutation(episodes[-1] + 1)[episodes], kind="stable")[:count])


class Neighbours:
    """Rows of features and actions, with distances in deviations of each column."""

    def __init__(self, features: Floats, actions: Floats, codec: ActionCodec) -> None:
        self.features, self.actions, self.codec = features, actions, codec
        columns = np.hstack([features, codec.core.encode(actions)])
        self._centre, self._size = columns.mean(axis=0), features.shape[1]
        self._scale = 1 / np.where(np.ptp(columns, axis=0) > 1e-100, columns.std(axis=0), np.inf)
        if codec.is_discrete:
            self._scale[self._size :] = APART
        self.points = self.place(features, actions)

    def scaled(self, features: Floats) -> Floats:
        return (features - self._centre[: self._size]) * self._scale[: self._size]

    def near(
        self, features: Floats, actions: Floats | None = None, count: int = 1
    ) -> tuple[Floats, np.ndarray]:
        """The distances to the nearest rows and their numbers; by the state alone, without actions."""
        ranks = 1 + np.arange(min(count, len(self.points)))
        tree = self._states if actions is None else self._pairs
        points = self.scaled(features) if actions is None else self.place(features, actions)
        if len(points) <= SEARCH_ROWS:
            return tree.query(points, ranks)
        found = [tree.query(part, ranks) for part in np.array_split(points, 1 + len(points) // SEARCH_ROWS)]
        gaps, rows = map(np.concatenate, zip(*found, strict=True))
        return gaps, rows

    @cached_property
    def reach(self) -> float:
        """The distance up to which a row speaks for its surroundings: more in a sparse log."""
        gaps, _ = self._pairs.query(self.points[:: 1 + len(self.points) // 1000], [2])
        return float(np.clip(2 * np.median(gaps), LEAST_REACH, APART / 4))

    @cached_property
    def _pairs(self) -> KDTree:
        return KDTree(self.points, balanced_tree=False)

    @cached_property
    def _states(self) -> KDTree:
        return KDTree(self.points[:, : self._size], balanced_tree=False)

    def place(self, features: Floats, actions: Floats) -> Floats:
        return (np.hstack([features, self.codec.core.encode(actions)]) - self._centre) * self._scale
