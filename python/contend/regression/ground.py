"""The lifecycle of a stream that may hold outliers, or move to ground where it has not been."""

from math import inf

import numpy as np
from scipy.spatial import KDTree

from contend.approximators.lifecycle import ROOT
from contend.hints import Floats
from contend.regression.thrift import Thrifty

TAIL = 0.1  # of the first rows, at either end...
REACH = 0.75  # ...may lie this many spans of the others away without counting as outliers
LEAST_ROWS = 64  # to tell an outlier by
NEW_SHARE = 0.05  # of the latest rows, outside the old range: the stream has moved
MARGIN = 0.2  # around the new ground, as a share of its span


def is_creeping(before: Floats, latest: Floats) -> bool:
    """Whether the latest rows lie in a narrow band just beyond the earlier ones, as in a sorted stream."""
    span = np.ptp(before, axis=0)
    gap = np.maximum(latest.min(axis=0) - before.max(axis=0), before.min(axis=0) - latest.max(axis=0))
    return bool(
        (_strays(before, latest).any(axis=0) & (np.ptp(latest, axis=0) < span / 4) & (gap < span / 2)).any()
    )


def unvisited(old: Floats, latest: Floats) -> np.ndarray:
    """Which old rows lie much further from the latest ones than any of those does from the others."""
    scales = latest.std(axis=0) + 1e-3 * np.ptp(old, axis=0) + 1e-100
    tree = KDTree(latest / scales)
    reach = 1.5 * np.quantile(tree.query(tree.data, 2)[0][:, 1], 0.99)
    return np.asarray(np.isinf(tree.query(old / scales, distance_upper_bound=reach + 1e-9)[0]))


def _strays(before: Floats, latest: Floats, slack: Floats | float = 0) -> np.ndarray:
    """Which of the latest values lie outside the earlier range, in the columns where many do."""
    outside = (latest < before.min(axis=0) - slack) | (latest > before.max(axis=0) + slack)
    return outside & (outside.mean(axis=0) > NEW_SHARE)


class Settler(Thrifty):
    def _range_of(self, rows: Floats) -> tuple[Floats, Floats]:
        """That of the bulk of the inputs, so that an early outlier does not set the scales."""
        if self._pool.rows_seen < LEAST_ROWS:
            return super()._range_of(rows)
        rows = np.sort(rows, axis=0)
        low, high = rows[int(TAIL * len(rows))], rows[-1 - int(TAIL * len(rows))]
        reach = np.where(low < high, REACH * (high - low), inf)
        reach[self._pool.inputs :] = inf
        first, last = (rows < low - reach).sum(axis=0), -1 - (rows > high + reach).sum(axis=0)
        columns = np.arange(rows.shape[1])
        return rows[first, columns], rows[last, columns]

    def _fence(self, sample: list[float]) -> bool:
        """Keep the competitors from being dragged to a far input. Returns whether the input is far."""
        low, high, x = (np.array(values[: self._pool.inputs]) for values in (*self._pool.range(), sample))
        reach = np.where(low < high, (high - low) / 4, np.abs(x - low) / 2)
        below, above = x < low - reach, x > high + reach
        if not (below | above).any():
            return False
        self._pool.fence(np.where(below, low - reach, -inf), np.where(above, high + reach, inf))
        return True

    def _settle(self, before: Floats, latest: Floats) -> np.ndarray:
        """If the stream has moved beyond the fences, start anew there. Says which latest rows lie there."""
        strays = _strays(before, latest, slack=MARGIN / 2 * np.ptp(before, axis=0))
        is_new = np.asarray(strays.any(axis=1))
        if not is_new.any():
            return is_new
        moved, latest = strays.any(axis=0), latest[is_new]
        low, high = latest.min(axis=0), latest.max(axis=0)
        centre = np.median(before, axis=0)
        margin = np.where(low < high, MARGIN * (high - low), np.abs(low - centre) / 2)
        lower = np.where(moved & (centre < low - margin), low - margin, -inf)
        upper = np.where(moved & (centre > high + margin), high + margin, inf)
        self._cover_box((lower.tolist(), upper.tolist()))
        self._pool.loosen(ROOT + 1)  # the root's count sets the pace of births
        self._pool.hold_births(0)
        return is_new
