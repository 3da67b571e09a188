"""What every agent that learns step by step has: the environment loop, the user's own loop, and saving."""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from contend import archive, export, forks
from contend._core import MAX_INPUTS
from contend.agents.actor import Actor, history_of
from contend.agents.bellman import require_discount
from contend.agents.tracking import Tracker
from contend.checks import MAX_COUNT, as_flag, as_floats, require_finite, require_whole
from contend.control import restraint
from contend.experience import environments, spaces
from contend.experience.actions import ActionCodec
from contend.experience.buffer import ReplayBuffer, Step, confidence_of
from contend.experience.observations import ObservationCodec
from contend.experience.transitions import Transitions, require_log
from contend.export.subject import Subject, of_online
from contend.hints import Floats, State

Env = gym.Env[Any, Any]


class _Position(NamedTuple):
    """Where `learn` left its environment in mid-episode."""

    observation: Any
    features: Floats
    mileage: int


class OnlineAgent(ABC):
    """Give either an environment or, to run your own loop with `predict` and `observe`, its two spaces.

    gamma: the discount per step.
    periodic: the columns of the flat observation that are angles in radians.
    max_action_change: the most that a continuous action may change in a step, in its own units.
    controller: a function from an observation to an action. While it is set, exploring actions stay
        within `controller_margin` of its own, as a share of the action's range.
    """

    _KIND: ClassVar[str]  # in a file, where a user's subclass stands as ours

    def __init__(
        self,
        env: Env | None = None,
        *,
        observation_space: spaces.Space | None = None,
        action_space: spaces.Space | None = None,
        seed: int | None = None,
        gamma: float | None = None,
        periodic: int | Sequence[int] = (),
        max_action_change: ArrayLike | None = None,
        controller: restraint.Controller | None = None,
        controller_margin: float = 0.2,
    ) -> None:
        if env is not None:
            environments.require_single(env)
            observation_space = env.observation_space if observation_space is None else observation_space
            action_space = env.action_space if action_space is None else action_space
        if observation_space is None or action_space is None:
            raise ValueError("give an environment, or both observation_space and action_space")
        if gamma is not None:
            require_discount(gamma)
        if not 0 <= controller_margin <= 1:
            raise ValueError(f"controller_margin must be between 0 and 1, got {controller_margin}")
        self.observation_space, self.action_space = observation_space, action_space
        self.controller, self.controller_margin = controller, controller_margin
        self.steps = 0  # real ones, however they arrived
        self._gamma = gamma
        self._observations = ObservationCodec(observation_space, periodic)
        self._actions = ActionCodec(action_space, max_action_change)
        features, codes = self._observations.size, self._actions.core.code_size
        if codes == 0:
            raise ValueError(f"there is nothing to choose in {action_space}")
        # A continuous action may have to stand in the state too, as the previous one.
        if features + (inputs := codes * (1 if self._actions.is_discrete else 2)) > MAX_INPUTS:
            raise ValueError(
                f"{features} features and {inputs} inputs for the action exceed the limit of {MAX_INPUTS}"
            )
        self._rng = np.random.default_rng(seed)
        self._buffer = ReplayBuffer(features, self._actions.size, self._new_seed())
        self._lock: AbstractContextManager[Any] = threading.RLock()  # held by whoever learns or explores
        forks.register(self)
        self._previous = Tracker(self._actions)  # the history before the next action
        self._advice: tuple[Floats, Floats] | None = (
            None  # the features that the controller last saw, and its action
        )
        self._in_episode = False
        self.set_env(env)

    @property
    @abstractmethod
    def _actor(self) -> Actor:
        """Takes the best known actions, and changes nothing by that."""

    @abstractmethod
    def _explore(self, features: Floats, history: Floats) -> Floats:
        """The actions to try while learning."""

    @abstractmethod
    def _take_in(self, row: int, history: Floats) -> None:
        """Take note of a real step, which followed `history` and is now at `row` of the buffer."""

    @abstractmethod
    def _q_values(self, actor: Actor, features: Floats, history: Floats, actions: Floats) -> Floats:
        """Q of each action, along the last axis."""

    @property
    def _defers(self) -> bool:
        """Whether deterministic actions are those of the user's controller."""
        return False

    def _guard(self, features: Floats, history: Floats, actions: Floats) -> Floats:
        """The last word on exploring actions."""
        return actions

    def _catch_up(self, log: bool) -> None:  # noqa: B027
        """Do the slow work, if any, that a step or a whole log has made due. The lock is not held."""

    def _end_episode(self) -> None:
        self._in_episode = False
        self._previous.set_real(self._previous.at_episode_start(self._previous.real))

    def _after_fork(self) -> None:
        self._lock = forks.inherit(self._lock)

    def set_env(self, env: Env | None) -> None:
        """Use another environment for `learn`, starting with a new episode."""
        if env is not None:
            environments.require_spaces(env, self.observation_space, self.action_space)
        with self._lock:
            self.env, self._previous.plant = env, environments.innermost(env)
            self._position: _Position | None = None

    def learn(self, steps: int, callback: Callable[[Self], bool | None] | None = None) -> Self:
        """Take `steps` more steps in the environment; stop early if `callback(agent)` returns False."""
        if self.env is None:
            raise ValueError("learn needs an environment: pass one to the agent, to load or to set_env")
        for _ in range(require_whole("steps", steps)):
            with self._lock:
                self._step(self.env)
            self._catch_up(log=False)
            if callback is not None and (go_on := callback(self)) is not None and not go_on:
                break
        return self

    def _step(self, env: Env) -> None:
        position, self._position = self._position, None  # if the step fails, the next one starts an episode
        if position is None or position.mileage != environments.mileage(env):  # somebody else has moved it
            self._end_episode()
            observation, _ = env.reset(seed=self._new_seed())
            features = self._observations.encode(observation)
        else:
            observation, features = position.observation, position.features
        state = self._previous.real
        history = history_of(self._actor, features, state, self._actions)
        action = self._actions.from_vectors(self._explore_safely(observation, features, history))
        applied = self._actions.to_vector(action)
        observation, reward, terminated, truncated, _ = env.step(action)
        reached = self._observations.encode(observation)
        self._record(features, applied, reward, reached, terminated, truncated)
        if not (terminated or truncated):
            self._position = _Position(observation, reached, environments.mileage(env))

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = False
    ) -> tuple[Any, Any]:
        """The action for one observation or a batch, and the `state` for the next call.

        The state holds what the agent needs of the past, beginning with the previous action. If it needs
        nothing, it is None. For single observations the agent keeps track of it itself.
        """
        features = self._observations.encode(observation)
        if not deterministic:
            with self._lock:
                actor = self._actor
                history = self._previous.history(actor, features, state, episode_start, deterministic=False)
                vectors = self._explore_safely(observation, features, history)
        else:
            actor = self._actor  # once, since another thread may be planning
            history = self._previous.history(actor, features, state, episode_start, deterministic=True)
            if self._defers:
                vectors = self._limited(self._ask_controller(observation, features), history)
            else:
                vectors = actor.act(features, history)
        after = self._previous.advance(actor, features, history, vectors, bool(deterministic))
        return self._actions.from_vectors(vectors), after

    def _limited(self, actions: Floats, history: Floats) -> Floats:
        """Within the range and the rate limit."""
        return self._actions.limit(
            actions, history[..., : self._actions.size] if self._actions.is_limited else actions
        )

    def _ask_controller(self, observation: Any, features: Floats) -> Floats:
        assert self.controller is not None
        require_finite("the observation", features)
        if features.ndim > 1:
            rows = map(self._observations.nested, self._observations.flatten(observation))
            advice = [restraint.advice(self.controller, row, self._actions) for row in rows]
            return np.reshape(advice, (len(features), self._actions.size))
        self._advice = features, restraint.advice(self.controller, observation, self._actions)
        return self._advice[1]

    def _explore_safely(self, observation: Any, features: Floats, history: Floats) -> Floats:
        require_finite("the observation", features)
        if self.controller is None:
            actions = self._explore(features, history)
        elif features.ndim > 1:
            raise ValueError("exploring around a controller takes one observation at a time")
        else:
            anchor, wanted = self._ask_controller(observation, features), self._explore(features, history)
            actions = restraint.near(anchor, wanted, self.controller_margin, self._actions, self._rng)
        return self._guard(features, history, self._limited(actions, history))

    def observe(
        self,
        observation: Any,
        action: Any,
        reward: float,
        next_observation: Any,
        terminated: bool = False,
        truncated: bool = False,
    ) -> None:
        """Learn from one step. `action` is the one really applied, whatever `predict` proposed."""
        features, reached = map(self._observations.encode, (observation, next_observation))
        if features.ndim > 1 or reached.ndim > 1:
            raise ValueError("observe takes one step; give many to observe_log")
        with self._lock:
            self._record(features, self._actions.to_vector(action), reward, reached, terminated, truncated)
        self._catch_up(log=False)

    def observe_log(self, log: Transitions) -> Self:
        """Learn from recorded transitions, whose observations are flattened in the space's order."""
        require_log(log, needs_reward=False)
        log = log.ordered_as(self._observations.space)
        features, reached = map(self._observations.features, (log.observations, log.next_observations))
        actions = self._actions.to_vectors(log.actions)
        rewards = self._logged_rewards(log, features, actions, reached)
        ends = np.roll(log.episode_starts(), -1)
        with self._lock:
            self._end_episode()
            self._position = None  # the log comes between the environment's steps
            for step in zip(features, actions, rewards, reached, log.terminations, ends, strict=True):
                self._record(*step)
        self._catch_up(log=True)
        return self

    def _logged_rewards(self, log: Transitions, features: Floats, actions: Floats, reached: Floats) -> Floats:
        require_log(log)
        return log.rewards

    def _record(
        self, features: Floats, action: Floats, reward: Any, reached: Floats, terminated: Any, truncated: Any
    ) -> None:
        terminated, truncated = as_flag("terminated", terminated), as_flag("truncated", truncated)
        rewards, asked = as_floats("the reward", reward).reshape(-1), self._advice
        advice = asked[1] if asked and np.array_equal(asked[0], features) else None
        flags: Any = advice is not None, terminated, not self._in_episode, self.steps
        step = Step(features, reached, rewards, action, action if advice is None else advice, *flags)
        actor = self._actor
        history = history_of(actor, features, self._previous.real, self._actions)
        place = self._buffer.add(step, self._rng)
        self.steps += 1  # at once, so that Ctrl-C cannot part the count from the row
        self._buffer.visit(place)
        self._previous.set_real(actor.remember(features, history, action) if actor.history_size else action)
        self._in_episode, self._advice = True, None
        if terminated or truncated:
            self._end_episode()
        self._take_in(place, history)

    def transitions(self) -> Transitions:
        """The real steps that it holds, in order. Their summary counts the glitches that were set aside."""
        with self._lock:
            log = self._buffer.experience().log
        log.observations, log.next_observations = map(
            self._observations.flat, (log.observations, log.next_observations)
        )
        log.actions = self._actions.flat(log.actions)
        log.source = replace(
            log.source,
            periodic=tuple(self._observations.periodic),
            observation_space=self.observation_space,
            action_space=self.action_space,
        )
        return log

    def q_values(self, observation: Any, actions: Iterable[Any]) -> Floats:
        """The discounted return expected from each of `actions`, for one observation or a batch."""
        features, actor = self._observations.encode(observation), self._actor
        history = self._previous.history(actor, features, None, None, deterministic=True)
        return self._q_values(actor, features, history, self._actions.to_matrix(actions))

    def confidence(self, observation: Any) -> Any:
        """From 0 to 1: how much real experience backs a state, or each of a batch. It is 0.5 at ten steps."""
        return confidence_of(self._buffer.support(self._observations.encode(observation)))

    def export(self, path: str | os.PathLike[str], overwrite: bool = False) -> export.Report:
        """Write the deterministic controller as one C99 header, whose names begin with the file's."""
        return export.write(self._subject(), path, overwrite)

    def _subject(self) -> Subject:
        with self._lock:
            actor, experience = self._actor, self._buffer.experience()
        return of_online(self._observations, self._actions, experience, actor, self.confidence)

    def _new_seed(self) -> int:
        return int(self._rng.integers(2**31))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole agent, but not its environment or controller. `contend.load` reads it."""
        with self._lock:
            state = self._state()
        archive.write(path, {"kind": self._KIND, **state})

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle or a copy holds what a file would."""
        with self._lock:
            return self.from_state, (self._state(),)

    def _state(self) -> State:
        return {
            "observation_space": spaces.describe(self.observation_space),
            "action_space": spaces.describe(self.action_space),
            "arguments": {
                "gamma": self._gamma,
                "periodic": self._observations.periodic,
                "max_action_change": self._actions.max_change if self._actions.is_limited else None,
                "controller_margin": self.controller_margin,
            },
            "had_controller": self.controller is not None,
            "steps": self.steps,
            "applied": self._previous.real[: self._actions.size],
            "rng": self._rng.bit_generator.state,
            "buffer": self._buffer.state(),
        }

    def _restore(self, state: State) -> None:
        self._buffer.restore(state["buffer"])
        self.controller = restraint.missing if state["had_controller"] else None
        self.steps = require_whole("steps", state["steps"], most=MAX_COUNT if len(self._buffer) else 0)
        self._previous.set_real(state["applied"].reshape(self._actions.size))
        require_finite("the last action", self._previous.real)
        self._rng.bit_generator.state = state["rng"]
        self._end_episode()

    @classmethod
    def from_state(cls, state: State) -> Self:
        agent = cls(
            observation_space=spaces.rebuild(state["observation_space"]),
            action_space=spaces.rebuild(state["action_space"]),
            **state["arguments"],
        )
        agent._restore(state)
        return agent
