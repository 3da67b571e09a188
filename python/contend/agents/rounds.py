"""One round of `DynaQ`: from its experience to a model, a plan, and the standing of the user's controller."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from contend.checks import require_whole
from contend.control import imitation, planning
from contend.control.controller import Controller
from contend.control.planning import Plan
from contend.control.simulator import Simulator
from contend.control.trial import Origins
from contend.experience.actions import ActionCodec
from contend.experience.buffer import Experience
from contend.experience.observations import ObservationCodec
from contend.hints import Floats, State, Work
from contend.model.change_detection import Monitor, Verdict, judge
from contend.model.dynamics import Dynamics
from contend.task.given import GivenReward

LEAST_NEW_ROWS = 10  # after an alarm, to judge it by
LEAST_ADVICE, MOST_ADVICE = 20, 2000  # steps that a controller is cloned from
NEW_TASK = 500  # steps' worth of planning
MAX_SHIFTS = 100
STALE = 0.01  # weight of a step from before a change, since the reward may have changed too


class Request(NamedTuple):
    observations: ObservationCodec
    actions: ActionCodec
    gamma: float | None
    reward: GivenReward | None
    limits: dict[int, tuple[float, float]]  # by column
    has_controller: bool
    is_new_task: bool
    news: int  # steps since the last round


@dataclass(frozen=True)
class Knowledge:
    plan: Plan
    monitor: Monitor | None
    clone: Controller | None  # of the user's controller, while that is not beaten
    is_proven: bool  # whether the plan has beaten it
    since: int  # the number of the first step of the plant as it is now
    shifts: list[int]  # the steps at which a hidden load changed within an episode

    def state(self) -> State:
        return {
            "plan": self.plan.state(),
            "monitor": self.monitor and self.monitor.state(),
            "clone": self.clone and self.clone.parts(),
            "is_proven": self.is_proven,
            "since": self.since,
            "shifts": self.shifts,
        }

    @classmethod
    def from_state(cls, state: State, features: int, actions: ActionCodec) -> Self:
        plan = Plan.from_state(state["plan"], features, actions)
        return cls(
            plan,
            monitor=state["monitor"] and Monitor.from_state(state["monitor"], plan.simulator.dynamics),
            clone=state["clone"] and Controller.from_parts(state["clone"], plan.simulator),
            is_proven=bool(state["is_proven"]),
            since=require_whole("since", state["since"]),
            shifts=[require_whole("a shift", number) for number in state["shifts"]],
        )


def learn_and_plan(
    experience: Experience, weights: Floats, request: Request, old: Knowledge | None, rng: np.random.Generator
) -> Work[Knowledge]:
    log, numbers, news = experience.log, experience.numbers, request.news
    since, shifts = (old.since, old.shifts) if old else (0, [])
    onset = old.monitor.onset if old and old.monitor else None
    is_pending = onset is not None and np.sum(numbers >= onset) < LEAST_NEW_ROWS
    if old and onset is not None and not is_pending:
        fresh = numbers >= since
        verdict = yield from judge(
            old.plan.simulator.dynamics, log[fresh], weights[fresh], numbers[fresh] >= onset, rng
        )
        if verdict is Verdict.CHANGED:
            since, shifts = onset, []
        elif verdict is Verdict.LOAD:
            shifts = [*shifts, onset][-MAX_SHIFTS:]

    first = min(int(np.searchsorted(numbers, since)), len(log) - 1)
    dynamics = yield from Dynamics.fit(
        log,
        weights,
        request.observations,
        request.actions,
        rng,
        first=first,
        runs=log.episodes() + np.searchsorted(shifts, numbers, "right"),
        least_past=(int(request.actions.is_limited or request.has_controller), 0),
        is_local=not request.actions.is_discrete and not (old and old.plan.controller.lookahead),
    )
    limits = {request.observations.feature_of(column) or 0: ends for column, ends in request.limits.items()}
    simulator = yield from Simulator.fit(
        dynamics,
        log,
        weights * np.where(numbers < since, STALE, 1),
        request.gamma,
        rng,
        request.reward,
        limits,
    )
    states = dynamics.encoder.states(log)
    origins = Origins(
        simulator, states, weights, states[experience.firsts if experience.firsts.any() else ...], rng
    )
    earlier = None if old is None or request.is_new_task else old.plan
    plan = yield from planning.plan(
        simulator, origins, earlier, max(news, NEW_TASK * bool(old and not earlier)), rng
    )

    clone, is_proven = None, False
    if request.has_controller:
        # Where the controller was never asked, the user's own loop has presumably applied it.
        rows = np.flatnonzero(
            experience.advised if experience.advised.sum() >= LEAST_ADVICE else numbers >= 0
        )[-MOST_ADVICE:]
        firsts = log.episode_starts()[rows] | (np.diff(rows, prepend=-2) > 1)
        clone = yield from imitation.clone(simulator, states[rows], experience.advice[rows], firsts, rng)
        is_proven = yield from planning.surpasses(plan, earlier, clone, origins)
    calm_since = old.monitor.calm_since if old and old.monitor else int(numbers[-1])
    monitor = Monitor.of(dynamics, log[first:], weights[first:], calm_since)
    monitor.onset = onset if is_pending else None
    return Knowledge(plan, monitor, None if is_proven else clone, is_proven, since, shifts)
