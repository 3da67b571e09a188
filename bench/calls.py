"""The cost of every public call and command, on functions and sizes that nothing was tuned on.

python bench/calls.py                 # every section; a few minutes
python bench/calls.py regressor logs  # some
"""

import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from copy import deepcopy
from functools import partial

import gymnasium as gym
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import contend
import contend.river
from contend import DynaQ, FittedQ, QLearner, Regressor
from logged_tasks import HILL_GAMMA, hill_log, timed
from timing import medians, row

INPUTS = 2, 5, 10, 20


def waves(rows: int, inputs: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Every input matters."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, inputs))
    return x, np.tanh(x + 0.5 * x * np.roll(x, 1, axis=1)).sum(axis=1) + rng.normal(0, 0.1, rows)


def table(columns: dict[str, dict[str, float]]) -> None:
    row("Call", *columns)
    for call in next(iter(columns.values())):
        row(call, *(column.get(call, "") for column in columns.values()))


def costs(calls: dict, unit: float = 1e-6) -> dict[str, float]:
    """From names to a call and the number of rows that share its time."""
    times = medians({name: call for name, (call, _) in calls.items()}, rounds=5, slow=0.5)
    return {name: times[name] / rows / unit for name, (_, rows) in calls.items()}


def regressor_costs(inputs: int) -> dict[str, float]:
    X, y = waves(1_000_000, inputs)
    first, some, single = (X[:20_000], y[:20_000]), X[:1000], X.astype(np.float32)
    frame = pd.DataFrame(some).add_prefix("x")
    named, adapter, features = (
        Regressor().fit(frame, y[:1000]),
        contend.river.Regressor(),
        dict(frame.iloc[0]),
    )
    model = Regressor(random_state=0).partial_fit(*first)
    learner, x = deepcopy(model), zip(X, y.tolist(), strict=True)
    for values, target in zip(frame.to_dict("records"), y.tolist(), strict=False):
        adapter.learn_one(values, target)
    calls = {
        "fit, 100 rows": (lambda: Regressor().fit(X[:100], y[:100]), 100),
        "fit, 20,000 rows": (lambda: Regressor().fit(*first), 20_000),
        "partial_fit, first 20,000 rows": (lambda: Regressor().partial_fit(*first), 20_000),
        "partial_fit, 1 row": (lambda: learner.partial_fit(*(np.array([part]) for part in next(x))), 1),
        "learn_one": (lambda: learner.learn_one(*next(x)), 1),
        "predict_one": (partial(model.predict_one, X[0]), 1),
        "predict_one, float32": (partial(model.predict_one, single[0]), 1),
        "predict_one, dict": (partial(named.predict_one, features), 1),
        "predict_one, river adapter": (partial(adapter.predict_one, features), 1),
        "predict, 1 row": (partial(model.predict, X[:1]), 1),
        "predict, 1,000 rows": (partial(model.predict, some), 1000),
        "predict, DataFrame of 1,000": (partial(named.predict, frame), 1000),
        "predict_interval, 1 row": (partial(model.predict_interval, X[:1]), 1),
        "predict_interval, 1,000 rows": (partial(model.predict_interval, some), 1000),
        "confidence, 1,000 rows": (partial(model.confidence, some), 1000),
        "gradient, 1,000 rows": (partial(model.gradient, some), 1000),
        "save": (partial(model.save, "model"), 1),
        "load": (partial(contend.load, "model"), 1),
        "partial_fit, a million rows": (lambda: Regressor().partial_fit(X, y), len(X)),
        "predict, a million rows": (partial(model.predict, X), len(X)),
        "predict, a million float32": (partial(model.predict, single), len(X)),
    }
    return costs(calls)


def regressor() -> None:
    print("µs a row")
    table({f"{inputs} inputs": regressor_costs(inputs) for inputs in INPUTS})


def agent_costs(agent, env_id: str) -> dict[str, float]:
    env = gym.make(env_id)
    states = np.array([env.reset(seed=seed)[0] for seed in range(1000)])
    actions = agent.predict(states[:2], deterministic=True)[0]
    calls = {
        "predict": (partial(agent.predict, states[0], deterministic=True), 1),
        "predict, 1,000": (partial(agent.predict, states, deterministic=True), 1000),
        "q_values, 2 actions": (partial(agent.q_values, states[0], actions), 1),
        "confidence": (partial(agent.confidence, states[0]), 1),
        "confidence, 1,000": (partial(agent.confidence, states), 1000),
        "save": (partial(agent.save, "model"), 1),
        "load": (partial(contend.load, "model"), 1),
    }
    return costs(calls)


def agents() -> None:
    print("µs an observation, after 2,000 steps")
    columns = {}
    for env_id in ("Pendulum-v1", "Acrobot-v1"):
        for kind in (DynaQ, QLearner):
            agent, seconds = timed(kind(gym.make(env_id), seed=0).learn, 2000)
            learning = {"learn, a step": seconds / 2000 * 1e6}
            columns[f"{kind.__name__}, {env_id}"] = learning | agent_costs(agent, env_id)
    policy = FittedQ(gamma=HILL_GAMMA, seed=0).fit(hill_log(100, seed=0))
    table(columns | {"FittedQ, car on the hill": agent_costs(policy, "contend/CarOnHill-v0")})


def log_costs(log: contend.Transitions) -> dict[str, float]:
    policy = FittedQ(gamma=HILL_GAMMA, seed=0)
    calls = {}
    for kind in ("csv", "parquet", "npz"):
        calls[f"write {kind}"] = partial(contend.write_transitions, log, f"log.{kind}", overwrite=True)
        calls[f"read {kind}"] = partial(contend.read_transitions, f"log.{kind}")
    calls |= {
        "summary": log.summary,
        "split": log.split,
        "FittedQ.fit": partial(policy.fit, log),
        "estimate": partial(policy.estimate, log),
        "select_concise, 100": partial(contend.select_concise, log, 100, gamma=HILL_GAMMA, seed=0),
    }
    return costs({name: (call, 1) for name, call in calls.items()}, unit=1e-3)


def logs() -> None:
    print("ms")
    whole = hill_log(20_000, seed=0)
    table({f"{rows:,} rows": log_costs(whole[:rows]) for rows in (1000, 50_000, 1_000_000)})


def commands() -> None:
    print("s of wall time")
    contend.write_transitions(hill_log(1000, seed=0), "hill.csv")
    for command in (
        "train Pendulum-v1 --out run",
        "evaluate run Pendulum-v1",
        "plot run/curve.csv",
        "fit hill.csv --gamma 0.95",
        "select hill.csv --size 500 --gamma 0.95",
    ):
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "contend", *command.split()], check=True, capture_output=True)
        row(f"`contend {command}`", time.perf_counter() - start)


SECTIONS = {section.__name__: section for section in (regressor, agents, logs, commands)}

if __name__ == "__main__":
    with threadpool_limits(1), tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name in sys.argv[1:] or SECTIONS:
            print(f"\n{name}: ", end="")
            SECTIONS[name]()
