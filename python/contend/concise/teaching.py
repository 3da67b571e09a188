"""Selects for a given regressor: the rows from which it learns the actions of `FittedQ`'s default.

Each round takes rows far apart and fits the student on them. Wherever it then acts worse than the teacher,
the rows nearby vote: those that argue for the teacher's action gain weight, and those that argue against it
lose weight. So a misleading row at the edge of the log can drop out, which adding rows alone never achieves.
"""

from collections.abc import Callable
from itertools import islice
from math import ceil
from typing import Any

import numpy as np

from contend.agents.logged import Record
from contend.agents.offline_planning import plan
from contend.agents.q_iteration import RegressorQ
from contend.concise.orders import farthest
from contend.control.controller import Controller
from contend.experience.coding import Coding
from contend.experience.coverage import Neighbours
from contend.experience.transitions import Transitions
from contend.hints import Floats

ROUNDS = 10
PROBES, LOGGED_PROBES = 3000, 1000  # states where the student is tested; the others lie anywhere in range
FIRST_ITERATIONS, ITERATIONS = 0.75, 0.15  # horizons; a later round goes on from the last one's Q
VOTERS, CHOSEN_VOTERS = 6, 2  # nearest a probe, for an action
DOUBT, DOUBT_ROWS = 3.0, 12  # a regret counts beyond 3 times the teacher's usual miss on the 12 nearest rows
FAINT = 0.05  # deviations of Q: votes that sum to less move a weight only a little
STEP, LEAST, MOST = 3.0, -12.0, 4.0  # of the logarithm of a weight


def best_lesson(
    student: RegressorQ,
    candidates: Transitions,
    coding: Coding,
    points: Floats,
    size: int,
    rng: np.random.Generator,
    progress: Callable[[], Any],
) -> np.ndarray:
    """The rows of the round in which the student lost the least."""
    record = Record(candidates[rng.permutation(len(candidates))], coding)  # shuffled: a regressor has no past
    world = record.simulator(student.gamma, rng)
    teacher = plan(record, world, rng)
    probes, each = _probes(candidates.observations, world.encoder.geometry.lines, rng), np.arange(PROBES)
    true = teacher.core.q_values(probes, teacher.begin(probes, coding.actions.neutral), student.actions)
    _, around = student.places.near(probes, count=DOUBT_ROWS)
    doubt = DOUBT * np.median(_misses(teacher, candidates)[around], axis=1)

    log_weights, lessons = np.zeros(len(candidates)), []
    for number in range(ROUNDS):
        chosen = np.fromiter(islice(farthest(points, np.exp(log_weights)), size), int)
        horizons = ITERATIONS if number else FIRST_ITERATIONS
        student.iterate(candidates[chosen], ceil(horizons * world.task.horizon))
        q = student.q_values(probes, student.actions)[0][..., 0]
        best, taken = true.argmax(axis=1), q.argmax(axis=1)
        regrets = np.maximum(true[each, best] - true[each, taken] - doubt, 0)
        lessons.append((regrets.mean(), chosen))
        for _ in range(number, size, ROUNDS):
            progress()
        if not len(wrong := np.flatnonzero(regrets)):
            continue

        # A row argues for the best action by lifting it above the one taken, or by putting that one below it.
        votes = np.zeros(len(candidates))
        for own, rival, side in ((best, taken, 1), (taken, best, -1)):
            voters = _voters(student.places, chosen, probes[wrong], student.actions[own[wrong]])
            distinct, places = np.unique(voters, return_inverse=True)
            leads = student.targets(candidates[distinct])[places] - q[wrong, rival[wrong], None]
            np.add.at(votes, voters, side * regrets[wrong, None] * np.sign(leads))
        loud = max(np.quantile(np.abs(votes[votes != 0]), 0.9) if votes.any() else 0, FAINT * true.std())
        log_weights = np.clip(log_weights + STEP * np.clip(votes / loud, -1, 1), LEAST, MOST)
    return min(lessons, key=lambda lesson: lesson[0])[1]


def _probes(states: Floats, lines: np.ndarray, rng: np.random.Generator) -> Floats:
    """Also beyond the rim of the log: a few rows there decide what a regressor does in all that space."""
    probes, low, high = rng.choice(states, PROBES), states[:, lines].min(axis=0), states[:, lines].max(axis=0)
    probes[LOGGED_PROBES:, lines] = rng.uniform(low, high, (PROBES - LOGGED_PROBES, len(lines)))
    return probes


def _voters(places: Neighbours, chosen: np.ndarray, states: Floats, actions: Floats) -> np.ndarray:
    """The nearest candidates, which could join the lesson, and the nearest chosen rows, which could leave."""
    lesson = Neighbours(places.features[chosen], places.actions[chosen], places.codec)
    joining, leaving = places.near(states, actions, VOTERS)[1], lesson.near(states, actions, CHOSEN_VOTERS)[1]
    return np.hstack([joining, chosen[leaving]])


def _misses(teacher: Controller, rows: Transitions) -> Floats:
    """How far each row's worth is from what the teacher expects. In noise, a regret means little."""
    world, nothing = teacher.simulator, np.empty((len(rows), 0))
    reached, rewards, survivals = world.step(rows.observations, rows.actions)

    def values(states: Floats) -> Floats:
        if teacher.lookahead:
            return teacher.lookahead.values(states)[:, 0]
        return teacher.core.q_values(states, nothing, world.encoder.actions.neutral[None])[:, 0]

    later = ~rows.terminations * values(rows.next_observations) - survivals * values(reached)
    return np.abs(rows.rewards - rewards + world.task.gamma * later)
