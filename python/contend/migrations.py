"""Brings the state of an older file up to today's format, one version at a time.

A step takes plain data and returns plain data. It calls no model's code, which will change while the step
must not.
"""

from collections.abc import Callable

import numpy as np

from contend.hints import State


def upgrade(state: State, version: int) -> State:
    for start, steps in STEPS.items():
        if start >= version:
            state = steps[state["kind"]](state)
    return state


def _dyna_q_1(state: State) -> State:
    return _online_agent_1(state)


def _q_learner_1(state: State) -> State:
    return _online_agent_1(state)


def _fitted_q_1(state: State) -> State:
    coding = state["coding"] | {"words": []}
    return _settings_1(state) | {
        "coding": coding | {"spaces": [_space_1(space) for space in coding["spaces"]]}
    }


def _regressor_1(state: State) -> State:
    return state


def _online_agent_1(state: State) -> State:
    return _settings_1(state) | {key: _space_1(state[key]) for key in ("observation_space", "action_space")}


def _settings_1(state: State) -> State:
    """A competitive approximator, at any depth, could leave out three settings."""
    if "pool" in state:
        usual = {"seniority": 2**62, "birth_floor": 0.0, "inherit_slopes": True}
        return state | {"settings": usual | state["settings"]}
    return {key: _settings_1(part) if isinstance(part, dict) else part for key, part in state.items()}


def _space_1(space: State) -> State:
    """The bounds of a Box of whole numbers were floats, and the largest were rounded up out of their type."""
    match space:
        case {"box": bounds, "dtype": dtype} if np.dtype(dtype).kind in "iu":
            most = np.iinfo(dtype).max
            whole = np.vectorize(lambda bound: min(int(bound), most), otypes=[dtype])
            return space | {"box": [whole(side).astype(np.int64) for side in bounds]}
        case {"tuple": parts}:
            return {"tuple": [_space_1(part) for part in parts]}
        case {"dict": parts}:
            return {"dict": [[key, _space_1(part)] for key, part in parts]}
    return space


# For each past version, in order: the step to the next one, for each kind of model that it could hold.
STEPS: dict[int, dict[str, Callable[[State], State]]] = {
    1: {"DynaQ": _dyna_q_1, "QLearner": _q_learner_1, "FittedQ": _fitted_q_1, "Regressor": _regressor_1},
}
