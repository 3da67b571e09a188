"""The experiments of Agostini and Celaya (2011), section 5. docs/paper.md lists what we had to choose."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import pi, radians
from typing import Any

import numpy as np

from contend.agents.bellman import require_discount
from contend.agents.online import Env
from contend.agents.q_learner import QLearner
from contend.approximators import GrowingMixture, PublishedCFA, VariableResolution
from contend.approximators.bounded import BoundedApproximator
from contend.evaluation import Policy, evaluate
from contend.experience.actions import ActionCodec
from contend.hints import Floats


class Preset:
    """The paper's Q-learning with one approximator. Call it like an agent's class.

    reach: each number of the state lies within plus or minus this.
    settings: of the approximator's `kind`.
    """

    def __init__(
        self,
        kind: type[BoundedApproximator],
        reach: Sequence[float],
        *,
        gamma: float,
        action_levels: int,
        **settings: Any,
    ) -> None:
        self.kind, self.reach, self.settings = kind, reach, settings
        self.gamma, self.action_levels = require_discount(gamma), action_levels

    def but(self, **changes: Any) -> "Preset":
        """The same with other values for some arguments."""
        arguments = dict(vars(self))
        settings = arguments.pop("settings")
        return Preset(**arguments | settings | changes)

    def __call__(self, env: Env, seed: int = 0) -> QLearner:
        actions, most = ActionCodec(env.action_space), 1 / (1 - self.gamma)  # Q, for rewards up to 1
        low, high = [*np.negative(self.reach), *actions.low, -most], [*self.reach, *actions.high, most]
        return QLearner(
            env,
            seed=seed,
            gamma=self.gamma,
            replays=0,
            approximator=self.kind(low, high, seed=seed, **self.settings),
            action_levels=self.action_levels,
        )


@dataclass(frozen=True)
class Experiment:
    env_id: str
    test_every: int  # steps
    test_starts: tuple[tuple[float, ...], ...]
    presets: Mapping[str, Preset]

    def test(self, agent: Policy, env: Env) -> Floats:
        starts = [{"state": start} for start in self.test_starts]
        return evaluate(agent, env, len(starts), options=starts)


_PENDULUM_REACH = (pi, 10.0)
_PENDULUM_MIXTURE = Preset(
    GrowingMixture,
    _PENDULUM_REACH,
    gamma=0.9,
    action_levels=2,
    initial_deviation=2,
    memory=2,
    initial_weight=0.3,
    initial_spread=0.4,
    floor=0.03,
    max_error=2,
    min_density=1,
    gaussians=10,
)
PENDULUM = Experiment(
    "contend/PendulumSwingUp-v0",
    test_every=500,
    test_starts=((pi, 0),),
    presets={
        "CFA": Preset(
            PublishedCFA,
            _PENDULUM_REACH,
            gaussians=10,
            volume=1,
            max_error=0.5,
            maturity=200,
            redundancy=0.2,  # Table 1
            gamma=0.9,
            action_levels=2,
            initial_deviation=2,
            forgetting=0.02,
            memory=2.5,
            initial_weight=0.2,
            floor=0.03,
        ),
        "mixture from 10": _PENDULUM_MIXTURE,
        "mixture from 100": _PENDULUM_MIXTURE.but(gaussians=100, initial_spread=0.1),
        "variable resolution": Preset(
            VariableResolution,
            _PENDULUM_REACH,
            gamma=0.95,
            action_levels=2,
            initial_value=20,
            initial_deviation=2,
            forgetting=0.002,
            memory=3,
            maturity=3,
            max_variance=0.002,
        ),
    },
)

_CART_POLE_REACH = (1.5, 4.0, pi / 6, 4.0)
CART_POLE = Experiment(
    "contend/CartPoleBalance-v0",
    test_every=600,
    test_starts=tuple((0, 0, radians(degrees), 0) for degrees in (-10, -5, 5, 10)),
    presets={
        "CFA": Preset(
            PublishedCFA,
            _CART_POLE_REACH,
            gaussians=20,
            volume=50,
            max_error=0.2,
            maturity=50,
            redundancy=0.2,  # Table 1
            gamma=0.85,
            action_levels=9,
            initial_value=2.5,
            initial_deviation=0.5,
            forgetting=0.01,
            memory=20,
            initial_spread=0.4,
            floor=0.15,
        ),
        "mixture": Preset(
            GrowingMixture,
            _CART_POLE_REACH,
            gamma=0.75,
            action_levels=2,
            initial_value=5,
            initial_deviation=1.5,
            memory=20,
            initial_weight=3,
            initial_spread=0.4,
            floor=0.1,
            max_error=0.5,
            min_density=100,
            gaussians=20,
        ),
        "variable resolution": Preset(
            VariableResolution,
            _CART_POLE_REACH,
            gamma=0.8,
            action_levels=3,
            initial_value=5,
            initial_deviation=0.5,
            memory=20,
            maturity=10,
            max_variance=0.001,
        ),
    },
)
