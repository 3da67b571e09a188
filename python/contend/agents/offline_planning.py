"""Plans through a model of a log, and keeps to the actions that the log supports."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from contend import blas
from contend.control import planning
from contend.control.controller import Controller, Lookahead
from contend.control.planning import Plan
from contend.control.simulator import Simulator
from contend.control.trial import MAX_DECISIONS, Origins, Trial
from contend.experience.coverage import Neighbours, spread_rows
from contend.hints import Floats, finish
from contend.model.function import resample

EFFORT = 240  # of a round, as `DynaQ` would spend on this many new steps
MAX_ROUNDS, PATIENCE = 25, 5
ORIGINS, STARTS = 10_000, 300  # states of the log that runs begin near
TRIAL_STEPS = 10_000  # far more than a round's own trials have, so that the best is told from a lucky one
PROGRESS = 0.003  # deviations of the trial's returns that count as an improvement
ALTERNATIVES = 16  # nearest rows whose actions may stand in for an unsupported one


@blas.one_thread()
def plan(
    simulator: Simulator,
    visited: Floats,
    crowding: Floats,
    rng: np.random.Generator,
    progress: Callable[[], Any] = lambda: None,
) -> Controller:
    """Rounds of planning stand trial, with ever shorter action repeats for as long as those win."""
    starts = rng.permutation(visited[spread_rows(crowding, STARTS, rng)])
    origins = Origins(simulator, visited[resample(1 / crowding, ORIGINS, rng)], np.ones(ORIGINS), starts, rng)
    steps = int(np.clip(planning.TRIAL * simulator.task.horizon, 1, MAX_DECISIONS))
    trial = Trial(starts[: TRIAL_STEPS // steps], steps, repeat=1)
    best, best_score = None, -np.inf
    while True:
        idle, latest = 0, best
        for _ in range(MAX_ROUNDS):
            latest = finish(planning.plan(simulator, origins, _onward(latest, simulator), EFFORT, rng))
            progress()
            if best is None and (not latest.controller.lookahead or simulator.task.is_flat):
                return latest.controller
            returns = finish(trial.run(latest.controller)).returns
            idle = 0 if returns.mean() > best_score + PROGRESS * returns.std() else idle + 1
            if returns.mean() > best_score:
                best, best_score = latest, returns.mean()
            if idle >= PATIENCE:
                break
        assert best
        if simulator.repeat == 1 or best.simulator.repeat > simulator.repeat:
            return best.controller
        simulator = replace(simulator, repeat=simulator.repeat // 2)


def _onward(plan: Plan | None, simulator: Simulator) -> Plan:
    """Where the next round begins. No real step will clear a doubt, or has tested an incumbent."""
    controller = plan.controller if plan else Controller(simulator)
    if plan and plan.draft:
        controller = replace(controller, lookahead=Lookahead(plan.draft))
    return Plan(controller, policy_draft=plan.policy_draft if plan else None, doubts=planning.MAX_DOUBTS)


def q_values(controller: Controller, states: Floats, actions: Floats) -> Floats:
    return controller.core.q_values(states, np.empty((*states.shape[:-1], 0)), actions)


def act_warily(policy: Controller, seen: Neighbours, states: Floats) -> Floats:
    """The planner's actions. One that was never tried near its state gives way to the best that was."""
    actions = policy.act(states, np.empty((len(states), 0)))
    pair_gaps = seen.near(states, actions)[0][:, 0]
    if len(far := np.flatnonzero(pair_gaps > seen.reach)):
        gaps, nearest = seen.near(states[far], count=ALTERNATIVES)
        unsupported = pair_gaps[far] > gaps[:, 0] + seen.reach
        for row, tried in zip(far[unsupported], seen.actions[nearest[unsupported]], strict=True):
            actions[row] = tried[q_values(policy, states[row], tried).argmax()]
    return actions
