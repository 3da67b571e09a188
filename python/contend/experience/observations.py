"""Turns observations into features: flat vectors of numbers without jumps."""

from collections.abc import Iterator, Sequence
from math import prod
from numbers import Integral
from typing import Any

import numpy as np
from gymnasium import spaces

from contend._core import MAX_INPUTS
from contend.checks import as_floats, require_finite
from contend.experience.spaces import Space
from contend.hints import Floats

Path = tuple[Any, ...]  # of keys into nested dicts and tuples

SUPPORTED = (
    "supported are Box, Discrete, MultiDiscrete and MultiBinary observations, and Dicts and Tuples of them, "
    f"with fewer than {MAX_INPUTS} numbers in all, counting each value of a category; images are not"
)


class ObservationCodec:
    """Flattens in the space's order. A category becomes indicators, and a `periodic` angle its (cos, sin)."""

    def __init__(self, space: Space, periodic: int | Sequence[int] = ()) -> None:
        self.space = space
        self._leaves = list(_leaves(space, ()))
        self.flat_size = sum(prod(leaf.shape or ()) for _, leaf in self._leaves)
        if not 0 < (numbers := spaces.flatdim(space)) < MAX_INPUTS:
            raise ValueError(f"the observation has {numbers:,} numbers; {SUPPORTED}")
        low, high, categorical = np.hstack([_columns(leaf) for _, leaf in self._leaves])
        self.periodic = _checked_angles(periodic, np.flatnonzero(categorical == 0).tolist())
        self._plain = [i for i in range(self.flat_size) if not categorical[i] and i not in self.periodic]
        self.categories = {int(i): np.arange(low[i], high[i] + 1) for i in np.flatnonzero(categorical)}
        self.plain_size = len(self._plain)  # the features that are a column of the observation as it is
        self._is_plain = len(self._plain) == self.flat_size
        self._is_vector = self._is_plain and space.shape == (self.flat_size,)

        angles, indicators = 2 * len(self.periodic), sum(map(len, self.categories.values()))
        self.low = np.r_[low[self._plain], -np.ones(angles), np.zeros(indicators)]
        self.high = np.r_[high[self._plain], np.ones(angles + indicators)]
        self.size = len(self.low)

    def encode(self, observation: Any) -> Floats:
        """The features of one observation as a vector, or of a batch as a matrix. Always a copy."""
        if self._is_vector:
            features = as_floats("an observation", observation)
            if features.ndim in (1, 2) and features.shape[-1] == self.size:
                return features
        return self.features(self.flatten(observation))

    def features(self, flat: Floats) -> Floats:
        """The same for observations that are flat already."""
        if flat.shape[-1] != self.flat_size:
            raise ValueError(f"an observation must have {self.flat_size} numbers, got {flat.shape[-1]}")
        if self._is_plain:
            return flat
        parts = [flat[..., self._plain]]
        for column in self.periodic:
            angle = flat[..., column, None]
            require_finite(f"the angle in column {column} of the observation", angle)
            parts += [np.cos(angle), np.sin(angle)]
        for column, values in self.categories.items():
            parts.append(flat[..., column, None] == values)
            if not parts[-1].any(axis=-1).all():
                raise ValueError(f"column {column} of the observation must be one of {values.astype(int)}")
        return np.concatenate(parts, axis=-1)

    def flat(self, features: Floats) -> Floats:
        """Undoes `features`, for a matrix."""
        flat, at = np.empty((len(features), self.flat_size)), self.plain_size
        flat[:, self._plain] = features[:, :at]
        for column in self.periodic:
            flat[:, column] = np.arctan2(features[:, at + 1], features[:, at])
            at += 2
        for column, values in self.categories.items():
            flat[:, column] = values[features[:, at : at + len(values)].argmax(axis=1)]
            at += len(values)
        return flat

    def nested(self, flat: Floats) -> Any:
        """Undoes `flatten`."""
        return _nested(self.space, flat)

    def feature_of(self, column: Any) -> int | None:
        """Where a column of the flat observation stands among the features, if it stands there as it is."""
        is_plain = isinstance(column, Integral) and int(column) in self._plain
        return self._plain.index(int(column)) if is_plain else None

    def flatten(self, observation: Any) -> Floats:
        """The numbers of one observation or a batch, in the space's order."""
        parts = []
        for path, leaf in self._leaves:
            value, shape = observation, leaf.shape or ()
            try:
                for key in path:
                    value = value[key]
            except (LookupError, TypeError) as error:
                raise ValueError(f"the observation lacks the entry {list(path)} of {self.space}") from error
            array = as_floats("an observation", value)
            if shape not in (array.shape, array.shape[1:]):
                raise ValueError(
                    f"an observation must have shape {shape}, or be a batch of them; got {array.shape}"
                )
            parts.append(array.reshape(*array.shape[: array.ndim - len(shape)], prod(shape)))
        return np.concatenate(parts, axis=-1)


def _leaves(space: Space, path: Path) -> Iterator[tuple[Path, Space]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from _leaves(part, (*path, key))
    elif isinstance(space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        yield path, space
    else:
        raise ValueError(f"cannot learn from observations in {space}; {SUPPORTED}")


def _nested(space: Space, flat: Floats) -> Any:
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        return flat.reshape((*flat.shape[:-1], *(space.shape or ()))).astype(space.dtype)[()]
    parts = dict(space.items() if isinstance(space, spaces.Dict) else enumerate(space))
    edges = np.cumsum([ObservationCodec(part).flat_size for part in parts.values()])
    pieces = map(_nested, parts.values(), np.split(flat, edges[:-1], axis=-1))
    return dict(zip(parts, pieces, strict=True)) if isinstance(space, spaces.Dict) else tuple(pieces)


def _columns(leaf: Space) -> Floats:
    """Three rows: the lowest and highest value of each number, and whether it names a category."""
    rows: tuple[Any, Any, int]
    match leaf:
        case spaces.Box():
            rows = leaf.low, leaf.high, 0
        case spaces.Discrete():
            rows = leaf.start, leaf.start + leaf.n - 1, 1
        case spaces.MultiDiscrete():
            rows = leaf.start, leaf.start + leaf.nvec - 1, 1
        case _:
            rows = np.zeros(leaf.shape or ()), 1, 0
    return np.array(np.broadcast_arrays(*rows), dtype=np.float64).reshape(3, -1)


def _checked_angles(periodic: int | Sequence[int], allowed: list[int]) -> list[int]:
    columns = np.ravel(periodic).tolist()
    if any(type(column) is not int or column not in allowed for column in columns):
        raise ValueError(
            f"periodic must list columns of the flat observation, out of {allowed}; got {periodic}"
        )
    return sorted(set(columns))
