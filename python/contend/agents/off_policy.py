"""Fitted Q evaluation (Le, Voloshin and Yue 2019): what a policy would have earned in a log's episodes.

Q is a mean over nearest rows, so the iteration always converges. But a good policy lives where a log is thin,
and there such a mean would let it drift off. So logged steps are first moved onto the policy's own paths: a
model of the log carries a step over the gap, and the step keeps whatever the model missed of it.
"""

from collections.abc import Callable
from itertools import count
from typing import NamedTuple

import numpy as np

from contend.agents.logged import model_of, with_outcomes
from contend.control.simulator import Simulator
from contend.experience.coding import Coding
from contend.experience.coverage import Neighbours, crowds, spread_rows
from contend.experience.transitions import Transitions, joined
from contend.hints import Floats

Actor = Callable[[Floats], Floats]

MAX_ROWS, MOVED_ROWS = 50_000, 30_000
MAX_EPISODES, LEAST_PATHS, MOST_PATHS = 5000, 10, 200
NEAREST = 5  # rows
MAX_STEPS = 10_000  # of a path, however near to 1 the discount is
NEGLIGIBLE = 1e-3  # discount


class Estimate(NamedTuple):
    """Mean discounted returns from the starts of a log's episodes; of one cut short, over as many steps."""

    estimated: float  # of the policy
    logged: float  # of whatever made the log
    coverage: float  # 0 to 1: the share of the policy's steps that have a logged step nearby

    def __str__(self) -> str:
        return (
            f"estimated return {self.estimated:.4g}, logged return {self.logged:.4g}, "
            f"coverage {self.coverage:.0%}"
        )


def estimate(act: Actor, log: Transitions, coding: Coding, gamma: float) -> Estimate:
    """The model is fitted afresh, since a policy has learned to exploit the errors of its own."""
    rng, rows = np.random.default_rng(0), coding.encode(log[coding.knows(log)])
    if not len(rows):
        raise ValueError("the log holds no transitions with an action of the policy")
    episodes, firsts = log.episodes(), np.flatnonzero(log.episode_starts())
    times = np.arange(len(log)) - firsts[episodes]
    logged = np.bincount(episodes, log.rewards * gamma**times * (times < MAX_STEPS))
    lengths = np.where(np.bincount(episodes, log.terminations) > 0, np.inf, np.bincount(episodes))
    some = rng.permutation(len(firsts))[:MAX_EPISODES]
    starts = coding.observations.features(log.observations[firsts[some]])
    longest = min(1 + np.log(NEGLIGIBLE) // np.log(max(gamma, NEGLIGIBLE)), MAX_STEPS)
    lengths = np.minimum(lengths[some], longest)

    rows = with_outcomes(rows[spread_rows(crowds(rows, coding.actions), MAX_ROWS, rng)], coding.actions)
    world = model_of(rows, crowds(rows, coding.actions), coding, gamma, rng)
    paths = np.arange(np.clip(MOVED_ROWS // lengths.mean(), LEAST_PATHS, MOST_PATHS), dtype=int) % len(starts)
    moved, coverage = _moved_rows(act, world, rows, starts[paths], lengths[paths], rng)
    rows = joined([moved, rows])

    seen = Neighbours(rows.observations, rows.actions, coding.actions)
    first, onward = (seen.near(states, act(states), NEAREST) for states in (starts, rows.next_observations))
    first_weights, weights = _weights(first[0]), gamma * ~rows.terminations[:, None] * _weights(onward[0])
    q, totals = rows.rewards, np.zeros(len(starts))
    for steps in range(1, int(lengths.max()) + 1):
        ending = lengths == steps
        totals[ending] = (first_weights[ending] * q[first[1][ending]]).sum(axis=1)
        q = rows.rewards + np.einsum("ij,ij->i", weights, q[onward[1]])
    return Estimate(float(totals.mean()), float(logged.mean()), coverage)


def _moved_rows(
    act: Actor,
    world: Simulator,
    rows: Transitions,
    states: Floats,
    lengths: Floats,
    rng: np.random.Generator,
) -> tuple[Transitions, float]:
    """The policy's paths from `states`, and the discounted share of their steps that lie near a row."""
    seen, encoder = Neighbours(rows.observations, rows.actions, world.encoder.actions), world.encoder.core
    steps, tally = [], np.zeros(2)
    for step in count():
        actions = act(states)
        gaps, nearest = seen.near(states, actions, NEAREST)
        drawn = (_weights(gaps) / rng.exponential(size=gaps.shape)).argmax(axis=1)
        like = rows[nearest[np.arange(len(states)), drawn]]
        here, there = world.step(states, actions), world.step(like.observations, like.actions)
        reached = encoder.displaced(here.states, encoder.tangents(there.states, like.next_observations))
        reached = np.clip(reached, *world.dynamics.saturation.T)
        ended = rng.random(len(states)) >= here.survivals - there.survivals + ~like.terminations
        steps.append(
            Transitions(states, actions, here.rewards - there.rewards + like.rewards, reached, ended)
        )
        tally += world.task.gamma**step * np.array([np.sum(gaps[:, 0] <= seen.reach), len(states)])
        if not (going := ~ended & (lengths > step + 1)).any():
            break
        states, lengths = reached[going], lengths[going]
    return joined(steps), float(tally[0] / tally[1])


def _weights(gaps: Floats) -> Floats:
    """Of the nearest rows. No one of them outweighs the rest, unless two match exactly."""
    weights = 1 / (gaps + gaps[:, 1:2].sum(axis=1, keepdims=True) + 1e-9)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))
