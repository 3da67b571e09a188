"""An actuator that saturates."""

from math import isnan

import numpy as np
from numpy.typing import ArrayLike


def clipped(action: ArrayLike, limit: float) -> float:
    values = np.asarray(action, dtype=np.float64)
    if values.size != 1 or isnan(value := values.item()):
        raise ValueError(f"the action must be one number, got {action!r}")
    return max(-limit, min(value, limit))
