"""Learning from logs, beside the Extra-Trees iteration of Ernst, Geurts and Wehenkel (2005).

    python bench/logs.py hill scale trees estimates
    python bench/logs.py files --data FOLDER

Times are CPU seconds. Figures are means over the logs.
"""

import argparse
import tempfile
import tracemalloc
from pathlib import Path

import gymnasium as gym
import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

import contend
from contend import FittedQ, select_concise
from contend.envs.car_on_hill import START
from logged_tasks import HILL_GAMMA, Results, gym_log, hill_log, hill_score, random_rows, timed

TREES, ITERATIONS = 50, 20


class Peer:
    """The iteration in plain scikit-learn, with one forest for each of two actions."""

    def __init__(self, log, seed):
        targets, own = log.rewards, [log.actions[:, 0] == action for action in (0, 1)]
        for iteration in range(ITERATIONS):
            if iteration:
                targets = log.rewards + HILL_GAMMA * ~log.terminations * self.q(log.next_observations).max(0)
            self.forests = [
                ExtraTreesRegressor(TREES, random_state=seed).fit(log.observations[rows], targets[rows])
                for rows in own
            ]

    def q(self, states):
        return np.array([forest.predict(states) for forest in self.forests])

    def predict(self, states, deterministic):
        return self.q(states).argmax(axis=0), None


def default(log, seed, size=None):
    rows = select_concise(log, size, gamma=HILL_GAMMA, seed=seed) if size else slice(None)
    return FittedQ(gamma=HILL_GAMMA, seed=seed).fit(log[rows])


def concise_trees(log, seed):
    trees = ExtraTreesRegressor(TREES)
    return Peer(log[select_concise(log, 1000, gamma=HILL_GAMMA, seed=seed, regressor=trees)], seed)


def hill(seed, record, options):
    log = hill_log(1000, seed)
    for name, learner, *arguments in [
        ("Extra-Trees, whole log", Peer, log, seed),
        ("Extra-Trees, concise 1,000", concise_trees, log, seed),
        ("Extra-Trees, random 1,000", Peer, log[random_rows(log, 1000, seed)], seed),
        ("default, whole log", default, log, seed),
        ("default, concise 500", default, log, seed, 500),
        ("default, random 500", default, log[random_rows(log, 500, seed)], seed),
        ("default, random 5,000", default, log[random_rows(log, 5000, seed)], seed),
    ]:
        policy, seconds = timed(learner, *arguments)
        record(name, J=hill_score(policy), seconds=seconds)


def scale(seed, record, options):
    whole = hill_log(17_500, seed)
    for rows in (100_000, 300_000, 1_000_000):
        log = whole[:rows]
        assert len(log) == rows
        for name, size in (("whole log", None), ("concise 1,000", 1000)):
            policy, seconds = timed(default, log, seed, size)
            record(f"{rows:,} rows: default, {name}", J=hill_score(policy), seconds=seconds)
        _, seconds = timed(select_concise, log, 1000, gamma=HILL_GAMMA, seed=seed)
        tracemalloc.start()  # it slows the code, so the time comes from a run of its own
        select_concise(log, 1000, gamma=HILL_GAMMA, seed=seed)
        record(f"{rows:,} rows: selecting", seconds=seconds, peak_MB=tracemalloc.get_traced_memory()[1] / 1e6)
        tracemalloc.stop()


def trees(seed, record, options):
    """From what size selecting saves Extra-Trees time."""
    log = hill_log(1000, seed)
    for rows in (6000, 12_000):
        whole, concise = (timed(learner, log[:rows], seed)[1] for learner in (Peer, concise_trees))
        record(f"{rows:,} rows", whole_seconds=whole, concise_seconds=concise)


def estimates(seed, record, options):
    """Off-policy estimates beside true returns, and the return on Pendulum-v1."""
    log = hill_log(1000, seed)
    for name, rows in (("whole log", slice(None)), ("random 500", random_rows(log, 500, seed))):
        policy = default(log[rows], seed)
        record(f"hill, {name}", **policy.estimate(log)._asdict(), true=hill_score(policy, [START]))

    log, env = gym_log("Pendulum-v1", 5000, seed), gym.make("Pendulum-v1")
    policy, seconds = timed(FittedQ(seed=seed).fit, log)
    true = []
    for start in log.observations[log.episode_starts()]:
        env.reset()
        env.unwrapped.state = np.array([np.arctan2(start[1], start[0]), start[2]])
        observation, rewards = start, []
        for _ in range(200):
            observation, reward, *_ = env.step(policy.predict(observation)[0])
            rewards.append(reward)
        true.append(rewards @ policy.gamma ** np.arange(200))
    record("Pendulum-v1", **policy.estimate(log)._asdict(), true=np.mean(true))
    record("Pendulum-v1, undiscounted", mean_return=contend.evaluate(policy, env).mean(), seconds=seconds)


def files(seed, record, options):
    log = hill_log(17_500, seed)[:1_000_000]
    with tempfile.TemporaryDirectory() as folder:
        for name in ("log.csv", "log.parquet", "log.npz"):
            contend.write_transitions(log, Path(folder, name))
            record(
                f"reading {len(log):,} rows, {name}",
                seconds=timed(contend.read_transitions, Path(folder, name))[1],
            )
    if options.data:
        roles = {"state": ["position", "velocity"], "action": "torque", "reward": "-cos(next_position)"}
        log = contend.read_transitions(options.data / "pendulum_*.csv", **roles, periodic="position", dt=0.02)
        policy, seconds = timed(FittedQ(seed=seed).fit, log)
        record("physical pendulum", rows=len(log), **policy.estimate(log)._asdict(), seconds=seconds)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (hill, scale, trees, estimates, files)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--logs", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--data", type=Path, help="holds the physical pendulum's pendulum_*.csv")
    options = parser.parse_args()
    for part in options.parts:
        results = Results()
        for seed in range(options.first_seed, options.first_seed + options.logs):
            parts[part](seed, results.record, options)
        results.print(part)
