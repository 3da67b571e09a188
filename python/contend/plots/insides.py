"""What a picture needs from an agent beyond its public methods: where it has been, and who answers there."""

from typing import Any

import numpy as np
from gymnasium import spaces

from contend.agents.dyna_q import DynaQ
from contend.agents.fitted_q import FittedQ
from contend.agents.planning import Policy
from contend.agents.q_learner import QLearner
from contend.experience.observations import ObservationCodec
from contend.experience.spaces import Space
from contend.hints import Floats


class Insides:
    def __init__(self, agent: Any) -> None:
        if isinstance(agent, FittedQ):
            self._codec, features = agent._fit.coding.observations, agent._fit.seen.features
        elif isinstance(agent, DynaQ | QLearner):
            if agent.steps == 0:
                raise ValueError("the agent has taken no step yet, so there is nothing to draw")
            self._codec = agent._observations
            features = agent._memory.transitions().observations[:, : self._codec.size]
        else:
            raise ValueError(
                f"a slice shows an agent's value and policy, which a {type(agent).__name__} lacks"
            )
        self._agent = agent
        self.visited = _flat(self._codec, features)  # observations, flattened

    def observations(self, flat: Floats) -> Any:
        """A batch in the agent's own space."""
        return _nested(self._codec.space, flat)

    def winners(self, flat: Floats) -> list[int] | None:
        """The most relevant competitor at each state: of V, or of Q at the best action. None without any."""
        agent, features = self._agent, self._codec.features(flat)
        if isinstance(agent, FittedQ):
            policy = agent._fit.learner
        else:
            previous = np.tile(agent._actions.neutral, (len(flat), 1))
            if isinstance(agent, QLearner):
                find = getattr(agent.approximator, "winners", None)
                codes = agent._actions.core.encode(agent._greedy(features, previous))
                return find(np.hstack([features, codes])) if find else None
            policy, features = agent._policy, agent._states(agent._policy, features, previous)
        if not isinstance(policy, Policy) or policy.values.residual is None:
            return None
        return policy.values.residual.winners(features[:, policy.values.columns])


def _flat(codec: ObservationCodec, features: Floats) -> Floats:
    """Undoes `codec.features`."""
    flat, at = np.empty((len(features), codec.flat_size)), len(codec._plain)
    flat[:, codec._plain] = features[:, :at]
    for column in codec.periodic:
        flat[:, column] = np.arctan2(features[:, at + 1], features[:, at])
        at += 2
    for column, values in codec._categories.items():
        flat[:, column] = values[features[:, at : at + len(values)].argmax(axis=1)]
        at += len(values)
    return flat


def _nested(space: Space, flat: Floats) -> Any:
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        return flat.reshape(len(flat), *(space.shape or ()))
    parts = dict(space.items() if isinstance(space, spaces.Dict) else enumerate(space))
    edges = np.cumsum([ObservationCodec(part).flat_size for part in parts.values()])
    return {
        key: _nested(parts[key], piece) for key, piece in zip(parts, np.hsplit(flat, edges[:-1]), strict=True)
    }
