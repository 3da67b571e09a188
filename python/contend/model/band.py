"""How far a plant may be from its forecast: a sum of causes, each scaled to the misses of free runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Self

import numpy as np

from contend.checks import require_finite
from contend.hints import Floats, State
from contend.model.forecaster import Forecaster
from contend.model.trend import Trend
from contend.model.windows import Windows

COVERAGE = 0.9  # at which the band is made exact
ITERATIONS, ROWS = 60, 3000
BEYOND = 0.25  # of its width, by which the hull is widened to see how much it matters


@dataclass(frozen=True)
class Band:
    probe: Trend  # the terms whose weights are uncertain,
    root: Floats  # and a square root of their covariance
    scales: Floats  # rows for the sensors, for disturbances and for the weights; a column for each coordinate
    rivals: Sequence[tuple[float, Forecaster]] = ()  # other models that the log allows, with their weights

    @classmethod
    def of(
        cls, forecaster: Forecaster, windows: Windows, probe: Trend, held_out: Floats | None = None
    ) -> Self:
        """held_out: each fold's misses by weights fitted without it. By default, the forecaster's own."""
        misses, slopes = forecaster.misses(windows, probe)
        misses = misses if held_out is None else held_out
        scaled = slopes / np.sqrt(np.mean(misses**2, axis=0) + forecaster.sensor_noise)[:, None]
        grams = [np.tensordot(scaled[rows], scaled[rows], ((0, 1), (0, 1))) for rows in windows.folds]
        whole, leverage = np.sum(grams, axis=0), np.empty_like(misses)
        for rows, gram in zip(windows.folds, grams, strict=True):
            leverage[rows] = np.sum((slopes[rows] @ _inverse_root(whole - gram, whole)) ** 2, axis=2)
        start, drift = (
            part[~windows.is_read]
            for part in _filtered(forecaster, windows, windows.starts(forecaster.encoder))
        )
        causes = np.array([np.broadcast_to(forecaster.sensor_noise, misses.shape), drift, leverage])
        return cls(
            probe, _inverse_root(whole, whole), _likeliest(causes, start, misses**2, windows.lookaheads)
        )

    def deviations(self, forecaster: Forecaster, windows: Windows, starts: Floats) -> Floats:
        """Of each reading of a single run, in each coordinate."""
        encoder = forecaster.encoder
        states, _, slopes = forecaster.run(windows, starts, self.probe)
        start, drift = _filtered(forecaster, windows, starts)
        sensors, disturbances, weights = self.scales
        variances = start + sensors * forecaster.sensor_noise + disturbances * drift
        variances += weights * np.sum((slopes @ self.root) ** 2, axis=2)
        # Beyond the data, a straight line is only one guess. The curve that fitted within it is another.
        wider = replace(forecaster, hull=forecaster.hull.widened(BEYOND))
        for weight, rival in [(1, wider), *self.rivals]:
            dynamics = replace(rival.dynamics, saturation=forecaster.dynamics.saturation)
            own_start = rival.at_rest(starts[0, : encoder.features], windows.actions[0])[None]
            other = replace(rival, dynamics=dynamics).run(windows, own_start).states
            variances += (
                weight * encoder.core.changes(*(run[:, : encoder.features] for run in (states, other))) ** 2
            )
        # A linearised error can grow without end. A real one stays within the plant's travel.
        lines, known = encoder.geometry.lines, forecaster.dynamics.data_range
        travel = np.ptp(np.vstack([known.T, states[:, : encoder.features]]), axis=0)[lines]
        return np.minimum(
            np.sqrt(variances), np.r_[travel, np.full(len(encoder.geometry.circles), np.pi / 2)]
        )

    def state(self) -> State:
        rivals = [[weight, rival.state()] for weight, rival in self.rivals]
        return {"probe": self.probe.state(), "root": self.root, "scales": self.scales, "rivals": rivals}

    @classmethod
    def from_state(cls, state: State, forecaster: Forecaster) -> Self:
        probe, coordinates = Trend.from_state(state["probe"]), forecaster.encoder.coordinates
        root, scales = state["root"].reshape((len(probe.terms),) * 2), state["scales"].reshape(3, coordinates)
        actions = forecaster.encoder.actions
        rivals = [(float(weight), Forecaster.from_state(rival, actions)) for weight, rival in state["rivals"]]
        require_finite("the band", np.r_[root.ravel(), np.sqrt([*scales.ravel(), *(w for w, _ in rivals)])])
        if (probe.core and probe.outputs, len(probe.centre)) != forecaster.hull.outer_slopes.shape:
            raise ValueError("its band and its dynamics disagree on the size of a state")
        return cls(probe, root, scales, rivals)


def _filtered(forecaster: Forecaster, windows: Windows, starts: Floats) -> tuple[Floats, Floats]:
    """The variances from the unknown start alone, and from a disturbance of each step alone."""
    noise = forecaster.dynamics.change.noise + forecaster.sensor_noise
    start, drift = (
        part.run(windows, starts, with_variances=True).variances - forecaster.sensor_noise
        for part in (
            replace(forecaster, process_noise=0 * noise),
            replace(forecaster, process_noise=noise, past=0 * forecaster.past),
        )
    )
    return np.maximum(start, 0), np.maximum(drift, 0)


def _inverse_root(gram: Floats, whole: Floats) -> Floats:
    """A direction that the log leaves open gets a large variance, and a term that never showed gets none."""
    shown = np.diag(whole) > 1e-80
    scale = shown / np.sqrt(np.where(shown, np.diag(whole), 1))
    values, vectors = np.linalg.eigh(gram * np.outer(scale, scale))
    return np.asarray(scale[:, None] * vectors / np.sqrt(np.maximum(values, 0) + 1e-10))


def _likeliest(causes: Floats, fixed: Floats, squares: Floats, lookaheads: np.ndarray) -> Floats:
    """The causes' scales by maximum likelihood, in multiplicative steps that keep them positive."""
    some, sensors = slice(None, None, 1 + len(squares) // ROWS), causes[0, 0]
    causes, fixed, squares = causes[:, some] + 1e-9 * sensors, fixed[some], squares[some] + 1e-6 * sensors
    weights = 1 / lookaheads[some, None]  # the late steps of a run mostly repeat each other
    scales = np.median(squares, axis=0) / np.median(causes, axis=1)
    for _ in range(ITERATIONS):
        variances = fixed + np.sum(scales[:, None] * causes, axis=0)
        shares = weights * causes / variances
        scales *= np.sum(shares * (squares / variances), axis=1) / np.sum(shares, axis=1)
    # Real misses have heavier tails than a Gaussian's.
    ratios = squares / (fixed + np.sum(scales[:, None] * causes, axis=0))
    return np.asarray(
        scales * np.quantile(ratios, COVERAGE, axis=0) / NormalDist().inv_cdf(0.5 + COVERAGE / 2) ** 2
    )
