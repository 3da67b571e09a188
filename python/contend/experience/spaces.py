"""Gymnasium's spaces as plain data, for saving them."""

from collections import OrderedDict
from typing import Any

import numpy as np
from gymnasium import spaces

from contend.hints import State

Space = spaces.Space[Any]


def describe(space: Space) -> State:
    match space:
        case spaces.Box():
            dtype = space.low.dtype
            wide = float if dtype.kind == "f" else np.int64  # a uint64 wraps around, and back on loading
            return {"box": [space.low.astype(wide), space.high.astype(wide)], "dtype": dtype.name}
        case spaces.Discrete():
            return {"discrete": [space.n, space.start], "dtype": np.dtype(space.dtype).name}
        case spaces.MultiDiscrete():
            return {
                "multi_discrete": [space.nvec.tolist(), space.start.tolist()],
                "dtype": space.nvec.dtype.name,
            }
        case spaces.MultiBinary():
            return {"multi_binary": space.n}
        case spaces.Tuple():
            return {"tuple": [describe(part) for part in space.spaces]}
        case spaces.Dict():
            return {"dict": [[key, describe(part)] for key, part in space.spaces.items()]}
    raise TypeError(f"cannot save the space {space}")


def rebuild(description: State) -> Space:
    dtype = np.dtype(description.get("dtype")).type
    match description:
        case {"box": [low, high]}:
            return spaces.Box(low.astype(dtype), high.astype(dtype), dtype=dtype)
        case {"discrete": [count, start]}:
            return spaces.Discrete(count, start=start, dtype=dtype)
        case {"multi_discrete": [counts, starts]}:
            return spaces.MultiDiscrete(counts, dtype, start=starts)
        case {"multi_binary": shape}:
            return spaces.MultiBinary(shape)
        case {"tuple": parts}:
            return spaces.Tuple(map(rebuild, parts))
        case {"dict": parts}:
            return spaces.Dict(OrderedDict((_key(key), rebuild(part)) for key, part in parts))
    raise ValueError(f"unknown space {description}")


def _key(saved: Any) -> Any:
    """JSON makes a list of a tuple, and no list can have been a key."""
    return tuple(map(_key, saved)) if isinstance(saved, list) else saved
