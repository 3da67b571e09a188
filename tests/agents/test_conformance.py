"""What every agent promises, whatever its algorithm."""

import random

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import contend
from contend import DynaQ, QLearner
from support import Constant, Slider, assert_same


@pytest.fixture(params=[DynaQ, QLearner])
def kind(request):
    return request.param


def score(make, kind, **arguments):
    """Doing nothing gets about -6.5, and the best policy -1.2."""
    agent = kind(make(), seed=0, gamma=0.9, **arguments).learn(150 if kind is DynaQ else 1500)
    return contend.evaluate(agent, make()).mean()


def test_a_time_limit_bootstraps(kind):
    agent = kind(Constant(), gamma=0.9, seed=0).learn(1500)
    np.testing.assert_allclose(agent.q_values([0], [0, 1]).max(), 10, rtol=0.02)


def test_termination_wins_over_a_time_limit_on_the_same_step(kind):
    agent = kind(Constant(length=1, terminates=True), gamma=0.9, seed=0).learn(200)
    np.testing.assert_allclose(agent.q_values([0], [0, 1]), 1, rtol=0.02)


@pytest.mark.parametrize(
    ("space", "push"),
    [
        (spaces.Box(0, 10, (1,)), lambda action: action[0] / 5 - 1),
        (spaces.Box(-1, 1, (), np.float64), float),
        (spaces.Box(-1, 1, (2, 1), np.float64), lambda action: (action[0, 0] - action[1, 0]) / 2),
        (spaces.Discrete(3, start=-1), int),
        (spaces.Discrete(5), lambda action: [0.5, -1, 0, 1, -0.5][action]),
        (spaces.MultiDiscrete([2, 2], start=[0, 5]), lambda action: action[0] - (action[1] - 5)),
    ],
    ids=["units", "scalar", "matrix", "start", "unordered", "multi"],
)
@pytest.mark.filterwarnings("ignore:.*Casting input")
def test_actions_of_any_form_are_learned(kind, space, push):
    assert score(lambda: Slider(space, push), kind) > -1.6


@pytest.mark.parametrize("bound", [np.inf, 3.4e38, 1e4, 0.1])
def test_declared_bounds_may_be_infinite_wide_or_wrong(kind, bound):
    assert score(lambda: Slider(bound=bound), kind) > -1.6


@pytest.mark.parametrize("factor", [1000, 0.001])
def test_units_do_not_matter(kind, factor):
    def make():
        env = gym.wrappers.TransformReward(Slider(), lambda reward: reward * factor)
        return gym.wrappers.TransformObservation(env, lambda x: x * 1000 + 1e6, spaces.Box(-np.inf, np.inf))

    assert score(make, kind) / factor > -1.6


def test_dict_and_tuple_observations_keep_their_order_through_a_file(kind, tmp_path):
    class Nested(Slider):
        def __init__(self):
            super().__init__()
            inner = spaces.Tuple([spaces.Discrete(2, start=3), self.observation_space])
            self.observation_space = spaces.Dict([("z", inner), ("a", spaces.MultiBinary(1))])

        def observation(self):
            return {"a": np.ones(1, np.int8), "z": (3, np.array([self.position]))}

    assert score(Nested, kind) > -1.6
    agent = kind(Nested(), seed=0).learn(100)
    agent.save(tmp_path / "agent")
    batch = {"a": np.ones((2, 1)), "z": (np.array([3, 3]), np.array([[0.5], [-0.2]]))}
    assert_same(
        contend.load(tmp_path / "agent").q_values(batch, [[0], [1]]), agent.q_values(batch, [[0], [1]])
    )


def test_a_reused_observation_array_is_copied(kind):
    class Reusing(Slider):
        array = np.zeros(1)

        def observation(self):
            self.array[0] = self.position
            return self.array

    assert_same(kind(Reusing(), seed=0).learn(60)._state(), kind(Slider(), seed=0).learn(60)._state())


def test_a_wrapping_angle_is_no_jump(kind):
    class Dial(Slider):
        """Zero lies at the wrap, and the reading gains whole turns."""

        def observation(self):
            return np.array([self.position + np.pi + 2 * np.pi * self.np_random.integers(-1, 3)])

    assert score(Dial, kind, periodic=[0]) > -1.6


def test_the_same_seed_gives_the_same_run_whatever_happens_between_its_steps(kind):
    globals_before = random.getstate(), np.random.get_state()  # noqa: NPY002
    whole, pieces = kind(Slider(), seed=3).learn(120), kind(Slider(), seed=3)
    for steps in (7, 0, 50, 63):
        assert pieces.learn(steps) is pieces
        contend.evaluate(pieces, Slider(), episodes=1)
        pieces.confidence([0.0])
    assert len(pieces.env.actions) == pieces.steps == 120
    assert_same(pieces._state(), whole._state())
    assert_same((random.getstate(), np.random.get_state()), globals_before)  # noqa: NPY002
    assert not np.array_equal(kind(Slider(), seed=4).learn(20).env.actions, whole.env.actions[:20])


def test_saving_at_an_episodes_end_does_not_change_the_run(kind, tmp_path):
    def make():
        return Slider(spaces.Discrete(3, start=-1), int)

    kind(make(), seed=1).learn(60).save(tmp_path / "agent")
    resumed = contend.load(tmp_path / "agent", env=make()).learn(90)
    assert_same(resumed._state(), kind(make(), seed=1).learn(150)._state())
    assert set(resumed.env.actions) == {-1, 0, 1}


def test_saved_in_mid_episode_it_starts_a_new_one(kind, tmp_path):
    kind(Slider(), seed=1).learn(65).save(tmp_path / "agent")
    resumed = contend.load(tmp_path / "agent", env=Slider()).learn(3)
    assert (resumed.steps, resumed.env.time) == (68, 3)


def test_a_callback_can_stop_learning(kind):
    assert kind(Slider()).learn(100, callback=lambda agent: np.less(agent.steps, 12)).steps == 12
    assert kind(Slider()).learn(10, callback=lambda agent: None).steps == 10


def test_predict_follows_stable_baselines_signature(kind):
    agent = kind(Slider(), seed=0)
    for _ in ("untrained", "trained"):
        for deterministic in (False, True):
            actions, state = agent.predict(np.zeros((3, 1)), None, np.ones(3, bool), deterministic)
            assert actions.shape == (3, 1) and actions.dtype == np.float32 and state is None
            assert agent.predict([1e6], deterministic=deterministic)[0] in agent.action_space
        agent.learn(60)
    batch = np.linspace(-1, 1, 5)[:, None]
    singles = [agent.predict(row, deterministic=True)[0] for row in batch]
    assert_same(agent.predict(batch, deterministic=True)[0], singles)


def test_own_loop_with_overridden_actions(kind):
    env = Slider()
    agent = kind(observation_space=env.observation_space, action_space=env.action_space, seed=0, gamma=0.9)
    for episode in range(10 if kind is DynaQ else 75):
        (observation, _), over = env.reset(seed=episode), False
        while not over:
            action, _ = agent.predict(observation)
            action = -action if env.time % 4 == 0 else action
            reached, reward, _, over, _ = env.step(action)
            agent.observe(observation, action, reward, reached, truncated=over)
            observation = reached
    assert contend.evaluate(agent, Slider()).mean() > -1.6
    with pytest.raises(ValueError, match="needs an environment"):
        agent.learn(1)


def test_starts_from_recorded_transitions(kind):
    rng = np.random.default_rng(0)
    x, actions = rng.uniform(-1.2, 1.2, (2, 1500))
    reached = x + 0.1 * actions
    log = contend.Transitions(x, actions, -(reached**2), reached, np.zeros(len(x)))
    agent = kind(Slider(), seed=0, gamma=0.9).observe_log(log)
    assert agent.steps == len(log) and not agent.env.actions
    assert contend.evaluate(agent, Slider()).mean() > -1.6


def test_actions_change_no_faster_than_allowed(kind):
    agent, test = kind(Slider(), seed=0, max_action_change=0.25).learn(200), Slider(length=60)
    observation, _ = test.reset(seed=0)
    for _ in range(60):
        observation, *_ = test.step(agent.predict(observation, deterministic=True)[0])
    exploring, acting = (np.abs(np.diff(env.actions, axis=0)).max() for env in (agent.env, test))
    assert exploring == pytest.approx(0.25) and 0 < acting <= 0.25 + 1e-6


def test_explores_around_a_controller_which_a_loaded_agent_asks_for(kind, tmp_path):
    env = Slider()
    agent = kind(env, seed=0, controller=lambda x: -0.5 * x, controller_margin=0.1)
    states = []
    env.push = lambda action: states.append(env.position) or action[0]
    agent.learn(120)
    assert 0.1 < np.abs(np.ravel(env.actions) + 0.5 * np.array(states)).max() <= 0.2 + 1e-6
    agent.save(tmp_path / "agent")
    loaded = contend.load(tmp_path / "agent", env=Slider())
    with pytest.raises(ValueError, match=r"set agent\.controller"):
        loaded.learn(1)
    loaded.controller = None
    assert loaded.learn(1).steps == 121


def test_confidence_follows_real_visits(kind):
    agent = kind(Slider(), seed=0)
    assert agent.confidence([0.0]) == 0
    near, far = agent.learn(100).confidence([[0.0], [30.0]])
    assert near > 0.5 and far < 1e-6


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (([np.nan], [0], 0, [0]), "the observation must be finite"),
        (([0], [np.inf], 0, [0]), "action must be finite.*holds inf"),
        (([0], [0], np.nan, [0]), "the reward must be finite"),
        (([0], [0], [1, 2], [0]), "the reward must be one number"),
        (([0], [0], 0, [np.inf]), "the next observation must be finite"),
        (([0], [0, 0], 0, [0]), r"action must have shape \(1,\)"),
        ((([0], {}), [0], 0, [0]), r"observation must be an array of numbers, got \(\[0\], {}\)"),
        (([0], ([0], None), 0, [0]), r"action must be an array of numbers, got \(\[0\], None\)"),
        (([0], [0], 0, [0], {}), "terminated must be true or false"),
        (([0], [0], 0, [0], False, np.array([1, 0])), "truncated must be true or false"),
        (([0, 0], [0], 0, [0]), r"observation must have shape \(1,\)"),
    ],
)
def test_a_bad_step_is_named_and_changes_nothing(kind, step, message):
    agent = kind(Slider(), seed=0).learn(10)
    before = agent._state()
    with pytest.raises(ValueError, match=message):
        agent.observe(*step)
    assert_same(agent._state(), before)


def test_what_is_not_supported_is_refused(kind):
    box = spaces.Box(-1, 1, (2,))
    with pytest.raises(ValueError, match="vector environments"):
        kind(gym.make_vec("Pendulum-v1", 2))
    with pytest.raises(ValueError, match=r"supported are.*images are not"):
        kind(observation_space=spaces.Box(0, 255, (84, 84, 3), np.uint8), action_space=box)
    with pytest.raises(ValueError, match="unbounded; supported are"):
        kind(observation_space=box, action_space=spaces.Box(-np.inf, np.inf))
    with pytest.raises(ValueError, match="cannot take actions in 2; supported are"):
        kind(observation_space=box, action_space=2)
    with pytest.raises(ValueError, match="one action or more"):
        kind(Slider()).q_values([0], 0.5)
    with pytest.raises(ValueError, match="periodic"):
        kind(observation_space=box, action_space=box, periodic=[2])
    with pytest.raises(ValueError, match="gamma"):
        kind(Slider(), gamma=1)
    with pytest.raises(ValueError, match=r"2 is not in Discrete\(2\)"):
        kind(Constant()).observe([0], 2, 0, [0])
    with pytest.raises(ValueError, match="the agent acts in"):
        kind(Constant()).set_env(Slider())
