from functools import partial

import gymnasium as gym
import joblib
import numpy as np
import pytest
from distributed import Client

import contend
from contend import paper
from contend.curves import Point, Run, Summary, read_runs, summarise, write_runs
from contend.experiments import run_experiment

AGENTS = {
    "CFA": paper.CART_POLE.presets["CFA"],
    "ours": partial(contend.QLearner, gamma=0.9),
    "model": contend.DynaQ,
}


def outcome(**options):
    """Everything but the CPU time."""
    options |= {"seeds": [3, 8], "every": 25, "test": partial(contend.evaluate, episodes=1)}
    runs = run_experiment(AGENTS, paper.CART_POLE.env_id, 60, keep=lambda agent: agent.steps, **options)
    return [run._replace(curve=[point._replace(seconds=0) for point in run.curve]) for run in runs]


@pytest.fixture(scope="module")
def serial():
    return outcome()


def test_a_run_is_what_a_user_gets_by_hand(serial):
    assert [run[:2] for run in serial] == [(name, seed) for name in AGENTS for seed in (3, 8)]
    assert [point.steps for point in serial[3].curve] == [0, 25, 50, 60] and serial[3].kept == 60
    agent = AGENTS["ours"](gym.make(paper.CART_POLE.env_id), seed=8).learn(60)
    assert serial[3].curve[-1].mean_return == contend.evaluate(agent, gym.make(paper.CART_POLE.env_id), 1)
    assert serial[2].curve != serial[3].curve


def test_processes_give_the_same_curves(serial):
    assert outcome(n_jobs=2) == serial


def test_a_dask_cluster_gives_the_same_curves(serial):
    cluster = Client(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None)
    with cluster, joblib.parallel_config(backend="dask"):
        assert outcome() == serial
        assert cluster.run(lambda dask_worker: dask_worker.state.executed_count).popitem()[1] > 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"agents": contend.DynaQ}, "must map names"),
        ({"env": gym.make("Pendulum-v1")}, "environments of its own"),
        ({"steps": 0.5}, "steps must be"),
        ({"every": 0}, "every must be"),
        ({"seeds": 0}, "one seed"),
    ],
)
def test_a_bad_argument_is_named(change, message):
    with pytest.raises((TypeError, ValueError), match=message):
        run_experiment(**{"agents": AGENTS, "env": "Pendulum-v1", "steps": 10} | change)


def test_a_curve_converges_where_it_stays_within_a_twentieth_of_its_range():
    summary = Summary(10 * np.arange(10), np.array([[0, 50, 100, 90, 96, 104, 100, 100, 99, 101]]))
    assert (summary.final_level, summary.converged_at) == (100, 40)
    assert summary.holds_from(summary.mean >= 99) == 50
    assert Summary(np.arange(10), np.array([[0, 1] * 5])).converged_at is None


def test_runs_come_back_from_a_file_and_are_averaged_at_their_common_steps(tmp_path):
    def curve(*returns):
        return [Point(5 * i, 0.1, value, 0.0) for i, value in enumerate(returns)]

    runs = [Run("a, b", 0, curve(1, 2, 3)), Run("a, b", 0, curve(3, 6)), Run("c", None, curve(7))]
    write_runs(tmp_path / "curve.csv", runs)
    assert read_runs(tmp_path / "curve.csv") == runs
    assert {name: summary.mean.tolist() for name, summary in summarise(runs).items()} == {
        "a, b": [2, 4],
        "c": [7],
    }


def test_a_curve_with_other_columns_is_refused_with_their_names(tmp_path):
    (tmp_path / "curve.csv").write_text("Steps;seconds\n1;2\n")
    with pytest.raises(ValueError, match=r"no column 'steps', only \['Steps;seconds'\]"):
        read_runs(tmp_path / "curve.csv")
