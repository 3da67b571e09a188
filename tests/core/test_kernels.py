import numpy as np
import pytest

from contend import _core
from contend.approximators import CompetitiveApproximator, relevance
from reference import Reference, chi_square_factor
from support import trained, wave

SHAPES = [(1, 1, 1), (2, 1, 16), (3, 2, 10), (5, 1, 20), (8, 3, 5), (11, 1, 33), (32, 2, 3), (48, 1, 2)]


@pytest.fixture(params=_core.instruction_sets(), autouse=True)
def instruction_set(request, monkeypatch):
    monkeypatch.setenv("CONTEND_ISA", request.param)
    assert _core.instruction_set() == request.param


@pytest.mark.parametrize(("inputs", "outputs", "gaussians"), SHAPES)
def test_learning_and_blending_agree_with_the_oracle(inputs, outputs, gaussians):
    x, y = wave(606, inputs, outputs)
    budget = 20 if inputs < 10 else 6
    model = trained(x[:600], y[:600], gaussians=gaussians, max_competitors=budget, prior_weight=1e-30)
    model.pool.hold_births(10**9)
    oracle = Reference(model)
    for point, target in zip(x[600:], y[600:], strict=True):
        model.learn(point, target)
        oracle.learn(point, target)
    for point in x[[0, 1, -2, -1]]:
        (mean, variance), (expected_mean, expected_variance) = model.predict(point), oracle.predict(point)
        np.testing.assert_allclose(mean, expected_mean, atol=5e-4)
        np.testing.assert_allclose(variance, expected_variance, rtol=5e-3)


def test_the_winner_is_the_most_relevant_competitor():
    x, y = wave(3000)
    model = trained(x, y, blend=False, taper=0, staleness=0, gaussians=6, volume=0.001)
    oracle = Reference(model)
    assert max(len(oracle.active(point)) for point in x[:10]) > 8
    for point in x[:10]:
        np.testing.assert_allclose(model.predict(point), oracle.predict(point), rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("volume", [1e-5, 1e-3, 0.1, 100])
def test_relevance_agrees_with_scipy(volume):
    x, y = wave(500)
    model = trained(x, y, volume=volume, gaussians=4)
    oracle = Reference(model)
    _, _, log_relevances = model.pool.opinions(x[:5], [0])
    for point, log_relevance in zip(x[:5], log_relevances[:, 0], strict=True):
        _, variance, factor = oracle.opinion(0, point)
        assert log_relevance == pytest.approx(np.log(factor / variance[0] * oracle.width[-1] ** 2), abs=0.01)


def test_the_table_rises_and_matches_scipy_between_its_points():
    table = np.array(relevance.relevance_table())
    grid = relevance.FIRST + relevance.STEP * np.arange(len(table))
    middles = (grid[1:] + grid[:-1]) / 2
    assert (np.diff(table) > 0).all()
    expected = [np.log(chi_square_factor(n)) for n in np.exp(middles)]
    np.testing.assert_allclose(np.interp(middles, grid, table), expected, atol=0.01)


@pytest.mark.parametrize("settings", [{}, {"gaussians": 21}, {"blend": False}, {"taper": 0}])
@pytest.mark.parametrize(("dimensions", "count"), [(1, 2), (1, 16), (3, 19)])
def test_a_state_and_its_actions_give_the_same_as_whole_points(settings, dimensions, count):
    x, y = wave(3000, inputs=4)
    model = trained(x, y, **settings)
    states, actions = x[:7, :-dimensions], 1.3 * x[-count:, -dimensions:]
    pairs = np.array([[*state, *action] for state in states for action in actions])
    for fused, plain in zip(model.q_values(states, actions), model.predict(pairs), strict=True):
        np.testing.assert_allclose(fused, plain.reshape(7, count, 1), rtol=1e-4, atol=1e-5)


def test_an_unknown_instruction_set_is_named(monkeypatch):
    monkeypatch.setenv("CONTEND_ISA", "mmx")
    with pytest.raises(ValueError, match=r"'mmx'.*baseline"):
        CompetitiveApproximator(1)


def test_a_senior_competitor_learns_as_any_other_or_skips_the_row():
    x, y = wave(3030)
    state = trained(x[:3000], y[:3000]).state()
    moved = []
    for point, target in zip(x[3000:], y[3000:], strict=True):
        results = []
        for seniority in (2**62, 1):
            model = CompetitiveApproximator.from_state(
                {**state, "settings": state["settings"] | {"seniority": seniority}}
            )
            model.pool.hold_births(10**9)
            model.pool.schedule_review(10**9)
            model.learn(point, target)
            results.append(model.pool.state()["gaussians"].reshape(len(model), -1))
        before, (always, senior) = state["pool"]["gaussians"].reshape(len(model), -1), results
        kept, learned = (senior == before).all(axis=1), (senior == always).all(axis=1)
        assert (kept | learned).all()
        moved.append(np.sum(~kept) / np.sum((always != before).any(axis=1)))
    assert 0.4 < np.mean(moved) < 0.8
