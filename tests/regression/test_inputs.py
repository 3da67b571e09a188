"""Missing inputs, categories and weights."""

import numpy as np
import pandas as pd
import pytest

import contend
from contend import Regressor
from streams import error, learned, ripple, sample
from support import assert_same


def test_a_missing_input_is_marginalised_given_the_others():
    X, y = sample(3000, inputs=3)
    X[:, 2] = X[:, 0] ** 2 + 0.05 * X[:, 2]
    model = learned(X, y - ripple(X) + 2 * X[:, 2] + X[:, 1])
    means, deviations = model.predict([[0.8, 0.5, np.nan], [0.8, np.nan, 0.64]], return_std=True)
    assert means[0] == pytest.approx(1.78, abs=0.1) and means[1] == pytest.approx(1.28, abs=0.3)
    assert deviations[0] < 0.25 and deviations[1] == pytest.approx(0.58, rel=0.3)
    assert model.gradient([[0.8, 0.5, np.nan]])[0, 1:] == pytest.approx([1, 0], abs=0.2)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_rows_with_gaps_do_not_spoil_the_rest(method):
    X, y = sample(4000)
    complete = getattr(Regressor(random_state=0), method)(X, y)
    X = X + 1000
    X[np.random.default_rng(1).random(X.shape) < 0.1] = X[:3, 0] = np.nan
    model = getattr(Regressor(random_state=0), method)(X, y)
    assert error(model, lambda X: ripple(X - 1000), lambda X: X + 1000) < 3 * error(complete)


def test_an_absent_feature_is_missing_and_a_late_one_is_learned():
    X, y = sample(3000)
    model = Regressor(random_state=0)
    for number, ((a, b), target) in enumerate(zip(X, y - ripple(X) + X @ [1, 2], strict=True)):
        model.learn_one({"a": a, "b": None if number < 500 else b + 50}, target)
    assert model.predict_one({"a": 0.5, "b": 50.5}) == pytest.approx(1.5, abs=0.1)
    assert (
        model.predict_one({"a": 0.5})
        == model.predict_one({"a": 0.5, "b": np.nan})
        == pytest.approx(0.5, abs=0.6)
    )


def shops(rows, seed):
    X, y = sample(rows, seed=seed)
    shop = np.random.default_rng([seed, 1]).integers(60, size=rows)
    frame = pd.DataFrame({"a": X[:, 0], "shop": [f"shop {number}" for number in shop], "b": X[:, 1]})
    offsets = np.random.default_rng(5).normal(0, 3, 60)[shop]
    return frame, y + offsets, ripple(X) + offsets


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_a_category_of_sixty_values(method):
    (frame, y, _), (new, _, truth) = shops(5000, 0), shops(1000, 1)
    model = getattr(Regressor(random_state=0), method)(frame, y)
    assert np.std(model.predict(new) - truth) < 0.2  # the shops' deviation is 3, and the ripple's 0.5
    (_, _), (unknown, known) = model.predict(new[:2].assign(shop=["new", "shop 1"]), return_std=True)
    assert unknown > 1.5 > 3 * known


def test_a_category_may_change_a_slope():
    X, y = sample(3000)
    kind = np.random.default_rng(1).choice(list("abcde"), 3000)
    truth = X[:, 0] + 2 * X[:, 1] * (kind == "b") + (kind == "d")
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "kind": kind})
    assert np.std(learned(frame, y - ripple(X) + truth).predict(frame) - truth) < 0.1


def test_every_form_of_categories_and_gaps_gives_the_same_model(tmp_path):
    frame, y, _ = shops(700, 0)
    frame.loc[[0, 300], "shop"] = None
    frame.loc[[5, 600], "a"] = np.nan
    expected = learned(frame, y).predict(frame)
    numbered = frame.assign(shop=frame.shop.str[5:].astype(float).astype("category"))
    for form in (
        frame.astype({"shop": "category"}),
        numbered,
        frame.convert_dtypes(),
        frame.to_numpy().tolist(),
    ):
        assert_same(learned(form, y).predict(form), expected)
    single = Regressor(random_state=0)
    for number, (x, target) in enumerate(zip(frame.to_dict("records"), y, strict=True)):
        single.learn_one(x, target)
        if number == 20:
            single.save(tmp_path / "model")
            single = contend.load(tmp_path / "model")
    assert_same(single.predict(frame), expected)
    assert single.predict_one(frame.iloc[9]) == expected[9]


def test_text_among_numbers_is_refused_and_a_refused_row_leaves_no_category():
    frame, y, _ = shops(100, 0)
    model = learned(frame, y)
    before, typed = model._model.state(), frame.assign(a=[*frame.a[:99], "n/a"])
    with pytest.raises(ValueError, match="column 0 of X mixes numbers with text such as 'n/a'"):
        learned(typed, y)
    with pytest.raises(ValueError, match=r"column 0 of X holds numbers, but .*'n/a'"):
        model.partial_fit(typed, y)
    with pytest.raises(ValueError, match="y holds nan"):
        model.learn_one({"a": 0, "shop": "new", "b": 0}, np.nan)
    assert_same(model._model.state(), before)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize("unit", [1, 1e-7, 1234.5])
def test_weights_give_the_weighted_mean_in_any_unit(method, unit):
    X, y = sample(6000)
    heavy = np.random.default_rng(1).random(6000) < 0.5
    model = getattr(Regressor(random_state=0), method)(X, y + 0.4 * heavy, unit * np.where(heavy, 3, 1))
    assert np.mean(model.predict(X) - ripple(X)) == pytest.approx(0.3, abs=0.02)


def test_a_row_without_weight_is_not_learned():
    X, y = sample(1000)
    kept = np.arange(1000) % 3 > 0
    single = Regressor(random_state=0)
    for x, target, weight in zip(X, y, kept, strict=True):
        single.learn_one(x, target, float(weight))
    assert_same(single.predict(X), learned(X[kept], y[kept]).predict(X))
