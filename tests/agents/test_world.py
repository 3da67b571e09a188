import numpy as np
import pytest

from contend.agents.world import causes, endings, walls
from contend.agents.world.geometry import Geometry
from contend.agents.world.predictor import Predictor
from contend.agents.world.trend import Terms, fit_sparse
from contend.hints import finish


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_circles_are_found_in_any_order_and_units(rng):
    a, b, line = rng.uniform(-3, 3, (3, 300))
    features = np.c_[np.cos(a), 5 * np.cos(b) + 100, line, np.sin(a), 2 * np.sin(b), line**2, a > 0, a <= 0]
    geometry = Geometry.of(features)
    assert geometry.circles.tolist() == [[0, 3], [1, 4]] and geometry.lines.tolist() == [2, 5, 6, 7]
    changes = geometry.changes(features[:-1], features[1:])
    np.testing.assert_allclose(np.exp(1j * changes[:, -1]), np.exp(1j * np.diff(b)), atol=1e-6)
    np.testing.assert_allclose(geometry.moved(features[:-1], changes), features[1:], atol=1e-6)


def test_a_trend_keeps_the_true_terms_and_the_core_evaluates_it(rng):
    x = rng.normal(size=(500, 4)) + 1e3
    y = (x[:, [0]] - 1e3) * (x[:, [2]] - 1e3) + 3 * x[:, [1]]
    terms = Terms(x, limit=100, knots=3)
    weights = finish(fit_sparse(terms(x), terms.degrees, y + 0.05 * rng.normal(size=y.shape)))
    assert np.count_nonzero(weights[0, terms.degrees == 2]) == 1
    np.testing.assert_allclose(terms(x) @ weights.T, y, atol=0.05)
    dense = rng.normal(size=(2, len(terms.degrees)))
    np.testing.assert_allclose(Predictor(np.arange(4), terms.combined(dense)).core(x), terms(x) @ dense.T)


def test_a_rewards_few_causes_are_found(rng):
    x = rng.normal(size=(400, 8))
    assert sorted(finish(causes.few_causes(x, -np.hypot(x[:, 2], x[:, 5])))) == [2, 5]
    assert finish(causes.few_causes(x, rng.normal(size=400))) is None


def test_a_late_action_is_told_from_a_held_one(rng):
    state, actions = rng.normal(size=(300, 2)), np.repeat(rng.normal(size=(101, 1)), 3, axis=0)
    previous, current, noise = actions[:300], actions[1:301], 0.1 * rng.normal(size=(300, 2))
    assert causes.acts_late(state, previous, current, state + previous + noise)
    assert not causes.acts_late(state, previous, current, state + current + noise)


def test_limits_are_found_on_the_right_faces(rng):
    x = rng.uniform(-1, 1, (2000, 3))
    limits, explained = endings.find_limits(x, ended := (x[:, 1] > 0.8) | (x[:, 2] < -0.9))
    np.testing.assert_allclose(limits, [[-np.inf, np.inf], [-np.inf, 0.8], [-0.9, np.inf]], atol=0.01)
    np.testing.assert_array_equal(explained, ended)


def test_a_wall_is_told_from_a_coarse_sensor(rng):
    x = rng.uniform(-1, 1, 500)
    found = walls.find(np.c_[np.minimum(x, 0.9), np.floor(5 * x), np.zeros(500)])
    assert found.tolist() == [[-np.inf, 0.9], [-np.inf, np.inf], [-np.inf, np.inf]]


def test_a_goal_region_is_learned(rng):
    x = rng.uniform(-1, 1, (4000, 3))
    ended = np.hypot(x[:, 0] - 0.3, x[:, 1]) < 0.2
    odds = Predictor(np.arange(3), finish(endings.fit_log_odds(x[:3000], ended[:3000], rng)))
    assert ((odds.core(x[3000:])[:, 0] > 0) != ended[3000:]).sum() < 0.2 * ended[3000:].sum()
