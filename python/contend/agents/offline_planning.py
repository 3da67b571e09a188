"""Starts from a clone of whatever made a log, and departs from it only where the log shows better."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from contend import blas
from contend.agents.actor import Actor
from contend.agents.logged import Record
from contend.agents.off_policy import Paths, Replay
from contend.agents.wariness import Wary
from contend.control import imitation, planning
from contend.control.controller import Controller, Lookahead
from contend.control.planning import Plan
from contend.control.simulator import Simulator
from contend.control.trial import Origins, Trial, lead
from contend.experience import excitation
from contend.experience.coverage import Neighbours, some_episodes, spread_rows
from contend.hints import finish
from contend.model.function import resample

EFFORT, LEAST_EFFORT = 240, 60  # of a round, as `DynaQ` would spend on this many new steps
MAX_ROUNDS, PATIENCE = 25, 8
# A round costs the model's steps in one decision. A short log of a slow plant does not repay many.
BUDGET, BUDGET_PER_ROW, TRIES = 480, 0.16, 5
ORIGINS, STARTS = 10_000, 300  # states of the log that runs begin near
TRIAL_STEPS = 10_000  # far more than a round's own trials have, so that the best is told from a lucky one
PROGRESS = 0.003  # deviations of the trial's returns that count as an improvement
CLONED_ROWS = 4000
AIMLESS = 0.1  # share of the actions' variance, below which a clone explains too little to be worth keeping
COVERED = 0.95  # share of its steps, from which a law needs no restraint
FAITHFUL = 0.1  # share of the logged cost, by which a clone may fall short

PLANNED = "The policy was planned in a model of the log."
KEPT = "The policy is a clone of the logged behaviour: {}."
UNBEATEN = "the log shows no other actions that are clearly better"


class Choice(NamedTuple):
    controller: Controller
    is_wary: bool  # whether it must be kept to actions that were tried
    verdict: str


@blas.one_thread()
def choose(
    record: Record,
    simulator: Simulator,
    seen: Neighbours,
    rng: np.random.Generator,
    progress: Callable[[], Any],
) -> Choice:
    rows, encoder = record.rows, simulator.encoder
    some = some_episodes(rows, CLONED_ROWS, rng)
    states, actions = encoder.states(rows)[some], rows.actions[some]
    clone = finish(imitation.clone(simulator, states, actions, record.ages[some] == 0, rng))
    clone = replace(clone, guarded=True)
    progress()
    cause = (
        excitation.FLAT if excitation.is_flat(rows.rewards, rows.terminations) else record.excitation.cause
    )
    if cause and (cause != excitation.FLAT or simulator.task.is_flat):
        return Choice(clone, False, KEPT.format(cause))

    planned = plan(record, simulator, rng, progress)
    is_law = not (planned.lookahead or planned.policy)
    if not is_law and clone.policy and _is_aimless(clone, record, some):
        return Choice(planned, True, PLANNED)
    replay, seed = Replay(record, simulator.task.gamma, rng, repeats=False), rng.integers(2**31)

    def replayed(actor: Actor) -> Paths:
        return replay.run(actor, simulator, np.random.default_rng(seed), in_time=True)

    old, new = replayed(clone), replayed(planned if is_law else Wary(planned, seen))
    is_wary = not is_law or new.coverage < COVERED
    if is_law and is_wary:
        new = replayed(Wary(planned, seen))

    cost = simulator.task.best_value / simulator.task.horizon * replay.steps - replay.logged.mean()
    if old.unbounded.mean() < replay.logged.mean() - FAITHFUL * abs(cost):  # so it is nothing to fall back on
        # Nor is restraint any safer, where it earns less than the log did: it has broken the plan.
        if is_wary and new.unbounded.mean() < replay.logged.mean():
            bare = replayed(planned)
            if bare.unbounded.mean() > new.unbounded.mean():
                new, is_wary = bare, False
        wins = new.unbounded.mean() > old.unbounded.mean()
    else:
        wins = lead(new.unbounded, old.unbounded) > 0 and _surpasses(record, planned, clone, rng)
    return Choice(planned, is_wary, PLANNED) if wins else Choice(clone, False, KEPT.format(UNBEATEN))


def _is_aimless(clone: Controller, record: Record, rows: np.ndarray) -> bool:
    """Whether the actions are as good as random."""
    features, actions = record.rows.observations[rows], record.rows.actions[rows]
    taken, encode = clone.act(features, clone.begin(features, actions)), record.coding.actions.core.encode
    by_chance = np.sum((encode(taken) - encode(np.roll(actions, len(rows) // 2, axis=0))) ** 2)
    return bool(np.sum((encode(taken) - encode(actions)) ** 2) >= (1 - AIMLESS) * by_chance)


def _surpasses(record: Record, planned: Controller, clone: Controller, rng: np.random.Generator) -> bool:
    """What was planned on half of the log must beat the clone too: for that, the other half is held out."""
    simulator, rows = clone.simulator, record.rows
    half = replace(planned.simulator, dynamics=record.resampled(simulator.dynamics, rng))
    if not half.encoder.matches(simulator.encoder):
        return False
    states = simulator.encoder.states(rows)
    origins = Origins(simulator, states, np.ones(len(rows)), states[record.ages == 0], rng)
    start = Plan(replace(planned, law=None), doubts=planning.MAX_DOUBTS)
    other = finish(planning.plan(half, origins, start, LEAST_EFFORT, rng))
    rival = replace(clone, simulator=planned.simulator)
    return finish(planning.surpasses(Plan(planned), other, rival, origins))


@blas.one_thread()
def plan(
    record: Record, simulator: Simulator, rng: np.random.Generator, progress: Callable[[], Any] = lambda: None
) -> Controller:
    """Rounds of planning stand trial, with ever shorter action repeats for as long as those win."""
    visited, crowding = simulator.encoder.states(record.rows), record.crowding
    starts = rng.permutation(visited[spread_rows(crowding, STARTS, rng)])
    origins = Origins(simulator, visited[resample(1 / crowding, ORIGINS, rng)], np.ones(ORIGINS), starts, rng)
    steps = Trial.lasting(planning.TRIAL, replace(simulator, repeat=1), starts).decisions
    trial = Trial(starts[: TRIAL_STEPS // steps], steps, repeat=1)
    best, best_score, coarsest = None, -np.inf, simulator.repeat
    actions = simulator.encoder.actions
    tries = np.sum(actions.high + 1) if actions.is_discrete else TRIES * actions.size
    budget = BUDGET + BUDGET_PER_ROW * len(visited)
    if (share := budget / (PATIENCE * tries * simulator.repeat)) < 1:
        effort = max(int(EFFORT * share / 2), LEAST_EFFORT)
        return finish(planning.plan(simulator, origins, _onward(None, simulator), effort, rng)).controller
    while True:
        idle, latest = 0, best
        for number in range(MAX_ROUNDS):
            # The policy search is dear. It has one try, once V can teach it, and goes on only if it wins.
            may_search = (number == 1 and simulator.repeat == coarsest) or bool(
                best and best.controller.policy
            )
            latest = finish(
                planning.plan(simulator, origins, _onward(latest, simulator), EFFORT, rng, may_search)
            )
            progress()
            if best is None and (not (latest.controller.lookahead or latest.draft) or simulator.task.is_flat):
                return latest.controller  # a law alone gets there, or there is nowhere to get
            returns = finish(trial.run(latest.controller)).returns
            idle = 0 if returns.mean() > best_score + PROGRESS * returns.std() else idle + 1
            if returns.mean() > best_score:
                best, best_score = latest, returns.mean()
            budget -= tries * simulator.repeat
            if budget < tries * simulator.repeat:
                return (best or latest).controller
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
