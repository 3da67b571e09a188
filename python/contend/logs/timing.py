"""Keeps time steps even: checks them, or resamples a log to a longer one."""

import numpy as np

from contend.experience.coding import few_rows
from contend.experience.transitions import Transitions
from contend.hints import Floats

JITTER = 0.2  # share by which one step may differ from the usual one
LONE = 0.05  # share of the steps that may differ more, each as a break between episodes
MISMATCH = 0.02  # the same for the usual steps of two files
PAUSE = 10  # usual steps: resampling does not bridge a gap longer than both this and dt


def ticks(times: Floats) -> bool:
    """Whether nearly all of its steps forward are alike, and most of its steps go forward."""
    steps = np.diff(times[~np.isnan(times)])
    forward = steps[steps >= 0]
    advances = len(forward) > 2 * (steps < 0).sum() and np.median(forward) > 0
    return bool(advances) and are_lone(odd_steps(forward))


def odd_steps(durations: Floats) -> np.ndarray:
    """False where a duration is unknown."""
    usual = np.nanmedian(durations)
    return np.abs(durations - usual) > JITTER * usual


def are_lone(odd: np.ndarray) -> bool:
    """One late sample makes two odd steps."""
    return bool(odd.sum() <= max(2, LONE * len(odd)) and 2 * odd.sum() < len(odd))


def require_same(steps: dict[str, float]) -> None:
    shortest, longest = min(steps, key=steps.__getitem__), max(steps, key=steps.__getitem__)
    if steps[longest] > (1 + MISMATCH) * steps[shortest]:
        raise ValueError(
            f"{shortest} has time steps of {steps[shortest]:.4g}, but {longest} of {steps[longest]:.4g}: "
            f"give dt= (--dt) of at least {steps[longest]:.4g} to resample them"
        )


def resample(
    log: Transitions, times: Floats, durations: Floats, dt: float, worded: np.ndarray
) -> tuple[Transitions, np.ndarray]:
    """Steps of `dt`, and the row that each begins in.

    States are interpolated and rewards summed. An action is its mean; if it is discrete or `worded`,
    the one in mid-step.
    """
    usual = float(np.median(durations))
    if dt < (1 - MISMATCH) * usual:
        raise ValueError(f"dt={dt:g} is shorter than its time step of {usual:.4g}: that would invent data")
    pauses = durations > max(PAUSE * usual, dt)
    firsts = np.flatnonzero(log.episode_starts() | pauses | np.roll(pauses, 1))
    sampled, angles = worded | (few_rows(log.actions) is not None), list(log.source.periodic)
    parts = []
    for first, end in zip(firsts, [*firsts[1:], len(log)], strict=True):
        episode = log[first:end]
        clock = np.r_[times[first:end], times[end - 1] + durations[end - 1]] - times[first]
        count = 0 if pauses[first] else int(clock[-1] / dt + 1e-6)
        if count == 0:
            continue
        # The leftover is cut from the start if the end is a termination, which must not be lost.
        grid = dt * np.arange(count + 1) + episode.terminations[-1] * (clock[-1] - count * dt)
        track = np.vstack([episode.observations, episode.next_observations[-1]])
        track[:, angles] = np.unwrap(track[:, angles], axis=0)
        states = _at(grid, clock, track)
        amounts = np.c_[episode.rewards, episode.actions * np.diff(clock)[:, None] / dt]
        sums = np.diff(_at(grid, clock, np.pad(amounts.cumsum(axis=0), ((1, 0), (0, 0)))), axis=0)
        begin, middle = (np.searchsorted(clock, grid[:-1] + share * dt) - 1 for share in (1e-4, 0.5))
        actions = np.where(sampled, episode.actions[middle], sums[:, 1:])
        last = np.arange(count) == count - 1
        ends = last & episode.terminations[-1], last & ~episode.terminations[-1]
        parts.append((states[:-1], actions, sums[:, 0], states[1:], *ends, first + begin))
    if not parts:
        raise ValueError(f"no episode lasts as long as dt={dt:g}")
    *fields, rows = map(np.concatenate, zip(*parts, strict=True))
    return Transitions(*fields), rows


def _at(grid: Floats, clock: Floats, columns: Floats) -> Floats:
    return np.column_stack([np.interp(grid, clock, column) for column in columns.T])
