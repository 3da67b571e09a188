"""One learned function: a sparse trend, and a competitive approximator for what the trend misses."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from contend import _core
from contend.approximators import CompetitiveApproximator, Settings
from contend.hints import Floats, State, Work
from contend.model.trend import Basis, Trend, centred, optimism

Input = tuple[int, int]  # a column of a row, and another that is subtracted from it or -1

TREND_ROWS = 1000
DEGREE = 4
OUTLYING = 10  # times the 90th percentile of the misses
PASSES = 6  # over the data, within these numbers of rows:
LEAST_ROWS, MOST_ROWS = 4000, 60_000
HELD_OUT = 5  # one row in so many
CLEARLY = 0.8  # share of the held-out error that the approximator must stay below
NEGLIGIBLE = 1e-5  # share of an output's variance


class Function:
    """Reads some `inputs` of a row. It never changes, so any number of threads may call it.

    The `residual` is added to the `corrected` outputs. The others have the variance `noise` everywhere.
    """

    def __init__(
        self,
        inputs: Sequence[Input],
        trend: Trend,
        residual: CompetitiveApproximator | None = None,
        corrected: Sequence[int] | None = None,
        noise: Floats | None = None,
    ) -> None:
        self.inputs, self.trend, self.residual = list(inputs), trend, residual
        self.corrected = list(range(trend.outputs) if corrected is None else corrected)
        self.noise = np.zeros(trend.outputs) if noise is None else noise
        pool = residual.pool if residual else None
        self.core = _core.Function(self.inputs, trend.core, pool, self.corrected, self.noise)

    def __call__(self, rows: Floats) -> Floats:
        return self.core.predict(rows)[0]

    @classmethod
    def fit(
        cls,
        rows: Floats,
        inputs: Sequence[Input],
        y: Floats,
        weights: Floats,
        settings: Settings,
        rng: np.random.Generator,
        knots: int = 0,
    ) -> Work[Self]:
        x = read(rows, inputs)
        trend = yield from fit_trend(x, y, weights, rng, knots)
        return (yield from cls.around(trend, inputs, x, y - trend(x), y.var(axis=0), weights, settings, rng))

    @classmethod
    def around(
        cls,
        trend: Trend,
        inputs: Sequence[Input],
        x: Floats,
        missed: Floats,
        variances: Floats,
        weights: Floats,
        settings: Settings,
        rng: np.random.Generator,
    ) -> Work[Self]:
        """Adds an approximator for those outputs whose misses it can predict on rows that it has not seen."""
        errors = np.average(missed**2, axis=0, weights=weights)
        noise = usual_variance(missed)
        wanting = errors > NEGLIGIBLE * variances
        if not inputs or not wanting.any() or len(x) < 2 * HELD_OUT:
            return cls(inputs, trend, noise=noise)
        residual = CompetitiveApproximator(len(inputs), trend.outputs, settings, int(rng.integers(2**31)))
        count = min(max(PASSES * len(x), min(LEAST_ROWS, 50 * len(x))), MOST_ROWS)
        held = rng.permutation(len(x)) < min(len(x) // HELD_OUT, TREND_ROWS)
        yield from residual.rehearse(x, missed, resample(weights * ~held, count // 2, rng))
        # Absolute errors, since a few large ones would decide between squares.
        left = np.abs(missed[held] - residual.predict(x[held])[0])
        wanting &= weights[held] @ left < np.sqrt(CLEARLY) * weights[held] @ np.abs(missed[held])
        if not wanting.any():
            return cls(inputs, trend, noise=noise)
        yield from residual.rehearse(x, missed, resample(weights, count // 2, rng))
        noise = np.where(wanting, usual_variance(left), noise)
        return cls(inputs, trend, residual, np.flatnonzero(wanting).tolist(), noise)

    def without_residual(self) -> Self:
        return type(self)(self.inputs, self.trend, noise=self.noise)

    def state(self) -> State:
        return {
            "inputs": self.inputs,
            "trend": self.trend.state(),
            "residual": self.residual and self.residual.state(),
            "corrected": self.corrected,
            "noise": self.noise,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        residual = state["residual"] and CompetitiveApproximator.from_state(state["residual"])
        inputs = [(column, reference) for column, reference in state["inputs"]]
        return cls(inputs, Trend.from_state(state["trend"]), residual, state["corrected"], state["noise"])

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_state, (self.state(),)


def plain(columns: Any) -> list[Input]:
    return [(int(column), -1) for column in columns]


def read(rows: Floats, inputs: Sequence[Input]) -> Floats:
    columns, references = np.array(inputs, int).reshape(-1, 2).T
    return rows[:, columns] - rows[:, references] * (references >= 0)


def fit_trend(
    x: Floats,
    y: Floats,
    weights: Floats,
    rng: np.random.Generator,
    knots: int = 0,
    groups: np.ndarray | None = None,
    degree: int = DEGREE,
    precisions: Floats | float = 1,
) -> Work[Trend]:
    """On a bounded sample. Rows that it misses by far would blur a simple law, so a second fit drops them.

    precisions: the inverse variance of each row. Unlike a weight, it does not keep a row out of the sample.
    """
    precisions = np.broadcast_to(precisions, len(x))
    if len(x) > TREND_ROWS:
        rows, counts = np.unique(resample(weights, TREND_ROWS, rng), return_counts=True)
        x, y, weights, precisions = x[rows], y[rows], counts.astype(float), precisions[rows]
        groups = None if groups is None else groups[rows]
    weights = weights * precisions
    trend = yield from Basis(x, knots).fit(x, y, weights, degree, groups)
    usual = ~outlying((centred((y - trend(x)).T, weights, groups) * np.sqrt(precisions)).T, y.var(axis=0))
    if usual.all():
        return trend
    x, groups = x[usual], None if groups is None else groups[usual]
    return (yield from Basis(x, knots).fit(x, y[usual], weights[usual], degree, groups))


def relative_errors(trend: Trend, x: Floats, y: Floats, groups: np.ndarray | None = None) -> Floats:
    """The share of each output's variance that the trend would miss on new rows."""
    missed = centred((y - trend(x)).T, np.ones(len(x)), groups)
    terms = np.bincount([term[0] for term in trend.terms], minlength=trend.outputs)
    levels = 0 if groups is None else np.count_nonzero(np.diff(groups))
    inflation = [optimism(count + levels / 2, len(x)) for count in terms]
    return np.mean(missed**2, axis=1) * inflation / np.maximum(y.var(axis=0), 1e-300)


def usual_variance(missed: Floats) -> Floats:
    """From the median, so that a few hard places do not count as noise everywhere."""
    return (1.4826 * np.median(np.abs(missed), axis=0)) ** 2


def outlying(missed: Floats, variances: Floats) -> np.ndarray:
    sizes = np.abs(missed)
    usual = np.partition(sizes, rank := len(sizes) * 9 // 10, axis=0)[rank]
    wild = ((sizes > OUTLYING * usual) & (sizes**2 > 100 * NEGLIGIBLE * variances)).any(axis=1)
    return np.asarray(wild & ~wild.all())


def resample(weights: Floats, count: int, rng: np.random.Generator) -> np.ndarray:
    """Row numbers in random order, each as often as its weight asks, give or take one."""
    marks = (np.arange(count) + rng.random()) / count * weights.sum()
    return rng.permutation(np.minimum(np.searchsorted(np.cumsum(weights), marks), len(weights) - 1))
