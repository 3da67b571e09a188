"""Q-learning on imagined experience: learn a model of the plant, and plan in it."""

import threading
import time
from dataclasses import replace
from math import ceil, inf
from typing import Any

import numpy as np

from contend import blas
from contend import dynamics as public
from contend.agents.actor import Actor, Reflex
from contend.agents.online import Env, OnlineAgent
from contend.agents.rounds import Knowledge, Request, learn_and_plan
from contend.checks import require_finite, require_whole
from contend.control import restraint
from contend.control.controller import Controller
from contend.control.exploration import Explorer
from contend.experience.coding import Coding
from contend.experience.transitions import Transitions
from contend.export.subject import Subject
from contend.hints import Floats, State, Work
from contend.model.change_detection import Monitor, Verdict, free_misses, review
from contend.task.given import GivenReward, Limits, Reward, checked_limits

# A round refits the model and plans. Rounds get rarer as the steps between them matter less.
FIRST_ROUND = 50  # steps; later rounds fall on its multiples
FIRST_GUARDED_ROUND = 10  # with limits, which only a model can watch
ROUND_GROWTH = 1.3
MAX_ROUND_GAP = 10_000
EVIDENCE = 25  # steps after a startling one, that its round waits for

GENTLE, GENTLE_STEPS = 0.1, 100  # with limits: the share of the range at first, and the steps until all of it
FAMILIAR = 3  # real steps near a state, from which the model should know it
DISTRUST = 0.1  # what is left of the confidence while the plant defies its model
REPLAYED = 40  # steps, that give a new controller its history


class DynaQ(OnlineAgent):
    """Learns a controller from few real steps. It takes the arguments of `OnlineAgent`, and:

    reward: an expression in `state`, `action` and `next_state`, or a function of those three matrices, to use
        instead of the observed rewards.
    limits: (low, high) for columns of the flat observation, which the agent tries to keep inside.
    auto_plan: plan inside `learn` and `observe` whenever that is due. If False, only `plan` does.

    Unless `gamma` is given, it follows from how fast the plant moves. With a `controller`, deterministic
    actions are that one's until a learned one clearly beats it.
    """

    _KIND = "DynaQ"

    def __init__(
        self,
        env: Env | None = None,
        *,
        reward: Reward | None = None,
        limits: Limits | None = None,
        auto_plan: bool = True,
        **arguments: Any,
    ) -> None:
        super().__init__(env, **arguments)
        self.auto_plan = auto_plan
        self._limits = checked_limits(limits, self._observations)
        self._knowledge: Knowledge | None = None  # replaced whole, so that predictions need no lock
        self._idle = Reflex(self._rest, self._actions)
        self._explorer = Explorer(self._actions, self._buffer, self._rng)
        self._monitor = Monitor()
        self._reward: GivenReward | None = None
        self._task, self._planned_task = 0, 0  # count the rewards that were set
        self._planned = 0  # the steps that the plan knows
        self._due = self._spacing  # the steps at the next round
        self._round: Work[None] | None = None
        self._planning = threading.Lock()
        if reward is not None:
            self.reward = reward

    @property
    def gamma(self) -> float | None:
        """The discount in use; None if it is yet to be found."""
        return self._knowledge.plan.simulator.task.gamma if self._knowledge else self._gamma

    @property
    def reward(self) -> Reward | None:
        """Set it and call `plan` for a new task from the steps already taken. None is the observed reward."""
        return self._reward and self._reward.source

    @reward.setter
    def reward(self, reward: Reward | None) -> None:
        given = None if reward is None else GivenReward(reward, self._observations, self._actions)
        with self._lock:
            if given and len(log := self._buffer.experience().log):
                given.of_real(log.observations, log.actions, log.next_observations)
            elif given:
                given.check_form()
            self._reward, self._task = given, self._task + 1
            if self._knowledge:
                self._due = self.steps

    @property
    def limits(self) -> dict[int, tuple[float, float]]:
        return dict(self._limits)

    @property
    def dynamics(self) -> public.Dynamics:
        """Its model of the plant, as of the last round of planning."""
        with self._lock:
            knowledge, experience, since = self._knowledge, self._buffer.experience(), self._buffer.since
        if knowledge is None:
            raise ValueError(f"the agent has no model yet: give it {FIRST_ROUND} steps, or call plan()")
        coding = Coding(self._observations, self._actions, self.action_space, None)
        first = min(int(np.searchsorted(experience.numbers, since)), len(experience.log) - 1)
        return public.of_agent(coding, knowledge.plan.simulator.dynamics, experience.log[first:])

    def plan(self, seconds: float | None = None) -> bool:
        """Bring the controller up to date with every step so far.

        With `seconds`, work for about that long on the planning that is due, and go on at the next call.
        Returns whether none is left. It may run in a thread of its own, beside the control loop.
        """
        deadline = inf if seconds is None else time.perf_counter() + seconds
        goal = self.steps if seconds is None else 0
        with self._planning, blas.one_thread():
            while self._round or self._planned < goal or self._is_due:
                if time.perf_counter() >= deadline:
                    return False
                work = self._round or (
                    self._review() if self.steps >= self._monitor.review_due else self._plan_round()
                )
                self._round = None  # an interrupted round starts over
                if next(work, "finished") is None:
                    self._round = work
        return True

    @property
    def _is_due(self) -> bool:
        return self.steps >= min(self._due, self._monitor.review_due)

    def _review(self) -> Work[None]:
        """Has the plant changed since the alarm? If so, its earlier steps no longer teach its dynamics."""
        with self._lock:
            self._buffer.screen()
            steps, knowledge, onset = self.steps, self._knowledge, self._monitor.onset or 0
            experience, rng = self._buffer.experience(), np.random.default_rng(self._new_seed())
            fresh = experience.numbers >= self._buffer.since
        log, numbers, verdict = experience.log[fresh], experience.numbers[fresh], Verdict.SAME
        if knowledge and onset <= numbers.max(initial=-1):
            weights, first = (
                (yield from self._buffer.rarity(log.observations)),
                int(np.searchsorted(numbers, onset)),
            )
            verdict, first = yield from review(knowledge.plan.simulator.dynamics, log, weights, first, rng)
            onset = int(numbers[first])
        with self._lock:
            if self._monitor.conclude(verdict, onset, steps):
                self._due = steps
            if verdict is Verdict.CHANGED:
                self._buffer.forget_before(onset)
                self._explorer.restore(sought=0)

    def _plan_round(self) -> Work[None]:
        with self._lock:
            self._buffer.screen()
            steps, task, old = self.steps, self._task, self._knowledge
            request = Request(
                self._observations,
                self._actions,
                self._gamma,
                self._reward,
                self._limits,
                has_controller=self.controller is not None,
                is_new_task=task != self._planned_task,
                news=steps - self._planned,
                since=self._buffer.since,
                shifts=self._monitor.shifts,
            )
            experience, rng = self._buffer.experience(), np.random.default_rng(self._new_seed())
        yield
        weights = yield from self._buffer.rarity(experience.log.observations)
        knowledge = yield from learn_and_plan(experience, weights, request, old, rng)
        with self._lock:
            if old is None or (self._monitor.is_alarmed and self._monitor.onset is None):
                self._monitor.start(steps)
            self._knowledge, self._planned, self._planned_task = knowledge, steps, task
            age = steps - request.since
            age = ceil(min(age * ROUND_GROWTH, age + MAX_ROUND_GAP) / self._spacing) * self._spacing
            self._due = request.since + age if task == self._task else steps
            if self._in_episode:
                self._previous.set_real(self._recalled(self._actor))

    @property
    def _spacing(self) -> int:
        return FIRST_GUARDED_ROUND if self._limits else FIRST_ROUND

    def _recalled(self, actor: Actor) -> Floats:
        """The history that a new controller would have by now."""
        steps = self._buffer.latest(REPLAYED)
        history = actor.begin(steps.observation[0], self._actions.neutral)
        for features, action in zip(steps.observation, steps.action, strict=True):
            history = actor.remember(features, history, action)
        return history if actor.history_size else steps.action[-1]

    def _take_in(self, row: int, history: Floats) -> None:
        """A first termination or a startling reward brings a round forward. Surprises go to the monitor."""
        if self._knowledge is None or self._buffer.is_glitch(row):
            return
        step, actor = self._buffer.steps(row), self._actor
        dynamics, task = self._knowledge.plan.simulator.dynamics, self._knowledge.plan.simulator.task
        low, high = task.final_rewards if step.terminated else task.rewards
        is_startling = not self._reward and not 2 * low - high <= step.reward <= 2 * high - low
        if is_startling or (step.terminated and not task.final_reward):
            self._due = min(self._due, max(self.steps, self._planned + EVIDENCE))
        assert isinstance(actor, Controller)
        misses = free_misses(
            dynamics, actor.core.states(step.observation, history), step.action, step.next_observation
        )
        if (misses > self._knowledge.tolerances).any() and self._buffer.support(step.observation) >= FAMILIAR:
            self._monitor.note_surprise(self.steps - 1)

    def _catch_up(self, log: bool) -> None:
        if self.auto_plan and (log or self._is_due):
            self.plan(None if log else inf)

    @property
    def _actor(self) -> Actor:
        knowledge = self._knowledge
        if knowledge is None:
            return self._idle
        return (
            knowledge.clone
            if knowledge.clone and self.controller is restraint.missing
            else knowledge.plan.controller
        )

    def _rest(self, features: Floats) -> Floats:
        require_finite("the observation", features)
        return np.tile(self._actions.neutral, (*features.shape[:-1], 1))

    @property
    def _defers(self) -> bool:
        if self.controller is None or self.controller is restraint.missing:
            return False
        return self._knowledge is None or not self._knowledge.is_proven

    def _subject(self) -> Subject:
        if self._knowledge is None:
            raise ValueError(f"the agent has not planned yet: give it {FIRST_ROUND} steps, or call plan()")
        if self.controller is not None and not self._knowledge.is_proven:
            raise ValueError(
                "the agent still relies on your Python controller, which it has not clearly beaten. "
                "Let it learn for longer, or set agent.controller = None to export its own all the same"
            )
        return replace(super()._subject(), limits=self._limits)

    def _explore(self, features: Floats, history: Floats) -> Floats:
        knowledge = self._knowledge
        age = self.steps - ((self._monitor.is_alarmed and self._monitor.onset) or self._buffer.since)
        actions = self._explorer.act(knowledge.plan if knowledge else None, features, history, age)
        if self._limits and self.controller is None and self.steps < GENTLE_STEPS:
            reach = (GENTLE + self.steps / GENTLE_STEPS) * (self._actions.high - self._actions.low)
            if not self._actions.is_discrete:
                return np.clip(actions, self._actions.neutral - reach, self._actions.neutral + reach)
        return actions

    def _guard(self, features: Floats, history: Floats, actions: Floats) -> Floats:
        if not (self._limits and self._knowledge):
            return actions
        return self._knowledge.plan.controller.core.guard(features, history, actions)

    def _q_values(self, actor: Actor, features: Floats, history: Floats, actions: Floats) -> Floats:
        if not isinstance(actor, Controller):
            raise ValueError(f"the agent has not planned yet: give it {FIRST_ROUND} steps, or call plan()")
        return actor.core.q_values(features, history, actions)

    def confidence(self, observation: Any) -> Any:
        """From 0 to 1: how much real experience backs a state, or each of a batch. It is 0.5 at ten steps.

        It falls to a tenth of that while the plant does not do what the model says.
        """
        return super().confidence(observation) * (DISTRUST if self._monitor.is_alarmed else 1)

    def _logged_rewards(self, log: Transitions, features: Floats, actions: Floats, reached: Floats) -> Floats:
        if log.rewards is None and self._reward:
            return self._reward.of_real(features, actions, reached)
        return super()._logged_rewards(log, features, actions, reached)

    def _end_episode(self) -> None:
        super()._end_episode()
        self._explorer.begin_episode()

    def _after_fork(self) -> None:
        super()._after_fork()
        self._planning = threading.Lock()  # a round that was under way changed nothing, and starts over

    def _state(self) -> State:
        state = super()._state()
        state["arguments"] |= {"auto_plan": self.auto_plan}
        return state | {
            "reward": self.reward if isinstance(self.reward, str) else None,
            "had_reward_function": callable(self.reward),
            "limits": [[column, *ends] for column, ends in self._limits.items()],
            "is_new_task": self._task != self._planned_task,
            "sought": self._explorer.sought,
            "planned": self._planned,
            "due": self._due,
            "monitor": self._monitor.state(),
            "knowledge": self._knowledge and self._knowledge.state(),
        }

    def _restore(self, state: State) -> None:
        super()._restore(state)
        reward = restraint.missing_reward if state["had_reward_function"] else state["reward"]
        self._reward = reward and GivenReward(reward, self._observations, self._actions)
        self._limits = checked_limits({column: ends for column, *ends in state["limits"]}, self._observations)
        self._task = int(bool(state["is_new_task"]))
        self._monitor.restore(state["monitor"])
        self._explorer.restore(state["sought"])
        self._planned = require_whole("planned", state["planned"], most=self.steps)
        self._due = require_whole("due", state["due"], least=1)
        if state["knowledge"] is not None:
            self._knowledge = Knowledge.from_state(state["knowledge"], self._observations.size, self._actions)
