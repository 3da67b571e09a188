import pytest
from river import checks, datasets, evaluate, metrics

from contend.river import Regressor


@pytest.mark.parametrize("check", [*checks.yield_checks(Regressor(seed=0))], ids=lambda check: check.__name__)
def test_rivers_checks(check):
    check(Regressor(seed=0))


def test_progressive_validation_on_friedmans_stream():
    stream = datasets.synth.Friedman(seed=0).take(4000)
    assert evaluate.progressive_val_score(stream, Regressor(seed=0), metrics.R2()).get() > 0.87
