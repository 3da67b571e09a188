"""Whatever happens between an agent's real steps, those steps stay safe and true."""

import copy
import pickle
from dataclasses import replace
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Discrete

import contend
from support import Slider, assert_same

LIMIT = 0.1


@pytest.fixture(params=[contend.DynaQ, contend.QLearner])
def kind(request):
    return request.param


def largest_change(env):
    return np.abs(np.diff(env.actions, axis=0)).max()


@pytest.mark.parametrize("observes", [True, False])
@pytest.mark.parametrize("passes", ["nothing", "episode_start", "both", "both, afresh for each episode"])
def test_the_rate_limit_holds_through_episode_starts_and_evaluations(kind, passes, observes):
    agent, rig = kind(Slider(), seed=0, max_action_change=LIMIT).learn(50), Slider(length=6)
    state = None
    for episode in range(3):
        observation, _ = rig.reset(seed=episode)
        state = state if passes == "both" else None
        for step in range(6):
            if step in (0, 3):
                contend.evaluate(agent, Slider(), episodes=1)
            extra = {"nothing": (), "episode_start": (None, [step == 0])}.get(passes, (state, [step == 0]))
            action, state = agent.predict(observation, *extra, deterministic=True)
            reached, *outcome, _ = rig.step(action)
            if observes:
                agent.observe(observation, action, outcome[0], reached, *outcome[1:])
            observation = reached
    assert 0 < largest_change(rig) <= LIMIT + 1e-6


def test_an_evaluation_keeps_the_rate_limit_and_does_not_depend_on_the_real_loop(kind):
    agent, env = kind(Slider(), seed=0, max_action_change=LIMIT).learn(50), Slider()
    returns = contend.evaluate(agent, env, episodes=3)
    assert largest_change(env) <= LIMIT + 1e-6
    agent.predict([1.0], state=[0.9], deterministic=True)
    assert_same(contend.evaluate(agent, Slider(), episodes=3), returns)


def test_the_rate_limit_holds_into_and_out_of_an_evaluation_on_the_training_environment(kind):
    agent = kind(env := Slider(), seed=0, max_action_change=LIMIT)
    for steps in 20, 33, 9, 18:
        contend.evaluate(agent.learn(steps), gym.Wrapper(env), episodes=1)
    assert largest_change(env) <= LIMIT + 1e-6


MEDDLERS = {
    "evaluate": lambda agent, env: contend.evaluate(agent, env, episodes=1),
    "reset": lambda agent, env: env.reset(),
    "step": lambda agent, env: env.step(np.ones(1, np.float32)),
    "inner step": lambda agent, env: env.unwrapped.step(np.ones(1, np.float32)),
    "another agent": lambda agent, env: contend.QLearner(env, seed=1).learn(7),
}


@pytest.mark.parametrize("in_callback", [False, True])
@pytest.mark.parametrize("meddle", MEDDLERS.values(), ids=MEDDLERS)
def test_an_episode_starts_anew_once_other_code_has_moved_the_environment(kind, meddle, in_callback):
    def callback(agent):
        if agent.steps == 7:
            meddle(agent, env)

    env = gym.Wrapper(Slider())
    agent = kind(env, seed=0)
    if in_callback:
        agent.learn(12, callback)
    else:
        meddle(agent.learn(7), env)
        agent.learn(5)
    log = agent.transitions()
    assert env.unwrapped.time == 5
    np.testing.assert_allclose(
        (log.next_observations - log.observations)[:, :1], 0.1 * log.actions, atol=1e-6
    )


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_an_episode_goes_on_if_only_a_copy_of_the_environment_was_moved(kind, clone):
    env = gym.make("Pendulum-v1").unwrapped
    agent = kind(env, seed=0).learn(7)
    twin = clone(env)
    twin.step(np.ones(1))
    assert not np.array_equal(twin.state, env.state)
    assert_same(agent.learn(5)._state(), kind(gym.make("Pendulum-v1"), seed=0).learn(12)._state())


@pytest.mark.parametrize("seed", range(2))
def test_an_agent_resumed_after_every_round_plans_as_the_unbroken_one(seed, tmp_path):
    unbroken, resumed = (contend.DynaQ(Slider(length=25), seed=seed) for _ in range(2))
    for _ in range(4):
        resumed.learn(50).save(tmp_path / "agent")
        resumed = contend.load(tmp_path / "agent", env=Slider(length=25))
    assert_same(resumed._state(), unbroken.learn(200)._state())


def test_a_resumed_agent_knows_that_its_last_draft_was_the_best(tmp_path):
    make = partial(Slider, Discrete(3, start=-1), push=int, length=25)
    unbroken = contend.DynaQ(make(), seed=0).learn(50)
    unbroken._knowledge = replace(unbroken._knowledge, plan=replace(unbroken._knowledge.plan, draft=None))
    unbroken.save(tmp_path / "agent")
    resumed = contend.load(tmp_path / "agent", env=make())
    assert_same(resumed.learn(50)._state(), unbroken.learn(50)._state())
