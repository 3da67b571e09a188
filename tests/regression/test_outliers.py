"""Wild values are set aside, and true ones that only look wild are learned."""

import numpy as np
import pytest

from contend import Regressor
from streams import error, learned, ripple, sample


@pytest.fixture(scope="module")
def clean():
    return error(learned(*sample(6000)))


@pytest.mark.parametrize("row", [0, 9, 20, 1000, 5990])
@pytest.mark.parametrize("size", [8, -1e4, 1e90])
@pytest.mark.parametrize("field", "xy")
def test_one_wild_value_is_counted_and_does_no_harm(clean, field, size, row):
    X, y = sample(6000)
    (X[:, 0] if field == "x" else y)[row] = size
    model = learned(X, y)
    assert model.n_outliers_ == 1 and error(model) < 1.25**2 * clean


@pytest.mark.parametrize("row", [3, 40, 150])
def test_a_value_within_the_range_is_wild_if_the_noise_is_low(row):
    X, _ = sample(200)
    y = X @ [1, 2] + 1e-3 * np.random.default_rng(1).normal(size=200)
    y[row] = -y[row] + 0.5
    assert np.std(learned(X, y).predict(X) - X @ [1, 2]) < 3e-4


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize(("field", "code"), [("y", -9999), ("y", -9), ("x", -9999), ("y", None)])
def test_codes_and_garbage_are_set_aside_however_often_they_come(clean, field, code, method):
    X, y = sample(6000)
    rng = np.random.default_rng(1)
    bad = rng.random(6000) < 0.02
    (X[:, 0] if field == "x" else y)[bad] = code or 10 ** rng.uniform(3, 9, bad.sum())
    model = getattr(Regressor(random_state=0), method)(X, y)
    assert model.n_outliers_ == bad.sum() and error(model) < 1.25**2 * clean


@pytest.mark.parametrize("level", [5, 1e6])
def test_a_level_that_persists_is_a_change(level):
    X, y = sample(6000)
    y[3000:] += level
    model = learned(X, y)
    assert model.n_outliers_ == 0 and error(model, lambda X: ripple(X) + level) < 0.02


def test_it_recovers_from_an_outage(clean):
    X, y = sample(8000)
    y[2000:2100] = -9999
    assert error(learned(X, y)) < 2 * clean


@pytest.mark.parametrize(
    "peak", [lambda r: 30 * np.exp(-np.square(r / 0.06)), lambda r: 300.0 * (r < 0.08)], ids=["bell", "tower"]
)
def test_a_narrow_peak_is_learned(peak):
    X, y = sample(20_000)
    model = learned(X, y + peak(np.hypot(*X.T)))
    # Without the peak, which is most of the variance, the error would be near 1.
    assert model.n_outliers_ == 0 and error(model, lambda X: ripple(X) + peak(np.hypot(*X.T))) < 0.25


@pytest.mark.parametrize(
    "noise",
    [
        lambda rng, rows: 0.1 * rng.lognormal(0, 1.5, rows),
        lambda rng, rows: rng.normal(0, 0.05, rows) + 4 * (rng.random(rows) < 0.05),
        lambda rng, rows: rng.exponential(20, rows) * (rng.random(rows) < 0.02),
    ],
    ids=["lognormal", "spikes", "claims"],
)
def test_skewed_noise_does_not_bias_the_mean(noise):
    """Without the tail, most of the noise's mean would be lost."""
    X, _ = sample(20_000)
    added = noise(np.random.default_rng(1), len(X))
    assert np.mean(learned(X, ripple(X) + added).predict(X) - ripple(X)) == pytest.approx(
        added.mean(), rel=0.25
    )
