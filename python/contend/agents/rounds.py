"""One round of `DynaQ`: from its experience to a model, a plan, and the standing of the user's controller."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from contend.control import imitation, planning
from contend.control.controller import Controller
from contend.control.planning import Plan
from contend.control.simulator import Simulator
from contend.control.trial import Origins
from contend.experience.actions import ActionCodec
from contend.experience.buffer import Experience
from contend.experience.observations import ObservationCodec
from contend.hints import Floats, State, Work
from contend.model.change_detection import tolerances
from contend.model.dynamics import Dynamics
from contend.task.given import GivenReward

LEAST_ADVICE, MOST_ADVICE = 20, 2000  # steps that a controller is cloned from
NEW_TASK = 500  # steps' worth of planning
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
    since: int  # the number of the first step of the plant as it is now
    shifts: list[int]  # the steps at which a hidden load changed within an episode


@dataclass(frozen=True)
class Knowledge:
    plan: Plan
    tolerances: Floats  # the misses of a change beyond which a step is a surprise
    clone: Controller | None  # of the user's controller, while that is not beaten
    is_proven: bool  # whether the plan has beaten it

    def state(self) -> State:
        return {
            "plan": self.plan.state(),
            "tolerances": self.tolerances,
            "clone": self.clone and self.clone.parts(),
            "is_proven": self.is_proven,
        }

    @classmethod
    def from_state(cls, state: State, features: int, actions: ActionCodec) -> Self:
        plan = Plan.from_state(state["plan"], features, actions)
        return cls(
            plan,
            tolerances=state["tolerances"].reshape(plan.simulator.encoder.coordinates),
            clone=state["clone"] and Controller.from_parts(state["clone"], plan.simulator),
            is_proven=bool(state["is_proven"]),
        )


def learn_and_plan(
    experience: Experience, weights: Floats, request: Request, old: Knowledge | None, rng: np.random.Generator
) -> Work[Knowledge]:
    log, numbers, since = experience.log, experience.numbers, request.since
    first = min(int(np.searchsorted(numbers, since)), len(log) - 1)
    dynamics = yield from Dynamics.fit(
        log,
        weights,
        request.observations,
        request.actions,
        rng,
        first=first,
        runs=log.episodes() + np.searchsorted(request.shifts, numbers, "right"),
        least_past=(
            int(request.actions.is_limited or (request.has_controller and not request.actions.is_discrete)),
            0,
        ),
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
        simulator, origins, earlier, max(request.news, NEW_TASK * bool(old and not earlier)), rng
    )

    clone, is_proven = None, False
    if request.has_controller:
        # Where the controller was never asked, the user's own loop has presumably applied it.
        rows = np.flatnonzero(experience.advised | (experience.advised.sum() < LEAST_ADVICE))[-MOST_ADVICE:]
        firsts = log.episode_starts()[rows] | (np.diff(rows, prepend=-2) > 1)
        clone = yield from imitation.clone(simulator, states[rows], experience.advice[rows], firsts, rng)
        is_proven = yield from planning.surpasses(plan, earlier, clone, origins)
    yield
    return Knowledge(
        plan, tolerances(dynamics, log[first:], weights[first:]), None if is_proven else clone, is_proven
    )
