"""`contend train` and `contend evaluate`."""

import argparse
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gymnasium as gym

import contend
from contend.cli.options import CURVE, MODEL, make_folder, model_file, natural, positive
from contend.cli.processes import run_all
from contend.curves import Point, Run, read_runs, summarise, write_runs

Env = gym.Env[Any, Any]

AGENTS = {"dynaq": "DynaQ", "qlearner": "QLearner"}
PICTURE, EPISODE = "curve.png", "episode.png"


def train(options: argparse.Namespace) -> None:
    if options.seeds and options.resume:
        raise ValueError("--seeds starts new agents, so it cannot go with --resume")
    with _make_env(options) as env:
        if options.seeds:
            _train_many(options, env)
        else:
            with _make_env(options) as test_env:
                _train_one(options, env, test_env)


def _train_one(options: argparse.Namespace, env: Env, test_env: Env) -> None:
    from tqdm import tqdm

    agent = _resumed(options.resume, env) if options.resume else _maker(options)(env, seed=options.seed)
    folder = make_folder(options.out, options.env_id, (MODEL, CURVE, PICTURE, EPISODE))
    run = Run(type(agent).__name__, None if options.resume else options.seed, curve=[])
    with (
        _saved_at_last(agent, folder / MODEL, run, folder / CURVE),
        tqdm(total=options.steps, unit="step", desc=options.env_id, disable=None) as bar,
    ):
        for point in _curve(agent, test_env, folder / MODEL, options, lambda _: bar.update() or True):
            run.curve.append(point)
            bar.set_postfix_str(f"return {point.mean_return:.1f}")
    _draw(folder, [run], options)
    _draw_episode(agent, test_env, folder / EPISODE, options)
    summary = _summary(point.mean_return, point.std_return, f"{options.episodes} episodes")
    print(f"{summary}, after {point.seconds:.1f} s of learning")


def _train_many(options: argparse.Namespace, env: Env) -> None:
    from joblib import cpu_count  # type: ignore[import-untyped]

    name, seeds = AGENTS[options.agent], range(options.seed, options.seed + options.seeds)
    _maker(options)(env)  # a mistake shows before any folder or process is made
    models = {seed: f"model-{seed}.contend" for seed in seeds}
    folder = make_folder(options.out, options.env_id, (*models.values(), CURVE, PICTURE, EPISODE))
    print(f"Training {name} on {options.env_id} with seeds {seeds[0]} to {seeds[-1]}: {folder}", flush=True)
    make_env = partial(gym.make, env.spec or options.env_id)  # another process may not have registered it

    def train_seed(seed: int, curve: Path) -> None:
        with make_env() as own_env, make_env() as test_env:
            agent, run, model = (
                _maker(options)(own_env, seed=seed),
                Run(name, seed, []),
                folder / models[seed],
            )
            with _saved_at_last(agent, model, run, curve):
                for point in _curve(agent, test_env, model, options):
                    run.curve.append(point)

    with TemporaryDirectory() as scratch:
        curves = {seed: Path(scratch, f"{seed}.csv") for seed in seeds}
        jobs = {f"seed {seed}": partial(train_seed, seed, curve) for seed, curve in curves.items()}
        try:
            run_all(jobs, at_once=options.jobs or cpu_count())
        finally:
            runs = [run for curve in curves.values() if curve.exists() for run in read_runs(curve)]
            write_runs(folder / CURVE, runs)
    for run in runs:
        print(f"Seed {run.seed}: return {run.curve[-1].mean_return:.1f}")
    _draw(folder, runs, options)
    _draw_episode(contend.load(folder / models[seeds[0]]), env, folder / EPISODE, options)
    last = summarise(runs)[name].returns[:, -1]
    print(_summary(last.mean(), last.std(), f"{len(runs)} seeds"))


@contextmanager
def _saved_at_last(agent: Any, model: Path, run: Run, curve: Path) -> Iterator[None]:
    """Whatever stops a run, its real steps are too dear to lose."""
    try:
        yield
    finally:
        agent.save(model)
        if run.curve:
            write_runs(curve, [run])
        print(f"Saved the model after {agent.steps:,} steps: {model}")


def _curve(
    agent: Any,
    test_env: Env,
    path: Path,
    options: argparse.Namespace,
    callback: Callable[[Any], bool] | None = None,
) -> Iterator[Point]:
    """The learning curve. The model is saved at each point, since a process may be killed unwarned."""
    from contend.experiments import learning_curve

    def test() -> Any:
        agent.save(path)
        return _tester(options)(agent, test_env)

    return learning_curve(agent, options.steps, options.eval_every, test, callback)


def _maker(options: argparse.Namespace) -> partial[Any]:
    return partial(getattr(contend, AGENTS[options.agent]), gamma=options.gamma, periodic=options.periodic)


def _resumed(path: Path, env: Env) -> Any:
    agent = contend.load(path, env=env)
    if not hasattr(agent, "learn"):
        raise ValueError(f"{path} was fitted to a log, and cannot learn step by step")
    if isinstance(agent, contend.DynaQ):
        agent.auto_plan = True  # nobody here would call plan
    print(f"Resuming a {type(agent).__name__} at {agent.steps:,} steps, with its own seed, gamma and angles")
    return agent


def _tester(options: argparse.Namespace) -> partial[Any]:
    return partial(contend.evaluate, episodes=options.episodes, seed=options.eval_seed)


def _draw(folder: Path, runs: list[Run], options: argparse.Namespace) -> None:
    from contend.plots.learning import plot_runs

    plot_runs(runs, options.env_id).savefig(folder / PICTURE)
    print(f"Learning curve: {folder / CURVE}, {folder / PICTURE}")


def _draw_episode(agent: Any, env: Env, path: Path, options: argparse.Namespace) -> None:
    from contend.plots.episodes import plot_episode

    plot_episode(agent, env, options.eval_seed, options.env_id).savefig(path)
    print(f"States and actions of an episode: {path}")


def evaluate(options: argparse.Namespace) -> None:
    with _make_env(options) as env:
        agent = contend.load(options.model, env=env)
        returns = _tester(options)(agent, env)
        print(_summary(returns.mean(), returns.std(), f"{len(returns)} episodes"))
        folder = make_folder(options.out, f"{options.env_id}-evaluation", (EPISODE,))
        _draw_episode(agent, env, folder / EPISODE, options)


def _summary(mean: float, deviation: float, sample: str) -> str:
    return f"Mean return {mean:.1f} (deviation {deviation:.1f}) over {sample}"


def _make_env(options: argparse.Namespace) -> Env:
    if ":" in options.env_id:  # as under `python -m contend`, a module may lie in the current folder
        sys.path.append(str(Path.cwd()))
    try:
        return gym.make(options.env_id, max_episode_steps=options.time_limit)
    except (gym.error.Error, ImportError) as error:
        raise ValueError(f"cannot make {options.env_id}: {error}") from error


def add_commands(commands: Any) -> None:
    training = commands.add_parser("train", help="learn a controller for a Gymnasium environment")
    testing = commands.add_parser("evaluate", help="measure the return of a saved model")
    testing.add_argument("model", metavar="MODEL", type=model_file, help="a saved model, or its run's folder")
    for command, run in ((training, train), (testing, evaluate)):
        command.set_defaults(run=run)
        add = command.add_argument
        add("env_id", metavar="ENV_ID", help="such as Pendulum-v1, or my_module:MyPlant-v0")
        add("--episodes", type=positive, default=20, help="of an evaluation (default: %(default)s)")
        add("--eval-seed", type=natural, default=1000, help="its first reset seed (default: %(default)s)")
        add("--time-limit", type=positive, metavar="STEPS", help="of an episode (default: the environment's)")
        add("--out", type=Path, metavar="FOLDER", help="(default: a new one under runs/)")
    add = training.add_argument
    add("--steps", type=positive, default=2000, help="real steps to take (default: %(default)s)")
    add("--agent", choices=AGENTS, default="dynaq", type=str.lower, help="(default: %(default)s)")
    add("--seed", type=natural, default=0, help="(default: %(default)s)")
    add("--seeds", type=positive, metavar="N", help="train N agents, with seeds from --seed up")
    add("--jobs", type=positive, metavar="N", help="processes that share --seeds (default: one a core)")
    add("--gamma", type=float, help="the discount (default: the agent's choice)")
    add("--periodic", type=int, nargs="+", default=(), metavar="COLUMN", help="observed raw angles")
    add("--eval-every", type=positive, metavar="STEPS", help="(default: a tenth of --steps)")
    add("--resume", type=model_file, metavar="MODEL", help="go on from a saved model, with its own settings")
