from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import contend
from contend.curves import Point, Run
from contend.plots import plot_episode, plot_runs, plot_slice
from support import Slider


def panels(figure):
    return {axes.get_title().split()[0]: axes for axes in figure.axes if axes.get_title()}


def test_a_curve_is_the_mean_of_its_runs():
    runs = [Run("$a", seed, [Point(0, 0, seed, 0), Point(20, 0, 3 * seed, 0)]) for seed in (1, 3)]
    (axes,) = plot_runs(runs, unit="episodes", steps_per_unit=10).axes
    assert axes.lines[0].get_xydata().tolist() == [[0, 2], [2, 6]]
    assert axes.collections[0].get_datalim(axes.transData).intervaly.tolist() == [1, 9]


def test_a_slice_shows_what_the_agent_says_there():
    agent = contend.QLearner(gym.make("CartPole-v1"), seed=0).learn(400)
    drawn = panels(plot_slice(agent, columns=[3, 2], at=[0.01, 0.02, 9, 9]))
    edges = drawn["value"].collections[0].get_coordinates()
    for row, column in (10, 100), (70, 30):
        spin, angle = edges[row : row + 2, column : column + 2].mean(axis=(0, 1))
        state = [0.01, 0.02, angle, spin]
        shown = [
            drawn[name].collections[0].get_array()[row, column] for name in ("value", "policy", "confidence")
        ]
        said = (
            agent.q_values(state, [0, 1]).max(),
            agent.predict(state, deterministic=True)[0],
            agent.confidence(state),
        )
        np.testing.assert_allclose(shown, said, atol=1e-4)
    assert len(np.unique(drawn["where"].collections[0].get_array())) > 2


def test_a_cosine_and_a_sine_make_one_axis():
    agent = contend.QLearner(gym.make("Pendulum-v1"), seed=0).learn(200)
    value = panels(plot_slice(agent))["value"]
    assert (value.get_xlabel(), value.get_ylabel()) == ("angle of observation[0, 1]", "observation[2]")
    with pytest.raises(ValueError, match="different ones out of 0 or 1, 2"):
        plot_slice(agent, columns=[0, 1])
    with pytest.raises(ValueError, match="3 finite numbers"):
        plot_slice(agent, at=[0])


def test_nested_observations_categories_and_angles_keep_their_own_values():
    parts = spaces.Dict(a=spaces.Discrete(3, start=5), b=spaces.Tuple([spaces.Box(-9, 9, (1,))]))
    agent = contend.QLearner(observation_space=parts, action_space=spaces.Discrete(2), periodic=[1], seed=0)
    for step in range(30):
        observation = {"a": 5 + step % 3, "b": ([step / 10 - 1],)}
        agent.observe(observation, step % 2, step, observation)
    edges = panels(plot_slice(agent))["value"].collections[0].get_coordinates()
    np.testing.assert_allclose([edges[0, 0], edges[-1, -1]], [[4.5, -1], [7.5, 1.9]], atol=0.02)


@pytest.mark.parametrize("kind", ["DynaQ", "QLearner", "FittedQ"])
def test_a_saved_model_of_one_state_variable_is_drawn_as_lines(kind):
    drawn = panels(plot_slice(contend.load(Path(__file__).parent / "models" / f"{kind}-1.contend")))
    position, action = drawn["policy"].lines[0].get_data()
    assert np.corrcoef(position, action)[0, 1] < -0.7


def test_an_untrained_agent_has_nothing_to_draw():
    with pytest.raises(ValueError, match="no step yet"):
        plot_slice(contend.QLearner(Slider()))


def test_an_episode_shows_what_the_plant_saw_and_did():
    env = Slider()
    position, action = (
        axes.lines[0].get_ydata()
        for axes in plot_episode(contend.DynaQ(Slider(), seed=0).learn(50), env).axes
    )
    np.testing.assert_array_equal(action, np.ravel(env.actions))
    np.testing.assert_allclose(np.diff(position), 0.1 * action, atol=1e-7)
