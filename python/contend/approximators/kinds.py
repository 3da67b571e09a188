"""Any of our approximators as plain data, for saving it."""

from typing import Any

from contend.approximators.competitive import CompetitiveApproximator
from contend.approximators.growing_mixture import GrowingMixture
from contend.approximators.protocol import Approximator
from contend.approximators.published import PublishedCFA
from contend.approximators.variable_resolution import VariableResolution
from contend.hints import State

KINDS: dict[str, Any] = {
    kind.__name__: kind
    for kind in (CompetitiveApproximator, GrowingMixture, PublishedCFA, VariableResolution)
}


def describe(approximator: Any) -> State:
    kind = type(approximator)
    if kind not in KINDS.values():
        raise ValueError(f"cannot save a {kind.__name__}: a file holds no code, so only {', '.join(KINDS)}")
    return {"kind": kind.__name__, **approximator.state()}


def rebuild(description: State) -> Approximator:
    return KINDS[description["kind"]].from_state(description)
