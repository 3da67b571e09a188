"""Turns actions into vectors of factors and back. A factor is a number in the user's units, or a category."""

from collections.abc import Iterable
from math import prod
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from contend._core import MAX_INPUTS, Actions
from contend.checks import as_floats
from contend.experience.spaces import Space
from contend.hints import Floats

SUPPORTED = "supported are a Box of floats with finite bounds, Discrete, MultiDiscrete and MultiBinary"
UNBOUNDED = 1e30  # float32's largest number often stands in for infinity


class ActionCodec:
    def __init__(self, space: Space, max_change: ArrayLike | None = None) -> None:
        if not isinstance(space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
            raise ValueError(f"cannot take actions in {space}; {SUPPORTED}")
        if not 0 < (size := prod(space.shape or ())) <= MAX_INPUTS:
            raise ValueError(f"an action must have from 1 to {MAX_INPUTS} numbers, got {size:,}")
        if isinstance(space, spaces.Box):
            if space.low.dtype.kind != "f":
                raise ValueError(f"the action space {space} holds whole numbers; {SUPPORTED}")
            low, high = space.low.astype(float).ravel(), space.high.astype(float).ravel()
            if max(np.abs(low).max(), np.abs(high).max()) > UNBOUNDED:
                raise ValueError(f"the action space {space} is unbounded; {SUPPORTED}")
            counts, starts = np.zeros(size, int), np.zeros(size, int)
        elif isinstance(space, spaces.MultiBinary):
            counts, low, high, starts = np.full(size, 2), np.zeros(size), np.ones(size), np.zeros(size, int)
        else:
            counts = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).astype(int)
            if counts.max() > MAX_INPUTS:
                raise ValueError(f"{space} exceeds the limit of {MAX_INPUTS} discrete actions")
            low, high, starts = np.zeros(size), counts - 1.0, np.ravel(space.start)
        self.space, self.low, self.high, self.size = space, low, high, size
        self.is_discrete = bool(counts.any())
        self.is_limited = max_change is not None
        self.max_change = self._checked_change(max_change)
        self.neutral = np.clip(np.zeros(self.size), low, high)  # stands for the action before an episode
        self.core = Actions(list(zip(counts.tolist(), low, high, self.max_change, strict=True)))
        self._starts, self._shape, self._dtype = starts, space.shape or (), space.dtype

    def __reduce__(self) -> tuple[Any, ...]:
        """The core's objects cannot be pickled."""
        return type(self), (self.space, self.max_change if self.is_limited else None)

    def to_vector(self, action: Any) -> Floats:
        values = as_floats("an action", action)
        if values.size != self.size:
            raise ValueError(f"an action must have shape {self._shape}, got {values.shape}")
        return self.to_vectors(values.reshape(self.size))

    def to_matrix(self, actions: Iterable[Any]) -> Floats:
        if not isinstance(actions, Iterable) or not (vectors := list(map(self.to_vector, actions))):
            raise ValueError(f"actions must list one action or more, got {actions!r}")
        return np.array(vectors)

    def to_vectors(self, flat: Floats) -> Floats:
        if flat.shape[-1] != self.size:
            raise ValueError(f"an action must have {self.size} numbers, got {flat.shape[-1]}")
        if not self.is_discrete:
            return flat
        vectors: Floats = flat - self._starts
        if (foreign := vectors != np.minimum(np.maximum(np.rint(vectors), 0), self.high)).any():
            raise ValueError(f"the action {flat[foreign][0]:g} is not in {self.space}")
        return vectors

    def from_vectors(self, vectors: Floats) -> Any:
        """One action or a batch, in the space's own dtype and shape."""
        actions = (vectors + self._starts if self.is_discrete else vectors).astype(self._dtype)
        return actions if len(self._shape) == 1 else actions.reshape(vectors.shape[:-1] + self._shape)[()]

    def limit(self, vectors: Floats, previous: Floats) -> Floats:
        """The nearest actions that are in the space and within `max_change` of the previous ones."""
        return self.core.saturate(vectors, previous)

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        """Random actions. Half of the continuous ones lie at a bound, which excites a plant the most."""
        return self.core.draw(count, rng.bit_generator.random_raw())

    def flat(self, vectors: Floats) -> Floats:
        """Undoes `to_vectors`."""
        return vectors + self._starts

    def _checked_change(self, max_change: ArrayLike | None) -> Floats:
        if max_change is None:
            return np.full(self.size, np.inf)
        if self.is_discrete:
            raise ValueError("max_action_change needs a Box of actions: discrete ones have no order")
        change = np.array(max_change, dtype=np.float64).ravel()
        if change.size not in (1, self.size) or not (change > 0).all():
            raise ValueError(
                f"max_action_change must be one positive number or {self.size}, got {max_change}"
            )
        return np.resize(change, self.size)
