"""What a policy would have earned in a log's episodes, and how sure that is.

A model of the log carries logged steps over onto the policy's own paths, and each keeps whatever the model
missed of it. That step is either a near one, which corrects the model's local errors, or the one that the
episode took at that time, which replays its disturbances (Buesing and others 2019).
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import NamedTuple, Self

import numpy as np

from contend import blas
from contend.agents.actor import Actor
from contend.agents.logged import Record
from contend.control.simulator import Simulator
from contend.experience.coverage import Neighbours, spread_rows
from contend.experience.transitions import Transitions
from contend.hints import Floats

MAX_ROWS = 50_000  # that steps are drawn from
STEPS, LEAST_PATHS, MOST_PATHS = 12_000, 10, 1000  # in one model
NEAREST = 5  # rows
FAR = 2  # times the distance up to which a row speaks for its surroundings
MAX_STEPS = 10_000  # of a path, however near to 1 the discount is
NEGLIGIBLE = 1e-3  # discount
BIAS = 0.01  # share of a gain, for the errors that all models of one log have in common
LOST = 0.25  # share of the steps
RESAMPLES = 3  # models of half the log
DEVIATIONS = 2.35  # Student's t for 90%, with that many degrees of freedom


class _Figures(NamedTuple):
    estimated: float  # of the policy
    logged: float  # of whatever made the log
    coverage: float  # 0 to 1: the share of the policy's steps that have a logged step nearby


class Estimate(_Figures):
    """Mean discounted returns from the starts of a log's episodes; of one cut short, over as many steps."""

    interval: tuple[float, float] = (-np.inf, np.inf)  # should hold the policy's true return 9 times in 10

    def within(self, low: float, high: float) -> Self:
        self.interval = float(low), float(high)
        return self

    def __str__(self) -> str:
        return (
            f"estimated return {self.estimated:.4g} ({self.interval[0]:.4g} to {self.interval[1]:.4g}), "
            f"logged return {self.logged:.4g}, coverage {self.coverage:.0%}"
        )


class Paths(NamedTuple):
    returns: Floats  # of rewards within the range of the log's
    unbounded: Floats  # of the rewards as the model extends them
    coverage: float
    astray: float  # the share of steps that are far from any logged one


class Replay:
    """Runs actors through some episodes of a record, the same ones each time."""

    def __init__(self, record: Record, gamma: float, rng: np.random.Generator, repeats: bool = True) -> None:
        """With `repeats`, a few episodes are each run several times, for the sake of the mean."""
        rows, self._gamma = record.rows, gamma
        episodes, firsts, self._rows = rows.episodes(), np.flatnonzero(record.ages == 0), rows
        longest = min(1 + np.log(NEGLIGIBLE) // np.log(max(gamma, NEGLIGIBLE)), MAX_STEPS)
        sizes, ended = np.bincount(episodes), np.bincount(episodes, rows.terminations) > 0
        # An episode that terminated could have gone on, up to the time limit if the log shows one.
        if rows.truncations[firsts[sizes.argmax()] + sizes.max() - 1]:
            longest = min(longest, sizes.max())
        lengths = np.minimum(np.where(ended, np.inf, sizes), longest)
        paths = int(np.clip(STEPS // lengths.mean(), LEAST_PATHS, MOST_PATHS))
        paths = min(paths, len(firsts) * (max(paths // len(firsts), 1) if repeats else 1))
        chosen = np.resize(rng.permutation(len(firsts)), paths)
        self._firsts, self._sizes, self._lengths = firsts[chosen], sizes[chosen], lengths[chosen]
        self.logged = np.bincount(episodes, rows.rewards * gamma**record.ages * (record.ages < longest))[
            chosen
        ]
        self.episodes = len(firsts)
        self.steps = float(np.mean(1 - gamma**self._lengths) / (1 - gamma))  # discounted, in a path
        self._kept = spread_rows(record.crowding, MAX_ROWS, rng)
        self._seen = Neighbours(
            rows.observations[self._kept], rows.actions[self._kept], record.coding.actions
        )

    def run(self, actor: Actor, world: Simulator, rng: np.random.Generator, in_time: bool) -> Paths:
        """`in_time`: steps are the episode's own, as long as it lasts."""
        rows, encoder, size = self._rows, world.encoder, world.encoder.features
        logged_states, (low, high) = encoder.states(rows), (rows.rewards.min(), rows.rewards.max())
        states, paths = logged_states[self._firsts], np.arange(len(self._firsts))
        history = actor.begin(states[:, :size], encoder.actions.neutral)
        totals, tally = np.zeros((2, len(paths))), np.zeros(3)
        for step in count():
            features = np.ascontiguousarray(states[:, :size])
            actions = actor.act(features, history)
            gaps, nearest = self._seen.near(features, actions, NEAREST)
            reaches = gaps[:, 0] / self._seen.reach
            drawn = (_weights(gaps) / rng.exponential(size=gaps.shape)).argmax(axis=1)
            own = self._firsts[paths] + np.minimum(step, self._sizes[paths] - 1)
            lasts = (step < self._sizes[paths]) & ~rows.terminations[own]
            numbers = np.where(lasts & in_time, own, self._kept[nearest[np.arange(len(paths)), drawn]])
            like, before = rows[numbers], logged_states[numbers]
            here, there = (world.dynamics.step(*pair) for pair in ((states, actions), (before, like.actions)))
            real = np.hstack([like.next_observations, there[:, size:]])
            missed = encoder.core.tangents(there, real)
            if encoder.past_changes:
                latest = encoder.tangent_size - encoder.past_changes * encoder.coordinates
                missed[:, latest : latest + encoder.coordinates] = missed[:, : encoder.coordinates]
            reached = encoder.core.displaced(here, missed)
            reached[:, :size] = np.clip(reached[:, :size], *world.dynamics.saturation.T)
            setpoints = np.where(
                lasts[:, None], rows.next_observations[own], features
            )  # no action moves them
            reached[:, encoder.held] = setpoints[:, encoder.held]
            (paid, ending), (usual, chance) = (
                _outcomes(world, *parts)
                for parts in ((states, actions, reached), (before, like.actions, real))
            )
            # An end that the model misjudges says nothing of the rewards of steps that go on.
            paid += (like.rewards - usual) * (np.abs(like.terminations - chance) < 0.5)
            totals[:, paths] += self._gamma**step * np.array([np.clip(paid, low, high), paid])
            tally += self._gamma**step * np.array([np.sum(reaches <= 1), np.sum(reaches > FAR), len(paths)])
            going = (rng.random(len(paths)) >= ending) & (self._lengths[paths] > step + 1)
            if not going.any():
                break
            history = (
                actor.remember(features, history, actions)[going] if actor.history_size else history[going]
            )
            states, paths = reached[going], paths[going]
        return Paths(totals[0], totals[1], *(tally[:2] / tally[2]).tolist())


@blas.one_thread()
def estimate(actor: Actor, record: Record, gamma: float, log: Transitions) -> Estimate:
    """The model is fitted afresh, since a policy has learned to exploit the errors of its own.

    `log` has the rewards of all logged steps, also of those with actions that the record lacks.
    """
    ages = log.ages()
    logged = float(np.sum(log.rewards * gamma**ages * (ages < MAX_STEPS)) / np.sum(ages == 0))
    rng, rows = np.random.default_rng(0), record.rows
    world, replay = record.simulator(gamma, rng), Replay(record, gamma, rng)
    near, timed = (replay.run(actor, world, rng, in_time) for in_time in (False, True))
    # Misses that last are disturbances, and so are those of a log that is nowhere off its controller's path.
    best = timed if record.excitation.cause or len(world.dynamics.loads) else near
    estimated = best.returns.mean()

    others = [
        replay.run(actor, replace(world, dynamics=record.resampled(world.dynamics, rng)), rng, best is timed)
        for _ in range(RESAMPLES)
    ]
    variance = np.mean([(own.returns.mean() - estimated) ** 2 for own in others])
    variance += np.var(near.returns - timed.returns) / min(replay.episodes, len(best.returns))
    if replay.episodes > len(best.returns):
        variance += best.returns.var() * (1 / len(best.returns) - 1 / replay.episodes)
    means = [part.mean() for own in (near, timed) for part in (own.returns, own.unbounded)]
    low, high = np.array([min(means), max(means)]) + DEVIATIONS * np.sqrt(variance) * np.array([-1, 1])

    # Off the log anything may happen, even an end that it never showed.
    agreement = _agreement(actor, record) if record.excitation.cause else 1
    coverage, unknown = best.coverage * agreement, 1 - (1 - best.astray) * agreement
    going = rows.rewards[~rows.terminations | rows.terminations.all()]
    possible = np.r_[
        going.min() * replay.steps, going.max() * replay.steps, rows.rewards[rows.terminations], 0
    ]
    worst, most = min(possible.min(), *means), max(*possible[:-1], *means)
    low, high = low - unknown * (estimated - worst), high + unknown * (most - estimated)
    if unknown > LOST and best.unbounded.mean() < estimated - BIAS * abs(estimated - logged):
        low = -np.inf  # it leaves for places that pay less than any in the log, which sets no floor to that
    slack = NEGLIGIBLE * abs(estimated) + BIAS * abs(estimated - logged)
    return Estimate(float(estimated), logged, coverage).within(
        low - slack, min(high + slack, most + NEGLIGIBLE * abs(most))
    )


def _outcomes(world: Simulator, states: Floats, actions: Floats, reached: Floats) -> tuple[Floats, Floats]:
    """The rewards and the chances of ending, with none of the pessimism that planners meet."""
    task, steps = world.task, world.encoder.steps(states, actions, reached)
    paid = task.reward(steps)[:, 0]
    if not task.final_reward:
        return paid, np.zeros(len(paid))
    odds = np.exp(np.clip(task.ending_odds(steps)[:, 0], -50, 50)) if task.ending_odds else 0
    features, (low, high) = reached[:, : world.encoder.features], task.termination_bounds.T
    ending = np.where(((features < low) | (features > high)).any(axis=1), 1, odds / (1 + odds))
    return paid + ending * (np.clip(task.final_reward(steps)[:, 0], *task.final_rewards) - paid), ending


def _agreement(actor: Actor, record: Record) -> float:
    """From 0 to 1: how nearly the actor takes the log's own actions. A fixed rule shows no others."""
    rows, codec = record.rows, record.coding.actions
    pairs = np.hstack(list(_follow(actor, record)))
    taken, logged = (codec.core.encode(np.ascontiguousarray(actions)) for actions in pairs)
    errors = (taken - logged) ** 2 / (codec.core.encode(rows.actions).var(axis=0) + 1e-100)
    return float(1 - min(errors.sum() / max(errors.size, 1), 1))


def _follow(actor: Actor, record: Record) -> Iterator[Floats]:
    """The actor's actions and the logged ones, step by step along the log's first episodes."""
    rows, numbers = record.rows, np.flatnonzero(record.ages == 0)[:100]
    history = actor.begin(rows.observations[numbers], record.coding.actions.neutral)
    for step in range(1, 200):
        features, actions = rows.observations[numbers], rows.actions[numbers]
        yield np.array([actor.act(features, history), actions])
        going = record.ages[(numbers + 1) % len(rows)] == step
        if not going.any():
            return
        history = actor.remember(features, history, actions)[going] if actor.history_size else history[going]
        numbers = numbers[going] + 1


def _weights(gaps: Floats) -> Floats:
    """Of the nearest rows. No one of them outweighs the rest, unless two match exactly."""
    weights = 1 / (gaps + gaps[:, 1:2].sum(axis=1, keepdims=True) + 1e-9)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))
