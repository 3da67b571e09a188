"""Speed beside the peers, as ratios within one run on one core.

python bench/speed.py                   # every section
python bench/speed.py peers index       # some

`vectors` needs a build with the scalar kernels: pip install . -C cmake.define.CONTEND_SCALAR=ON
`python_share` needs Linux's perf.
"""

import operator
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from unittest import mock

import gymnasium as gym
import numpy as np
from river.forest import AMFRegressor
from sklearn.ensemble import HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

import streams
from calls import waves
from contend import DynaQ, Regressor, _core
from contend.approximators import CompetitiveApproximator, Settings
from test_core_speed import active, grow, stream
from timing import medians, row

PROBLEMS = {"cross": streams.cross(0), "Friedman": streams.friedman(0)}
PER_ROW = 1e6 / streams.ROWS  # µs


def learn_each(model, rows, targets):
    for x, y in zip(rows, targets, strict=True):
        model.learn_one(x, y)
    return model


def predict_each(model, rows):
    for x in rows:
        model.predict_one(x)


def fitted(problem: streams.Problem) -> Regressor:
    return Regressor(random_state=0).partial_fit(problem.x, problem.y)


def beside_peers(name: str, problem: streams.Problem) -> None:
    arrays, targets = list(problem.x), problem.y.tolist()
    dicts = [dict(enumerate(x)) for x in problem.x.tolist()]
    model, amf = fitted(problem), learn_each(AMFRegressor(seed=0), dicts, targets)
    boosting = HistGradientBoostingRegressor(random_state=0).fit(problem.x, problem.y)
    times = medians(
        {
            "AMF learn_one": lambda: learn_each(AMFRegressor(seed=0), dicts, targets),
            "learn_one": lambda: learn_each(Regressor(random_state=0), arrays, targets),
            "partial_fit": lambda: fitted(problem),
            "AMF predict_one": lambda: predict_each(amf, dicts),
            "predict_one": lambda: predict_each(model, arrays),
            "boosting predict": lambda: boosting.predict(problem.x),
            "predict": lambda: model.predict(problem.x, return_std=True),
        }
    )
    rivals = "AMF learn_one", "AMF learn_one", "AMF predict_one", "boosting predict"
    for ours, peer in zip(("learn_one", "partial_fit", "predict_one", "predict"), rivals, strict=True):
        row(name, ours, PER_ROW * times[ours], peer, PER_ROW * times[peer], times[peer] / times[ours])

    one, two = on_threads(partial(model.predict, np.tile(problem.x, (10, 1)), return_std=True))
    row(name, "predict, two threads", PER_ROW * two / 20, "one thread", PER_ROW * one / 20, one / two)


def on_threads(job) -> list[float]:
    """The wall time of doing it twice, on one thread and on two."""
    with ThreadPoolExecutor(2) as pool:
        calls = {"one": lambda: (job(), job()), "two": lambda: list(pool.map(operator.call, [job, job]))}
        return list(medians(calls, rounds=21, clock=time.perf_counter).values())


def peers() -> None:
    row("Stream", "Call", "µs a row", "Peer", "µs a row", "Ratio")
    for name, problem in PROBLEMS.items():
        beside_peers(name, problem)
    square = np.ones((1536, 1536), np.float32)
    one, two = on_threads(lambda: square @ square)
    print(f"For scale, a matrix product gains {one / two:.2f} times from the second thread")


def untuned() -> None:
    """The first 10,000 rows of a smooth function of all its normal inputs."""
    row("Inputs", "learn_one, µs", "AMF's", "Ratio", "gradient over predict")
    for inputs in (2, 5, 10, 20):
        x, y = waves(10_000, inputs)
        arrays, dicts, targets = list(x), [dict(enumerate(values)) for values in x.tolist()], y.tolist()
        model = Regressor(random_state=0).partial_fit(x, y)
        calls = {
            "ours": lambda rows=arrays, y=targets: learn_each(Regressor(random_state=0), rows, y),
            "AMF": lambda rows=dicts, y=targets: learn_each(AMFRegressor(seed=0), rows, y),
            "gradient": partial(model.gradient, x[:1000]),
            "predict": partial(model.predict, x[:1000]),
        }
        ours, amf, gradient, predict = medians(calls, rounds=5).values()
        row(inputs, 100 * ours, 100 * amf, amf / ours, gradient / predict)


def vectors() -> None:
    """A pool takes its kernels when it is made."""

    def fitted_with(kernels: str, problem: streams.Problem) -> Regressor:
        with mock.patch.dict(os.environ, CONTEND_ISA=kernels):
            return fitted(problem)

    names = _core.instruction_sets()
    row("Stream", "Call", *(f"{name}, µs a row" for name in names), "Widest over first")
    for title, problem in PROBLEMS.items():
        for call, calls in {
            "partial_fit": {name: partial(fitted_with, name, problem) for name in names},
            "predict": {name: partial(fitted_with(name, problem).predict, problem.x) for name in names},
        }.items():
            times = list(medians(calls).values())
            row(title, call, *(PER_ROW * seconds for seconds in times), times[0] / times[-1])


def peak() -> None:
    """A float32 matrix product stands for the processor's peak. Operations are counted from the source."""
    square = np.ones((1024, 1024), np.float32)
    best = 2 * len(square) ** 3 / medians({"product": lambda: square @ square})["product"]
    print(f"The matrix product: {best / 1e9:.0f} GFLOP/s")
    row("Inputs", "Conditioning, % of it", "GB/s read", "EM step, % of it", "GB/s read and written")
    for d in (2, 5, 10, 20):
        model, (x, y) = grow(d, 16, 100), stream(1000, d, seed=1)
        calls = {"predict": partial(model.predict, x), "learn": partial(model.copy().learn, x, y)}
        conditioning, both = (
            seconds / (len(x) * 16 * active(model, x)) for seconds in medians(calls).values()
        )
        step, size = both - conditioning, 4 * (d * (d + 7) / 2 + 5)  # seconds and bytes for one Gaussian
        shares = (d * d + 5 * d + 25) / conditioning / best, (3 * d * d + 16 * d + 70) / step / best
        row(d, 100 * shares[0], size / conditioning / 1e9, 100 * shares[1], 2 * size / step / 1e9)


def tiled(side: int, layers: int = 10) -> CompetitiveApproximator:
    """Shifted grids of boxes over the unit square, so that one box of each holds any point."""
    model = CompetitiveApproximator(2, 1, Settings(max_competitors=10_000))
    model.pool.restart([0, 0, 0], [1, 1, 1])
    for layer in range(layers):
        cuts = [-np.inf, *(np.arange(1, side) + layer / layers - 0.5) / side, np.inf]
        for i, j in product(range(side), repeat=2):
            model.pool.spawn([cuts[i], cuts[j]], [cuts[i + 1], cuts[j + 1]], 0)
    return model


def index() -> None:
    anywhere = np.random.default_rng(0).uniform(size=(streams.ROWS, 2))
    models = {side: tiled(side) for side in (3, 10, 31)}
    row("Queries, 11 competitors active", *(f"of {len(model):,}, µs" for model in models.values()))
    for name, boxes in {"within two boxes' width": 2, "anywhere": np.inf}.items():
        calls = {
            str(side): partial(model.predict, 0.5 + (anywhere - 0.5) * min(boxes / side, 1))
            for side, model in models.items()
        }
        times = medians(calls, rounds=31)
        row(name, *(PER_ROW * seconds for seconds in times.values()))


def shares(job, seconds: int = 5) -> list[float]:
    """The percent of perf's samples in the interpreter, in NumPy with its BLAS, and in the core."""
    with tempfile.NamedTemporaryFile() as samples:
        record = ["perf", "record", "-q", "-o", samples.name, "-p", str(os.getpid()), "sleep", str(seconds)]
        with subprocess.Popen(record) as perf:
            while perf.poll() is None:
                job()
        report = subprocess.check_output(["perf", "report", "-i", samples.name, "--sort", "dso"], text=True)
    libraries = "(?:lib)?python", "_multiarray|_umath|_generator|libscipy_openblas", "_core"
    return [sum(map(float, re.findall(rf"([\d.]+)%\s+(?:{names})", report))) for names in libraries]


def python_share() -> None:
    row("Job", "Interpreter, %", "NumPy, %", "Core, %")
    for name, problem in PROBLEMS.items():
        row(f"partial_fit, {name}", *shares(partial(fitted, problem)))
    for env_id, steps in (("Pendulum-v1", 400), ("CartPole-v1", 600), ("Acrobot-v1", 2000)):
        row(f"DynaQ.learn({steps}), {env_id}", *shares(partial(trained, env_id, steps)))


def trained(env_id: str, steps: int) -> DynaQ:
    """Nearly all of it is planning, but the environment's own Python counts too."""
    return DynaQ(gym.make(env_id), seed=0).learn(steps)


def start_up() -> None:
    commands = {
        "import gymnasium": ["-c", "import gymnasium"],
        "import contend": ["-c", "import contend"],
        "contend --help": ["-m", "contend", "--help"],
        "from contend import DynaQ": ["-c", "from contend import DynaQ"],
        "from contend import Regressor": ["-c", "from contend import Regressor"],
    }
    run = partial(subprocess.run, check=True, capture_output=True)
    calls = {name: partial(run, [sys.executable, *command]) for name, command in commands.items()}
    times = medians(calls, rounds=15, clock=time.perf_counter)
    row("Command", "ms", "Ratio")
    for name, seconds in times.items():
        row(name, 1e3 * seconds, seconds / times["import gymnasium"])


SECTIONS = {
    section.__name__: section for section in (peers, untuned, vectors, peak, index, python_share, start_up)
}

if __name__ == "__main__":
    with threadpool_limits(1):
        for name in sys.argv[1:] or SECTIONS:
            print(f"\n{name}")
            SECTIONS[name]()
