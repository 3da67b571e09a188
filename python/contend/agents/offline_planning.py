"""Plans through a model of a log, and keeps to the actions that the log supports."""

from collections.abc import Callable
from typing import Any

import numpy as np

from contend import blas
from contend.control.controller import Controller, Lookahead
from contend.control.simulator import Simulator
from contend.control.trial import Origins, Trial
from contend.control.value_iteration import ValueIteration
from contend.experience.coverage import Neighbours, spread_rows
from contend.hints import Floats, finish
from contend.model.function import resample

MAX_ROUNDS, PATIENCE = 25, 8
ORIGINS = 10_000  # states of the log that sweeps start near
TRIAL_STARTS = 300  # far more than a round's own trials have, so that the best round is told from a lucky one
HORIZONS = 1.4
PROGRESS = 0.003  # deviations of the trial's returns that count as an improvement
SWEEPS, ROUND_STARTS = 30, 10
ALTERNATIVES = 16  # nearest rows whose actions may stand in for an unsupported one


@blas.one_thread()
def plan(
    simulator: Simulator,
    visited: Floats,
    crowding: Floats,
    rng: np.random.Generator,
    progress: Callable[[], Any] = lambda: None,
) -> Controller:
    starts = visited[spread_rows(crowding, TRIAL_STARTS, rng)]
    origins = Origins(simulator, visited[resample(1 / crowding, ORIGINS, rng)], np.ones(ORIGINS), starts, rng)
    iteration, trial = (
        ValueIteration(simulator, None, origins, rng),
        Trial.lasting(HORIZONS, simulator, starts),
    )
    draft = iteration.blank()
    best, best_score, idle = Controller(simulator, lookahead=Lookahead(draft)), -np.inf, 0
    for _ in range(0 if simulator.task.is_flat else MAX_ROUNDS):
        states = np.vstack([origins.near_starts(ROUND_STARTS), origins.anywhere(ROUND_STARTS)])
        found, draft, _ = finish(
            iteration.improve(Lookahead(draft), draft, Trial.lasting(HORIZONS, simulator, states), SWEEPS)
        )
        controller = Controller(simulator, lookahead=found)
        returns = finish(trial.run(controller)).returns
        idle = 0 if returns.mean() > best_score + PROGRESS * returns.std() else idle + 1
        if returns.mean() > best_score:
            best, best_score = controller, returns.mean()
        progress()
        if idle >= PATIENCE:
            break
    return best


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
