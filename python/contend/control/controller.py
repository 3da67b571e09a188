"""A controller as plain data: the unit that is tried, saved and exported."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from contend import _core
from contend.control.simulator import Simulator
from contend.experience.actions import ActionCodec
from contend.hints import Floats, State
from contend.model.function import Function

FORESIGHT = 6  # action repeats over which limits are watched, beyond any dead time


def _absent() -> Floats:
    return np.zeros((0, 0))


@dataclass(frozen=True)
class Law:
    """A linear law around an anchor state. With z the tangent from the anchor and m its memory,

        u = saturate(gains [1, z] + m),    m' = update [1, z, m, u],    m = initial [1, z] at a start.

    Without `update` it has no memory. It is in charge where |region z| <= 1; with no region, everywhere.
    """

    anchor: Floats
    gains: Floats
    update: Floats = field(default_factory=_absent)
    initial: Floats = field(default_factory=_absent)
    region: Floats = field(default_factory=_absent)

    def state(self) -> State:
        memory = {"update": self.update, "initial": self.initial}
        return {"anchor": self.anchor, "gains": self.gains, **memory, "region": self.region}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(*(state[key] for key in ("anchor", "gains", "update", "initial", "region")))


@dataclass(frozen=True)
class Lookahead:
    """Q(s, a) repeats the action for a few steps of the model, and then asks `values`.

    The best action is searched with `points` on a line and `passes` over its factors.
    """

    values: Function
    points: int = 3
    passes: int = 1

    def state(self) -> State:
        return {"values": self.values.state(), "points": self.points, "passes": self.passes}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(Function.from_state(state["values"]), state["points"], state["passes"])


@dataclass(frozen=True)
class Controller:
    """Acts by its `law` within that one's region, and elsewhere by its `policy` or its `lookahead`.

    If it is `guarded`, an action that would take the plant past the task's limits is changed. Methods take
    rows of features, each with a *history*: past actions, past features and the law's memory.
    """

    simulator: Simulator
    law: Law | None = None
    lookahead: Lookahead | None = None
    policy: Function | None = None  # from a state to an action's code
    guarded: bool = True

    @cached_property
    def core(self) -> _core.Controller:
        simulator, law, ahead = self.simulator, self.law, self.lookahead
        return _core.Controller(
            simulator.core,
            law=_core.Law(law.anchor, law.gains, law.update, law.initial, law.region) if law else None,
            lookahead=_core.Lookahead(ahead.values.core, simulator.repeat, ahead.points, ahead.passes)
            if ahead
            else None,
            policy=self.policy.core if self.policy else None,
            foresight=self.guarded * (FORESIGHT * simulator.repeat + simulator.encoder.past_actions),
        )

    @cached_property
    def history_size(self) -> int:
        return self.core.history_size

    def begin(self, features: Floats, previous: Floats) -> Floats:
        """The history of a plant at rest, of which only the previous action is known."""
        encoder = self.simulator.encoder
        history, size = np.zeros((*features.shape[:-1], self.history_size)), encoder.actions.size
        if not self.history_size:
            return history
        first = size * encoder.past_actions
        history[..., :first] = np.tile(encoder.actions.neutral, encoder.past_actions)
        history[..., :size] = previous
        history[..., first : first + encoder.past_changes * encoder.features] = np.tile(
            features, encoder.past_changes
        )
        return self.core.start(features, history)

    def act(self, features: Floats, history: Floats) -> Floats:
        return self.core.act(features, history)

    def remember(self, features: Floats, history: Floats, actions: Floats) -> Floats:
        return self.core.remember(features, history, actions)

    def parts(self) -> State:
        """Its state, less the simulator."""
        parts = {"law": self.law, "lookahead": self.lookahead, "policy": self.policy}
        return {key: part and part.state() for key, part in parts.items()}

    @classmethod
    def from_parts(cls, state: State, simulator: Simulator) -> Self:
        controller = cls(
            simulator,
            law=state["law"] and Law.from_state(state["law"]),
            lookahead=state["lookahead"] and Lookahead.from_state(state["lookahead"]),
            policy=state["policy"] and Function.from_state(state["policy"]),
        )
        if controller.history_size > 0 and not simulator.encoder.past_actions:  # the core checks the rest
            raise ValueError("a history must begin with the previous action")
        return controller

    def state(self) -> State:
        return {"simulator": self.simulator.state(), **self.parts()}

    @classmethod
    def from_state(cls, state: State, actions: ActionCodec) -> Self:
        return cls.from_parts(state, Simulator.from_state(state["simulator"], actions))

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_state, (self.state(), self.simulator.encoder.actions)
