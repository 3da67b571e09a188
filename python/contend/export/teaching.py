"""Teaches a student along its own paths in the model (DAgger; Ross et al. 2011), and tries it there.

`Trial` runs only the core's controllers. Here the teacher is a black box, so the runs are stepped in batches.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from contend.control.trial import NOISE, Origins
from contend.export.student import Lesson, Student
from contend.export.subject import Subject, Teacher
from contend.hints import Floats

SMALL, LARGE = 350, 2000  # operations of the competitors; a 64 x 64 network has over 4,000 weights
COURSES, LESSONS = 3, 4
REPAIRS, QUIET_RUNS, SUSPECTS = 3, 150, 8  # searches for traps: their runs, and the worst that are compared
CANDIDATES = 20_000  # states, among which the slowest begin those runs
STEPS = 700  # of gradient descent after each lesson
ASKED = 3000  # states in a lesson
PRACTICE_RUNS, RANDOMNESS = 64, 0.05  # of each kind of origin, and the share of random actions in them
PROBES = 3  # times as many runs, to find where a limit is broken
TRIAL_RUNS, LIMIT_RUNS = 100, 40  # in all; and those of them that start anywhere, if there are limits
MORE_RUNS = 400
HORIZONS, MOST_STEPS = 1.4, 400
SLIGHT, MATERIAL = 0.005, 0.01  # losses that call for a second course, and that are refused
SLACK = 0.25  # of the margin that the planner keeps from a limit
TRAP = 1.5  # usual returns, that a run must lose to count as trapped
OVER = 0.02  # the chance of survival at which a run is dropped


class Verdict(NamedTuple):
    loss: float  # a share of the teacher's return
    error: float  # its standard error
    keeps_limits: bool

    def is_within(self, loss: float) -> bool:
        return self.keeps_limits and self.loss - self.error <= loss


class _Runs(NamedTuple):
    returns: Floats
    trespasses: Floats  # the furthest into a margin: 0 at the planner's limit, 1 at the user's
    features: Floats  # from here on, a row for each step
    histories: Floats
    teachers_histories: Floats
    is_fateful: np.ndarray  # whether a trespass is yet to come


def teach(subject: Subject, rng: np.random.Generator) -> tuple[Student, Verdict]:
    """Raises an error if no student is good enough."""
    student = blank = Student(subject.simulator, subject.law)
    if subject.is_law:
        return student, Verdict(0, 0, True)
    school = _School(subject, blank, rng)
    if blank.corrects and (verdict := school.examine(blank)).is_within(SLIGHT):
        return student, verdict
    lessons = [school.review(subject.visited)]
    for course in range(COURSES):
        size = SMALL if blank.corrects and course == 0 else LARGE
        if blank.corrects and course == 1:
            student = blank
        for number in range(LESSONS + REPAIRS):
            if (lesson := school.practise(student) if number < LESSONS else school.traps(student)) is None:
                break
            lessons.append(lesson)
            student = student.taught(Lesson(*map(np.vstack, zip(*lessons, strict=True))), size, STEPS, rng)
        if (verdict := school.examine(student)).is_within(MATERIAL if course else SLIGHT):
            break
    if not verdict.keeps_limits:
        raise ValueError(
            "cannot export: in the model, no small controller keeps the limits as the agent does"
        )
    if not verdict.is_within(MATERIAL):
        raise ValueError(
            f"cannot export: in the model, a small controller loses {verdict.loss:.1%} of the agent's return"
            f", and {MATERIAL:.0%} is allowed"
        )
    return student, verdict


def _margins(subject: Subject) -> list[tuple[int, float, float]]:
    """For each end of a limit: its feature, where the planner stops, and where the user says to."""
    given = {subject.coding.observations.feature_of(column): ends for column, ends in subject.limits.items()}
    return [
        (feature, inner, outer)
        for feature, low, high, _ in subject.simulator.task.limits
        for inner, outer in zip((low, high), given[feature], strict=True)
        if inner != outer
    ]


class _School:
    def __init__(self, subject: Subject, blank: Student, rng: np.random.Generator) -> None:
        simulator, task = subject.simulator, subject.simulator.task
        self._teacher, self._blank, self._rng = subject.teacher, blank, rng
        self._encoder, self._actions = simulator.encoder, simulator.encoder.actions
        # Limits are judged apart: the model's fine for touching one would drown every other difference.
        self._simulator, self._limits = replace(simulator, task=replace(task, limits=[])), _margins(subject)
        self._steps = min(int(HORIZONS * task.horizon) + 1, MOST_STEPS)
        visited, starts = (
            blank.states(rows, blank.begin(rows, self._actions.neutral))
            for rows in (subject.visited, subject.starts)
        )
        self._origins = Origins(simulator, visited, np.ones(len(visited)), starts, rng)
        self._hard = starts[:0]  # origins from which the last student broke a limit
        self._set_exam(TRIAL_RUNS)

    def _set_exam(self, count: int) -> None:
        self._scored = slice(count - LIMIT_RUNS * bool(self._limits))
        self._exam = self._origins.anywhere(count)
        self._exam[self._scored] = self._origins.near_starts(self._scored.stop)
        self._bar = self._run(self._teacher, self._exam)
        # A constant added to every reward must not hide a loss, so the lead over chance counts if it is less.
        gains = self._bar.returns - self._run(self._blank, self._exam, randomness=1).returns
        self._scale = min(np.abs(part[self._scored]).mean() for part in (self._bar.returns, gains)) + 1e-100

    def examine(self, student: Student) -> Verdict:
        """On a chaotic plant the teacher may have been lucky, so a narrow failure gets a longer exam."""
        verdict = self._judge(student)
        is_narrow = not verdict.is_within(SLIGHT) and verdict.is_within(SLIGHT + 2 * verdict.error)
        if is_narrow and verdict.error > MATERIAL and len(self._exam) < MORE_RUNS:
            self._set_exam(MORE_RUNS)
            return self._judge(student)
        return verdict

    def _judge(self, student: Student) -> Verdict:
        runs = self._run(student, self._exam)
        losses = (self._bar.returns - runs.returns)[self._scored] / self._scale
        own, bar = runs.trespasses, self._bar.trespasses
        self._hard = self._exam[(own > 1) & (bar <= 1)]
        # The margin is there for the model's errors, so a usual run must leave most of it.
        keeps_limits = not len(self._hard) and np.median((own - bar)[self._scored]) <= SLACK
        return Verdict(float(losses.mean()), float(losses.std() / np.sqrt(len(losses))), bool(keeps_limits))

    def review(self, features: Floats) -> Lesson:
        """Of real states, which the model's paths may miss."""
        own, teachers = (one.begin(features, self._actions.neutral) for one in (self._blank, self._teacher))
        return self._ask(features, own, teachers, np.zeros(len(features), bool))

    def practise(self, student: Student) -> Lesson:
        """Along the student's paths. Before it can act, a few of the teacher's serve."""
        can_act = student.competitors or student.corrects
        actor, count = (student, PRACTICE_RUNS) if can_act else (self._teacher, PRACTICE_RUNS // 8)
        count *= PROBES if self._limits else 1
        origins = np.vstack([self._origins.near_starts(count), self._origins.anywhere(count)])
        if len(self._hard):
            origins[::2] = self._origins.beside(self._rng.choice(self._hard, count))
        runs = self._run(actor, origins, RANDOMNESS, noise=1, seed=int(self._rng.integers(2**31)))
        return self._ask(runs.features, runs.histories, runs.teachers_histories, runs.is_fateful)

    def traps(self, student: Student) -> Lesson | None:
        """Smoothing over a jump in the actions can make a false resting point, which noise would hide."""
        origins = np.vstack([self._slowest(student), self._origins.near_starts(QUIET_RUNS)])
        worst = origins[np.argsort(self._run(student, origins, noise=0).returns)[:SUSPECTS]]
        own, bar = (self._run(actor, worst, noise=0).returns for actor in (student, self._teacher))
        if not (is_trap := bar - own > TRAP * self._scale).any():
            return None
        origins = self._rng.choice(worst[is_trap], PRACTICE_RUNS)
        origins[::2] = self._origins.beside(origins[::2])
        runs = self._run(student, origins, noise=0)
        return self._ask(runs.features, runs.histories, runs.teachers_histories, runs.is_fateful)

    def _slowest(self, student: Student) -> Floats:
        """Poorly rewarded states in which the student hardly moves the plant."""
        features = self._origins.anywhere(CANDIDATES)[:, : self._encoder.features]
        history = student.begin(features, self._actions.neutral)
        states = student.states(features, history)
        step = self._simulator.step(states, student.act(features, history))
        changes = self._encoder.core.changes(features, step.states[:, : self._encoder.features])
        speeds = np.linalg.norm(changes / (changes.std(axis=0) + 1e-100), axis=1)
        return states[np.lexsort((speeds, step.rewards > np.median(step.rewards)))[:QUIET_RUNS]]

    def _ask(self, features: Floats, histories: Floats, teachers: Floats, is_fateful: np.ndarray) -> Lesson:
        """About states in which the competitors have a say. Up to half of them lead to a trespass."""
        states = self._blank.states(features, histories)
        consults = self._blank.consults(states)
        rows = self._rng.permutation(np.flatnonzero(consults) if consults.any() else len(states))
        rows = np.r_[rows[is_fateful[rows]][: ASKED // 2], rows][:ASKED]
        lawful = self._blank.by_law(features[rows], histories[rows])
        return Lesson(states[rows], lawful, self._teacher.act(features[rows], teachers[rows]))

    def _run(
        self, actor: Teacher, origins: Floats, randomness: float = 0, noise: float = NOISE, seed: int = 0
    ) -> _Runs:
        """From rest. Runs with the same seed meet the same disturbances."""
        rng, count = np.random.default_rng(seed), len(origins)
        blank, teacher, actions = self._blank, self._teacher, self._actions
        features = origins[:, : self._encoder.features]
        history, teachers = (one.begin(features, actions.neutral) for one in (blank, teacher))
        going, alive, (returns, trespasses), seen = np.arange(count), np.ones(count), np.zeros((2, count)), []
        for moves in self._disturbances(count, noise, rng):
            seen.append((features, history, teachers, going, trespasses[going]))
            taken = actor.act(features, teachers if actor is teacher else history)
            if randomness:
                is_random = rng.random((len(going), 1)) < randomness
                taken = blank.limited(np.where(is_random, actions.draw(rng, len(going)), taken), history)
            step = self._simulator.step(blank.states(features, history), taken)
            history = blank.remember(features, history, taken)
            teachers = teacher.remember(features, teachers, taken)
            features = self._disturbed(step.states, moves[going])
            returns[going] += alive * step.rewards
            alive = alive * step.survivals
            for feature, inner, outer in self._limits:
                beyond = (features[:, feature] - inner) / (outer - inner)
                trespasses[going] = np.maximum(trespasses[going], beyond)
            if not (goes := alive > OVER).any():
                break
            going, alive = going[goes], alive[goes]
            features, history, teachers = features[goes], history[goes], teachers[goes]
        features, history, teachers, runs, so_far = map(np.concatenate, zip(*seen, strict=True))
        is_fateful = (so_far <= SLACK) & (trespasses[runs] > SLACK)
        return _Runs(returns, trespasses, features, history, teachers, is_fateful)

    def _disturbed(self, states: Floats, moves: Floats) -> Floats:
        features = self._encoder.core.displaced(states, moves)[:, : self._encoder.features]
        lines = self._encoder.geometry.lines
        features[:, lines] = features[:, lines].clip(*self._simulator.dynamics.saturation[lines].T)
        return features

    def _disturbances(self, count: int, noise: float, rng: np.random.Generator) -> Floats:
        """A tangent for each step of each run: the model's noise, and a hidden load if it knows of any."""
        dynamics = self._simulator.dynamics
        moves = np.zeros((self._steps, count, self._encoder.tangent_size))
        changes = moves[..., : self._encoder.coordinates]
        changes += noise * np.sqrt(dynamics.change.noise) * rng.normal(size=changes.shape)
        if len(dynamics.loads):
            changes += rng.choice(dynamics.loads, count)
        return moves
