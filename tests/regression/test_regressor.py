"""The regressor's interfaces: scikit-learn's, one row at a time, and files."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import contend
from contend import Regressor
from streams import error, learned, ripple, sample
from support import assert_same


@parametrize_with_checks([Regressor()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_it_works_in_a_pipeline_and_fit_starts_over():
    X, y = sample(1500)
    assert cross_val_score(make_pipeline(StandardScaler(), Regressor(random_state=0)), X, y, cv=3).min() > 0.9
    used = Regressor(random_state=0).fit(pd.DataFrame(X[:, :1], columns=["a"]), -y)
    assert_same(used.fit(X, y).predict(X), clone(used).fit(X, y).predict(X))


def test_fit_beats_one_pass_on_a_small_set_in_any_order():
    X, y = sample(600)
    order = X[:, 0].argsort()
    assert error(Regressor(random_state=0).fit(X[order], y[order])) < error(learned(X, y))


@pytest.mark.parametrize("memory", [None, 500])
def test_rows_one_at_a_time_with_predictions_between_give_the_model_of_one_batch(memory):
    X, y = sample(3000, inputs=4)
    order = X[:, 0].argsort()  # so that there is screening, and rehearsal or fading
    X, y = X[order], y[order]
    single = Regressor(memory=memory, random_state=0)
    assert single.predict_one(X[0]) == 0
    for number, (x, target) in enumerate(zip(X, y, strict=True)):
        single.predict_one(x)
        single.learn_one([x, x.tolist(), tuple(x)][number % 3], target)
    batch = learned(X, y, memory=memory)
    assert not batch.support_.all()
    assert_same(single._model.state(), batch._model.state())
    assert single.predict_one(X[0]) == batch.predict(X[:1])[0]


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "form",
    [
        read_only,
        np.asfortranarray,
        lambda array: np.repeat(array, 2, axis=0)[::2],
        lambda array: array.astype(np.float32),
        lambda array: array.astype(">i4"),
        lambda array: array.astype(object),
        np.ndarray.tolist,
        lambda array: pd.DataFrame(array) if array.ndim == 2 else pd.Series(array),
    ],
)
def test_any_form_of_the_same_numbers_gives_the_same_model(form):
    X, y = (np.round(100 * part) for part in sample(400))
    model = Regressor(random_state=0).partial_fit(form(X[:200]), form(y[:200]))
    model.partial_fit(form(X[200:]), form(y[200:]))
    assert_same(model.predict(form(X), return_std=True), learned(X, y).predict(X, return_std=True))


def test_named_features_are_matched_or_refused():
    X, y = sample(300)
    frame = pd.DataFrame(X, columns=["speed", "load"])
    model = learned(frame, y)
    assert model.feature_names_in_.tolist() == ["speed", "load"]
    for call in (model.predict, model.confidence, model.gradient, lambda X: model.partial_fit(X, y)):
        with pytest.raises(ValueError, match="feature names"):
            call(frame[["load", "speed"]])
    assert model.predict_one(frame.iloc[7][["load", "speed"]]) == model.predict(frame)[7]
    with pytest.raises(ValueError, match=r"\['speed', 'lode'\], but the model knows"):
        model.learn_one({"speed": 1.0, "lode": 2.0}, 3.0)

    from_dicts = Regressor(random_state=0)
    for (speed, load), target in zip(X, y, strict=True):
        from_dicts.learn_one({"speed": speed, "load": load}, target)
    assert_same(from_dicts.predict(frame), model.predict(frame))
    with pytest.raises(ValueError, match="x is a dict"):
        learned(X, y).predict_one({"speed": 1.0, "load": 2.0})


def test_two_targets_in_different_units():
    X, y = sample(4000)
    model = learned(X, np.column_stack([y, 1e6 + 1e3 * X[:, 0] ** 2]))
    means, deviations = model.predict(X, return_std=True)
    assert means.shape == deviations.shape == model.predict_interval(X)[0].shape == (4000, 2)
    assert model.gradient(X[:3]).shape == (3, 2, 2) and model.predict_one(X[0]).shape == (2,)
    assert np.std(means[:, 0] - ripple(X)) < 0.05 and np.std(means[:, 1] - 1e3 * X[:, 0] ** 2) < 10
    assert learned(X, y[:, None]).predict(X).shape == (4000, 1)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -1e200])
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_a_bad_value_names_its_place_and_changes_nothing(bad, method):
    X, y = sample(300)
    bad_X, bad_y = X.copy(), y.copy()
    bad_X[217, 1], bad_y[33] = np.inf if np.isnan(bad) else bad, bad
    trained, untrained = learned(X, y), Regressor()
    before = trained._model.state()
    for model in (trained, untrained):
        with pytest.raises(ValueError, match=r"X holds .* in row 217, column 1"):
            getattr(model, method)(bad_X, y)
        with pytest.raises(ValueError, match=r"y holds .* in row 33"):
            getattr(model, method)(X, bad_y)
        with pytest.raises(ValueError, match=r"sample_weight holds .* in row 5"):
            getattr(model, method)(X, y, np.where(np.arange(300) == 5, bad, 1))
        with pytest.raises(ValueError, match="y has 299 rows, but X has 300"):
            getattr(model, method)(X, y[1:])
        with pytest.raises(ValueError, match="column 1"):
            model.learn_one(bad_X[217], 0.0)
    assert_same(trained._model.state(), before)
    assert vars(untrained) == vars(Regressor())


def test_misuse_is_named():
    X, y = sample(50)
    model = learned(X, y)
    for call, message in [
        (lambda: model.learn_one(X, y), "x must be one row, got 50"),
        (lambda: model.predict_one([1.0]), r"x must have shape .*\(2,\), got \(1,\)"),
        (lambda: model.partial_fit(X, X), r"y must have shape"),
        (lambda: model.predict_interval(X, 90), "between 0 and 1"),
        (lambda: Regressor(memory=0.99).fit(X, y), "at least 20 rows"),
        (lambda: Regressor().fit(np.zeros((5, 49)), y[:5]), "inputs .* 48"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(NotFittedError):
        Regressor().confidence(X)


@pytest.mark.parametrize("rows", [1, 700, 20_000])
def test_a_saved_or_pickled_model_goes_on_as_if_unbroken(rows, tmp_path):
    X, y = sample(rows + 1500, inputs=3)
    frame = pd.DataFrame(X.round(2), columns=["a", "b", "c"])
    model = learned(frame[:rows], y[:rows])
    model.save(tmp_path / "model")
    copies = [contend.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))]
    for each in (model, *copies):
        each.partial_fit(frame[rows:], y[rows:])
    for copy in copies:
        assert_same(copy._model.state(), model._model.state())
        assert_same(copy.predict(frame[:50], return_std=True), model.predict(frame[:50], return_std=True))


def test_a_model_of_format_1_opens_and_goes_on_learning():
    model = contend.load(Path(__file__).parents[1] / "models" / "Regressor-1.contend")
    assert model.support_.tolist() == [True, True, False] and error(model) == pytest.approx(0.0292, rel=0.01)
    assert error(model.partial_fit(*sample(2000, inputs=3, seed=1))) < 0.01


def test_named_targets_are_matched_or_refused(tmp_path):
    X, y = sample(300)
    Y = pd.DataFrame({"temperature": 300 + y, "pressure": X[:, 1]})
    learned(X[:100], Y[:100]).save(tmp_path / "model")
    model = contend.load(tmp_path / "model").partial_fit(X[100:200], Y[100:200][["pressure", "temperature"]])
    from_rows = Regressor(random_state=0)
    for number, (x, targets) in enumerate(zip(X, Y.to_dict("records"), strict=True)):
        from_rows.learn_one(x, dict(reversed(targets.items())) if number else targets)
        if number >= 200:
            model.learn_one(x, pd.Series(targets)[::-1])
    for each in (model, from_rows):
        assert_same(each.predict(X), learned(X, Y.to_numpy()).predict(X))
    with pytest.raises(ValueError, match=r"\['temperature', 'flow'\], but the model knows"):
        model.partial_fit(X, Y.rename(columns={"pressure": "flow"}))
