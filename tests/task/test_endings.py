import numpy as np
import pytest

from contend.hints import finish
from contend.task import endings


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_bounds_are_found_on_the_right_faces(rng):
    x = rng.uniform(-1, 1, (2000, 3))
    bounds, explained = endings.find_bounds(x, ended := (x[:, 1] > 0.8) | (x[:, 2] < -0.9))
    np.testing.assert_allclose(bounds, [[-np.inf, np.inf], [-np.inf, 0.8], [-0.9, np.inf]], atol=0.01)
    np.testing.assert_array_equal(explained, ended)


def test_a_goal_region_is_learned(rng):
    x = rng.uniform(-1, 1, (4000, 3))
    ended = np.hypot(x[:, 0] - 0.3, x[:, 1]) < 0.2
    odds = finish(endings.fit_log_odds(x[:3000], ended[:3000], rng))
    assert ((odds(x[3000:])[:, 0] > 0) != ended[3000:]).sum() < 0.2 * ended[3000:].sum()
