import numpy as np
import pytest
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import ExtraTreeRegressor

from contend import FittedQ, Transitions, select_concise
from contend.envs.maze import lattice
from logged import maze_log, slider_log


def line(rewards_of):
    places = np.random.default_rng(0).random(3000)
    return Transitions(places, np.arange(3000) % 2, rewards_of(places), places, np.ones(3000))


@pytest.mark.parametrize("strategy", ["spread", "ernst"])
@pytest.mark.parametrize("regressor", [None, ExtraTreeRegressor(), KNeighborsRegressor()])
def test_rows_are_distinct_and_repeatable(strategy, regressor):
    log, settings = slider_log(20), {"gamma": 0.1, "seed": 0, "strategy": strategy, "regressor": regressor}
    calls = []
    assert sorted(select_concise(log, 20, **settings)) == list(range(20))
    rows = select_concise(log, 13, **settings, progress=lambda: calls.append(1))
    assert select_concise(log, 13, **settings).tolist() == rows.tolist() and len(calls) == 13


def test_for_the_default_learner_the_first_rows_are_a_concise_set_too():
    log = slider_log()
    assert select_concise(log, 10, seed=0).tolist() == select_concise(log, 40, seed=0)[:10].tolist()


def test_equal_rows_are_each_chosen_once():
    zeros = np.zeros(50)
    assert len(set(select_concise(Transitions(zeros, zeros, zeros, zeros, zeros), 50, seed=0))) == 50


def test_ernst_adds_the_row_with_the_largest_bellman_residual():
    log = line(lambda x: np.sin(9 * x))
    rows = select_concise(log, 12, seed=0, strategy="ernst")
    q = FittedQ(regressor=KNeighborsRegressor(1)).fit(log[rows[:-1]]).q_values(log.observations, [0, 1])
    assert rows[-1] == np.abs(log.rewards - q[np.arange(3000), np.arange(3000) % 2]).argmax()


@pytest.mark.parametrize(
    "rewards_of",
    [
        lambda x: (x > 0.5) + 0.01 * x,
        lambda x: x + (abs(x - 0.5) < 0.05) * np.random.default_rng(1).normal(size=3000),
    ],
    ids=["jump", "noise"],
)
def test_only_ernst_piles_up_where_the_error_cannot_fall(rewards_of):
    log = line(rewards_of)
    trouble = abs(log.observations[:, 0] - 0.5) < 0.05  # a tenth of the rows
    settings = {"gamma": 0, "seed": 0, "regressor": KNeighborsRegressor(3)}
    assert trouble[select_concise(log, 60, **settings, strategy="ernst")].mean() > 0.2
    assert trouble[select_concise(log, 60, **settings)].mean() < 0.17
    assert trouble[select_concise(log, 60, seed=0)].mean() < 0.17


def test_the_first_rows_find_a_narrow_patch_of_reward():
    log = line(lambda x: (abs(x - 0.37) < 0.04) + 0.01 * x)
    assert log.rewards[select_concise(log, 3, seed=0)].max() > 1


def test_a_regressor_learns_more_from_the_rows_chosen_for_it():
    (env, log), learner = maze_log(2000), FittedQ(gamma=0.8, regressor=KNeighborsRegressor(1))
    own, general = (
        env.values(0.8, learner.fit(log[rows]).predict(lattice())[0]).mean()
        for regressor in (learner.regressor, None)
        for rows in [select_concise(log, 150, gamma=0.8, seed=0, regressor=regressor)]
    )
    assert own > general + 0.1


def test_a_rare_ending_in_a_crowded_log_is_kept():
    _, log = maze_log(50_000)
    log.terminations[123] = True
    assert 123 in select_concise(log, 100, gamma=0.5, seed=0)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"size": 3001}, "from 1 to the log's 3,000"),
        ({"size": 0.5}, "whole number"),
        ({"size": 2500, "strategy": "ernst"}, "over the limit"),
        ({"size": 5, "strategy": "best"}, "strategy must be"),
        ({"size": 5, "gamma": 1}, "gamma"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        select_concise(line(np.sin), **settings)
