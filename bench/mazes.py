"""The table of Ernst (2005) on our reconstructions of his mazes: both strategies beside random sets.

    python bench/mazes.py continuous discontinuous-500 discontinuous-100000

A figure is the mean shortfall from the optimal return. The learners are the nearest neighbour and the
default, and "spread" selects for each. Ernst's strategy refits after each row: it selects for the quick one.
"""

import argparse

import numpy as np
from sklearn.neighbors import KNeighborsRegressor

from contend import FittedQ, select_concise
from contend.envs import maze
from logged_tasks import MAZE_GAMMA, Results, maze_log, maze_suboptimality, random_rows, timed

# Whether the reward is smooth, the rows of the log, the sizes of concise sets, and further random ones.
CASES = {
    "continuous": (True, 10_000, (50, 100, 200, 500, 1000), (2000,)),
    "discontinuous-500": (False, 500, (50, 100, 200), ()),
    "discontinuous-100000": (False, 100_000, (50, 100, 200), ()),
}


def share_at_the_rims(log):
    """Of the steps that end within 0.025 of where the discontinuous reward jumps."""
    distances = np.linalg.norm(log.next_observations[:, None] - [maze.GOAL, maze.PIT], axis=2)
    return (np.abs(distances - maze.RADIUS) < 0.025).any(axis=1).mean()


def run(case, seed, record):
    smooth, rows, sizes, larger = CASES[case]
    env, settings = maze.Maze(smooth), {"gamma": MAZE_GAMMA, "seed": seed}
    log = maze_log(env, rows, seed)
    ernst, seconds = timed(select_concise, log, sizes[-1], **settings, strategy="ernst")
    record(f"selecting {sizes[-1]}", ernst_seconds=seconds)
    for learner, regressor in (("nearest", KNeighborsRegressor(1)), ("default", None)):
        sets = {f"random {size}": random_rows(log, size, seed) for size in (*sizes, *larger)}
        sets |= {f"ernst {size}": ernst[:size] for size in sizes}
        for size in sizes:
            sets[f"spread {size}"], seconds = timed(
                select_concise, log, size, **settings, regressor=regressor
            )
        record(f"selecting {sizes[-1]}", **{f"{learner}_seconds": seconds})
        for name, chosen in {**sets, "whole log": slice(None)}.items():
            policy = FittedQ(**settings, regressor=regressor).fit(log[chosen])
            figures = {
                learner: maze_suboptimality(env, policy),
                f"{learner}_at_rims": share_at_the_rims(log[chosen]),
            }
            record(name, **figures)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="+", choices=CASES)
    parser.add_argument("--logs", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    for case in options.cases:
        results = Results()
        for seed in range(options.first_seed, options.first_seed + options.logs):
            run(case, seed, results.record)
        results.print(case)
