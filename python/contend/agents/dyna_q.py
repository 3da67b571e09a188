"""Q-learning on imagined experience: learn a model of the plant, and plan in it."""

import threading
import time
from math import ceil, inf, sqrt
from typing import Any

import numpy as np

from contend import blas
from contend.agents.exploration import Explorer
from contend.agents.online import Env, OnlineAgent
from contend.agents.planning import Policy, ValueIteration
from contend.agents.world import WorldModel
from contend.checks import require_finite, require_whole
from contend.hints import Floats, State, Work

# A round refits the model and plans. Rounds get rarer as the steps between them matter less.
FIRST_ROUND = 50  # steps; later rounds fall on its multiples
ROUND_GROWTH = 1.3
MAX_ROUND_GAP = 10_000

STINT = 0.7  # horizons for which the agent keeps exploring, or keeps to its policy
POLICY_STINT = 0.4  # of the steps so far, if that is longer
EXPLORING_SHARE = 0.5  # at most; it falls with the square root of the steps
DITHER = 0.05  # share of random actions under the policy, so that the model can tell action from state


class DynaQ(OnlineAgent):
    """Learns a controller from few real steps. It takes the arguments of `OnlineAgent`, and:

    auto_plan: plan inside `learn` and `observe` whenever that is due. If False, only `plan` does.

    Unless `gamma` is given, it follows from how fast the plant moves.
    """

    _KIND = "DynaQ"

    def __init__(self, env: Env | None = None, *, auto_plan: bool = True, **arguments: Any) -> None:
        super().__init__(env, **arguments)
        self.auto_plan = auto_plan
        self._policy: Policy | None = None  # replaced whole, so that predictions need no lock
        self._explorer = Explorer(self._actions, self._memory, self._rng)
        self._explored = 0  # steps
        self._exploring, self._stint = True, 0
        self._planned = 0  # the steps that the policy knows
        self._due = FIRST_ROUND  # the steps at the next round
        self._round: Work[None] | None = None
        self._planning = threading.Lock()

    @property
    def gamma(self) -> float | None:
        """The discount in use; None if it is yet to be found."""
        return self._policy.world.gamma if self._policy else self._gamma

    def plan(self, seconds: float | None = None) -> bool:
        """Bring the policy up to date with every step so far.

        With `seconds`, work for about that long on the planning that is due, and go on at the next call.
        Returns whether none is left. It may run in a thread of its own, beside the control loop.
        """
        deadline = inf if seconds is None else time.perf_counter() + seconds
        goal = self.steps if seconds is None else 0
        with self._planning, blas.one_thread():
            while self._round or self._planned < goal or self.steps >= self._due:
                if time.perf_counter() >= deadline:
                    return False
                work = self._round or self._plan_round()
                self._round = None  # an interrupted round starts over
                if next(work, "finished") is None:
                    self._round = work
        return True

    def _plan_round(self) -> Work[None]:
        with self._lock:
            steps, log, starts = self.steps, self._memory.transitions(), self._memory.starts()
            rng = np.random.default_rng(self._new_seed())
        weights = yield from self._memory.rarity(log.observations)
        world = yield from WorldModel.fit(log, weights, self._observations, self._actions, self._gamma, rng)
        yield
        iteration = ValueIteration(world, log.observations, weights, rng)
        policy = yield from iteration.improve(self._policy, starts, news=steps - self._planned)
        with self._lock:
            self._policy, self._planned = policy, steps
            self._due = ceil(min(steps * ROUND_GROWTH, steps + MAX_ROUND_GAP) / FIRST_ROUND) * FIRST_ROUND

    def _take_in(self, row: int, reward: float, terminated: bool) -> None:
        """A first termination, or a reward far from all before it, is worth a round at once."""
        if self._policy is None:
            return
        world = self._policy.world
        low, high = world.final_rewards if terminated else world.rewards
        if (terminated and not world.final_reward) or not 2 * low - high <= reward <= 2 * high - low:
            self._due = min(self._due, max(self.steps, self._planned + FIRST_ROUND // 2))

    def _catch_up(self, log: bool) -> None:
        if self.auto_plan and (log or self.steps >= self._due):
            self.plan()

    def _explore(self, features: Floats, previous: Floats) -> Floats:
        policy = self._policy
        if features.ndim > 1:  # a batch is no one episode, so it cannot follow a course
            dithered = self._rng.random((len(features), 1)) < (DITHER if policy else 1)
            return np.where(
                dithered, self._actions.draw(self._rng, len(features)), self._greedy(features, previous)
            )
        if policy and self._stint <= 0:
            self._begin_stint(max(policy.world.horizon, FIRST_ROUND))
        self._stint -= 1
        if policy is None or policy.world.is_flat or self._exploring:
            self._explored += 1
            world = policy.world if policy else None
            return self._explorer.act(self._states(policy, features, previous), world)
        if self._rng.random() < DITHER:
            return self._actions.draw(self._rng, 1).ravel()
        return self._greedy(features, previous)

    def _begin_stint(self, horizon: float) -> None:
        """Choose between seeking new states and following the policy, and for how long."""
        allowed = min(EXPLORING_SHARE * (self.steps + horizon), 2 * sqrt(self.steps * horizon))
        self._exploring = self._explored < allowed
        # The policy gets ever longer runs, or a failure that is slow to come would never be seen.
        self._stint = int(max(STINT * horizon, 0 if self._exploring else POLICY_STINT * self.steps))

    def _greedy(self, features: Floats, previous: Floats) -> Floats:
        policy = self._policy
        if policy is None:
            require_finite("the observation", features)
            return self._actions.limit(self._actions.neutral, previous)
        return policy.core.act(self._states(policy, features, previous))

    def _q_values(self, features: Floats, actions: Floats) -> Floats:
        policy = self._policy
        if policy is None:
            raise ValueError(f"the agent has not planned yet: give it {FIRST_ROUND} steps, or call plan()")
        previous = self._previous_actions(features, self._previous.latest(deterministic=True), None, None)
        return policy.core.q_values(self._states(policy, features, previous), actions)

    def _states(self, policy: Policy | None, features: Floats, previous: Floats) -> Floats:
        if policy is None or not policy.world.remembers_action:
            return features
        return np.concatenate([features, self._actions.core.encode(previous)], axis=-1)

    @property
    def _remembers_action(self) -> bool:
        return self._policy.world.remembers_action if self._policy else self._actions.is_limited

    def _end_episode(self) -> None:
        super()._end_episode()
        self._stint = 0
        self._explorer.forget()

    def _after_fork(self) -> None:
        super()._after_fork()
        self._planning = threading.Lock()  # a round that was under way changed nothing, and starts over

    def _state(self) -> State:
        progress = {"explored": self._explored, "planned": self._planned, "due": self._due}
        policy = self._policy and self._policy.state()
        return {**super()._state(), **progress, "auto_plan": self.auto_plan, "policy": policy}

    def _restore(self, state: State) -> None:
        super()._restore(state)
        self._explored = require_whole("explored", state["explored"])
        self._planned = require_whole("planned", state["planned"], most=self.steps)
        self._due = require_whole("due", state["due"], least=1)
        self.auto_plan = bool(state["auto_plan"])
        if state["policy"] is not None:
            self._policy = Policy.from_state(state["policy"], self._observations.size, self._actions)
