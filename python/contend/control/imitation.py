"""Clones a controller from its actions, so that it can stand trial in the model.

The user's own function is never run there: it may have a state, and it may drive hardware.
"""

import numpy as np

from contend.control.controller import Controller, Law
from contend.control.simulator import Simulator
from contend.experience.excitation import logits
from contend.hints import Floats, Work
from contend.model.dynamics import RESIDUAL
from contend.model.function import Function, Input, plain, read
from contend.model.trend import Trend, centred, optimism

CLEARLY = 0.7  # share of the error that a clone must stay below, where a simpler one would do
COPYING = 0.3  # and of the error of holding the last action, if it reads that: it might do nothing else
EXACT = 1e-6  # share of the actions' variance
KNOTS = 3


def clone(
    simulator: Simulator, states: Floats, actions: Floats, firsts: np.ndarray, rng: np.random.Generator
) -> Work[Controller]:
    """Of steps in their order; `firsts` marks those that do not follow the one before.

    Linear rules and then functions compete, each on the present and then on the whole state.
    """
    encoder, codec = simulator.encoder, simulator.encoder.actions
    codes, lag_columns = codec.core.encode(actions), encoder.past_actions * codec.core.code_size
    present = np.arange(encoder.features)
    views = [present, np.r_[present, encoder.features + lag_columns : encoder.size], np.arange(encoder.size)]
    views = list({len(view): view for view in views}.values())
    sizes = codes.var(axis=0) + 1e-100
    holding = np.sum(np.diff(codes, axis=0)[~firsts[1:]] ** 2 / sizes) / max(codes[~firsts].size, 1)
    best, least = Controller(simulator), np.inf

    def enter(
        view: np.ndarray, taken: Floats, law: Law | None = None, policy: Function | None = None
    ) -> None:
        nonlocal best, least
        error = (
            np.sum((taken - codes) ** 2 / sizes) / max(codes.size, 1) * optimism(len(view) / 2, len(codes))
        )
        may_copy = lag_columns and len(view) == encoder.size
        if least > EXACT and error < min(CLEARLY * least, COPYING * holding if may_copy else np.inf):
            best, least = Controller(simulator, law, policy=policy, guarded=False), error

    anchor = states[len(states) // 2]
    tangents = encoder.core.tangents(anchor, states)
    free = np.all((actions > codec.low) & (actions < codec.high), axis=1)
    for view in views:
        if codec.is_discrete:
            policy = _classifier(states, plain(view), actions, codec.high.astype(int) + 1)
            enter(view, _decided(simulator, policy, states), policy=policy)
        elif free.sum() > 2 * (1 + len(view)):
            shift = encoder.size - encoder.tangent_size
            axes = np.r_[: encoder.features - shift, view[encoder.features :] - shift]
            gains = np.zeros((codec.size, 1 + encoder.tangent_size))
            signals = np.c_[np.ones(len(states)), tangents[:, axes]]
            gains[:, np.r_[0, 1 + axes]] = np.linalg.lstsq(signals[free], actions[free])[0].T
            taken = np.clip(signals @ gains[:, np.r_[0, 1 + axes]].T, codec.low, codec.high)
            enter(view, taken, Law(anchor, gains))
            if lag_columns and len(view) < encoder.size and np.sum(free & ~firsts) > 8 * (1 + len(view)):
                law, missed = _with_integral(
                    anchor, tangents, axes, encoder.features - shift, actions, free, firsts
                )
                enter(view, actions - missed, law)
        yield
    for view in views[: len(views) * (least > EXACT)]:
        policy = yield from Function.fit(
            states, plain(view), codes, np.ones(len(states)), RESIDUAL, rng, KNOTS
        )
        enter(view, _decided(simulator, policy, states), policy=policy)
    return best


def _decided(simulator: Simulator, policy: Function, states: Floats) -> Floats:
    """The codes of the actions that a policy stands for."""
    codec, outputs = simulator.encoder.actions, policy(states)
    if not codec.is_discrete:
        return np.clip(outputs, codec.low, codec.high)
    factors = np.hsplit(outputs, np.cumsum(codec.high.astype(int))[:-1])
    chosen = [np.c_[1 - factor.sum(axis=1), factor].argmax(axis=1) for factor in factors]
    return codec.core.encode(np.column_stack(chosen).astype(float))


def _classifier(states: Floats, inputs: list[Input], actions: Floats, counts: np.ndarray) -> Function:
    """Least squares would tilt a switching line. The scores sum to 1, as the codes of a choice do."""
    x, one, columns = read(states, inputs), len(inputs), []
    for labels, count in zip(actions.T.astype(int), counts, strict=True):
        weights = logits(x, labels, count)
        weights -= weights.mean(axis=1, keepdims=True)
        weights[0] += 1 / count
        columns += np.roll(weights, -1, axis=0).T[1:].tolist()
    terms = [(j, i, one, weight) for j, column in enumerate(columns) for i, weight in enumerate(column)]
    return Function(inputs, Trend(len(columns), np.zeros(one), [], [], terms))


def _with_integral(
    anchor: Floats,
    tangents: Floats,
    axes: np.ndarray,
    summed: int,
    actions: Floats,
    free: np.ndarray,
    firsts: np.ndarray,
) -> tuple[Law, Floats]:
    """A PI controller u = K z + sum of G [1, z], and what it misses. Only the first `summed` axes are summed.

    The sum has an unknown level after each start and each saturation.
    """
    signals, size = np.c_[np.ones(len(tangents)), tangents], actions.shape[1]
    sums = np.cumsum(signals[:, : 1 + summed], axis=0) - signals[:, : 1 + summed]
    stretches = np.cumsum(firsts | ~free)[free]
    table = centred(np.c_[tangents[:, axes], sums, actions][free].T, np.ones(free.sum()), stretches).T
    design, y = np.hsplit(table, [-size])
    scales = design.std(axis=0) + 1e-100
    weights = np.linalg.lstsq(design / scales, y)[0].T / scales
    missed = np.zeros_like(actions)
    missed[free] = (y - design @ weights.T) * np.sqrt(optimism(len(np.unique(stretches)) / 4, len(y)))
    gains, integral = np.zeros((2, size, signals.shape[1]))
    gains[:, 1 + axes], integral[:, : 1 + summed] = np.hsplit(weights, [len(axes)])
    # In saturation the integral tracks the applied action within the integral time, the usual anti-windup.
    spreads = np.r_[1, tangents.std(axis=0) + 1e-100]
    paces = np.abs(integral[:, 1:]) @ spreads[1:] / (np.abs(gains) @ spreads + 1e-100)
    tracking = np.diag(np.minimum(paces, 1))
    # The memory at a start, as far as a few starts show it. A saturated one shows it only once it is free.
    shown = np.flatnonzero(free)
    shown = np.unique(shown[np.minimum(np.searchsorted(shown, np.flatnonzero(firsts)), len(shown) - 1)])
    starts, memories = signals[shown], (actions - signals @ gains.T)[shown]
    gains[:, 0] = memories.mean(axis=0)
    initial = np.zeros_like(gains)
    if len(shown) > 2 * summed:
        offsets = ((starts - starts.mean(axis=0)) / spreads)[:, 1 : 1 + summed]
        ridge = 1e-2 * len(shown) * np.eye(summed)
        slopes = np.linalg.solve(offsets.T @ offsets + ridge, offsets.T @ (memories - gains[:, 0]))
        initial[:, 1 : 1 + summed] = slopes.T / spreads[1 : 1 + summed]
        initial[:, 0] = -initial @ starts.mean(axis=0)
    update = np.c_[integral - tracking @ gains, np.eye(size) - tracking, tracking]
    return Law(anchor, gains, update, initial), missed
