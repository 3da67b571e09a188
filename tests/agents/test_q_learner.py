import gymnasium as gym
import numpy as np
import pytest

import contend
from contend import QLearner, archive, paper
from contend.approximators import CompetitiveApproximator, GrowingMixture, PublishedCFA, VariableResolution
from support import Slider, assert_same

DOMAIN = [-2, -1, -5], [2, 1, 0]
APPROXIMATORS = {
    "competitive": lambda: CompetitiveApproximator(2),
    "published": lambda: PublishedCFA(*DOMAIN, max_error=0.01, initial_deviation=0.1),
    "mixture": lambda: GrowingMixture(*DOMAIN, max_error=0.01, initial_deviation=0.1),
    "resolution": lambda: VariableResolution(*DOMAIN, maturity=5, memory=2, max_variance=1e-5),
}


class Recorder:
    """A user's own approximator: Q(s, a) = s + a, with a variance of 4 for the action 0 alone."""

    inputs = 2

    def __init__(self):
        self.rows = []

    def learn(self, x, y):
        self.rows += np.hstack([x, y]).tolist()

    def predict(self, x):
        return x.sum(axis=-1, keepdims=True), 4.0 * (x[..., 1:] == 0)

    def q_values(self, states, actions):
        return self.predict(np.concatenate(np.broadcast_arrays(states[..., None, :], actions), axis=-1))


def test_without_replay_each_step_is_learned_once_with_the_papers_target():
    agent = QLearner(Slider(), replays=0, gamma=0.5, approximator=Recorder())
    agent.observe([0.1], [-1], 3, [0.4])
    agent.observe([0.4], [0.5], 2, [0.2], truncated=True)
    agent.observe([0.2], [0], 7, [0.9], terminated=True)
    np.testing.assert_allclose(agent.approximator.rows, [[0.1, -1, 3.7], [0.4, 0.5, 2.6], [0.2, 0, 7]])


@pytest.mark.parametrize(("replays", "share"), [(0, 0.3085), (4, 0.4013)])  # P(2 z > 1) and P(4 z > 1)
def test_exploration_draws_each_q_from_its_own_variance(replays, share):
    agent = QLearner(Slider(), seed=0, replays=replays, approximator=Recorder(), action_levels=3)
    actions, _ = agent.predict(np.zeros((4000, 1)))
    assert set(actions.ravel()) == {0, 1}
    assert (actions == 0).mean() == pytest.approx(share, abs=0.025)


@pytest.mark.parametrize("replays", [0, 4])
@pytest.mark.parametrize("name", APPROXIMATORS)
def test_any_approximator_learns_and_goes_on_unchanged_from_a_file(name, replays, tmp_path):
    agent = QLearner(
        Slider(), seed=0, gamma=0.7, replays=replays, approximator=APPROXIMATORS[name](), action_levels=3
    )
    # Without replay a policy wavers, so no one moment tells. The best gets -0.7, and doing nothing -6.5.
    assert any(contend.evaluate(agent.learn(1000), Slider()).mean() > -1.5 for _ in range(20))
    agent.save(tmp_path / "agent")
    loaded = contend.load(tmp_path / "agent", env=Slider())
    assert_same(loaded.learn(100)._state(), agent.learn(100)._state())


def test_q_converges_in_a_cycle_of_two_states():
    agent, state = (
        QLearner(
            observation_space=gym.spaces.Discrete(2), action_space=gym.spaces.Discrete(2), gamma=0.9, seed=0
        ),
        0,
    )
    for step in range(1500):
        action = step // 2 % 2
        agent.observe(state, action, (state == 0) * (1 + action) / 2, 1 - state)
        state = 1 - state
    # V gets back only 80% of what the worse action costs, which is half of the time.
    value = (1 - 0.2 * 0.25) / (1 - 0.81)
    np.testing.assert_allclose(agent.q_values(0, [0, 1]), np.array([0.5, 1]) + 0.81 * value, rtol=0.03)


def test_the_default_swings_the_pendulum_up_within_a_few_episodes():
    make = lambda: gym.make(paper.PENDULUM.env_id)  # noqa: E731
    assert paper.PENDULUM.test(QLearner(make(), seed=0).learn(4000), make()) > 440


@pytest.mark.parametrize(
    ("name", "arguments", "steps", "least"),
    [("CartPole-v1", {}, 5000, 120), ("FrozenLake-v1", {"is_slippery": False}, 3000, 1)],
)
def test_the_default_learns_discrete_actions_and_states(name, arguments, steps, least):
    agent = QLearner(gym.make(name, **arguments), seed=0).learn(steps)
    assert contend.evaluate(agent, gym.make(name, **arguments), 3).mean() >= least


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"replays": -1}, "replays must be"),
        ({"action_levels": 1}, "action_levels needs"),
        ({"action_levels": 1000}, "over the limit"),
        ({"approximator": CompetitiveApproximator(3)}, "has 3 inputs, but the observation needs 1"),
        ({"approximator": CompetitiveApproximator(2, 2)}, "one output"),
        ({"approximator": GrowingMixture}, "an instance"),
    ],
)
def test_a_bad_argument_is_named(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        QLearner(Slider(), **arguments)


def test_a_users_own_approximator_is_not_saved(tmp_path):
    with pytest.raises(ValueError, match="cannot save a Recorder"):
        QLearner(Slider(), approximator=Recorder()).save(tmp_path / "agent")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("waiting", [3]),
        ("bounds", [np.nan, 0]),
        ("bounds", [0, np.inf]),
        ("bounds", [1, 0]),
        ("errors", np.array([0, np.nan, 0])),
        ("values", CompetitiveApproximator(2).state()),
    ],
)
def test_a_file_with_an_impossible_replay_is_refused(key, value, tmp_path):
    QLearner(Slider()).learn(3).save(tmp_path / "agent")
    state = archive.read(tmp_path / "agent")
    state["replay"][key] = value
    archive.write(tmp_path / "agent", state)
    with pytest.raises(ValueError, match="does not hold a usable model"):
        contend.load(tmp_path / "agent")
