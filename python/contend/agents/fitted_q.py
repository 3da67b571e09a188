"""Learns a policy from a log alone."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from contend import archive, export
from contend import dynamics as public
from contend.agents import off_policy, offline_planning
from contend.agents.actor import Actor, Reflex
from contend.agents.bellman import require_discount
from contend.agents.logged import Record, with_outcomes
from contend.agents.q_iteration import DEFAULT_GAMMA, RegressorQ
from contend.agents.tracking import Tracker
from contend.agents.wariness import Wary
from contend.approximators import CompetitiveApproximator
from contend.checks import require_finite, require_whole
from contend.control import restraint
from contend.control.controller import Controller
from contend.experience import glitches
from contend.experience.buffer import confidence_of, visits_of
from contend.experience.coding import Coding
from contend.experience.coverage import Neighbours, some_episodes, spread_rows
from contend.experience.environments import require_single
from contend.experience.glitches import without_glitches
from contend.experience.spaces import Space
from contend.experience.transitions import Transitions, require_log
from contend.export.subject import Subject
from contend.hints import Floats, State
from contend.model.dynamics import Dynamics
from contend.task.given import GivenReward, Limits, Reward, checked_limits

_OUTCOMES = ("rewards", "next_observations", "terminations", "truncations")
KEPT_ROWS = 10_000  # of the log, to tell which states and actions it supports, and to plan anew


class FittedQ:
    """By default it clones whatever made the log, and departs from that where the log shows better.

    gamma: the discount per step. If None, it follows from how fast the plant moves; 0.95 with a regressor.
    regressor: any scikit-learn regressor, to run the textbook fitted Q iteration with instead.
    max_iterations: of that iteration, which otherwise runs until it converges.
    observation_space, action_space, periodic, reward, limits: as for `DynaQ`, or else from the log.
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
        reward: Reward | None = None,
        limits: Limits | None = None,
    ) -> None:
        if limits and regressor is not None:
            raise ValueError("only a model of the plant can watch limits: leave the regressor out")
        if gamma is not None:
            require_discount(gamma)
        if max_iterations is not None and regressor is None:
            raise ValueError("max_iterations limits the iteration over a regressor, but none is given")
        if max_iterations is not None:
            require_whole("max_iterations", max_iterations, least=1)
        self.seed, self.regressor, self.max_iterations = seed, regressor, max_iterations
        self._gamma, self._spaces = gamma, (observation_space, action_space, periodic)
        self._result: _Fit | None = None  # replaced whole, so that a failed fit changes nothing
        self._reward, self._limits = reward, limits

    def fit(self, log: Transitions, progress: Callable[[], Any] = lambda: None) -> Self:
        """Start afresh from `log`. `progress` is called after each iteration, or each round of planning."""
        require_log(log, needs_reward=self._reward is None)
        sound = without_glitches(log)
        coding = Coding.of(sound, *self._spaces)
        self._result = self._learn(coding.encode(sound), coding, None, progress)
        return self

    @property
    def reward(self) -> Reward | None:
        """Set it and call `plan` for a new task from the same log. None is the logged reward."""
        return self._reward

    @reward.setter
    def reward(self, reward: Reward | None) -> None:
        if self._result and self._result.rows:
            self._record(self._result.rows, self._result.coding, reward)  # checks it
        self._reward = reward

    def plan(self) -> bool:
        """Bring the policy up to date with `reward`. Returns True, as `DynaQ.plan` does once it is done."""
        fit = self._fit
        if fit.rows is None:
            raise ValueError("this policy's file is too old to hold the steps of its log: call fit(log)")
        dynamics = fit.learner.simulator.dynamics if isinstance(fit.learner, Controller) else None
        self._result = self._learn(fit.rows, fit.coding, dynamics, lambda: None)
        return True

    @property
    def dynamics(self) -> public.Dynamics:
        """The model of the plant that it planned in."""
        fit = self._fit
        if not isinstance(fit.learner, Controller):
            raise ValueError("fitted Q iteration has no model of the plant: use Dynamics().fit(log)")
        if fit.rows is None:
            raise ValueError("this policy's file is too old to hold the steps of its log: call fit(log)")
        return public.of_agent(fit.coding, fit.learner.simulator.dynamics, fit.rows)

    def summary(self) -> str:
        """Whether the policy is a clone of the logged behaviour, and why; and the glitches set aside."""
        return self._fit.verdict

    def _record(self, rows: Transitions, coding: Coding, reward: Reward | None) -> Record:
        require_log(rows, needs_reward=reward is None)
        given, paid = None, with_outcomes(rows, coding.actions)[:]
        if reward is not None:
            given = _CodedReward(reward, coding)
            paid.rewards = given.of_real(paid.observations, paid.actions, paid.next_observations)
        limits = checked_limits(self._limits, coding.observations)
        by_feature = {coding.observations.feature_of(column) or 0: ends for column, ends in limits.items()}
        return Record(paid, coding, given, by_feature)

    def _learn(
        self, rows: Transitions, coding: Coding, dynamics: Dynamics | None, progress: Callable[[], Any]
    ) -> "_Fit":
        record, rng = self._record(rows, coding, self._reward), np.random.default_rng(self.seed)
        kept = rows[spread_rows(record.crowding, KEPT_ROWS, rng)]
        counts = [(rows.source.dropped.get(cause), cause) for cause in glitches.CAUSES]
        notes = "".join(f"\nRows set aside: {count:,} ({cause})" for count, cause in counts if count)
        if self.regressor is not None:
            gamma = DEFAULT_GAMMA if self._gamma is None else self._gamma
            seen = Neighbours(kept.observations, kept.actions, coding.actions)
            q = RegressorQ(self.regressor, seen, gamma, rng)
            q.iterate(record.rows, self.max_iterations, progress)
            return _Fit(
                coding, rows, seen, gamma, q, False, f"The policy is that of fitted Q iteration.{notes}"
            )
        simulator = record.simulator(self._gamma, rng, dynamics)
        if simulator.encoder.past_actions:
            kept = rows[some_episodes(rows, KEPT_ROWS, rng)]
        seen = Neighbours(kept.observations, kept.actions, coding.actions)
        controller, is_wary, verdict = offline_planning.choose(record, simulator, seen, rng, progress)
        return _Fit(coding, kept, seen, simulator.task.gamma, controller, is_wary, verdict + notes)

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
    ) -> tuple[Any, Any]:
        """The action for one observation or a batch, and the `state` for the next call. It never explores.

        The state holds what the policy needs of the past, or is None. For single observations the policy
        keeps track of it itself.
        """
        fit = self._fit  # once, since another thread may be fitting
        features = fit.features(observation)
        history = fit.tracker.history(fit.actor, features, state, episode_start, deterministic=True)
        actions = fit.actor.act(features, history)
        after = fit.tracker.advance(fit.actor, features, history, actions, deterministic=True)
        return fit.coding.outward(actions), after

    def q_values(self, observation: Any, actions: Iterable[Any]) -> Floats:
        """The discounted return expected from each of `actions`, for one observation or a batch."""
        fit = self._fit
        features, vectors = fit.features(observation), fit.coding.asked(actions)
        if isinstance(fit.learner, Controller):
            history = fit.tracker.history(fit.actor, features, None, None, deterministic=True)
            return fit.learner.core.q_values(features, history, vectors)
        values = fit.learner.q_values(np.atleast_2d(features), vectors)[0]
        return values.reshape(*features.shape[:-1], len(vectors))

    def confidence(self, observation: Any) -> Any:
        """From 0 to 1: how much of the log backs a state, or each of a batch. It is 0.5 at ten steps."""
        fit = self._fit
        return confidence_of(fit.visits.support(fit.features(observation)))

    def estimate(self, log: Transitions) -> off_policy.Estimate:
        """What this policy would have earned from the starts of the log's episodes, beside what they did."""
        fit, coding = self._fit, self._fit.coding
        require_log(log, needs_reward=self._reward is None)
        log = without_glitches(log.ordered_as(self.observation_space))
        if not (known := coding.knows(log)).any():
            raise ValueError("the log holds no transitions with an action of the policy")
        record = self._record(coding.encode(log[known]), coding, self._reward)
        return off_policy.estimate(fit.actor, record, fit.gamma, log if self._reward is None else record.rows)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the policy. `contend.load` reads it."""
        fit = self._fit
        if not isinstance(fit.learner, Controller):
            raise ValueError(
                f"cannot save a {type(self.regressor).__name__}: contend's files hold no pickle. "
                "Use joblib.dump(policy, path) and joblib.load(path)"
            )
        parts: State = {"coding": fit.coding.state(), "policy": fit.learner.state()}
        parts |= {
            "is_wary": fit.is_wary,
            "verdict": fit.verdict,
            "had_reward_function": callable(self._reward),
        }
        limits = checked_limits(self._limits, fit.coding.observations)
        parts["limits"] = [[column, *ends] for column, ends in limits.items()]
        parts["reward"] = self._reward if isinstance(self._reward, str) else None
        parts["outcomes"] = fit.rows and {name: getattr(fit.rows, name) for name in _OUTCOMES}
        rows = {"features": fit.seen.features, "actions": fit.seen.actions}
        archive.write(path, {"kind": "FittedQ", "gamma": self._gamma, "seed": self.seed, **parts, **rows})

    def export(self, path: str | os.PathLike[str], overwrite: bool = False) -> export.Report:
        """Write the policy as one C99 header, whose names begin with the file's."""
        fit = self._fit
        if not isinstance(fit.learner, Controller):
            raise ValueError("export needs a model to try its result in: fit without a regressor")
        seen, limits = fit.seen.features, checked_limits(self._limits, fit.coding.observations)
        simulator, law = fit.learner.simulator, fit.learner.law
        subject = Subject(fit.coding, simulator, fit.actor, seen, seen, self.confidence, limits, law)
        return export.write(subject, path, overwrite)

    @classmethod
    def from_state(cls, state: State) -> Self:
        agent, coding = cls(gamma=state["gamma"], seed=state["seed"]), Coding.from_state(state["coding"])
        policy = Controller.from_state(state["policy"], coding.actions)
        features, actions = state["features"], coding.actions.to_vectors(state["actions"])
        require_finite("the kept rows", np.c_[features, actions])
        if (
            not len(features)
            or features.shape[1] != policy.simulator.encoder.features
            or features.shape[1] != coding.observations.size
        ):
            raise ValueError("its model and its rows disagree on the size of a state")
        seen = Neighbours(features, actions, coding.actions)
        rows = state["outcomes"] and Transitions(features, actions, **state["outcomes"])
        agent._reward = restraint.missing_reward if state["had_reward_function"] else state["reward"]
        agent._limits = checked_limits(
            {column: ends for column, *ends in state["limits"]}, coding.observations
        )
        gamma, is_wary = policy.simulator.task.gamma, bool(state["is_wary"])
        agent._result = _Fit(coding, rows, seen, gamma, policy, is_wary, str(state["verdict"]))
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


class _CodedReward(GivenReward):
    """A learner's action may be only the number of one of the log's."""

    def __init__(self, reward: Reward, coding: Coding) -> None:
        super().__init__(reward, coding.observations, coding.outer)
        self._choices = coding.choices

    def __call__(self, features: Floats, actions: Floats, reached: Floats) -> Floats:
        actions = actions if self._choices is None else self._choices[actions[:, 0].astype(int)]
        return super().__call__(features, actions, reached)


@dataclass(frozen=True)
class _Fit:
    coding: Coding
    rows: Transitions | None  # encoded, with the log's own rewards
    seen: Neighbours
    gamma: float
    learner: Controller | RegressorQ
    is_wary: bool
    verdict: str

    @cached_property
    def actor(self) -> Actor:
        if isinstance(self.learner, RegressorQ):
            return Reflex(self.learner.act, self.coding.actions)
        return Wary(self.learner, self.seen) if self.is_wary else self.learner

    @cached_property
    def tracker(self) -> Tracker:
        return Tracker(self.coding.actions)

    @cached_property
    def visits(self) -> CompetitiveApproximator:
        return visits_of(self.seen.features, seed=0)

    def features(self, observation: Any) -> Floats:
        features = self.coding.observations.encode(observation)
        require_finite("the observation", features)
        return features
