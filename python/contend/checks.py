"""Checks of numbers from a user or a file, whose messages name the value at fault."""

import reprlib
from numbers import Integral
from typing import Any

import numpy as np

from contend.hints import Floats

LARGEST = 1e50  # of an observation or a reward: returns and products of them must still fit the core
MAX_COUNT = 2**50


def as_floats(name: str, values: Any) -> Floats:
    """Always a copy."""
    try:
        return np.array(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} must be an array of numbers, got {reprlib.repr(values)}: {error}"
        ) from error


def as_flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool) and np.ravel(value).tolist() not in ([0], [1]):
        raise ValueError(f"{name} must be true or false, got {reprlib.repr(value)}")
    return bool(value)


def require_finite(name: str, values: Floats) -> None:
    if not -LARGEST <= values.min(initial=0) <= values.max(initial=0) <= LARGEST:
        place = tuple(np.argwhere(~(np.abs(values) <= LARGEST))[0])
        where = f" in row {place[0]}, column {place[1]}" if len(place) == 2 else ""
        raise ValueError(f"{name} must be finite and within {LARGEST:g}, but holds {values[place]}{where}")


def require_whole(name: str, value: Any, least: int = 0, most: int = MAX_COUNT) -> int:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        span = f"of at least {least}" if most == MAX_COUNT else f"from {least} to {most:,}"
        raise ValueError(f"{name} must be a whole number {span}, got {value!r}")
    return int(value)
