import gymnasium as gym
import numpy as np
import pytest

from contend import evaluate
from support import Slider


class Idle:
    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        assert deterministic
        return np.zeros(1, np.float32), None


def test_each_episode_has_its_own_seed_and_an_undiscounted_return():
    starts = np.array([Slider().reset(seed=seed)[0][0] for seed in (7, 8, 9)])
    np.testing.assert_allclose(evaluate(Idle(), Slider(), episodes=3, seed=7), -20 * starts**2)


def test_mistakes_are_named():
    with pytest.raises(TypeError, match=r"expected a gymnasium\.Env"):
        evaluate(Idle(), "Pendulum-v1")
    with pytest.raises(ValueError, match="vector environments"):
        evaluate(Idle(), gym.make_vec("Pendulum-v1", 2))
    with pytest.raises(TypeError, match="options must be a list"):
        evaluate(Idle(), Slider(), options={"state": 0})
    with pytest.raises(ValueError, match="seed must be a whole number"):
        evaluate(Idle(), Slider(), seed=None)
