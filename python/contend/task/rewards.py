"""Learns the reward of a step."""

import numpy as np

from contend._core import MAX_INPUTS
from contend.approximators import Settings
from contend.hints import Floats, Work
from contend.model.encoder import StateEncoder
from contend.model.function import Function, Input, fit_trend, plain, read, relative_errors, resample
from contend.model.inputs import few_inputs
from contend.model.trend import EXACT, Basis, Trend
from contend.task import endings

RESIDUAL = Settings(max_competitors=30, cooldown=0.02, volume=1, input_floor=0.002, output_floor=0.002)
KNOTS = 20  # a reward's peak is often a kink, and a controller settles exactly where the model puts it
TESTED_ROWS, SPARE_ROWS = 500, 5
CLEARLY = 0.3  # share of the error that a longer list of inputs must stay below


def fit(
    encoder: StateEncoder, steps: Floats, y: Floats, weights: Floats, rng: np.random.Generator
) -> Work[Function]:
    """From whichever inputs explain it best: a few, or the action with the state before or after it."""
    if np.ptp(y) == 0:
        return Function([], Trend.constant(0, y[:1]))
    # The rarest rewards are tested too, or a sample could miss them all.
    some = np.unique(np.r_[resample(weights, TESTED_ROWS, rng), np.argsort(y)[[0, -1]]])
    rows, paid, y = steps[some], y[some, None], y[:, None]
    after = steps.shape[1] - encoder.features
    action, moving = range(encoder.size, after), np.setdiff1d(range(encoder.features), encoder.held)
    options = [plain([*range(encoder.features), *action]), plain([*encoder.held, *action, *(after + moving)])]
    latest = encoder.size - encoder.past_changes * encoder.coordinates + np.arange(encoder.coordinates)
    if encoder.past_changes and 3 * encoder.features + 2 * len(action) <= MAX_INPUTS:  # for a hidden speed
        options.append(plain([*range(encoder.features + len(action)), *latest, *action, *(after + moving)]))

    for inputs in options:  # most costs are plain quadratics
        trend = _exact_quadratic(read(rows, inputs), paid[:, 0])
        if trend and np.mean((trend(read(steps, inputs)) - y) ** 2) < EXACT * y.var():
            return Function(inputs, trend)
        yield

    errors = [
        (int(line + at), int(held))
        for held in encoder.held
        for line in encoder.geometry.lines
        for at in (0, after)
    ]
    candidates: list[Input] = errors + plain([*range(encoder.features), *action, *(after + moving)])
    few = yield from few_inputs(read(rows, candidates), paid[:, 0])
    scores: list[float] = []
    for inputs in (options := options if not few else [[candidates[i] for i in few], *options]):
        x = read(rows, inputs)
        trend = yield from fit_trend(x, paid, np.ones(len(x)), rng, KNOTS)
        scores.append((relative_errors(trend, x, paid)[0] + 10 * EXACT) * (1 if scores else CLEARLY))
        if scores[0] < 20 * EXACT * CLEARLY:
            break
    return (yield from Function.fit(steps, options[np.argmin(scores)], y, weights, RESIDUAL, rng, KNOTS))


def fit_final(
    encoder: StateEncoder, steps: Floats, y: Floats, weights: Floats, bounds: Floats, rng: np.random.Generator
) -> Work[Function]:
    """Of last steps: by the termination bound that they pass, unless a smooth function errs less."""
    if np.ptp(y) == 0:
        return (yield from fit(encoder, steps, y, weights, rng))
    stepped = endings.reward_by_bound(steps, y, bounds)
    if stepped.noise[0] <= EXACT * y.var():
        return stepped
    smooth = yield from fit(encoder, steps, y, weights, rng)
    return stepped if stepped.noise[0] < np.mean((smooth(steps)[:, 0] - y) ** 2) else smooth


def _exact_quadratic(x: Floats, y: Floats) -> Trend | None:
    """With squares alone if they do, which takes far fewer rows than with all products."""
    basis = Basis(x)
    squares = basis.linear + [term * 2 for term in basis.linear[1:]]
    for terms in (squares, basis.grown(x, y[:, None], basis.linear, degree=2)):
        if len(y) < len(terms) + SPARE_ROWS:
            break
        design = basis.design(x, terms).T
        weights = np.linalg.lstsq(design, y, rcond=1e-6)[0]
        weights *= np.abs(weights) > 1e-6 * y.std()
        if np.mean((design @ weights - y) ** 2) < EXACT**1.5 * y.var():
            return basis.trend(
                [{term: weight for term, weight in zip(terms, weights, strict=True) if weight}]
            )
    return None
