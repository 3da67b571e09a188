"""Trains and tests agents over many seeds and settings, on joblib."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, product
from numbers import Integral
from typing import Any

import gymnasium as gym
import numpy as np
from joblib import Parallel, delayed  # type: ignore[import-untyped]
from numpy.typing import ArrayLike

from contend.curves import Point, Run
from contend.evaluation import evaluate

Env = gym.Env[Any, Any]
MakeAgent = Callable[..., Any]  # called as make(env, seed=seed), like an agent's class


def run_experiment(
    agents: Mapping[str, MakeAgent],
    env: str | Callable[[], Env],
    steps: int,
    *,
    seeds: int | Iterable[int] = 5,
    every: int | None = None,
    test: Callable[[Any, Env], ArrayLike] = evaluate,
    keep: Callable[[Any], Any] | None = None,
    n_jobs: int | None = None,
) -> list[Run]:
    """One learning curve for each agent and seed. They do not depend on where or in what order they ran.

    agents: names, and what makes each from `(env, seed=...)`: a class, a `functools.partial`, a preset.
    env: an environment's id, or a function that makes one.
    seeds: the seeds, or how many from 0.
    every: the steps between tests; by default a tenth of `steps`.
    test: gives the returns of an agent on an environment of its own.
    keep: takes from each trained agent what becomes its run's `kept`.
    n_jobs: as in joblib. Within `joblib.parallel_config(backend="dask")` the runs go to a Dask cluster.
    """
    if not isinstance(agents, Mapping) or not all(map(callable, agents.values())):
        raise TypeError(f'agents must map names to makers, as in {{"DynaQ": contend.DynaQ}}; got {agents!r}')
    if isinstance(env, str):
        with gym.make(env) as sample:  # by its spec, since another process may not have registered it
            env = partial(gym.make, sample.spec or env)
    if not callable(env):
        raise TypeError(f"each run needs environments of its own: give an id or a function, not {env!r}")
    for name, value in ("steps", steps), ("every", steps if every is None else every):
        if not isinstance(value, Integral) or value < 1:
            raise ValueError(f"{name} must be a whole number of at least 1, got {value!r}")
    seeds = list(map(int, seeds)) if isinstance(seeds, Iterable) else range(seeds)
    if not agents or not seeds:
        raise ValueError("an experiment needs at least one agent and one seed")
    job = delayed(partial(_run, env, steps, every, test, keep))
    return Parallel(n_jobs)(job(*agent, seed) for agent, seed in product(agents.items(), seeds))


def _run(
    make_env: Callable[[], Env],
    steps: int,
    every: int | None,
    test: Callable[[Any, Env], ArrayLike],
    keep: Callable[[Any], Any] | None,
    name: str,
    make_agent: MakeAgent,
    seed: int,
) -> Run:
    with make_env() as env, make_env() as test_env:
        agent = make_agent(env, seed=seed)
        curve = list(learning_curve(agent, steps, every, lambda: test(agent, test_env)))
    return Run(name, seed, curve, keep(agent) if keep else None)


def learning_curve(
    agent: Any,
    steps: int,
    every: int | None,
    test: Callable[[], ArrayLike],
    callback: Callable[[Any], bool | None] | None = None,
) -> Iterator[Point]:
    """Trains an agent for `steps` more, testing it first, last and at every `every` steps between."""
    goal, seconds = agent.steps + steps, 0.0
    for mark in chain(range(agent.steps, goal, every or max(steps // 10, 1)), [goal]):
        start = time.thread_time()  # a Dask worker runs several threads in one process
        agent.learn(mark - agent.steps, callback=callback)
        seconds += time.thread_time() - start
        returns = np.asarray(test())
        yield Point(agent.steps, round(seconds, 3), float(returns.mean()), float(returns.std()))
