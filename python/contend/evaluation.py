"""The one evaluation loop, for our agents and for anything else with Stable-Baselines3's `predict`."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any, Protocol

import gymnasium as gym
import numpy as np

from contend.agents.tracking import driving
from contend.checks import require_whole
from contend.experience.environments import innermost, require_single
from contend.hints import Floats

MAX_EPISODE_STEPS = 100_000


class Policy(Protocol):
    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = False
    ) -> tuple[Any, Any]: ...


def evaluate(
    policy: Policy,
    env: gym.Env[Any, Any],
    episodes: int = 20,
    seed: int = 1000,
    options: Sequence[dict[str, Any]] = (),
) -> Floats:
    """The returns of deterministic episodes from reset seeds `seed`, `seed + 1`, ... Nothing is learned.

    The episodes take turns through `options`, which go to `reset`: chosen starts, for example.
    """
    require_single(env)
    require_whole("episodes", episodes, least=1)
    require_whole("seed", seed)
    if isinstance(options, dict):
        raise TypeError(f"options must be a list of what `reset` takes, such as [{options}]")
    turns = cycle(options)
    with driving(innermost(env)):
        return np.array([_run_episode(policy, env, seed + i, next(turns, None)) for i in range(episodes)])


def _run_episode(policy: Policy, env: gym.Env[Any, Any], seed: int, options: dict[str, Any] | None) -> float:
    observation, _ = env.reset(seed=seed, options=options)
    state, episode_start, total = None, np.ones(1, bool), 0.0
    going_on = np.zeros(1, bool)
    for _ in range(MAX_EPISODE_STEPS):
        action, state = policy.predict(observation, state, episode_start, deterministic=True)
        observation, reward, terminated, truncated, _ = env.step(action)
        episode_start, total = going_on, total + float(reward)
        if terminated or truncated:
            return total
    raise ValueError(f"an episode ran for {MAX_EPISODE_STEPS:,} steps; the environment needs a time limit")
