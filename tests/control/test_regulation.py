"""A learned controller is as precise as the classical one, also on a plant that hides things."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, MultiBinary

import contend
from contend import DynaQ
from plants import Cart, Oven, cost, episode
from support import Slider


@pytest.fixture(scope="module")
def cart():
    return DynaQ(Cart(), seed=0).learn(100)


def test_it_acts_as_the_lqr_from_the_true_equations(cart):
    env = Cart()
    for learned, best in zip(episode(cart, env, 0), episode(env.best, env, 0), strict=True):
        np.testing.assert_allclose(learned, best, atol=0.02)
    assert cart.predict([30, 0], deterministic=True) == (-10, None)


def test_q_is_the_return_and_peaks_at_the_action_taken(cart):
    observations, actions, rewards = episode(cart, Cart(), 0)
    q = cart.q_values(observations[0], [actions[0], actions[0] - 1, actions[0] + 1])
    assert q[0] == pytest.approx(rewards @ cart.gamma ** np.arange(50), rel=0.01) and q.argmax() == 0


def test_exploration_stays_near_the_goal_once_it_is_found():
    log = DynaQ(Cart(), seed=0).learn(300).transitions()
    assert np.abs(log.observations[100:, 0]).max() < 1.1


def test_a_missing_speed_comes_from_the_past():
    env = Cart(has_speed=False)
    agent = DynaQ(Cart(has_speed=False), seed=0).learn(150)
    assert cost(agent, env) < 1.02 * cost(env.best, env)
    # Kept by the agent, passed by hand, or one row of a batch: it is the same history.
    observations, actions, _ = episode(agent, env, 0)
    state = None
    for step, (observation, action) in enumerate(zip(observations[:8], actions, strict=False)):
        assert agent.predict(observation, None, [step == 0], deterministic=True)[0] == action
        both, state = agent.predict(
            [observation, observations[0]], state, [step == 0, True], deterministic=True
        )
        np.testing.assert_array_equal(both, [action, actions[0]])
    with pytest.raises(ValueError, match="state must be one that predict returned"):
        agent.predict([0.0], np.zeros(100))


@pytest.mark.parametrize("plant", [{}, {"delay": 10}, {"load": 10}], ids=str)
def test_a_setpoint_is_reached_without_offset_overshoot_or_chatter(plant):
    agent = DynaQ(Oven(**plant), seed=0).learn(550)
    for seed in range(3):
        observations, actions, _ = episode(agent, Oven(**plant), seed)
        errors = observations[:, 0] - observations[:, 1]
        assert abs(errors[-30:].mean()) < 0.05 and errors.max() < 1
        assert np.abs(np.diff(actions[-30:, 0])).mean() < 2  # percent of the range
    assert (agent.predict([40, 50], deterministic=True)[1] is None) == (not plant)


def test_a_controller_with_a_past_is_saved_whole(tmp_path):
    agent = DynaQ(Oven(delay=2, load=10), seed=0).learn(320)
    agent.save(tmp_path / "agent")
    loaded = contend.load(tmp_path / "agent", env=Oven(delay=2, load=10))
    np.testing.assert_equal(episode(loaded, Oven(2, 10), 0), episode(agent, Oven(2, 10), 0))
    np.testing.assert_equal(loaded.learn(150)._state(), agent.learn(150)._state())


def test_an_angle_is_found_under_sensor_noise():
    def make():
        rng = np.random.default_rng(0)
        return gym.wrappers.TransformObservation(
            gym.make("Pendulum-v1"), lambda x: x + rng.normal(0, 0.01, 3), None
        )

    assert contend.evaluate(DynaQ(make(), seed=0).learn(400), make()).mean() > -170


class Knobs(gym.Env):
    """Each episode is one choice."""

    observation_space = Box(0, 1, (1,))

    def __init__(self, action_space, worth):
        self.action_space, self.worth = action_space, worth

    def reset(self, *, seed=None, options=None):
        return np.zeros(1, np.float32), {}

    def step(self, action):
        assert self.action_space.contains(action)
        return np.zeros(1, np.float32), float(self.worth(action)), True, False, {}


@pytest.mark.parametrize(
    ("space", "worth", "best"),
    [
        (Box(0, 1, (1,)), lambda a: np.exp(-((a[0] - 0.38) ** 2) / 0.01), [0.38]),
        (Box(-1, 1, (2,)), lambda a: -20 * (a[0] - a[1]) ** 2 - (a[0] + a[1] - 1.2) ** 2, [0.6, 0.6]),
        (MultiBinary(3), lambda a: a @ [1, -2, 3], [1, 0, 1]),
        (Discrete(40), lambda a: -abs(a - 27), 27),
    ],
    ids=["narrow", "coupled", "relays", "many"],
)
def test_it_takes_the_best_action(space, worth, best):
    agent = DynaQ(Knobs(space, worth), seed=0).learn(300)
    np.testing.assert_allclose(agent.predict([0], deterministic=True)[0], best, atol=0.03)


def test_the_steps_come_back_as_they_were_taken():
    env = Slider(Discrete(3, start=-1), push=int)
    log = DynaQ(env, seed=0).learn(45).transitions()
    assert log.actions[:, 0].tolist() == env.actions and np.flatnonzero(log.episode_starts()).tolist() == [
        0,
        20,
        40,
    ]
    np.testing.assert_allclose(log.rewards, -(log.next_observations[:, 0] ** 2))


def test_starts_that_happen_to_lie_at_the_goal_do_not_hide_the_swing_up():
    class Upright(gym.Wrapper):
        def reset(self, *, seed=None, options=None):
            return super().reset(seed=seed, options={"x_init": 0.1, "y_init": 0.1})

    agent = DynaQ(Upright(gym.make("Pendulum-v1", max_episode_steps=50)), seed=0).learn(300)
    assert contend.evaluate(agent, gym.make("Pendulum-v1")).mean() > -300
