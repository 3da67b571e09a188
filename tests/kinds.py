"""One way to teach and to ask each kind of model, so that a test can cover them all."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from gymnasium.spaces import Box

import contend
from contend import archive
from logged import slider_log

KINDS = ["DynaQ", "QLearner", "FittedQ", "Regressor"]
SPEED = Box(-1, 1, (1,))
LOG = slider_log(120)
FIRST, SECOND = LOG[:60], LOG[60:]


def blank(kind, width=1, action_space=SPEED):
    if kind == "Regressor":
        return contend.Regressor(random_state=0)
    spaces = {"observation_space": Box(-np.inf, np.inf, (width,)), "action_space": action_space}
    return getattr(contend, kind)(**spaces, gamma=0.5, seed=0)


def teach(model, log):
    if isinstance(model, contend.Regressor):
        return model.partial_fit(log.observations, log.rewards)
    return model.fit(log) if isinstance(model, contend.FittedQ) else model.observe_log(log)


def answers(model, states):
    """Everything that it says of a batch of states, as a list of arrays."""
    if isinstance(model, contend.Regressor):
        return [*model.predict(states, return_std=True), model.gradient(states), model.confidence(states)]
    actions = model.predict(states, deterministic=True)[0]
    return [actions, model.q_values(states, actions[:1]), model.confidence(states)]


def assert_finite(arrays):
    assert all(np.isfinite(array).all() for array in arrays), arrays


def content(model):
    """What its file holds."""
    with TemporaryDirectory() as folder:
        model.save(Path(folder, "model"))
        return archive.read(Path(folder, "model"))
