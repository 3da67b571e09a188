"""Chooses the few transitions of a log that matter, after Ernst (2005).

He adds the sample with the largest error and refits, one at a time. That piles samples up where the error
cannot fall, at discontinuities and in noise, and costs more than fitting everything. The default strategy
adds the sample farthest from those chosen, and lets errors stretch distances only by a bounded factor.
"""

from collections.abc import Callable
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np

from contend.agents.bellman import require_discount
from contend.agents.logged import Record
from contend.agents.q_iteration import DEFAULT_GAMMA, RegressorQ
from contend.concise import orders, teaching
from contend.experience.coding import Coding
from contend.experience.coverage import APART, Neighbours, crowds, spread_rows
from contend.experience.transitions import Transitions, require_log

MAX_SIZES = {"spread": 20_000, "ernst": 2000}  # the cost of each grows with the square of the size
LEAST_CANDIDATES, CANDIDATES_PER_ROW = 10_000, 4
TESTED_ROWS = 1000  # that show whether a step needs those before it
RUN = 5  # times that past: the steps that come with a chosen one, so that most rows have their history
SPARSE = 0.05  # share of the rows


def select_concise(
    log: Transitions,
    size: int,
    *,
    gamma: float | None = None,
    seed: int | None = None,
    regressor: Any = None,
    strategy: str = "spread",
    progress: Callable[[], Any] = lambda: None,
) -> np.ndarray:
    """The numbers of `size` rows of the log, in the order chosen.

    If the plant has a history, they come in runs of consecutive steps and in the log's order.

    regressor: the scikit-learn regressor to select for. For `FittedQ`'s default, leave it out.
    strategy: "spread", or "ernst" for the algorithm of 2005.
    progress: called `size` times, as the work goes on.
    """
    require_log(log)
    coding, rng = Coding.of(log), np.random.default_rng(seed)
    gamma = require_discount(DEFAULT_GAMMA if gamma is None else gamma)
    if strategy not in MAX_SIZES:
        raise ValueError(f"strategy must be one of {list(MAX_SIZES)}, got {strategy!r}")
    if not isinstance(size, Integral) or not 0 < size <= len(log):
        raise ValueError(f"size must be a whole number from 1 to the log's {len(log):,} rows, got {size!r}")
    if size > MAX_SIZES[strategy]:
        raise ValueError(
            f"size {size:,} is over the limit of {MAX_SIZES[strategy]:,} for strategy {strategy!r}"
        )
    rows = coding.encode(log)
    count = len(log) if strategy == "ernst" else max(LEAST_CANDIDATES, CANDIDATES_PER_ROW * size)
    kinds = _kinds(rows)
    pool = spread_rows(crowds(rows, coding.actions, kinds), count, rng)
    candidates = rows[pool]
    places = Neighbours(candidates.observations, candidates.actions, coding.actions)
    points = np.c_[places.points, APART * kinds[pool]]

    if strategy == "ernst":
        from sklearn.neighbors import KNeighborsRegressor  # slow to import

        # Planning anew after each row would take hours, so the nearest row stands in for the default.
        learner = RegressorQ(KNeighborsRegressor(1) if regressor is None else regressor, places, gamma, rng)
        order = orders.largest_error(candidates, learner, rng)
    elif regressor is None:
        order = orders.for_a_model(
            points, places.scaled(candidates.next_observations), candidates.rewards, rng
        )
        if lags := Record(rows[:TESTED_ROWS], coding).lags(np.random.default_rng(0)):
            return orders.in_runs((pool[row] for row in order), rows.ages(), RUN * (lags + 1), size, progress)
    else:
        learner = RegressorQ(regressor, places, gamma, rng)
        return pool[teaching.best_lesson(learner, candidates, coding, points, size, rng, progress)]
    chosen = []
    for row in islice(order, size):
        chosen.append(row)
        progress()
    return pool[chosen]


def _kinds(rows: Transitions) -> np.ndarray:
    """Sets apart what a crowd of ordinary rows must not hide: terminations, and a sparse reward."""
    unusual = rows.rewards != np.median(rows.rewards[:: 1 + len(rows) // 1000])
    return rows.terminations + 2 * unusual * (unusual.mean() < SPARSE)
