"""Lines, few rows, changes and time series: where the mixtures alone would be slow."""

import numpy as np
import pytest
from river import datasets
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression

import contend
from contend import Regressor
from streams import error, learned, ripple, sample
from support import assert_same


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize(("inputs", "rows"), [(3, 200), (10, 200), (20, 200), (3, 5000)])
def test_a_line_is_learned_about_as_well_as_by_least_squares(inputs, rows, method):
    errors = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        X, new = rng.normal(size=(2, rows, inputs))
        slopes = rng.normal(size=inputs)
        y = rng.normal(X @ slopes, 0.3)
        models = getattr(Regressor(random_state=0), method)(X, y), LinearRegression().fit(X, y)
        errors.append([np.linalg.norm(model.predict(new) - new @ slopes) for model in models])
    ours, least = np.mean(errors, axis=0)
    assert ours < 1.3 * least


def test_a_line_is_followed_beyond_the_data_with_an_interval_that_grows():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 10, (2000, 1))
    model = Regressor(random_state=0).fit(X, rng.normal(2 * X[:, 0] + 1, 0.1))
    beyond = np.array([[9.9], [10.5], [13], [30]])
    assert model.predict(beyond) == pytest.approx(2 * beyond[:, 0] + 1, abs=0.1)
    assert model.gradient(beyond[2:]) == pytest.approx(2, abs=0.01)
    low, high = model.predict_interval(beyond)
    assert (np.diff(high - low) > 0).all() and model.confidence(beyond[2:]).max() < 0.01


def test_a_small_set_beats_boosting_and_its_curved_trend_is_saved(tmp_path):
    def truth(X):
        return np.exp(2 * X[:, 0]) * (2 + X[:, 1]) + 2 * np.abs(X[:, 2])

    X, y = sample(300, inputs=6)
    y += truth(X) - ripple(X)
    model = Regressor(random_state=0).fit(X, y)
    assert error(model, truth) < 0.1 * error(HistGradientBoostingRegressor().fit(X, y), truth)
    steps, points = 1e-5 * np.eye(6), 0.9 * X[:50]
    rises = np.transpose([model.predict(points + step) - model.predict(points - step) for step in steps])
    assert np.linalg.norm(model.gradient(points) - rises / 2e-5) < 0.02 * np.linalg.norm(rises / 2e-5)
    model.save(tmp_path / "model")
    assert_same(
        contend.load(tmp_path / "model").partial_fit(X, y).predict(X), model.partial_fit(X, y).predict(X)
    )


def test_inputs_that_swap_roles_are_learned_as_by_a_fresh_model():
    rows = list(datasets.synth.FriedmanDrift("gra", (3000, 10**6), seed=0).take(5000))
    X, y = np.array([list(x.values()) for x, _ in rows]), np.array([y for _, y in rows])
    old, fresh = (learned(X[start:4000], y[start:4000]).predict(X[4000:]) - y[4000:] for start in (0, 3000))
    assert np.abs(old).mean() < 1.5 * np.abs(fresh).mean()


def test_a_change_in_one_half_leaves_the_other_known():
    X, y = sample(9000, inputs=3)
    X[6000:, 0] = np.abs(X[6000:, 0])
    y[6000:] += ripple(X[6000:, ::-1]) - ripple(sample(9000, inputs=3)[0][6000:])
    model = learned(X, y)
    assert error(model, lambda X: ripple(X[:, ::-1]), lambda X: np.c_[0.6 + 0.4 * X[:, 0], X[:, 1:]]) < 0.1
    assert error(model, where=lambda X: np.c_[-0.75 + 0.25 * X[:, 0], X[:, 1:]]) < 0.1


def test_a_time_series_is_predicted_about_as_well_as_by_its_last_value():
    model, rows = Regressor(random_state=0), [(x["Time"].timestamp(), y) for x, y in datasets.WaterFlow()]
    errors = []
    for time, y in rows:
        errors.append(abs(model.predict_one([time]) - y))
        model.learn_one([time], y)
    assert np.mean(errors[1:]) < 1.1 * np.abs(np.diff([y for _, y in rows])).mean()
