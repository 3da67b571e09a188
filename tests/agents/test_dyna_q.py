import itertools
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box
from scipy.stats import spearmanr

import contend
from contend import DynaQ
from contend.agents import dyna_q
from contend.control import planning
from support import Slider, assert_same


@pytest.fixture(scope="module")
def pendulum():
    return DynaQ(gym.make("Pendulum-v1"), seed=0).learn(600)


def test_swings_up_the_pendulum(pendulum):
    assert contend.evaluate(pendulum, gym.make("Pendulum-v1")).mean() > -170


@pytest.mark.parametrize(
    ("name", "steps", "least"), [("CartPole-v1", 600, 400), ("MountainCar-v0", 2000, -120)]
)
def test_learns_to_avoid_and_to_seek_termination(name, steps, least):
    agent = DynaQ(gym.make(name), seed=0).learn(steps)
    assert contend.evaluate(agent, gym.make(name), episodes=5).mean() > least


def test_finds_an_angle_in_any_units():
    def make():
        space = Box(-np.inf, np.inf, (3,))
        return gym.wrappers.TransformObservation(gym.make("Pendulum-v1"), lambda x: x * 1000 + 1e6, space)

    assert contend.evaluate(DynaQ(make(), seed=0).learn(600), make()).mean() > -180


def test_q_is_the_bellman_backup_through_the_model(pendulum):
    controller, states = pendulum._actor, pendulum.transitions().observations
    simulator, states = controller.simulator, states[states[:, 0] < 0][:20]  # far from the linear law
    for action in (-2, 0.3):
        steps = simulator.run(states, np.full((20, simulator.repeat, 1), action))
        discounts = np.cumprod(np.c_[np.ones(20), pendulum.gamma * steps.survivals], axis=1)
        expected = (discounts * np.c_[steps.rewards, controller.lookahead.values(steps.states[:, -1])]).sum(
            axis=1
        )
        np.testing.assert_allclose(pendulum.q_values(states, [[action]])[:, 0], expected)


def test_confidence_ranks_the_models_held_out_error():
    env, rng = gym.make("Acrobot-v1"), np.random.default_rng(0)
    agent = DynaQ(env, seed=0, auto_plan=False).learn(600)
    agent.plan()
    states, errors = [], []
    for _ in range(300):
        env.reset()
        env.unwrapped.state = rng.normal(size=4) * [1, 1, 2, 4] * rng.random()
        states.append(env.unwrapped._get_ob())
        predicted = agent._actor.simulator.dynamics.step(states[-1], [1])
        errors.append(np.abs(predicted - env.step(1)[0]).sum())
    assert spearmanr(agent.confidence(states), errors).statistic < -0.6


def test_a_late_action_is_noticed_and_carried_as_state():
    class Late(Slider):
        def reset(self, **arguments):
            self.pending = np.zeros(1, np.float32)
            return super().reset(**arguments)

        def step(self, action):
            due, self.pending = self.pending, action
            return super().step(due)

    agent = DynaQ(Late(push=lambda action: 5 * action[0]), seed=0, gamma=0.9).learn(200)
    action, state = agent.predict([0.4], deterministic=True)
    assert state == pytest.approx(action)
    # With the right push already on its way, no other is needed.
    assert abs(agent.predict([0.4], state=[-0.8], deterministic=True)[0]) < 0.2
    assert agent.predict([0.4], state=[-0.8], episode_start=[True], deterministic=True)[0] < -0.35


def test_four_actions_need_no_grid():
    class Hover(Slider):
        def step(self, action):
            observation, reward, *rest = super().step(action)
            return observation, reward - np.sum((action[1:] - [0.3, -0.6, 0.9]) ** 2), *rest

    agent = DynaQ(Hover(Box(-1, 1, (4,))), seed=0, gamma=0.9).learn(200)
    np.testing.assert_allclose(agent.predict([0.8], deterministic=True)[0], [-1, 0.3, -0.6, 0.9], atol=0.1)


def test_planning_can_be_held_back_and_never_raises_confidence():
    agent, states = DynaQ(Slider(), seed=0, auto_plan=False).learn(150), np.linspace(-3, 3, 50)[:, None]
    confidence = agent.confidence(states)
    assert agent.gamma is None and contend.evaluate(agent, Slider()).mean() < -5
    assert agent.plan()
    assert contend.evaluate(agent, Slider()).mean() > -1.6
    assert_same(agent.confidence(states), confidence)


def test_planning_in_slices_gives_the_same_policy(monkeypatch):
    whole, sliced = (DynaQ(gym.make("Pendulum-v1"), seed=0, auto_plan=False).learn(100) for _ in range(2))
    whole.plan()
    monkeypatch.setattr(dyna_q.time, "perf_counter", itertools.count().__next__)  # a second a look
    slices = 1
    while not sliced.plan(seconds=5):
        slices += 1
    assert slices > 20
    assert_same(sliced._state(), whole._state())


def test_planning_in_another_thread():
    agent = DynaQ(Slider(), seed=0, auto_plan=False).learn(100)
    with ThreadPoolExecutor(1) as thread:
        planning = thread.submit(agent.plan)
        while not planning.done() and agent.steps < 2000:
            agent.learn(1)
        assert planning.result()
    assert contend.evaluate(agent, Slider()).mean() > -1.6


def test_an_interrupted_round_loses_nothing(monkeypatch):
    agent = DynaQ(Slider(), seed=0).learn(99)
    policy = agent._knowledge
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(planning, "plan", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        agent.learn(10)
    assert agent.steps == 100 and agent._knowledge is policy
    assert agent.learn(1)._knowledge is not policy


@pytest.mark.parametrize("steps", [0, 1, 2, 5])
def test_plans_on_next_to_no_data(steps):
    agent = DynaQ(gym.make("Acrobot-v1"), seed=0).learn(steps)
    assert agent.plan()
    assert agent.learn(2).predict(np.zeros(6), deterministic=True)[0] in agent.action_space


def test_rounds_get_rarer():
    agent, rounds = DynaQ(Slider(), seed=0, gamma=0.5), set()
    agent.learn(3000, callback=lambda agent: rounds.add(agent._planned))
    assert sum(0 < steps <= 1000 for steps in rounds) >= 8 and sum(steps > 2000 for steps in rounds) <= 2
