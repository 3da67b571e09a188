"""Searches the model directly for a policy that is quadratic in the state, by the cross-entropy method.

V must be right everywhere before it shows the quickest way, while a policy need only take it. So this wins
where V is too coarse: on a swing-up in four dimensions, say.
"""

from dataclasses import replace

import numpy as np

from contend.control.controller import Controller
from contend.control.trial import Origins, Trial
from contend.hints import Floats, Work
from contend.model.function import Function, plain, read
from contend.model.trend import Basis

MAX_WEIGHTS, LEAST_STARTS = 140, 5
ALIKE = 0.3  # deviations, within which starts count as one
POPULATION, ELITE = 24, 8
STARTS, ELSEWHERE = 6, 2  # origins of each generation
HORIZONS = 0.5
SPREAD = 0.4  # of the first generation's actions, as a share of the policy's own
MEMORY = 0.85  # share of the covariance that a generation keeps
AVERAGED = 0.3  # share of the last generations whose mean is the result


def search(
    teacher: Controller, draft: Function | None, origins: Origins, generations: int, rng: np.random.Generator
) -> Work[Function | None]:
    """Goes on from a draft, or else from the teacher's actions. It hands over to the teacher's law."""
    simulator, actions = teacher.simulator.without_residual(), teacher.simulator.encoder.actions
    inputs, states = plain(simulator.dynamics.state_columns()), origins.anywhere(300)
    are_alike = (simulator.encoder.spreads(origins.starts) <= ALIKE * origins.spreads).all()
    if len(origins.starts) < (2 if are_alike else LEAST_STARTS):  # it would serve those few alone
        return None
    if actions.is_discrete or (len(inputs) + 1) * (len(inputs) + 2) // 2 * actions.size > MAX_WEIGHTS:
        return None
    wanted = draft(states) if draft else teacher.core.search(states, actions.neutral)[0]
    basis = Basis(x := read(states, inputs))
    terms = basis.grown(x, wanted, basis.linear, degree=2)
    yield
    # Weights of orthonormal terms, in half ranges of the action: every direction then matters alike.
    left, sizes, right = np.linalg.svd(basis.design(x, terms).T / np.sqrt(len(x)), full_matrices=False)
    kept, half = sizes > 1e-3 * sizes[0], (actions.high - actions.low) / 2
    to_terms, middle = right[kept] / sizes[kept, None], actions.low + half
    mean = (((wanted - middle) / np.maximum(half, 1e-100)).T @ left[:, kept] / np.sqrt(len(x))).ravel()

    def policy(weights: Floats) -> Function:
        rows = (half[:, None] * weights.reshape(actions.size, -1) @ to_terms).tolist()
        return Function(
            inputs, basis.trend([dict(zip(terms, row, strict=True)) for row in rows]).shifted(middle)
        )

    ranks = np.log(ELITE + 0.5) - np.log(np.arange(1, ELITE + 1))
    ranks /= ranks.sum()
    covariance, means = np.eye(len(mean)) * SPREAD**2 * max(mean @ mean, 4 * actions.size) / len(mean), []
    for generation in range(generations):
        starts = np.vstack([origins.near_starts(STARTS), origins.anywhere(ELSEWHERE)])
        trial = replace(Trial.lasting(HORIZONS, simulator, starts), seed=100 * generation)
        moves = rng.normal(size=(POPULATION // 2, len(mean))) @ np.linalg.cholesky(covariance).T
        moves, scores = np.vstack([moves, -moves]), []
        for move in moves:
            runs = yield from trial.run(
                Controller(simulator, teacher.law, policy=policy(mean + move), guarded=False)
            )
            scores.append(runs.returns.mean())
        elite = moves[np.argsort(scores)[::-1][:ELITE]]
        mean = mean + ranks @ elite
        covariance = (
            MEMORY * covariance + (1 - MEMORY) * (elite.T * ranks) @ elite + 1e-12 * np.eye(len(mean))
        )
        means.append(mean)
    return policy(np.mean(means[-1 - int(AVERAGED * generations) :], axis=0))
