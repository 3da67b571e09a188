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
    state = _online_agent_1(state)
    knowledge: State | None = None
    if policy := state["policy"]:
        plan: State = {
            "controller": _controller_1(policy),
            "draft": _function_1(policy["draft"]),
            "is_settled": False,
            "doubts": 0,
            "policy_draft": None,
        }
        tolerances = np.full(len(plan["controller"]["simulator"]["dynamics"]["change"]["noise"]), np.inf)
        knowledge = {"plan": plan, "tolerances": tolerances, "clone": None, "is_proven": True}
    monitor: State = {
        "is_alarmed": False,
        "onset": None,
        "age": 0,
        "shifts": [],
        "calm_since": 0,
        "surprises": [],
    }
    return _without(state, "policy", "explored", "auto_plan") | {
        "arguments": state["arguments"] | {"auto_plan": state["auto_plan"]},
        "reward": None,
        "had_reward_function": False,
        "limits": [],
        "is_new_task": False,
        "sought": state["explored"],
        "monitor": monitor,
        "knowledge": knowledge,
    }


def _q_learner_1(state: State) -> State:
    return _online_agent_1(state)


def _fitted_q_1(state: State) -> State:
    state, coding = _settings_1(state), state["coding"] | {"words": []}
    return state | {
        "coding": coding | {"spaces": [_space_1(space) for space in coding["spaces"]]},
        "policy": _controller_1(state["policy"]),
        "is_wary": True,
        "verdict": "The policy was planned in a model of the log.",
        "outcomes": None,
        "reward": None,
        "had_reward_function": False,
        "limits": [],
    }


def _regressor_1(state: State) -> State:
    """It had no trend, weights, gaps, categories or quarantine. The trend's sums come from the history."""
    model = state["model"]
    approximator, stream = model["approximator"], model["stream"]
    inputs, outputs = len(model["lens"]["warps"]), approximator["outputs"]
    rows = stream["history"].reshape(-1, inputs + outputs)
    means = rows.sum(axis=0) / max(len(rows), 1)
    products = ((rows - means).T @ (rows - means))[np.tril_indices(len(means))]
    levels, variances, errors, _ = approximator["pool"]["moments"].reshape(outputs, 4).T
    ones = np.ones(outputs)
    stream = stream | {
        "history": np.column_stack([rows, np.ones(len(rows))]).ravel(),
        # Until its next row the trend is y's mean, which the pool fell back on, and the pool has all the say.
        "trend_moments": np.r_[len(rows), 0, means, products],
        "trend_fit": np.column_stack([levels, np.zeros((outputs, 2 * inputs)), 2 * variances]).ravel(),
        "stacking": np.column_stack(
            [min(len(rows) / 4, 1000) * ones, ones, variances, errors, errors]
        ).ravel(),
        "persistence": np.zeros(11 * outputs),
        "health": np.repeat(np.sqrt(errors), 2),
        "tails": np.zeros(outputs),
        "gaps": np.r_[stream["range"], np.zeros(inputs)],
        "motion": np.zeros(2 * inputs),
        "weights": np.full(2, float(stream["counters"][0])),
        "counters": np.r_[stream["counters"], 0, 0],
    }
    model = {
        "outputs": outputs,
        "lens": model["lens"] | {"effects": [np.empty(0)] * inputs},
        "ramps": [],
        "memory": model["memory"],
        "seed": model["seed"],
        "pool": approximator["pool"],
        "stream": stream,
        "quarantine": {"suspects": np.empty(0), "notes": np.empty(0), "count": 0},
        "categories": {"codes": [], "blank": []},
        "agenda": {"settling": 0, "audit": 2**62, "change": 2**62}
        | {job: due for job, due in model["agenda"].items() if job != "least_error"},
    }
    return {"target_names": None} | state | {"model": model}


def _online_agent_1(state: State) -> State:
    state = _settings_1(state)
    spaces = {key: _space_1(state[key]) for key in ("observation_space", "action_space")}
    return _without(state, "memory") | spaces | {"buffer": _buffer_1(state["memory"], len(state["applied"]))}


def _buffer_1(memory: State, actions: int) -> State:
    """A row held the codes of two actions, which now follow from the order of the rows."""
    old, features = memory["rows"], memory["visits"]["inputs"]
    codes = (old.shape[1] - 2 * features - actions - 3) // 2
    edges = np.cumsum([features, codes, actions, 1, features, codes])
    before, _, action, reward, after, _, flags = np.hsplit(old, edges)
    return {
        "rows": np.c_[before, after, reward, action, action, np.zeros(len(old)), flags, np.arange(len(old))],
        "glitches": np.zeros(len(old), np.int64),
        "fences": np.tile([[np.inf], [-np.inf]], 2 * features + 1),
        "place": len(old) - 1,
        "since": 0,
        "seed": 0,
        "visits": memory["visits"],
    }


def _controller_1(policy: State) -> State:
    """One world model held the dynamics and the task."""
    world, change = policy["world"], _function_1(policy["world"]["change"])
    past = {"past_actions": int(world["remembers_action"]), "past_changes": 0}
    dynamics = {
        "encoder": {"features": len(world["known"]), "geometry": world["geometry"], **past},
        "change": change,
        "saturation": world["bounds"],
        "data_range": world["known"],
        "loads": np.zeros((0, len(change["noise"]))),
    }
    task = {key: world[key] and _function_1(world[key]) for key in ("reward", "final_reward", "ending_odds")}
    task |= {key: world[key] for key in ("rewards", "final_rewards", "gamma")}
    task |= {"termination_bounds": world["limits"], "limits": []}
    return {
        "simulator": {"dynamics": dynamics, "task": task, "repeat": world["hold"]},
        "law": None,
        "lookahead": {"values": _function_1(policy["values"]), "points": 3, "passes": 1},
        "policy": None,
    }


def _function_1(predictor: State) -> State:
    trend = predictor["trend"]
    outputs = range(min(trend["outputs"], 1000))  # the core refuses far fewer
    return {
        "inputs": [[column, -1] for column in predictor["columns"].tolist()],
        "trend": _without(trend, "bends") | {"hinges": trend["bends"], "products": []},
        "residual": predictor["residual"],
        "corrected": list(outputs),
        "noise": np.zeros(len(outputs)),
    }


def _without(state: State, *keys: str) -> State:
    return {key: part for key, part in state.items() if key not in keys}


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
