import numpy as np
import pytest
from gymnasium.spaces import Box

from contend import Transitions
from contend.approximators import Settings
from contend.experience.actions import ActionCodec
from contend.experience.observations import ObservationCodec
from contend.hints import finish
from contend.model.dynamics import Dynamics
from contend.model.encoder import StateEncoder
from contend.model.function import Function, fit_trend, plain
from contend.model.geometry import Geometry
from contend.model.inputs import few_inputs
from contend.model.trend import Basis

PUSH = ActionCodec(Box(-1, 1, (1,)))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def dynamics_of(states, actions, rng, cuts=None):
    """From a run of one more state than actions."""
    log = Transitions(states[:-1], actions, np.zeros(len(actions)), states[1:], np.zeros(len(actions)), cuts)
    codec = ObservationCodec(Box(-np.inf, np.inf, log.observations.shape[1:]))
    return finish(Dynamics.fit(log, np.ones(len(log)), codec, PUSH, rng))


def test_circles_are_found_in_any_order_and_units(rng):
    a, b, line = rng.uniform(-3, 3, (3, 300))
    features = np.c_[np.cos(a), 5 * np.cos(b) + 100, line, np.sin(a), 2 * np.sin(b), line**2, a > 0, a <= 0]
    geometry = Geometry.of(features[:-1], features[1:])
    assert geometry.circles.tolist() == [[0, 3], [1, 4]] and geometry.lines.tolist() == [2, 5, 6, 7]
    encoder = StateEncoder(PUSH, 8, geometry).core
    changes = encoder.changes(features[:-1], features[1:])
    np.testing.assert_allclose(np.exp(1j * changes[:, -1]), np.exp(1j * np.diff(b)), atol=1e-6)
    np.testing.assert_allclose(encoder.displaced(features[:-1], changes), features[1:], atol=2e-6)


def test_a_noisy_circle_is_told_from_a_lightly_damped_swing(rng):
    time = np.arange(200) / 10
    fading = np.exp(-time / 300)
    noisy = np.c_[np.cos(time / 8), np.sin(time / 8)] + 0.01 * rng.normal(size=(200, 2))
    features = np.c_[noisy, fading * np.cos(time), 3 * fading * np.sin(time)]
    assert Geometry.of(features[:-1], features[1:]).circles.tolist() == [[0, 1]]


def test_a_setpoint_is_held_but_a_coarse_sensor_at_rest_is_not(rng):
    setpoint, sensor = np.repeat(rng.normal(size=20), 50), np.rint(np.minimum(np.arange(1000), 40))
    features = np.c_[setpoint, sensor, np.ones(1000)]
    assert Geometry.of(features[:-1], features[1:]).lines.tolist() == [1]


def test_a_trend_keeps_the_true_terms_wherever_their_columns_stand(rng):
    x = rng.normal(size=(500, 24)) + 1e3
    y = (x[:, [20]] - 1e3) * (x[:, [23]] - 1e3) + 3 * x[:, [1]]
    trend = finish(fit_trend(x, y + 0.05 * rng.normal(size=y.shape), np.ones(500), rng, knots=3))
    assert [term[1:3] for term in trend.terms if 24 not in term[1:3]] == [(20, 23)]
    np.testing.assert_allclose(trend(x), y, atol=0.05)


def test_the_core_evaluates_any_terms_as_numpy_does(rng):
    x = rng.normal(size=(500, 4)) + np.array([0, 0, 0, 1e3])
    basis = Basis(x, knots=3)
    terms = [*basis.linear, (0, 1), (2, 2, 3), (0, 1, 1, 3), (6,), (1, 9)]
    weights = rng.normal(size=(2, len(terms)))
    trend = basis.trend([dict(zip(terms, row, strict=True)) for row in weights])
    np.testing.assert_allclose(trend(x), (weights @ basis.design(x, terms)).T)


def test_a_quartic_law_is_found_exactly_despite_a_wild_row(rng):
    x = rng.normal(size=(300, 4))
    y = (1 + x[:, [0]] + x[:, [0]] ** 2 / 4) * x[:, [1]] * x[:, [2]] + x[:, [3]]
    trend = finish(fit_trend(x, y + 100 * np.eye(300, 1), np.ones(300), rng))
    np.testing.assert_allclose(trend(x), y, atol=0.01)


def test_an_approximator_is_kept_for_structure_and_not_for_noise(rng):
    x = rng.uniform(-3, 3, (2000, 2))
    y = np.c_[np.sin(3 * x[:, 0]), x[:, 1] + 0.1 * rng.normal(size=2000)]
    function = finish(Function.fit(x, plain(range(2)), y, np.ones(2000), Settings(), rng))
    assert function.corrected == [0] and function.noise[1] == pytest.approx(0.01, rel=0.1)
    assert np.mean((function(x) - y)[:, 0] ** 2) < 0.02


def test_a_rewards_few_inputs_are_found(rng):
    x = rng.normal(size=(400, 8))
    assert sorted(finish(few_inputs(x, -np.hypot(x[:, 2], x[:, 5])))) == [2, 5]
    assert finish(few_inputs(x, rng.normal(size=400))) is None


@pytest.mark.parametrize("delay", [0, 1, 10])
def test_dead_time_is_told_from_a_held_action(rng, delay):
    actions, states = np.repeat(rng.uniform(-1, 1, 100), 3), [0.0]
    for due in np.r_[np.zeros(delay), actions][:300]:
        states.append(0.9 * states[-1] + due + 0.03 * rng.normal())
    encoder = dynamics_of(np.array(states), actions, rng).encoder
    assert (encoder.past_actions, encoder.past_changes) == (delay, 0)


def test_a_load_for_each_run_is_told_from_the_plant(rng):
    actions, loads, states = rng.uniform(-1, 1, 400), np.repeat([0.3, -0.2, 0.1, -0.2], 100), [0.0]
    for action, load in zip(actions, loads, strict=True):
        states.append(0.9 * states[-1] + action + load + 0.01 * rng.normal())
    dynamics = dynamics_of(np.array(states), actions, rng, cuts=np.arange(400) % 100 == 99)
    assert [dynamics.loads.min(), dynamics.loads.max()] == pytest.approx([-0.2, 0.3], abs=0.02)
    assert dynamics.step(np.array([1.0, 0, 0]), [0.0])[0] == pytest.approx(0.9, abs=0.02)


def test_a_wall_is_told_from_a_coarse_sensor(rng):
    x = rng.uniform(-1, 1, 501)
    saturation = dynamics_of(np.c_[np.minimum(x, 0.9), np.floor(5 * x)], x[1:], rng).saturation
    assert saturation[0, 1] == 0.9 and saturation[0, 0] < -2
    assert saturation[1, 0] < -10 and saturation[1, 1] > 10
