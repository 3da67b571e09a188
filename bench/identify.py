"""Plant models from logs, beside SysIdentPy and linear ARX.

    python bench/identify.py records --data FOLDER
    python bench/identify.py crane bands

FOLDER holds the records that docs/performance.md names. Times are CPU seconds.
"""

import argparse
import sys
import time
import warnings
from itertools import product
from pathlib import Path

import numpy as np

import contend
import rigs
from contend.experience.transitions import joined
from contend.model.validation import Arx, free_runs
from timing import row

PEER_ROWS = 10_000  # SysIdentPy takes minutes on more


def log_of(outputs, inputs):
    steps = len(outputs) - 1
    return contend.Transitions(outputs[:-1], inputs[:steps], None, outputs[1:], np.zeros(steps))


def cut(log):
    return log[: len(log) * 3 // 4], log[len(log) * 3 // 4 :]


def real_records(folder):
    """For each: the log to fit, the log to test on, and the steps of a free run if not the whole."""
    tanks = np.genfromtxt(folder / "cascaded_tanks.csv", delimiter=",", skip_header=1)
    yield "Cascaded tanks (V)", log_of(tanks[:, 2], tanks[:, 0]), log_of(tanks[:, 3], tanks[:, 1]), None

    u, y = 1000 * np.loadtxt(folder / "silverbox.csv", delimiter=",", skiprows=1, usecols=(0, 1)).T
    for name, ahead in (("Silverbox (mV)", 1), ("Silverbox, rows as logged", 0)):
        yield name, *(log_of(y[a:b], u[a + ahead :]) for a, b in ((40650, 105712), (105712, 127400))), None

    long, steps = (
        np.loadtxt(folder / name, delimiter=",", skiprows=1) for name in ("tclab_long.txt", "tclab_steps.txt")
    )
    yield "Heaters, long (K)", *cut(log_of(long[:, 3:5], long[:, 1:3])), None
    yield "Heaters, steps", *cut(log_of(steps[:, 3:5], steps[:, 1:3])), None
    yield (
        "Heaters, steps to long",
        log_of(steps[:, 3:5], steps[:, 1:3]),
        log_of(long[::3, 3:5], long[::3, 1:3]),
        None,
    )

    def pendulum(name, dt=None):
        roles = {"state": ["position", "velocity"], "action": "torque", "periodic": "position"}
        return contend.read_transitions(folder / f"pendulum_{name}.csv", **roles, dt=dt)

    yield "Pendulum, DDP (rad, rad/s)", *cut(pendulum("ddp")), 500
    yield "Pendulum, energy shaping", *cut(pendulum("energy_shaping")), 200
    yield "Pendulum, energy shaping to DDP", pendulum("energy_shaping", 0.01), pendulum("ddp", 0.01), 100


class Narx:
    """SysIdentPy's FROLS as its README has it, with its default of up to 15 terms. A model has one output."""

    def __init__(self, log, degree, lags):
        from sysidentpy.basis_function import Polynomial
        from sysidentpy.model_structure_selection import FROLS
        from sysidentpy.parameter_estimation import LeastSquares

        log, inputs = log[-PEER_ROWS:], log.actions.shape[1]
        xlag = lags if inputs == 1 else [list(range(1, lags + 1))] * inputs
        settings = {
            "ylag": lags,
            "xlag": xlag,
            "order_selection": True,
            "info_criteria": "aic",
            "err_tol": None,
        }
        self.models = [
            FROLS(**settings, estimator=LeastSquares(), basis_function=Polynomial(degree=degree))
            for _ in log.observations.T
        ]
        for model, output in zip(self.models, log.observations.T, strict=True):
            model.fit(X=log.actions, y=output[:, None])

    def simulate(self, observations, actions, return_std):
        run = np.zeros((len(actions) + 1, len(self.models)))
        for column, model in enumerate(self.models):
            first = len(observations) - model.max_lag
            inputs = np.vstack([actions, actions[-1]])[first:]
            run[first:, column] = model.predict(X=inputs, y=observations[first:, column, None])[:, 0]
        return run, np.zeros_like(run)


def timed(make, *arguments):
    start = time.process_time()
    return make(*arguments), time.process_time() - start


def figures(values, form=".3g"):
    return ", ".join(format(value, form) for value in values)


def records(options):
    row("Record", "contend", "Time", "In the 90% band", "Linear ARX", "SysIdentPy", "Time")
    for name, fitting, testing, horizon in real_records(options.data):
        fits = [timed(contend.Dynamics(seed=seed).fit, fitting) for seed in range(options.seeds)]
        runs = [free_runs(plant, testing, horizon) for plant, _ in fits]
        errors, coverage = (
            np.median([getattr(r, key) for r in runs], axis=0) for key in ("errors", "coverage")
        )
        linear = free_runs(Arx.fit(fitting, horizon), testing, horizon).errors
        peers = []
        with warnings.catch_warnings(action="ignore"):  # some of its runs overflow
            for degree, lags in product((2, 3), (2, 4)) if options.peer else ():
                peer, seconds = timed(Narx, fitting, degree, lags)
                peers.append((np.nan_to_num(free_runs(peer, testing, horizon).errors, nan=np.inf), seconds))
        best, took = min(peers, key=lambda peer: np.log(peer[0]).sum(), default=([], ""))
        slowest = max(seconds for _, seconds in fits)
        row(name, figures(errors), slowest, figures(coverage, ".0%"), figures(linear), figures(best), took)


def experiment(env, kind, steps, seed, share=1.0):
    """Episodes under one kind of input, over a share of the actions' range."""
    rng, space, logs = np.random.default_rng(seed), env.action_space, []
    while (left := steps - sum(map(len, logs))) > 0:
        shape, time_ = (env.horizon, *space.shape), np.arange(env.horizon)[:, None]
        signal = {
            "noise": rng.uniform(-1, 1, shape),
            "steps": np.repeat(rng.uniform(-1, 1, shape), 12, axis=0),
            "sine": np.sin(time_ * rng.uniform(0.1, 0.5, shape[1]) + rng.uniform(0, 7)),
        }[kind]
        inputs = iter((space.low + space.high + share * signal * (space.high - space.low)) / 2)
        outputs, actions, _ = rigs.rollout(
            env, lambda _, inputs=inputs: next(inputs), int(rng.integers(2**31))
        )
        logs.append(log_of(outputs, actions)[:left])
    return joined(logs)


def crane(options):
    sys.path.append(sys.path.pop(0))  # bench/control.py would hide python-control
    import control

    env = rigs.Crane()
    true = np.sort_complex(np.linalg.eigvals(env.linearised()[0]))
    row("Seed", "Largest error of a pole", "LQR on the model", "LQR on the plant's equations", "Time")
    for seed in range(options.seeds):
        plant, seconds = timed(contend.Dynamics(seed=seed).fit, experiment(env, "noise", 200, seed))
        system = control.ss(*plant.linearize(env.goal, env.trim), env.dt)
        error = max(np.abs(system.poles() - pole).min() / abs(pole) for pole in true)
        assert system.nstates == 4, plant.summary()
        gain = control.dlqr(system, system.C.T @ np.diag(env.Q) @ system.C, np.diag(env.R))[0]
        score = rigs.score(env, lambda gain=gain: lambda state: -gain @ state).mean()
        row(seed, f"{error:.3%}", f"{score:.2f}", f"{rigs.score(env).mean():.2f}", seconds)


class Noisy(rigs.Crane):
    def measure(self):
        return self.x + self.np_random.normal(0, [0.005, 0.002, 0.02, 0.01])


def bands(options):
    """The share of new readings within the band, for each kind of input, after a fit on steps."""
    plants = {
        "Heater": (rigs.Heater(), 1.0),
        "Heater, dead time": (rigs.Heater(delay=4), 1.0),
        "Heater, hidden load": (rigs.Heater(load=10), 1.0),
        "Crane": (rigs.Crane(), 0.4),
        "Crane, noisy sensors": (Noisy(), 0.4),
        "Reactor": (rigs.CSTR(), 0.1),
    }
    kinds = ("steps", "noise", "sine")
    row("Plant", *kinds, "Time")
    for name, (env, share) in plants.items():
        shares, times = [], []
        for seed in range(options.seeds):
            plant, seconds = timed(
                contend.Dynamics(seed=seed).fit, experiment(env, "steps", 1000, seed, share)
            )
            tests = [free_runs(plant, experiment(env, kind, 1000, 100 + seed, share), None) for kind in kinds]
            shares.append([runs.coverage[runs.deviations.any(axis=0)].mean() for runs in tests])
            times.append(seconds)
        row(
            name,
            *(f"{np.median(s):.0%} ({min(s):.0%} to {max(s):.0%})" for s in np.transpose(shares)),
            max(times),
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (records, crane, bands)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--data", type=Path, metavar="FOLDER")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--no-peer", dest="peer", action="store_false", help="leave out SysIdentPy")
    options = parser.parse_args()
    if "records" in options.parts and options.data is None:
        parser.error("records needs --data")
    for part in options.parts:
        parts[part](options)
