"""`Regressor` after one pass, beside river's best online regressors and batch gradient boosting.

    python bench/regression.py FOLDER    # with kin8nm.txt, power-plant.txt and pendulum_*.csv

Errors are means over five seeds: nMSE where the truth is known, else RMSE.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from river import compose, forest, neighbors, preprocessing
from sklearn.ensemble import HistGradientBoostingRegressor

import streams
from contend import Regressor

SEEDS = range(5)
RIVER = {
    "AMF": lambda seed: forest.AMFRegressor(seed=seed),
    "ARF": lambda seed: forest.ARFRegressor(seed=seed),
    "KNN": lambda _: compose.Pipeline(preprocessing.StandardScaler(), neighbors.KNNRegressor()),
}


def problems(folder: Path) -> dict:
    return {
        "Cross": streams.cross,
        "Friedman": streams.friedman,
        "kin8nm": partial(streams.table, folder / "kin8nm.txt"),
        "power-plant": partial(streams.table, folder / "power-plant.txt"),
        "Cross, quiet half": partial(streams.varying_noise, side=-1),
        "Cross, noisy half": partial(streams.varying_noise, side=1),
        "Cross, 200 rows": partial(streams.cross, rows=200),
        "Cross, 2,000 rows": partial(streams.cross, rows=2000),
        "Friedman, 200 rows": partial(streams.friedman, rows=200),
        "Friedman, 2,000 rows": partial(streams.friedman, rows=2000),
        "Cross with 8 useless inputs": partial(streams.cross, inputs=10),
        "2,000 rows after a change at 20,000": partial(streams.changed, before=20_000),
        "Unvisited for 100,000 rows": streams.unvisited,
        "Along a trajectory": streams.trajectory,
        "Sorted by an input": streams.in_order,
    }


def as_dicts(x: np.ndarray):
    return (dict(enumerate(row.tolist())) for row in x)


def river_error(model, problem: streams.Problem) -> float:
    for x, y in zip(as_dicts(problem.x), problem.y.tolist(), strict=True):
        model.learn_one(x, y)
    return problem.error(np.array([model.predict_one(x) for x in as_dicts(problem.test_x)]))


def scores(problem: streams.Problem, seed: int, peers: list[str]) -> list[float]:
    model = Regressor(random_state=seed).partial_fit(problem.x, problem.y)
    low, high = model.predict_interval(problem.test_x)
    boosting = HistGradientBoostingRegressor(random_state=seed).fit(
        problem.x[-(10**6) :], problem.y[-(10**6) :]
    )
    return [
        problem.error(model.predict(problem.test_x)),
        *(river_error(RIVER[peer](seed), problem) for peer in peers),
        problem.error(boosting.predict(problem.test_x)),
        np.mean((low <= problem.test_y) & (problem.test_y <= high)),
    ]


def one_step_error(model, rows: list, targets: list[float]) -> float:
    """The RMSE of predicting each row before learning it, from the hundredth on."""
    errors = []
    for x, y in zip(rows, targets, strict=True):
        errors.append((model.predict_one(x) or 0.0) - y)
        model.learn_one(x, y)
    return float(np.sqrt(np.mean(np.square(errors[100:]))))


def show(name: str, values) -> None:
    print(f"| {name} |", *(f"{value:.3g} |" for value in np.mean(values, axis=0)), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peers", nargs="*", choices=RIVER, default=["AMF", "KNN"])
    parser.add_argument("--only", default="", help="the cases whose names hold this text")
    arguments = parser.parse_args()
    peers = arguments.peers

    print("| Case | contend |", *(f"{peer} |" for peer in peers), "Boosting | 90% intervals hold |")
    for name, make in problems(arguments.folder).items():
        if arguments.only in name:
            show(name, [scores(make(seed), seed, peers) for seed in SEEDS])
    for file in sorted(arguments.folder.glob("pendulum_*.csv")):
        if arguments.only in file.stem:
            x, y = streams.one_step(file)
            errors = [
                [one_step_error(Regressor(random_state=seed), x.tolist(), y.tolist())]
                + [one_step_error(RIVER[peer](seed), list(as_dicts(x)), y.tolist()) for peer in peers]
                for seed in SEEDS
            ]
            show(f"{file.stem}, one step (no change: {np.sqrt(np.mean(y[100:] ** 2)):.3g})", errors)
    if arguments.only in (
        name := "2,000 rows after a change at 10,000,000"
    ):  # AMF would need tens of gigabytes
        show(
            f"{name} (error, coverage)",
            [scores(streams.changed(seed, 10**7), seed, [])[::2] for seed in SEEDS],
        )


if __name__ == "__main__":
    main()
