"""What an agent hands over to be exported."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from contend import blas
from contend.control.controller import Controller, Law
from contend.control.simulator import Simulator
from contend.experience.actions import ActionCodec
from contend.experience.buffer import Experience
from contend.experience.coding import Coding
from contend.experience.observations import ObservationCodec
from contend.hints import Floats, finish
from contend.model.dynamics import Dynamics

LEAST_STEPS = 50  # to fit a model to


class Teacher(Protocol):
    """Takes rows of features, each with a history."""

    def begin(self, features: Floats, previous: Floats) -> Floats: ...

    def act(self, features: Floats, history: Floats) -> Floats: ...

    def remember(self, features: Floats, history: Floats, actions: Floats) -> Floats: ...


@dataclass(frozen=True)
class Subject:
    coding: Coding  # between the user's numbers and the teacher's
    simulator: Simulator
    teacher: Teacher  # takes the agent's deterministic actions
    visited: Floats  # the features of real steps,
    starts: Floats  # and of those that runs begin in
    confidence: Callable[[Any], Floats]  # of a batch of observations
    limits: Mapping[int, tuple[float, float]]  # the user's, by column
    law: Law | None = None  # that the teacher mostly follows, within its region

    @property
    def is_law(self) -> bool:
        """Whether the teacher is that law and nothing else."""
        teacher = self.teacher
        if not isinstance(teacher, Controller) or (teacher.guarded and teacher.simulator.task.limits):
            return False
        return self.law is not None and not self.law.region.size


def of_online(
    observations: ObservationCodec,
    actions: ActionCodec,
    experience: Experience,
    teacher: Teacher,
    confidence: Callable[[Any], Floats],
) -> Subject:
    """A teacher that is not a `Controller` has no model, so one is fitted to its experience."""
    log, rng, law = experience.log, np.random.default_rng(0), None
    if isinstance(teacher, Controller):
        simulator, law = teacher.simulator, teacher.law
    elif len(log) < LEAST_STEPS:
        raise ValueError(f"there is nothing to export yet: give the agent {LEAST_STEPS} steps or more")
    else:
        weights, past = np.ones(len(log)), (int(actions.is_limited), 0)
        with blas.one_thread():
            dynamics = finish(Dynamics.fit(log, weights, observations, actions, rng, least_past=past))
            simulator = finish(Simulator.fit(dynamics, log, weights, None, rng))
    starts = log.observations[experience.firsts if experience.firsts.any() else ...]
    coding = Coding(observations, actions, actions.space, None)
    return Subject(coding, simulator, teacher, log.observations, starts, confidence, {}, law)
