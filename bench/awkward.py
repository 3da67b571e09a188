"""`Regressor` on awkward data: wild values, gaps, lines, few rows, drift, time series, a second record.

python bench/awkward.py FOLDER [SECTION ...]    # with yacht.txt, energy.txt, power-plant.txt and the logs
"""

import sys
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from river import datasets, forest
from sklearn.datasets import load_diabetes
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import contend.river
import streams
from contend import Regressor
from timing import row

SEEDS = range(5)
METHODS = "fit", "partial_fit"
PEERS = {"Boosting": lambda _: HistGradientBoostingRegressor(), "Least squares": lambda _: LinearRegression()}


def learned(method: str, x, y, seed: int = 0) -> Regressor:
    return getattr(Regressor(random_state=seed), method)(x, y)


def rmse(model, x, y) -> float:
    return float(np.sqrt(np.mean((model.predict(x) - y) ** 2)))


def held(model: Regressor, x, y) -> float:
    low, high = model.predict_interval(x)
    return float(np.mean((low <= y) & (y <= high)))


def wild(_folder: Path) -> None:
    """The cross's RMSE with one wild value, over that of the clean stream; means of the seeds."""
    problems = [streams.cross(seed, 8000) for seed in SEEDS]
    clean = np.mean([rmse(learned("partial_fit", p.x, p.y), p.test_x, p.truth) for p in problems])
    places = 0, 10, 20, 100, 1000, 7900
    row("Wild value", *(f"In row {place}" for place in places))
    for field, size in product("xy", (3, 10, 1e3, 1e30)):
        errors = np.empty((len(places), len(problems)))
        for (i, place), (j, p) in product(enumerate(places), enumerate(problems)):
            x, y = p.x.copy(), p.y.copy()
            (x[:, 0] if field == "x" else y)[place] = size
            errors[i, j] = rmse(learned("partial_fit", x, y), p.test_x, p.truth)
        row(f"{field} = {size:g}", *errors.mean(axis=1) / clean)


def spoiled(folder: Path) -> None:
    row("power-plant, RMSE", *METHODS, "Boosting", "90% intervals hold")
    for case in ("clean", "1% of y coded -9999", "a tenth of the cells missing"):
        scores = []
        for seed in SEEDS:
            p, rng = streams.table(folder / "power-plant.txt", seed), np.random.default_rng([seed, 1])
            if "coded" in case:
                p.y[rng.random(len(p.y)) < 0.01] = -9999
            for x in (p.x, p.test_x) * ("missing" in case):
                x[rng.random(x.shape) < 0.1] = np.nan
            loss = "absolute_error" if "coded" in case else "squared_error"
            models = [learned(method, p.x, p.y, seed) for method in METHODS]
            models.append(HistGradientBoostingRegressor(loss=loss, random_state=seed).fit(p.x, p.y))
            scores.append(
                [*(rmse(m, p.test_x, p.test_y) for m in models), held(models[0], p.test_x, p.test_y)]
            )
        row(case, *np.mean(scores, axis=0))


def lines(_folder: Path) -> None:
    row("A linear target: RMSE over least squares'", *METHODS, "90% intervals hold")
    for inputs, rows in product((3, 10, 20), (200, 5000)):
        scores = []
        for seed in range(10 if rows < 1000 else 5):
            rng = np.random.default_rng(seed)
            x, test, slopes = (
                rng.normal(size=(rows, inputs)),
                rng.normal(size=(1000, inputs)),
                rng.normal(size=inputs),
            )
            y = rng.normal(x @ slopes, 0.3)
            models = [*(learned(method, x, y, seed) for method in METHODS), LinearRegression().fit(x, y)]
            scores.append(
                [
                    *(rmse(m, test, test @ slopes) for m in models),
                    held(models[0], test, rng.normal(test @ slopes, 0.3)),
                ]
            )
        *ours, least, hold = np.mean(scores, axis=0)
        row(f"{inputs} inputs, {rows:,} rows", *np.divide(ours, least), hold)


def gaussian_process(inputs: int):
    kernel = kernels.ConstantKernel() * kernels.RBF(np.ones(inputs)) + kernels.WhiteKernel(0.01)
    return make_pipeline(StandardScaler(), GaussianProcessRegressor(kernel, normalize_y=True))


def small(folder: Path, peers: dict = PEERS) -> None:
    row("RMSE", *METHODS, "90% intervals hold", *peers)
    tables = {name: np.loadtxt(folder / f"{name}.txt") for name in ("yacht", "energy")}
    for name, table in (tables | {"diabetes": np.column_stack(load_diabetes(return_X_y=True))}).items():
        scores = []
        for seed in range(10):
            p = streams.split(table, seed)
            models = [learned(method, p.x, p.y, seed) for method in METHODS]
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                models += [peer(p.x.shape[1]).fit(p.x, p.y) for peer in peers.values()]
            errors = [rmse(model, p.test_x, p.test_y) for model in models]
            scores.append([*errors[:2], held(models[0], p.test_x, p.test_y), *errors[2:]])
        row(name, *np.mean(scores, axis=0))


def small_beside_gaussian_process(folder: Path) -> None:
    small(folder, {"Gaussian process": gaussian_process})


def absolute_errors(model, rows: list) -> list[float]:
    errors = []
    for x, y in rows:
        errors.append(abs((model.predict_one(x) or 0.0) - y))
        model.learn_one(x, y)
    return errors


def drift(_folder: Path) -> None:
    row("FriedmanDrift: MAE 1,000 to 3,000 rows after the swap", "contend", "Fresh model", "Ratio")
    for seed, change in product(SEEDS, (3000, 30_000)):
        rows = list(datasets.synth.FriedmanDrift("gra", (change, 10**6), seed=seed).take(change + 3000))
        old, fresh = (
            np.mean(absolute_errors(contend.river.Regressor(seed=0), some)[-2000:])
            for some in (rows, rows[change:])
        )
        row(f"seed {seed}, swap at {change:,}", old, fresh, old / fresh)


def series(_folder: Path) -> None:
    row("MAE in time order", "contend", "AMF", "The last value")
    for name in ("WaterFlow", "AirlinePassengers", "ChickWeights", "TrumpApproval", "SP500Stocks"):
        rows = [
            (
                {
                    key: value.timestamp() if hasattr(value, "timestamp") else value
                    for key, value in x.items()
                },
                y,
            )
            for x, y in getattr(datasets, name)()
        ]
        errors = [
            np.mean([absolute_errors(make(seed=seed), rows) for seed in SEEDS])
            for make in (contend.river.Regressor, forest.AMFRegressor)
        ]
        row(name, *errors, np.abs(np.diff([y for _, y in rows], prepend=0)).mean())


def lagged(inputs: np.ndarray, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    both = np.column_stack([inputs, outputs])
    return np.hstack([both[1:-1], both[:-2]]), outputs[2:]


def second_experiment(folder: Path) -> None:
    tanks = pd.read_csv(folder / "cascaded_tanks.csv")
    heaters = [pd.read_csv(folder / f"tclab_{name}.txt").to_numpy() for name in ("steps", "long")]
    pairs = {
        "Pendulum": [streams.one_step(folder / f"pendulum_{name}.csv") for name in ("ddp", "energy_shaping")],
        "Tanks": [
            lagged(tanks[f"u{part}"].to_numpy(), tanks[f"y{part}"].to_numpy()) for part in ("Est", "Val")
        ],
        "Heaters": [lagged(log[:, 1:3], log[:, 3]) for log in heaters],
    }
    row("Learned on one record", "RMSE on the other", "90% intervals hold", "Confidence there", "On its own")
    for (name, pair), order, method in product(pairs.items(), (1, -1), METHODS):
        first, second = pair[::order]
        model = learned(method, *first)
        confidences = (model.confidence(x).mean() for x, _ in (second, first))
        row(
            f"{name}, {'first' if order == 1 else 'second'}, {method}",
            rmse(model, *second),
            held(model, *second),
            *confidences,
        )


SECTIONS = {
    section.__name__: section
    for section in (
        wild,
        spoiled,
        lines,
        small,
        drift,
        series,
        second_experiment,
        small_beside_gaussian_process,
    )
}

if __name__ == "__main__":
    for name in sys.argv[2:] or SECTIONS:
        print(f"\n{name}")
        SECTIONS[name](Path(sys.argv[1]))
