"""Decides which competitors are born and removed: section 3.1 of Agostini and Celaya (2011).

The core calls `extend`, `refine`, `adapt` and `review` in the middle of a batch, and then goes on with it.
"""

from math import isfinite
from operator import mul

import numpy as np

from contend._core import Pool
from contend.approximators.settings import Settings
from contend.hints import Floats

Box = tuple[list[float], list[float]]  # lower and upper faces; an open face is infinite

ROOT = 0  # covers all of space and is never removed
REVIEW_INTERVAL = 1000  # rows
NEVER = 2**62
PROBES = 8  # points at which (19) and (20) are tested


class Lifecycle:
    def __init__(self, pool: Pool, settings: Settings) -> None:
        self._pool = pool
        self._settings = settings

    def extend(self, sample: list[float]) -> None:
        """Grow the known range to hold a sample that lies well outside it."""
        if self._pool.rows_seen == 0:
            self._pool.restart(sample, sample)
        else:
            low, high = self._pool.range()
            self._pool.reframe(list(map(min, low, sample)), list(map(max, high, sample)))

    def refine(self, winner: int, closest: int) -> None:
        """Add competitors where the error is too large (16) although all are mature (17)."""
        pool = self._pool
        (low, high), (other_low, other_high) = pool.box(winner), pool.box(closest)
        overlap = list(map(max, low, other_low)), list(map(min, high, other_high))
        if pool.has(*overlap):
            need = pool.dispersion(winner)
            if self._settings.split_by_curvature:
                need = list(map(mul, need, pool.curvature(winner)))
            boxes = self._halves((low, high), need.index(max(need)))
        else:
            boxes = [overlap]
        self._spawn(boxes, parent=winner)
        share = self._cooldown()
        if len(pool) >= self._settings.max_competitors:  # each birth now costs a life: let them grow old
            share = max(share, 1 / len(pool))
        pool.hold_births(pool.rows_seen + int(len(boxes) * share * pool.samples(ROOT)))

    def _cooldown(self) -> float:
        return self._settings.cooldown

    def adapt(self) -> None:
        """The function has changed. Nothing is dropped, so places that see no new samples keep theirs."""
        self._pool.loosen(len(self._pool))
        self._pool.hold_births(0)

    def review(self) -> None:
        """While every row so far is still at hand, start over on better scales; later, prune."""
        rows = self._pool.rows_seen
        if rows <= self._settings.recall:
            self._cover()
            self._pool.schedule_review(2 * rows)
        elif not self._settings.redundancy:
            self._pool.schedule_review(NEVER)
        else:
            self._drop_if_redundant(rows // REVIEW_INTERVAL % len(self._pool))
            self._pool.schedule_review(rows + REVIEW_INTERVAL)

    def _cover(self) -> None:
        """The initial cover: all of space, and its three halves along each input."""
        low, high = self._range_of(self._pool.recent()[:, :-1])
        self._pool.restart(low.tolist(), high.tolist())
        self._cover_box(self._pool.box(ROOT))

    def _range_of(self, rows: Floats) -> tuple[Floats, Floats]:
        return rows.min(axis=0), rows.max(axis=0)

    def _cover_box(self, box: Box) -> None:
        halves = [half for axis in self._covered_axes() for half in self._halves(box, axis)]
        self._spawn([box, *halves], parent=ROOT)

    def _covered_axes(self) -> list[int]:
        return list(range(self._pool.inputs))

    def _halves(self, box: Box, axis: int) -> list[Box]:
        """Three overlapping boxes of half the size. An open face counts as the end of the known range."""
        low, high = box
        known_low, known_high = self._pool.range()
        start = low[axis] if isfinite(low[axis]) else known_low[axis]
        end = high[axis] if isfinite(high[axis]) else known_high[axis]
        first, middle, third = (start + (end - start) * share for share in (0.25, 0.5, 0.75))
        if not start < first < middle < third < end:
            return []
        return [
            ([*low[:axis], a, *low[axis + 1 :]], [*high[:axis], b, *high[axis + 1 :]])
            for a, b in ((low[axis], middle), (first, third), (middle, high[axis]))
        ]

    def _spawn(self, boxes: list[Box], parent: int) -> None:
        for box in boxes:
            self._pool.spawn(*box, parent)
        while len(self._pool) > self._settings.max_competitors:
            self._pool.remove(self._least_useful())

    def _least_useful(self) -> int:
        """The smallest recent share of the blend. Those too young to have shown theirs go last."""
        score = self._pool.usefulness() + (self._pool.ages() < self._settings.maturity)
        return 1 + int(score[1:].argmin())

    def _drop_if_redundant(self, candidate: int) -> None:
        """Remove a competitor if one that encloses it (18) has the same values (19) and relevance (20)."""
        pool, threshold = self._pool, self._settings.redundancy
        box = pool.box(candidate)
        points = self._probes(box)
        others = [other for other in pool.enclosing(*box) if other != candidate]
        if len(points) < PROBES or not others:
            return
        means, _, log_relevances = pool.opinions(points, [candidate, *others])
        values = self._magnitudes(means)
        own, theirs = values[:, :1], values[:, 1:]
        same_values = np.abs(own - theirs) <= threshold * np.maximum(np.abs(own), np.abs(theirs))
        same_relevance = -np.expm1(-np.abs(log_relevances[:, :1] - log_relevances[:, 1:])) < threshold
        if (same_values.all(axis=2) & same_relevance).all(axis=0).any():
            pool.remove(candidate)

    def _probes(self, box: Box) -> Floats:
        low, high = box
        points = self._pool.recent()[:, : len(low)]
        return points[((points >= low) & (points < high)).all(axis=1)][:PROBES]

    def _magnitudes(self, means: Floats) -> Floats:
        """From the low end of y, so that an offset changes nothing."""
        return means - self._pool.range()[0][-means.shape[-1] :]
