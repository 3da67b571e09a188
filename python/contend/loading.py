"""Opens a saved model of any kind."""

import os
from typing import Any

import gymnasium as gym
import numpy as np

import contend
from contend import archive

KINDS = ("DynaQ", "Dynamics", "FittedQ", "QLearner", "Regressor")
# What content of the wrong form can raise. Gymnasium's spaces check their arguments with assertions.
MISFITS = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RuntimeError, AssertionError)


def load(path: str | os.PathLike[str], env: gym.Env[Any, Any] | None = None) -> Any:
    """The model that `save` wrote, of whichever kind. An agent needs `env` only to go on with `learn`."""
    state = archive.read(path)
    try:
        if state["kind"] not in KINDS:
            raise ValueError(f"its kind is {state['kind']!r}")
        kind = getattr(contend, state["kind"])  # imports that kind alone
        with np.errstate(over="raise", invalid="raise"):
            model = kind.from_state(state)
    except MISFITS as error:
        raise ValueError(f"{path} does not hold a usable model: {type(error).__name__}: {error}") from error
    if env is not None:
        if state["kind"] in ("Dynamics", "Regressor"):
            raise ValueError(f"{path} holds a {state['kind']}, which cannot act in an environment")
        model.set_env(env)
    return model
