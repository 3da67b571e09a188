import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from scipy.integrate import solve_ivp

from contend.envs import car_on_hill, maze


@pytest.mark.parametrize(
    "name", ["CarOnHill", "ContinuousMaze", "DiscontinuousMaze", "PendulumSwingUp", "CartPoleBalance"]
)
@pytest.mark.filterwarnings("ignore:.*(infinity|symmetric and normalized)")  # units are the plant's own
def test_gymnasium_accepts_it(name):
    check_env(gym.make(f"contend/{name}-v0", render_mode=None).unwrapped, skip_render_check=True)


@pytest.mark.parametrize("start", [(-0.5, 0.0), (0.3, 1.0), (-0.9, 2.0)])
def test_the_car_follows_the_equations_of_the_hill(start):
    def height(p):
        return p * p + p if p < 0 else p / np.sqrt(1 + 5 * p * p)

    def motion(_, state, h=1e-4):
        p, s = state
        slope = (height(p + h) - height(p - h)) / (2 * h)
        bend = (height(p + h) - 2 * height(p) + height(p - h)) / h**2
        return s, (4 - 9.81 * slope - s * s * slope * bend) / (1 + slope**2)

    exact = solve_ivp(motion, (0, 0.1), start, rtol=1e-7).y[:, -1]
    np.testing.assert_allclose(car_on_hill.advance(*start, 1)[:2], exact, atol=0.01)


@pytest.mark.parametrize(
    ("state", "reward"), [((0.95, 2), 1), ((0.99, 2.99), -1), ((-0.99, -2), -1), ((-0.5, 0), 0)]
)
def test_the_car_must_reach_the_top_slowly(state, reward):
    env = car_on_hill.CarOnHill()
    env.reset(options={"state": state})
    assert env.step(1)[1:3] == (reward, reward != 0)


@pytest.mark.parametrize("smooth", [True, False])
def test_the_optimal_values_of_a_maze_are_earned_by_walking_it(smooth):
    env = maze.Maze(smooth)
    values = env.values(0.9).reshape(maze.LATTICE, -1)
    place, total = env.reset(options={"state": (0.2, 0.3)})[0], 0
    for step in range(150):
        reached, rewards = env.advance(place, np.arange(4))
        ahead = values[tuple(np.rint(reached * (maze.LATTICE - 1)).astype(int).T)]
        place, reward, *_ = env.step(int(np.argmax(rewards + 0.9 * ahead)))
        total += 0.9**step * reward
    assert total == pytest.approx(values[10, 15], abs=1e-4) and total > 2
    assert env.values(0.9, np.zeros(values.size, int)).mean() < values.mean() - 2


def trajectory(env, start, actions):
    env.reset(options={"state": start})
    return [env.step(np.array([action])) for action in actions]


@pytest.mark.parametrize(("start", "torque"), [((np.pi, 0), 5), ((0.1, 0), -0.5), ((2, -3), 70)])
def test_the_pendulum_follows_its_equation(start, torque):
    def motion(_, state):
        return state[1], 9.8 * np.sin(state[0]) - 0.01 * state[1] + min(torque, 5)

    angle, speed = solve_ivp(motion, (0, 1), start, rtol=1e-9).y[:, -1]
    state, reward, *_ = trajectory(gym.make("contend/PendulumSwingUp-v0"), start, [torque] * 10)[-1]
    np.testing.assert_allclose(state, [(angle + np.pi) % (2 * np.pi) - np.pi, speed], atol=5e-3)
    assert reward == pytest.approx(np.cos(angle), abs=5e-3)


def test_the_pendulum_loses_energy_to_friction_alone_and_has_a_speed_limit():
    env = gym.make("contend/PendulumSwingUp-v0")
    steps = trajectory(env, (2, 0), [0] * 500)
    angle, speed = np.array([step[0] for step in steps]).T
    energy = speed**2 / 2 + 9.8 * np.cos(angle)
    assert energy[-1] + 0.01 * 0.1 * (speed**2).sum() == pytest.approx(9.8 * np.cos(2), abs=0.02)
    assert [step[3] for step in steps].index(True) == 499
    assert max(step[0][1] for step in trajectory(env, (0, 0), [5] * 50)) == 10


@pytest.mark.parametrize(("interval", "steps"), [(1 / 60, 18), (0.1, 3)])
def test_the_cart_pole_follows_its_lagrangian(interval, steps):
    def motion(_, state):
        _, speed, angle, spin = state
        coupling = 0.15 * 0.75 * np.cos(angle)
        forces = 2 + 0.15 * 0.75 * spin**2 * np.sin(angle), 0.15 * 9.81 * 0.75 * np.sin(angle)
        push, turn = np.linalg.solve([[1.15, coupling], [coupling, 0.15 * 0.75**2]], forces)
        return speed, push, spin, turn

    start = (0.1, -0.3, 0.2, 0.5)
    exact = solve_ivp(motion, (0, 0.3), start, rtol=1e-9).y[:, -1]
    env = gym.make("contend/CartPoleBalance-v0", max_force=2, interval=interval)
    state, reward, *_ = trajectory(env, start, [9] * steps)[-1]
    np.testing.assert_allclose(state, exact, atol=2e-3)
    assert reward == pytest.approx(1 - abs(np.degrees(exact[2])) / 30, abs=2e-3)


@pytest.mark.parametrize(
    ("start", "outcome"),
    [((0, 0, 0, 0), (1, False)), ((1.49, 1, 0, 0), (-1, True)), ((0, 0, -0.52, -1), (-1, True))],
)
def test_the_cart_pole_ends_outside_its_region(start, outcome):
    assert trajectory(gym.make("contend/CartPoleBalance-v0"), start, [0])[0][1:3] == outcome


@pytest.mark.parametrize("name", ["PendulumSwingUp", "CartPoleBalance"])
@pytest.mark.parametrize("action", [[np.nan], [1, 2]])
def test_a_bad_action_is_refused(name, action):
    env = gym.make(f"contend/{name}-v0").unwrapped
    env.reset(seed=0)
    with pytest.raises(ValueError, match="must be one number"):
        env.step(action)
