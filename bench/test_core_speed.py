"""Microbenchmarks of the core, through Python's batch calls: pytest -n 0 bench/test_core_speed.py

Every round handles 1,000 rows, so a time in milliseconds reads as microseconds a row.
"""

import numpy as np
import pytest

from contend.agents.bellman import bellman_targets
from contend.approximators import CompetitiveApproximator, Settings

ROWS = 1000
NEVER = 2**60
# Inputs, Gaussians in a competitor, and competitors: each varies around (5, 16, 100).
SIZES = [(inputs, 16, 100) for inputs in (2, 5, 10, 20)]
SIZES += [(5, gaussians, 100) for gaussians in (8, 32)] + [
    (5, 16, competitors) for competitors in (10, 1000, 10_000)
]


def stream(rows: int, inputs: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (rows, inputs))
    return x, np.sin(2 * x + np.roll(x, 1, axis=1)).sum(axis=1, keepdims=True) + rng.normal(0, 0.1, (rows, 1))


def active(model: CompetitiveApproximator, x: np.ndarray) -> float:
    """The mean number of competitors whose box holds a row."""
    low, high = np.array([model.pool.box(i) for i in range(len(model.pool))]).swapaxes(0, 1)
    return float(((x[:, None] >= low) & (x[:, None] < high)).all(axis=2).sum(axis=1).mean())


def grow(inputs: int, gaussians: int, competitors: int) -> CompetitiveApproximator:
    """A model at its budget of competitors, with the lifecycle stopped."""
    settings = Settings(
        gaussians=gaussians, max_competitors=competitors, cooldown=0, maturity=50, redundancy=0
    )
    model = CompetitiveApproximator(inputs, 1, settings)
    while len(model.pool) < competitors or model.pool.rows_seen < 5 * ROWS:
        model.learn(*stream(ROWS, inputs, seed=model.pool.rows_seen))
    model.pool.hold_births(NEVER)
    model.pool.schedule_review(NEVER)
    return model


@pytest.fixture(scope="module", params=SIZES, ids="{0[0]}in-{0[1]}gaussians-{0[2]}competitors".format)
def grown(request: pytest.FixtureRequest) -> CompetitiveApproximator:
    return grow(*request.param)


@pytest.mark.benchmark(group="update")
def test_update(benchmark, grown):
    x, y = stream(ROWS, grown.inputs, seed=1)
    benchmark.extra_info["active"] = active(grown, x)
    benchmark(grown.copy().learn, x, y)


@pytest.mark.benchmark(group="predict")
def test_predict(benchmark, grown):
    benchmark(grown.predict, stream(ROWS, grown.inputs, seed=1)[0])


@pytest.mark.benchmark(group="backup over 16 actions")
def test_backup(benchmark, grown):
    x, y = stream(ROWS, grown.inputs, seed=1)
    states, actions = x[:, :-1].copy(), np.linspace(-1, 1, 16)[:, None]
    benchmark(bellman_targets, grown, y[:, 0], states, np.zeros(ROWS, bool), actions, 0.9)
