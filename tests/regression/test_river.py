import pytest
from river import checks, datasets, evaluate, metrics

from contend.river import Regressor
from streams import sample


@pytest.mark.parametrize("check", [*checks.yield_checks(Regressor(seed=0))], ids=lambda check: check.__name__)
def test_rivers_checks(check):
    check(Regressor(seed=0))


def test_progressive_validation_on_friedmans_stream():
    stream = datasets.synth.Friedman(seed=0).take(4000)
    assert evaluate.progressive_val_score(stream, Regressor(seed=0), metrics.R2()).get() > 0.87


def test_a_new_feature_is_learned_and_nothing_is_lost():
    X, y = sample(6000)
    model = Regressor(seed=0)
    for number, ((a, b), target) in enumerate(zip(X, y, strict=True)):
        if number >= 4000:
            model.learn_one({"late": 1, "b": b, "a": a}, target + 5)
        else:
            model.learn_one({"a": a, "b": b}, target)
    assert model.predict_one({"a": 0.39, "b": 0}) == pytest.approx(1, abs=0.15)
    assert model.predict_one({"a": 0.39, "b": 0, "late": 1}) == pytest.approx(6, abs=0.15)
