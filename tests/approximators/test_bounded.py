"""The paper's three approximators."""

import numpy as np
import pytest
from scipy.special import logsumexp

import reference
from contend.approximators import GrowingMixture, PublishedCFA, Settings, VariableResolution
from support import assert_same, error, wave

LOW, HIGH = [-1, -1, -2], [1, 1, 2]
THRESHOLDS = {
    PublishedCFA: {"volume": 0.01, "max_error": 0.05},
    GrowingMixture: {"max_error": 0.05, "min_density": 1},
    VariableResolution: {"max_variance": 0.01, "memory": 3, "forgetting": 0.5},
}


@pytest.fixture(params=THRESHOLDS)
def make(request):
    return lambda **settings: request.param(LOW, HIGH, **THRESHOLDS[request.param] | settings)


def test_it_starts_from_its_initial_value_and_grows_to_fit(make):
    model, (x, y) = make(initial_value=1.5, initial_deviation=0.5), wave(8000)
    size = len(model)
    np.testing.assert_allclose(np.ravel(model.predict(x[0])), [1.5, 0.25], rtol=1e-4)
    model.learn(x, y)
    assert error(model, *wave(500, seed=1, noise=0)) < 0.1
    assert len(model) > size and len(set(model.winners(x))) > 5
    assert np.isfinite(model.predict([1e9, -1e9])).all()


def test_batches_single_rows_and_a_saved_state_give_one_model(make):
    x, y = wave(1500)
    whole, pieces = make(), make()
    whole.learn(x, y)
    pieces.learn(x[:900], y[:900])
    pieces = type(pieces).from_state(pieces.state())
    for row in zip(x[900:], y[900:], strict=True):
        pieces.learn(*row)
    assert_same(pieces.state(), whole.state())
    pairs = np.array([[state, action] for state in x[:3, 0] for action in x[:4, 1]])
    assert_same(np.reshape(whole.q_values(x[:3, :1], x[:4, 1:]), (2, -1, 1)), np.array(whole.predict(pairs)))


def test_bad_input_is_named(make):
    model = make()
    kind, before = type(model), model.state()
    with pytest.raises(ValueError, match="y holds nan in row 1"):
        model.learn(np.zeros((2, 2)), [[0], [np.nan]])
    assert_same(model.state(), before)
    with pytest.raises(ValueError, match="must be finite"):
        kind([-np.inf, 0], [1, 1])
    with pytest.raises(ValueError, match="the inputs and then the output"):
        kind([0], [1])
    with pytest.raises(ValueError, match="memory"):
        make(memory=0)


@pytest.mark.parametrize("kind", [GrowingMixture, VariableResolution])
def test_a_damaged_state_is_refused(kind):
    model = kind(LOW, HIGH, **THRESHOLDS[kind])
    model.learn(*wave(300))
    state = model.state()
    for core in (state["core"][:-1], np.r_[-1, state["core"][1:]], state["core"] * np.nan, np.zeros(0)):
        with pytest.raises(ValueError, match="must"):
            kind.from_state({**state, "core": core})


def oracle_of(mixture):
    count, *parameters = mixture.state()["core"]
    return reference.Mixture(np.reshape(parameters, (len(mixture), -1)), [mixture.floor**2] * 3, count + 1, 2)


def test_the_mixture_agrees_with_the_oracle():
    x, y = wave(60)
    model = GrowingMixture(LOW, HIGH, gaussians=20, min_density=0)
    oracle = oracle_of(model)
    model.learn(x, y)
    for z in np.hstack([x / 2, y / 4]):
        oracle.learn(z, Settings(forgetting=model.forgetting, memory=model.memory, staleness=0, max_miss=1e9))
    for point in x[:5]:
        mean, variance, _ = oracle.condition(point / 2)
        np.testing.assert_allclose(model.predict(point), [4 * mean, 16 * variance], rtol=5e-3, atol=1e-3)
        assert model.winners(point) == [oracle.log_densities(point / 2).argmax()]


@pytest.mark.parametrize(("max_error", "factor", "born"), [(0.5, 1.01, 1), (0.5, 0.99, 0), (1.1, 1.01, 0)])
def test_a_gaussian_is_born_at_a_sample_that_is_both_missed_and_unlikely(max_error, factor, born):
    z = np.array([0, 0, 0.25])  # scaled; the squared error is 1
    density = np.exp(logsumexp(oracle_of(GrowingMixture(LOW, HIGH)).log_densities(z)))
    model = GrowingMixture(LOW, HIGH, max_error=max_error, min_density=factor * density)
    model.learn([0, 0], 1)
    assert len(model) == 10 + born
    if born:  # it has 19 times the weighted density that the ten had
        oracle = oracle_of(model)
        peak = np.exp(oracle.log_densities(z)[-1]) * oracle.weights.sum()
        assert peak == pytest.approx(19 * 10 * density, rel=1e-3)


def test_variable_resolution_agrees_with_a_list_of_boxes():
    model = VariableResolution(LOW, HIGH, **THRESHOLDS[VariableResolution])
    cells = [{"low": -np.ones(2), "high": np.ones(2), "n": 0, "mean": 0.0, "variance": 1.0}]

    def cell_at(point):
        return next(i for i, c in enumerate(cells) if ((c["low"] <= point) & (point < c["high"])).all())

    x, y = wave(600)
    model.learn(x, y)
    for point, (target,) in zip(x, y, strict=True):
        cell = cells[cell_at(point)]
        step, miss = 1 / (0.5 * cell["n"] + 3), target - cell["mean"]
        cell["n"] += 1
        cell["mean"] += step * miss
        cell["variance"] += step * (miss**2 - cell["variance"])
        if cell["n"] >= 20 and cell["variance"] > 0.01:
            sides = cell["high"] - cell["low"]
            half = np.eye(2)[sides.argmax()] * sides / 2
            cells.append({**cell, "n": 0, "low": cell["low"] + half})
            cell.update(n=0, high=cell["high"] - half)
    expected = [[cells[cell_at(point)][key] for point in x[:50]] for key in ("mean", "variance")]
    assert len(model) == len(cells) > 15
    np.testing.assert_allclose(np.squeeze(model.predict(x[:50])), expected)


@pytest.mark.parametrize(("inputs", "competitors"), [(3, 10), (5, 16)])
def test_the_published_cover_has_as_many_competitors_as_table_1(inputs, competitors):
    assert len(PublishedCFA([0] * (inputs + 1), [1] * (inputs + 1))) == competitors


@pytest.mark.parametrize(("miss", "born"), [(0.69, False), (0.72, True)])
def test_the_published_birth_threshold_is_in_the_outputs_units(miss, born):
    model = PublishedCFA([0, -50], [10, 50], max_error=0.5, maturity=1, initial_value=3)
    model.learn([1.0], 3 + miss)
    assert (len(model) > 4) == born


def test_the_published_winner_takes_all_with_the_volume_in_the_inputs_units():
    model = PublishedCFA([-10, -10, -2], [10, 10, 2], volume=4, max_error=0.05, maturity=50)
    x, y = wave(500)
    model.learn(10 * x, y)
    plain = Settings(gaussians=10, volume=4 / 400, blend=False)
    oracle = reference.Reference(type("View", (), {"pool": model._pool, "settings": plain, "inputs": 2}))
    for point in 10 * x[:5]:
        np.testing.assert_allclose(model.predict(point), oracle.predict(point), rtol=1e-3, atol=1e-5)
        active = oracle.active(point)
        relevances = [factor / variance for _, variance, factor in (oracle.opinion(i, point) for i in active)]
        assert model.winners(point) == [active[np.argmax(relevances)]]


def test_published_competitors_that_say_the_same_are_removed():
    x = np.random.default_rng(0).random((3000, 2))
    sizes = []
    for redundancy in (0, 0.9):
        model = PublishedCFA([0, 0, 0], [1, 1, 10], redundancy=redundancy, initial_value=5)
        model.learn(x, 5 + x[:, :1])
        sizes.append(len(model))
    assert sizes[1] < sizes[0]
