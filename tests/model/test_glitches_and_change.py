import gymnasium as gym
import numpy as np
import pytest

from contend import DynaQ
from contend.experience import glitches
from plants import Cart, cost


class Glitch(gym.Wrapper):
    def __init__(self, env, step, reading=None, reward=None):
        super().__init__(env)
        self.left, self.reading, self.reward = step, reading, reward

    def step(self, action):
        observation, reward, *rest = super().step(action)
        self.left -= 1
        if self.left == 0:
            observation, reward = (
                np.array([observation[0], self.reading or observation[1]]),
                self.reward or reward,
            )
        return observation, reward, *rest


@pytest.mark.parametrize("step", [2, 120])
@pytest.mark.parametrize(
    ("glitch", "dropped"),
    [({"reading": 9999}, {"a wild reading": 2}), ({"reward": 65535}, {"a wild reward": 1})],
    ids=["reading", "reward"],
)
def test_one_wild_value_is_set_aside_and_counted(step, glitch, dropped):
    agent, env = DynaQ(Glitch(Cart(), step, **glitch), seed=0).learn(200), Cart()
    assert agent.transitions().source.dropped == dropped
    assert cost(agent, env) < 1.01 * cost(env.best, env)
    assert agent.confidence([0, 0]) > 0.5 and agent.confidence([0, 100]) < 0.01


def found(readings, rewards, ends=False):
    never = np.zeros(len(rewards), bool)
    causes = glitches.find(readings[:-1, None], readings[1:, None], rewards, never, never | ends)
    return np.flatnonzero(causes).tolist()


def test_rare_true_events_are_kept():
    way, steps = np.linspace(0, 1, 201) ** 8, np.arange(200)
    assert found(way, 1.0 * (steps == 199)) == []  # a first arrival
    assert found(way, -way[1:] + 100 * (steps == 199), ends=steps == 199) == []  # a bonus at the end
    assert found(way + 50 * (np.arange(201) > 196), np.zeros(200)) == []  # a level that persists
    assert found(way, 1.0 * (steps == 20)) == [20]  # where many steps have earned nothing


def test_a_spike_within_the_range_is_found():
    readings = np.sin(np.arange(201) / 10)
    readings[100] = 0.9
    assert found(readings, np.zeros(200)) == [99, 100]


@pytest.mark.parametrize("gain", [0.05, -0.1])
def test_a_changed_plant_lowers_the_confidence_at_once_and_is_relearned(gain):
    agent, env = DynaQ(Cart(), seed=0).learn(400), Cart(gain=gain)
    assert agent.confidence([0, 0]) > 0.9
    agent.set_env(Cart(gain=gain))
    assert agent.learn(10).confidence([0, 0]) < 0.1
    assert cost(agent.learn(140), env) < 1.02 * cost(env.best, env)
    assert agent.confidence([0, 0]) > 0.5 and len(agent.transitions()) == 550


def test_an_unchanged_plant_raises_no_alarm():
    lowest = []
    DynaQ(Cart(), seed=0).learn(100).learn(900, lambda agent: lowest.append(agent.confidence([0, 0])))
    assert min(lowest) > 0.5
