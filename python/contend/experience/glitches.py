"""Tells a wild reading or reward from a rare true event, by continuity and by repetition.

A value is suspect if a wide gap parts it from all the others. A plant gets to a true extreme by degrees, or
stays there, or gets there again; a glitch comes alone and out of nowhere.
"""

from dataclasses import replace

import numpy as np

from contend.experience.transitions import Transitions
from contend.hints import Floats

CAUSES = ("a wild reading", "a wild reward")
READING, REWARD = 1, 2
SCREENED_ROWS = 20_000  # at a time, as many as an agent's buffer holds
GAP = 2  # times the range of the other values
MOST = 0.03  # share of the values that can be suspects, beyond two
LEAST_ROWS = 8
PERSISTENT = 3  # readings in a row
PLAUSIBLE = 1000  # times the size of the usual rewards
NEAR, REFUTED = 0.25, 10  # deviations, and ordinary steps that near


def find(
    features: Floats, reached: Floats, rewards: Floats, firsts: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    """For steps in their order: 0, READING or REWARD."""
    causes = np.zeros(len(rewards), np.int64)
    if len(rewards) < LEAST_ROWS:
        return causes
    for before, after in zip(features.T, reached.T, strict=True):
        causes[_spikes(before, after)] = READING
        low, high = _usual_range(np.r_[before[np.r_[True, before[1:] != after[:-1]]], after])
        leaving, arriving = ((values < low) | (values > high) for values in (before, after))
        if not (leaving | arriving).any():
            continue
        persists = np.convolve(arriving, np.ones(PERSISTENT), "valid").max() == PERSISTENT
        # Episodes may all start or end far from where they run.
        if not persists and (leaving & firsts).sum() < 2 and (arriving & ends).sum() < 2:
            causes[leaving | arriving] = READING
    for group in (np.flatnonzero(~ends & (causes == 0)), np.flatnonzero(ends & (causes == 0))):
        if len(group) >= PERSISTENT:
            causes[group[_wild_rewards(reached[group], rewards[group])]] = REWARD
    return causes


def without_glitches(log: Transitions) -> Transitions:
    """Its source counts the rows that were set aside."""
    if not len(log):
        return log
    firsts, causes = log.episode_starts(), []
    rewards = np.zeros(len(log)) if log.rewards is None else log.rewards
    for rows in np.array_split(np.arange(len(log)), 1 + len(log) // SCREENED_ROWS):
        before, after, actions = log.observations[rows], log.next_observations[rows], log.actions[rows]
        found = find(before, after, rewards[rows], firsts[rows], log.terminations[rows])
        never = np.zeros(len(rows), bool)
        wild = find(actions, actions, never * 0.0, never, never) > 0
        if 0 < wild.sum() <= 2 and np.ptp(actions[~wild], axis=0).all():  # not a rare impulse
            found[wild] = READING
        causes.append(found)
    if not (found := np.concatenate(causes)).any():
        return log
    kept, dropped = log[found == 0], dict(log.source.dropped)
    for number, cause in enumerate(CAUSES, 1):
        if count := int(np.sum(found == number)):
            dropped[cause] = dropped.get(cause, 0) + count
    kept.source = replace(log.source, dropped=dropped)
    return kept


def fences(rows: Floats) -> Floats:
    """The lows and highs within which no further value can be a suspect."""
    low, high = rows.min(axis=0, initial=np.inf), rows.max(axis=0, initial=-np.inf)
    return np.array([low - GAP * (high - low), high + GAP * (high - low)])


def _spikes(before: Floats, after: Floats) -> np.ndarray:
    """The rows to and from a reading that may be in range, but is a wild leap from both neighbours."""
    leaps = after - before
    _, most = _usual_range(np.abs(leaps))
    is_wild = np.abs(leaps) > most
    returns = (before[1:] == after[:-1]) & (np.abs(leaps[1:] + leaps[:-1]) <= 2 * most)
    rows = np.flatnonzero(is_wild[1:] & is_wild[:-1] & returns)
    return np.r_[rows, rows + 1] if most > 0 else rows[:0]


def _usual_range(values: Floats) -> tuple[float, float]:
    """Grows from the bulk of the values outwards, up to a gap on each side."""
    ordered = np.sort(values)
    count = min(2 + int(MOST * len(values)), (len(values) - 1) // 2)
    low, high = ordered[count], ordered[-1 - count]
    while True:
        reach = GAP * (high - low)
        wider = (
            ordered[np.searchsorted(ordered, low - reach)],
            ordered[np.searchsorted(ordered, high + reach, "right") - 1],
        )
        if wider == (low, high):
            return low, high
        low, high = wider


def _wild_rewards(places: Floats, rewards: Floats) -> np.ndarray:
    low, high = _usual_range(rewards)
    suspects = (rewards < low) | (rewards > high)
    if not suspects.any():
        return suspects
    z = (places - places.mean(axis=0)) / (places.std(axis=0) + 1e-100)
    usual, size = rewards[~suspects], max(abs(low), abs(high))
    # Rewards that vary with the state lead to a true bonus again. Where they tell nothing, it may not recur.
    design = np.c_[np.ones(len(z)), z, z**2][~suspects]
    missed = usual - design @ np.linalg.lstsq(design, usual)[0]
    guides = low < high and len(usual) > 2 * design.shape[1] and missed.var() < 0.5 * usual.var()
    wild = suspects.copy()
    for row in np.flatnonzero(suspects):
        distances = np.sqrt(np.mean((z - z[row]) ** 2, axis=1))
        alike = suspects & (np.sign(rewards - high) == np.sign(rewards[row] - high))
        is_repeated = alike[np.argsort(distances)[: 1 + PERSISTENT]].sum() > 1
        is_plausible = size == 0 or abs(rewards[row]) <= PLAUSIBLE * size
        wild[row] = not (is_repeated or (is_plausible and not guides and np.sum(distances < NEAR) <= REFUTED))
    return wild
