"""What a user says of the task, and the controller that they already have."""

import copy

import numpy as np
import pytest

import contend
from contend import DynaQ, Transitions
from plants import Cart, Oven, cost, episode
from support import assert_same

ELSEWHERE = "-(next_state[0] - 0.7)**2 - 0.05 * next_state[1]**2 - 0.01 * (action[0] - 2)**2"


@pytest.fixture(scope="module")
def trained():
    return DynaQ(Cart(), seed=0).learn(100)


@pytest.fixture
def agent(trained):
    return copy.deepcopy(trained)


def test_a_new_task_needs_no_new_step_and_is_saved(agent, tmp_path):
    env = Cart()
    env.goal[0], agent.reward = 0.7, ELSEWHERE
    agent.save(tmp_path / "agent")
    agent = contend.load(tmp_path / "agent")
    assert agent.plan() and agent.steps == 100 and agent.reward == ELSEWHERE
    assert cost(agent, env) < 1.01 * cost(env.best, env)
    agent.reward = None
    agent.plan()
    assert abs(episode(agent, env, 0)[0][-1, 0]) < 0.01


def test_a_reward_function_is_used_but_not_saved(agent, tmp_path):
    agent.reward = lambda states, actions, reached: -np.abs(reached[:, 0] + 0.4)
    agent.plan()
    agent.save(tmp_path / "agent")
    loaded = contend.load(tmp_path / "agent", env=Cart())
    assert episode(loaded, Cart(), 0)[0][-1, 0] == pytest.approx(-0.4, abs=0.005)
    with pytest.raises(ValueError, match=r"not saved: set agent\.reward"):
        loaded.learn(100)


def test_a_given_reward_lets_a_log_without_one_be_observed(trained):
    log = trained.transitions()
    log = Transitions(log.observations, log.actions, None, log.next_observations, log.terminations)
    agent = DynaQ(Cart(), seed=0, reward=ELSEWHERE).observe_log(log)
    assert episode(agent, Cart(), 0)[0][-1, 0] == pytest.approx(0.7, abs=0.01)


@pytest.mark.parametrize(
    ("reward", "message"),
    [
        ("state[2]", r"state\[0\] to state\[1\]"),
        ("speed", "speed is none of"),
        ("log(state[0])", "must be finite, but is nan"),
        (lambda states, *_: states, r"one number for each of 100 rows, got shape \(100, 2\)"),
        (3, "an expression or"),
    ],
)
def test_a_bad_reward_is_named_and_changes_nothing(agent, trained, reward, message):
    with pytest.raises((ValueError, TypeError), match=message):
        agent.reward = reward
    assert_same(agent._state(), trained._state())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"limits": {2: (0, 1)}}, r"out of \[0, 1\]; got 2"),
        ({"limits": {0: (1, 0)}}, "low below high"),
        ({"limits": {0: (np.nan, 1)}}, "low below high"),
        ({"limits": {0: 1}}, r"must be \(low, high\)"),
        ({"limits": [0, 1]}, "must map a column"),
        ({"limits": {0: (0, 1)}, "periodic": 0}, r"out of \[1\]"),
        ({"reward": "next_state[5]"}, "has 2 number"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        DynaQ(Cart(), **arguments)


def test_a_limit_holds_while_exploring_and_below_a_setpoint_beyond_it():
    agent = DynaQ(Oven(), seed=0, limits={0: (None, 45)}).learn(300)
    log = agent.transitions()
    assert log.actions[:10].max() <= 20 and 43 < log.next_observations[:, 0].max() < 45
    observations = max((episode(agent, Oven(), seed)[0] for seed in range(3)), key=lambda seen: seen[0, 1])
    assert observations[0, 1] > 47 and observations[-1, 0] > 43 and observations[:, 0].max() < 45


def test_a_limit_on_the_way_slows_the_approach():
    agent = DynaQ(Cart(), seed=0, limits={1: (-0.8, 0.8)}).learn(300)
    env = Cart()
    assert np.abs(episode(env.best, env, 3)[0][:, 1]).max() > 1
    observations = episode(agent, env, 3)[0]
    assert np.abs(observations[:, 1]).max() < 0.8 and abs(observations[-1, 0]) < 0.01


def sluggish(observation):
    return [2 - observation[0] - observation[1]]


def test_the_starting_controller_acts_until_it_is_clearly_beaten(tmp_path):
    agent, env = DynaQ(Cart(), seed=0, controller=sluggish), Cart()
    assert agent.predict([[1, 0], [0, 3]], deterministic=True)[0].tolist() == [[1], [-1]]
    assert cost(agent.learn(50), env) == cost(sluggish, env)
    agent.save(tmp_path / "agent")  # without the function, its clone stands in
    assert cost(contend.load(tmp_path / "agent"), env) == pytest.approx(cost(sluggish, env))
    assert cost(agent.learn(100), env) < 1.01 * cost(env.best, env) < 0.6 * cost(sluggish, env)


def test_a_controller_that_cannot_be_beaten_stays():
    env = Cart()
    agent = DynaQ(env, seed=0, controller=env.best).learn(300)
    assert agent.predict([9, 9], deterministic=True)[0] == env.best(None)
