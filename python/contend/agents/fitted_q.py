"""Learns a policy from a log alone."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from contend import archive, export
from contend.agents import off_policy, offline_planning
from contend.agents.actor import Reflex
from contend.agents.bellman import require_discount
from contend.agents.logged import model_of
from contend.agents.q_iteration import DEFAULT_GAMMA, RegressorQ
from contend.checks import require_finite, require_whole
from contend.control.controller import Controller
from contend.experience.coding import Coding
from contend.experience.coverage import Neighbours, crowds, spread_rows
from contend.experience.environments import require_single
from contend.experience.spaces import Space
from contend.experience.transitions import Transitions, require_log
from contend.export.subject import Subject
from contend.hints import Floats, State

KEPT_ROWS = 10_000  # of the log, to tell which states and actions it supports
CONFIDENCE_ROWS = 10


class FittedQ:
    """By default it plans through a model of the log, as `DynaQ` does, and keeps to what the log supports.

    gamma: the discount per step. If None, it follows from how fast the plant moves; 0.95 with a regressor.
    regressor: any scikit-learn regressor, to run the textbook fitted Q iteration with instead.
    max_iterations: of that iteration, which otherwise runs until it converges.
    observation_space, action_space, periodic: as for `DynaQ`. What is not given is taken from the log.
    """

    def __init__(
        self,
        *,
        gamma: float | None = None,
        seed: int | None = None,
        regressor: Any = None,
        max_iterations: int | None = None,
        observation_space: Space | None = None,
        action_space: Space | None = None,
        periodic: int | Sequence[int] | None = None,
    ) -> None:
        if gamma is not None:
            require_discount(gamma)
        if max_iterations is not None and regressor is None:
            raise ValueError("max_iterations limits the iteration over a regressor, but none is given")
        if max_iterations is not None:
            require_whole("max_iterations", max_iterations, least=1)
        self.seed, self.regressor, self.max_iterations = seed, regressor, max_iterations
        self._gamma, self._spaces = gamma, (observation_space, action_space, periodic)
        self._result: _Fit | None = None  # replaced whole, so that a failed fit changes nothing

    def fit(self, log: Transitions, progress: Callable[[], Any] = lambda: None) -> Self:
        """Start afresh from `log`. `progress` is called after each iteration, or each round of planning."""
        require_log(log)
        coding, rng = Coding.of(log, *self._spaces), np.random.default_rng(self.seed)
        rows, actions = coding.encode(log), coding.actions
        crowding = crowds(rows, actions)
        kept = rows[spread_rows(crowding, KEPT_ROWS, rng)]
        seen = Neighbours(kept.observations, kept.actions, actions)
        if self.regressor is not None:
            gamma = DEFAULT_GAMMA if self._gamma is None else self._gamma
            q = RegressorQ(self.regressor, seen, gamma, rng)
            q.iterate(rows, self.max_iterations, progress)
            self._result = _Fit(coding, seen, gamma, q)
            return self
        world = model_of(rows, crowding, coding, self._gamma, rng)
        policy = offline_planning.plan(world, rows.observations, crowding, rng, progress)
        self._result = _Fit(coding, seen, policy.simulator.task.gamma, policy)
        return self

    @property
    def gamma(self) -> float | None:
        """The discount in use; None if it is yet to be found."""
        return self._result.gamma if self._result else self._gamma

    @property
    def observation_space(self) -> Space:
        return self._fit.coding.observations.space

    @property
    def action_space(self) -> Space:
        return self._fit.coding.outer.space

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = False
    ) -> tuple[Any, None]:
        """The action for one observation or a batch. It never explores, and it keeps no state."""
        fit = self._fit  # once, since another thread may be fitting
        features, shape = fit.features(observation)
        actions = fit.act(features)
        return fit.coding.outward(actions.reshape(*shape, actions.shape[1])), None

    def q_values(self, observation: Any, actions: Iterable[Any]) -> Floats:
        """The discounted return expected from each of `actions`, for one observation or a batch."""
        fit = self._fit
        features, shape = fit.features(observation)
        vectors = fit.coding.asked(actions)
        return fit.q_values(features, vectors).reshape(*shape, len(vectors))

    def confidence(self, observation: Any) -> Any:
        """From 0 to 1: how much of the log lies near a state, or each of a batch."""
        fit = self._fit
        features, shape = fit.features(observation)
        gaps, _ = fit.seen.near(features, count=CONFIDENCE_ROWS)
        nearness = np.exp(-((gaps / fit.seen.reach) ** 2))
        return (nearness.sum(axis=1) / CONFIDENCE_ROWS).reshape(shape)[()]

    def estimate(self, log: Transitions) -> off_policy.Estimate:
        """What this policy would have earned from the starts of the log's episodes, beside what they did."""
        fit = self._fit
        require_log(log)
        return off_policy.estimate(fit.act, log.ordered_as(self.observation_space), fit.coding, fit.gamma)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the policy. `contend.load` reads it."""
        fit = self._fit
        if not isinstance(fit.learner, Controller):
            raise ValueError(
                f"cannot save a {type(self.regressor).__name__}: contend's files hold no pickle. "
                "Use joblib.dump(policy, path) and joblib.load(path)"
            )
        parts = {"coding": fit.coding.state(), "policy": fit.learner.state()}
        rows = {"features": fit.seen.features, "actions": fit.seen.actions}
        archive.write(path, {"kind": "FittedQ", "gamma": self._gamma, "seed": self.seed, **parts, **rows})

    def export(self, path: str | os.PathLike[str], overwrite: bool = False) -> export.Report:
        """Write the policy as one C99 header, whose names begin with the file's."""
        fit = self._fit
        if not isinstance(fit.learner, Controller):
            raise ValueError("export needs a model to try its result in: fit without a regressor")
        teacher, seen = Reflex(fit.act, fit.coding.actions), fit.seen.features
        subject = Subject(fit.coding, fit.learner.simulator, teacher, seen, seen, self.confidence, {})
        return export.write(subject, path, overwrite)

    @classmethod
    def from_state(cls, state: State) -> Self:
        agent, coding = cls(gamma=state["gamma"], seed=state["seed"]), Coding.from_state(state["coding"])
        policy = Controller.from_state(state["policy"], coding.actions)
        features, actions = state["features"], coding.actions.to_vectors(state["actions"])
        require_finite("the kept rows", np.c_[features, actions])
        if (
            not len(features)
            or features.shape[1] != policy.simulator.encoder.size
            or features.shape[1] != coding.observations.size
        ):
            raise ValueError("its model and its rows disagree on the size of a state")
        seen = Neighbours(features, actions, coding.actions)
        agent._result = _Fit(coding, seen, policy.simulator.task.gamma, policy)
        return agent

    def set_env(self, env: Any) -> None:
        """Check that the policy suits an environment. It has no other use for one."""
        if env is not None:
            require_single(env)
            self._fit.coding.require_suits(env.observation_space, env.action_space)

    @property
    def _fit(self) -> "_Fit":
        if self._result is None:
            raise ValueError("this FittedQ has no policy yet: call fit(log)")
        return self._result


@dataclass(frozen=True)
class _Fit:
    coding: Coding
    seen: Neighbours
    gamma: float
    learner: Controller | RegressorQ

    def features(self, observation: Any) -> tuple[Floats, tuple[int, ...]]:
        """Always a matrix, and the shape of the batch."""
        features = self.coding.observations.encode(observation)
        require_finite("the observation", features)
        return np.atleast_2d(features), features.shape[:-1]

    def q_values(self, features: Floats, actions: Floats) -> Floats:
        if isinstance(self.learner, Controller):
            return offline_planning.q_values(self.learner, features, actions)
        return self.learner.q_values(features, actions)[0]

    def act(self, features: Floats) -> Floats:
        if isinstance(self.learner, Controller):
            return offline_planning.act_warily(self.learner, self.seen, features)
        return self.learner.act(features)
