import gymnasium as gym
import joblib
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor

import contend
from contend import FittedQ, Transitions, archive
from contend.envs import car_on_hill
from logged import maze_log, slider_log

LEARNERS = pytest.mark.parametrize("regressor", [None, ExtraTreesRegressor(5)], ids=["default", "trees"])
PLACES = np.array([[-0.8], [-0.4], [0.4], [0.8]])


@pytest.fixture(scope="module")
def policy():
    return FittedQ(gamma=0.8, seed=0).fit(slider_log())


@LEARNERS
@pytest.mark.parametrize("choices", [None, [-1, 0, 1], [-0.5, 0.5]])
def test_it_steers_to_zero_with_the_log_s_own_actions(regressor, choices):
    policy = FittedQ(gamma=0.7, seed=0, regressor=regressor).fit(slider_log(choices=choices))
    actions, state = policy.predict(PLACES, deterministic=True)
    assert np.sign(actions).ravel().tolist() == [1, 1, -1, -1] and state is None
    assert all(policy.action_space.contains(action) for action in actions)
    assert choices is None or set(actions.ravel()) <= set(choices)
    np.testing.assert_array_equal(policy.predict(PLACES[0])[0], actions[0])


@LEARNERS
@pytest.mark.parametrize(("terminated", "value"), [(False, 10), (True, 1)])
def test_a_time_limit_bootstraps_and_a_termination_does_not(regressor, terminated, value):
    zeros = np.zeros(20)
    log = Transitions(zeros, np.arange(20) % 2, zeros + 1, zeros, zeros + terminated, zeros + 1)
    policy = FittedQ(gamma=0.9, seed=0, regressor=regressor).fit(log)
    np.testing.assert_allclose(policy.q_values([0], [0, 1]), value, rtol=0.02)


def test_the_textbook_iteration_stops_at_convergence_with_the_exact_values():
    chain = Transitions([0, 1, 2], [0, 0, 0], [0, 0, 1], [1, 2, 3], [0, 0, 1])
    iterations = []
    policy = FittedQ(gamma=0.9, regressor=KNeighborsRegressor(1)).fit(chain, lambda: iterations.append(1))
    np.testing.assert_allclose(policy.q_values([[0], [1], [2]], [0]).ravel(), [0.81, 0.9, 1])
    assert len(iterations) == 3
    assert FittedQ(regressor=KNeighborsRegressor(1), max_iterations=2).fit(chain).q_values([0], [0]) == 0


def test_it_keeps_to_actions_that_were_tried_near_the_state():
    log = slider_log(3000)
    tried = log[(log.observations[:, 0] < 0) | (log.actions[:, 0] > 0.3)]  # on the right, only the wrong way
    actions, _ = FittedQ(gamma=0.8, seed=0).fit(tried).predict(PLACES[[0, 3]])
    assert actions[0] > 0.5 and 0.3 < actions[1] < 0.6


def test_a_goal_is_told_from_the_failures_beside_it_even_without_last_states():
    rng = np.random.default_rng(0)
    states, actions = rng.uniform([-1, -3], [1, 3], (3000, 2)), rng.integers(2, size=3000)
    *reached, rewards = car_on_hill.advance(*states.T, actions)
    for ends in (np.transpose(reached), states):
        after = np.where(rewards[:, None] != 0, ends, np.transpose(reached))
        policy = FittedQ(gamma=0.95, seed=0).fit(Transitions(states, actions, rewards, after, rewards != 0))
        np.testing.assert_allclose(policy.q_values([[0.95, 2], [0.5, 2.95]], [1]), [[1], [-1]], atol=0.2)


def test_a_hundred_chosen_rows_show_a_reward_of_the_place_reached():
    env, log = maze_log(2000)
    log = log[contend.select_concise(log, 100, gamma=0.9, seed=0)]
    actions, _ = FittedQ(gamma=0.9, seed=0).fit(log).predict(contend.envs.maze.lattice())
    assert np.mean(env.values(0.9) - env.values(0.9, actions)) < 0.03  # of about 6.8


def test_an_angle_that_winds_is_one_state():
    rng = np.random.default_rng(0)
    angles, turns = rng.uniform(-20, 20, 1000), rng.uniform(-1, 1, 1000)
    log = Transitions(angles, turns, np.cos(angles + 0.3 * turns), angles + 0.3 * turns, np.zeros(1000))
    actions, _ = FittedQ(gamma=0.7, seed=0, periodic=0).fit(log).predict([[1], [1 + 20 * np.pi], [-1]])
    assert np.sign(actions).ravel().tolist() == [-1, -1, 1]


def test_a_valve_that_is_shut_or_open_keeps_its_percentages():
    log = slider_log(100, choices=[-1, 1])
    log.actions = 50 + 50 * log.actions
    assert FittedQ(gamma=0.5, seed=0).fit(log).predict([[0.5], [-0.5]])[0].tolist() == [[0], [100]]


def test_given_spaces_shape_what_goes_in_and_out():
    log = slider_log(choices=[-1, 1])
    log.actions = np.c_[log.actions > 0, np.arange(len(log)) % 7].astype(float)
    spaces = {"observation_space": Dict(x=Box(-2, 2)), "action_space": MultiDiscrete([2, 7])}
    action, _ = FittedQ(gamma=0.7, seed=0, **spaces).fit(log).predict({"x": [-0.8]})
    assert spaces["action_space"].contains(action) and action[0] == 1


def test_the_estimate_is_near_the_true_return_and_coverage_falls_off_the_log(policy):
    log = slider_log(4000, seed=1)
    places, true = log.observations[log.episode_starts()], 0
    for step in range(20):
        places = places + 0.1 * policy.predict(places)[0]
        true -= 0.8**step * np.mean(places**2)
    estimated, logged, coverage = policy.estimate(log)
    assert logged == pytest.approx(np.mean(log.rewards.reshape(-1, 20) @ 0.8 ** np.arange(20)))
    assert estimated == pytest.approx(true, rel=0.05) and coverage > 0.95
    assert policy.estimate(log[log.observations[:, 0] * log.actions[:, 0] > 0.4]).coverage < 0.3
    assert policy.confidence([0]) > 0.9 and policy.confidence([9]) < 0.01


@pytest.mark.parametrize("noise", [0, 0.1])
def test_the_estimate_holds_for_a_policy_that_balances_where_the_log_is_thin(noise):
    rng = np.random.default_rng(0)

    def run(act, tilts):
        for _ in range(20):
            pushes = act(tilts)
            reached = np.clip(1.3 * tilts + 0.5 * pushes + noise * rng.normal(size=tilts.shape), -3, 3)
            yield np.hstack([tilts, pushes, -np.abs(reached), reached])
            tilts = reached

    rows = np.hstack(list(run(lambda x: rng.uniform(-1, 1, x.shape), np.full((30, 1), 0.1)))).reshape(-1, 4)
    log = Transitions(*rows.T, np.zeros(len(rows)))
    policy = FittedQ(gamma=0.9, seed=0).fit(log)
    rewards = [step[:, 2].mean() for step in run(lambda x: policy.predict(x)[0], np.full((300, 1), 0.1))]
    true, estimate = rewards @ 0.9 ** np.arange(20), policy.estimate(log)
    assert abs(estimate.estimated - true) < 0.03 * (true - estimate.logged)


def test_a_log_with_more_actions_than_the_policy_knows_still_evaluates_it():
    log = slider_log(choices=[-1, 0, 1])
    policy = FittedQ(gamma=0.5, regressor=KNeighborsRegressor(1)).fit(log[log.actions[:, 0] >= 0])
    assert policy.estimate(log).logged == pytest.approx(
        np.mean(log.rewards.reshape(-1, 20) @ 0.5 ** np.arange(20))
    )
    with pytest.raises(ValueError, match="no transitions with an action of the policy"):
        policy.estimate(log[log.actions[:, 0] < 0])


@pytest.mark.parametrize(
    "spoil",
    [
        lambda state: state.update(features=state["features"][:0], actions=state["actions"][:0]),
        lambda state: state.update(features=np.tile(state["features"], 2)),
        lambda state: state.update(actions=state["actions"] * np.nan),
        lambda state: state.update(actions=state["actions"][1:]),
        lambda state: state["coding"].update(choices=np.zeros((5, 1))),
        lambda state: state["coding"].update(periodic=[0]),
    ],
)
def test_a_file_whose_parts_disagree_is_refused(policy, spoil, tmp_path):
    policy.save(path := tmp_path / "policy.contend")
    spoil(state := archive.read(path))
    archive.write(path, state)
    with pytest.raises(ValueError, match="does not hold a usable model"):
        contend.load(path)


def test_it_is_repeatable_and_saves_and_loads(policy, tmp_path):
    policy.save(tmp_path / "policy.contend")
    for twin in (contend.load(tmp_path / "policy.contend"), FittedQ(gamma=0.8, seed=0).fit(slider_log())):
        np.testing.assert_array_equal(twin.q_values(PLACES, [0.3]), policy.q_values(PLACES, [0.3]))
        np.testing.assert_array_equal(twin.predict(PLACES)[0], policy.predict(PLACES)[0])
    with pytest.raises(ValueError, match="the policy observes"):
        contend.load(tmp_path / "policy.contend", env=gym.make("CartPole-v1"))


def test_a_foreign_regressor_is_saved_by_joblib_alone(tmp_path):
    policy = FittedQ(gamma=0.5, seed=0, regressor=ExtraTreesRegressor(2)).fit(slider_log(200))
    with pytest.raises(ValueError, match="joblib"):
        policy.save(tmp_path / "policy")
    joblib.dump(policy, tmp_path / "policy")
    assert joblib.load(tmp_path / "policy").q_values([0.5], [1]) == policy.q_values([0.5], [1])


def test_mistakes_are_named_and_leave_the_policy_alone(policy):
    before = policy.predict(PLACES)[0]
    growing = Transitions([1, 2], [0, 0], [1, 2], [1e6, 2e6], [0, 0])
    for mistake, message in [
        (lambda: policy.fit(slider_log()[:0]), "no transitions"),
        (lambda: policy.predict([np.nan]), "finite"),
        (lambda: policy.predict([1, 2]), "shape"),
        (lambda: policy.q_values([0], []), "one action or more"),
        (lambda: FittedQ().predict([0]), "call fit"),
        (lambda: FittedQ(gamma=1), "gamma"),
        (lambda: FittedQ(action_space=Discrete(2)).fit(slider_log()), "is not in Discrete"),
        (lambda: FittedQ(regressor=LinearRegression()).fit(growing), "diverges"),
    ]:
        with pytest.raises(ValueError, match=message):
            mistake()
    with pytest.raises(TypeError, match="an instance"):
        FittedQ(regressor=LinearRegression).fit(growing)
    np.testing.assert_array_equal(policy.predict(PLACES)[0], before)
