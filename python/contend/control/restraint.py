"""Keeps exploration near a controller that the user trusts."""

from collections.abc import Callable
from typing import Any

import numpy as np

from contend.checks import require_finite
from contend.experience.actions import ActionCodec
from contend.hints import Floats

Controller = Callable[[Any], Any]  # from an observation to an action


def advice(controller: Controller, observation: Any, actions: ActionCodec) -> Floats:
    anchor = actions.to_vector(controller(observation))
    require_finite("the controller's action", anchor)
    return anchor


def near(
    anchor: Floats, wanted: Floats, margin: float, actions: ActionCodec, rng: np.random.Generator
) -> Floats:
    """`margin` is a share of the range of a continuous action, and of the steps for a discrete one."""
    if actions.is_discrete:
        return wanted if rng.random() < margin else anchor
    reach = margin * (actions.high - actions.low)
    return np.clip(wanted, anchor - reach, anchor + reach)


def missing(observation: Any) -> Any:
    """Stands in for the controller of a loaded agent."""
    raise ValueError(
        "this agent explored around a controller, which is not saved: set agent.controller to it, or to None"
    )


def missing_reward(*_: Any) -> Any:
    """Stands in for the reward function of a loaded agent."""
    raise ValueError(
        "this agent planned for a reward function, which is not saved: set agent.reward to it, or to None"
    )
