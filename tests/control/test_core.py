"""The core's controllers against plain NumPy."""

from dataclasses import replace

import numpy as np
import pytest

from contend import DynaQ, _core
from contend.control.controller import Controller, Law
from contend.control.trial import Trial, lead
from contend.hints import finish
from plants import Cart


@pytest.fixture(scope="module")
def simulator():
    return DynaQ(Cart(has_speed=False), seed=0).learn(50)._actor.simulator


@pytest.mark.parametrize("seed", range(3))
def test_a_law_with_memory_follows_its_equations_in_a_loop_and_in_a_trial(simulator, seed):
    rng, size = np.random.default_rng(seed), simulator.encoder.size
    law = Law(
        *(0.3 * rng.normal(size=shape) for shape in (size, (1, 1 + size), (1, 3 + size), (1, 1 + size)))
    )
    controller, state = Controller(simulator.widened(1e6), law), np.eye(1, size)[0]
    runs = finish(Trial(state[None], decisions=4, noise=0).run(controller))
    history, memory = controller.begin(state[:1], np.zeros(1)), law.initial @ np.r_[1, state - law.anchor]
    total = 0
    for step in range(4 * simulator.repeat):
        signals = np.r_[1, state - law.anchor]
        action = np.clip(law.gains @ signals + memory, -10, 10)
        np.testing.assert_allclose(controller.act(state[:1], history), action)
        history, memory = (
            controller.remember(state[:1], history, action),
            law.update @ np.r_[signals, memory, action],
        )
        ahead = controller.simulator.step(state[None], action[None])
        state, total = ahead.states[0], total + simulator.task.gamma**step * ahead.rewards[0]
    np.testing.assert_allclose([runs.returns[0], *runs.ends[0]], [total, *state], rtol=1e-6, atol=1e-9)


def test_a_controller_of_the_wrong_shape_or_with_a_gap_is_refused(simulator):
    size = simulator.encoder.size
    law = Law(np.zeros(size), np.zeros((1, 1 + size)))
    for bad in (replace(law, gains=np.zeros((1, size))), replace(law, region=np.eye(size))):
        with pytest.raises(ValueError, match=r"gains must hold|every state"):
            _ = Controller(simulator, bad).core


@pytest.mark.parametrize("seed", range(5))
def test_stepwise_selection_gives_least_squares_on_the_true_terms(seed):
    rng = np.random.default_rng(seed)
    x, true = rng.normal(size=(200, 30)), np.sort(rng.permutation(29)[:4])
    y = x[:, true] @ [3, -2, 2, 1] + 0.01 * rng.normal(size=200)
    x[:, 29] = y + 2.5 * rng.normal(size=200)  # enters first, and must leave again
    weights = _core.select_terms(x.T @ x, x.T @ y, y @ y, np.full(30, 0.1), 0, 10, [])
    assert np.flatnonzero(weights).tolist() == true.tolist()
    np.testing.assert_allclose(weights[true], np.linalg.lstsq(x[:, true], y)[0])


def test_a_challenger_that_is_ahead_only_by_luck_does_not_win():
    incumbent = np.zeros(16)
    assert lead(incumbent + 0.1, incumbent) == pytest.approx(0.1)
    assert lead(np.resize([1.2, -1], 16), incumbent) < 0
