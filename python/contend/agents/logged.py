"""Fits the world model to a log."""

import numpy as np

from contend import blas
from contend._core import MAX_INPUTS
from contend.agents.world.geometry import Geometry
from contend.agents.world.model import WorldModel
from contend.experience.actions import ActionCodec
from contend.experience.coding import Coding
from contend.experience.coverage import Neighbours
from contend.experience.transitions import Transitions
from contend.hints import Floats, finish


def model_of(
    log: Transitions, crowding: Floats, coding: Coding, gamma: float | None, rng: np.random.Generator
) -> WorldModel:
    """Of a log that `coding` has encoded. A rare place counts as much as a crowded one."""
    observations, actions = coding.observations, coding.actions
    if (inputs := observations.size + actions.core.code_size) > MAX_INPUTS:
        raise ValueError(f"a state and an action make {inputs} inputs, over the limit of {MAX_INPUTS}")
    rows = with_outcomes(log, actions)
    with blas.one_thread():
        return finish(WorldModel.fit(rows, 1 / crowding, observations, actions, gamma, rng, thorough=True))


def with_outcomes(log: Transitions, actions: ActionCodec) -> Transitions:
    """A log without next states repeats the state at a termination. Such a step moves like its neighbour."""
    unknown = log.terminations.copy()
    unknown[unknown] = (log.observations[unknown] == log.next_observations[unknown]).all(axis=1)
    if unknown.all() or not unknown.any():
        return log
    known, ends, geometry = log[~unknown], log[unknown], Geometry.of(log.observations)
    _, nearest = Neighbours(known.observations, known.actions, actions).near(ends.observations, ends.actions)
    like, filled = known[nearest[:, 0]], log[:]
    filled.next_observations = log.next_observations.copy()
    filled.next_observations[unknown] = geometry.moved(
        ends.observations, geometry.changes(like.observations, like.next_observations)
    )
    return filled
