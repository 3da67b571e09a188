"""What a picture needs from an agent beyond its public methods: where it has been, and who answers there."""

from typing import Any

import numpy as np

from contend.agents.dyna_q import DynaQ
from contend.agents.fitted_q import FittedQ
from contend.agents.q_learner import QLearner
from contend.control.controller import Controller
from contend.hints import Floats
from contend.model.function import read


class Insides:
    def __init__(self, agent: Any) -> None:
        if isinstance(agent, FittedQ):
            self._codec, features = agent._fit.coding.observations, agent._fit.seen.features
        elif isinstance(agent, DynaQ | QLearner):
            if agent.steps == 0:
                raise ValueError("the agent has taken no step yet, so there is nothing to draw")
            self._codec = agent._observations
            features = agent._buffer.experience().log.observations
        else:
            raise ValueError(
                f"a slice shows an agent's value and policy, which a {type(agent).__name__} lacks"
            )
        self._agent = agent
        self.visited = self._codec.flat(features)  # observations, flattened

    def observations(self, flat: Floats) -> Any:
        """A batch in the agent's own space."""
        return self._codec.nested(flat)

    def winners(self, flat: Floats) -> list[int] | None:
        """The most relevant competitor at each state: of V, or of Q at the best action. None without any."""
        agent, features = self._agent, self._codec.features(flat)
        if isinstance(agent, QLearner):
            find = getattr(agent.approximator, "winners", None)
            return (
                find(np.hstack([features, agent._actions.core.encode(agent._greedy(features))]))
                if find
                else None
            )
        controller = agent._fit.learner if isinstance(agent, FittedQ) else agent._actor
        if not isinstance(controller, Controller) or not controller.lookahead:
            return None
        history = controller.begin(features, controller.simulator.encoder.actions.neutral)
        values, states = controller.lookahead.values, controller.core.states(features, history)
        return values.residual.winners(read(states, values.inputs)) if values.residual else None
