"""Type names that every layer uses, and the way to run a long job without pauses."""

from collections.abc import Generator
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
State = dict[str, Any]  # what a model saves: nested JSON values and arrays

Result = TypeVar("Result")
Work = Generator[None, None, Result]  # a long job that yields about every millisecond, so that it can pause


def finish(work: Work[Result]) -> Result:
    try:
        while True:
            next(work)
    except StopIteration as stop:
        return stop.value
