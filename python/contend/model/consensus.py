"""Picks one of the models that fit a log about equally well, by how they answer actions that it lacks."""

from collections.abc import Sequence

import numpy as np

from contend.hints import Floats
from contend.model.forecaster import Forecaster
from contend.model.trend import standardised
from contend.model.windows import Windows

DRAWS, SPLICES = 3, 12  # sets of new actions, and their jumps to another place of the log in each run
LEEWAY = 2.5  # times further from the linear model that new actions may take a curved one
TRUST, DOUBT = 0.3, 1.0  # the loss of score that divides a model's vote by e: on the mean, and on the band
SPREAD = 3  # models from one search share most of their errors, so they differ by less than those
RIVALS, SAMPLE = 5, 2000


def choose(
    models: Sequence[Forecaster], scores: Floats, windows: Windows, rng: np.random.Generator
) -> tuple[int, list[tuple[float, Forecaster]]]:
    """The place of the one nearest to the others, and those that differ most from it with their weights.

    The last model is linear. The best score is partly luck, and a curve that fits the log may still turn the
    wrong way on a path that the log never took.
    """
    usual = _distances(models, _blind(windows))
    novel = np.mean([_distances(models, _blind(windows, rng)) for _ in range(DRAWS)], axis=0)
    scores = scores + 3 * np.log(np.maximum(novel[-1] / (LEEWAY * usual[-1] + 1e-100), 1))
    chosen = int(np.argmin(novel @ np.exp((scores.min() - scores) / TRUST)))
    # Misses that are new at each step are so much evidence that a worse score rules a model out.
    misses = standardised(models[chosen].misses(windows)[0])
    persistence = np.clip(np.mean(misses[1:] * misses[:-1]) if len(misses) > 1 else 1, 0.1, 1)
    votes = np.exp((scores.min() - scores) / (DOUBT * persistence))
    votes /= votes.sum()
    others = np.argsort(-votes * novel[chosen] ** 2, kind="stable")[:RIVALS]
    return chosen, [(SPREAD * float(votes[i]), models[i]) for i in others if i != chosen]


def _blind(windows: Windows, rng: np.random.Generator | None = None) -> Windows:
    """The same runs without readings. With `rng`, each action is spliced from random stretches of itself."""
    log, rows = windows.log[:], np.arange(len(windows.log))
    if rng is not None:
        stretches = rows // max(windows.horizon // SPLICES, 1)
        shifts = rng.integers(len(log), size=(stretches[-1] + 1, log.actions.shape[1]))[stretches]
        log.actions = np.take_along_axis(log.actions, (rows[:, None] + shifts) % len(log), axis=0)
    return Windows(log, windows.rows, windows.ages, np.zeros(len(windows), bool))


def _distances(models: Sequence[Forecaster], windows: Windows) -> Floats:
    """Between each pair's runs, in spreads."""
    runs = np.array([model.misses(windows)[0][:: 1 + len(windows) // SAMPLE] for model in models])
    runs /= models[0].spreads[: runs.shape[2]]
    return np.asarray(np.sqrt(np.mean((runs[:, None] - runs) ** 2, axis=2)).mean(axis=2))
