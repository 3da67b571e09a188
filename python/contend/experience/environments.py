"""Which environments an agent can step through, and whether anybody else has."""

from collections.abc import Callable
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


def innermost(env: Any) -> Any:
    return getattr(env, "unwrapped", env)


def mileage(env: Any) -> int:
    """A number that grows with each reset and step, whoever makes it and through whichever wrappers.

    Gymnasium keeps no such count, and a rig's state lies outside Python. So the first call replaces the two
    methods of the innermost environment, on that object alone, by ones that count.
    """
    inner = innermost(env)
    for name in "reset", "step":
        if not isinstance(method := getattr(inner, name), _Counted):
            setattr(inner, name, _Counted(method))
    return int(inner.reset.calls + inner.step.calls)


class _Counted:
    """No closure, so that a pickle or a deep copy of the environment gets methods of its own."""

    def __init__(self, method: Callable[..., Any]) -> None:
        self.__wrapped__, self.calls = method, 0

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        self.calls += 1
        return self.__wrapped__(*arguments, **keywords)
