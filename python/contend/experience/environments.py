"""Which environments an agent can step through."""

from typing import Any

from gymnasium.spaces import flatdim

from contend.experience.spaces import Space


def require_single(env: Any) -> None:
    if hasattr(env, "num_envs"):
        raise ValueError(
            "vector environments are not supported: give one gymnasium.Env, as from gymnasium.make"
        )
    if not hasattr(env, "step"):
        raise TypeError(f"expected a gymnasium.Env, as from gymnasium.make, got {env!r}")


def require_spaces(env: Any, observation_space: Space, action_space: Space) -> None:
    """The bounds of an observation may differ, since nothing relies on them."""
    require_single(env)
    if env.action_space != action_space:
        raise ValueError(f"the agent acts in {action_space}, the environment in {env.action_space}")
    if flatdim(env.observation_space) != flatdim(observation_space):
        raise ValueError(f"the agent observes {observation_space}, the environment {env.observation_space}")
