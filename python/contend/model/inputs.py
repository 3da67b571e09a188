"""Finds what a function depends on. With little data, every needless input costs accuracy."""

import numpy as np

from contend.hints import Floats, Work
from contend.model.trend import misfit, standardised

KNOTS = (0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9)  # quantiles
MAX_INPUTS = 8


def few_inputs(x: Floats, y: Floats) -> Work[list[int] | None]:
    """The columns that explain nearly all of y, if a few do: forward selection of hinges and products."""
    z, y = standardised(x), standardised(y)
    knots = np.sort(z, axis=0)[(np.array(KNOTS) * len(z)).astype(int)].T
    free = np.flatnonzero(z.any(axis=0)).tolist()
    chosen: list[int] = []
    design, error = np.ones((len(y), 1)), float(y.var())

    def extended(column: int) -> Floats:
        own, others = z[:, [column]], z[:, chosen]
        return np.hstack(
            [design, own, own**2, np.abs(own - knots[column]), own * others, (own * others) ** 2]
        )

    while free and error > 1e-7 and len(chosen) < MAX_INPUTS:
        errors = []
        for column in free:
            errors.append(misfit(extended(column), y))
            yield
        best = int(np.argmin(errors))
        if errors[best] > (0.95 if error > 0.1 else 0.75) * error:
            break
        design, error = extended(free[best]), float(errors[best])
        chosen.append(free.pop(best))
    return chosen if error < 0.05 else None
