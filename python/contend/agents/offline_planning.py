"""Plans through a model of a log, and keeps to the actions that the log supports."""

from collections.abc import Callable
from typing import Any

import numpy as np

from contend import blas
from contend.agents.planning import Policy, ValueIteration
from contend.agents.world import WorldModel
from contend.agents.world.predictor import resample
from contend.experience.coverage import Neighbours, spread_rows
from contend.hints import Floats, finish

MAX_ROUNDS, PATIENCE = 25, 8
ORIGINS = 10_000  # states of the log that sweeps start near
TRIAL_STARTS = 300  # far more than a round's own trials have, so that the best round is told from a lucky one
TRIAL_HORIZONS, MAX_TRIAL_DECISIONS = 1.4, 300
PROGRESS = 0.003  # deviations of the trial's returns that count as an improvement
EFFORT = 240  # of a round, as DynaQ would spend on this many new steps
ALTERNATIVES = 16  # nearest rows whose actions may stand in for an unsupported one


@blas.one_thread()
def plan(
    world: WorldModel,
    visited: Floats,
    crowding: Floats,
    rng: np.random.Generator,
    progress: Callable[[], Any] = lambda: None,
) -> Policy:
    iteration = ValueIteration(world, visited[resample(1 / crowding, ORIGINS, rng)], np.ones(ORIGINS), rng)
    starts = visited[spread_rows(crowding, TRIAL_STARTS, rng)]
    decisions = int(np.clip(TRIAL_HORIZONS * world.horizon / world.hold, 1, MAX_TRIAL_DECISIONS))
    best = policy = finish(iteration.improve(None, starts, EFFORT))
    best_score, idle = -np.inf, 0
    for _ in range(MAX_ROUNDS):
        returns = policy.core.roll_out(starts, decisions, 0, 0, 0)[2]
        idle = 0 if returns.mean() > best_score + PROGRESS * returns.std() else idle + 1
        if returns.mean() > best_score:
            best, best_score = policy, returns.mean()
        progress()
        if idle >= PATIENCE or world.is_flat:
            break
        policy = finish(iteration.improve(Policy(world, policy.draft, policy.draft), starts, EFFORT))
    return best


def act_warily(policy: Policy, seen: Neighbours, states: Floats) -> Floats:
    """The planner's actions. One that was never tried near its state gives way to the best that was."""
    actions = policy.core.act(states)
    pair_gaps = seen.near(states, actions)[0][:, 0]
    if len(far := np.flatnonzero(pair_gaps > seen.reach)):
        gaps, nearest = seen.near(states[far], count=ALTERNATIVES)
        unsupported = pair_gaps[far] > gaps[:, 0] + seen.reach
        for row, tried in zip(far[unsupported], seen.actions[nearest[unsupported]], strict=True):
            actions[row] = tried[policy.core.q_values(states[row], tried).argmax()]
    return actions
