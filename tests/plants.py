"""Linear plants with a quadratic cost, whose best controller is known."""

from collections import deque

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box
from scipy.linalg import solve_discrete_are


class Cart(gym.Env):
    """A damped mass on a slope. State: position, speed. It shows only its position unless it `has_speed`."""

    action_space = Box(-10, 10, (1,), np.float64)
    A, Q, R, SLOPE = np.array([[1, 0.1], [0, 0.95]]), np.diag([1, 0.05]), 0.01, 2.0

    def __init__(self, has_speed=True, gain=0.1):
        self.observation_space = Box(-np.inf, np.inf, (1 + has_speed,), np.float64)
        self.B, self.goal = np.array([gain / 20, gain]), np.zeros(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.time = np.array([self.np_random.uniform(-1, 1), 0]), 0
        return self.x[: self.observation_space.shape[0]], {}

    def step(self, action):
        push, self.time = action[0] - self.SLOPE, self.time + 1
        self.x = self.A @ self.x + self.B * push
        cost = (self.x - self.goal) @ self.Q @ (self.x - self.goal) + self.R * push**2
        return self.x[: self.observation_space.shape[0]], -cost, False, self.time >= 50, {}

    def best(self, observation):
        """The LQR on the true state."""
        b = self.B[:, None]
        to_go = solve_discrete_are(self.A, b, self.Q, self.R)
        gain = b.T @ to_go @ self.A / (self.R + b.T @ to_go @ b)
        return np.clip(self.SLOPE - gain @ (self.x - self.goal), -10, 10)


class Oven(gym.Env):
    """First order with dead time, sensor noise and a hidden load in each episode. It shows its setpoint."""

    observation_space, action_space = Box(0, 100, (2,), np.float64), Box(0, 100, (1,), np.float64)

    def __init__(self, delay=0, load=0):
        self.delay, self.most_load = delay, load

    def observe(self):
        return np.array([self.temperature + 0.03 * self.np_random.normal(), self.setpoint])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.temperature, self.setpoint, self.load = self.np_random.uniform([20, 40, -1], [35, 60, 1])
        self.time, self.pipe = 0, deque([0] * self.delay)
        return self.observe(), {}

    def step(self, action):
        self.pipe.append(action[0])
        self.temperature += 0.1 * (
            20 + 0.7 * (self.pipe.popleft() + self.most_load * self.load) - self.temperature
        )
        self.time += 1
        return self.observe(), -abs(self.temperature - self.setpoint), False, self.time >= 80, {}


def episode(control, env, seed):
    """Observations, actions and rewards under an agent or a function."""
    (observation, _), state, steps, over = env.reset(seed=seed), None, [], False
    while not over:
        if callable(control):
            action = control(observation)
        else:
            action, state = control.predict(observation, state, [not steps], deterministic=True)
        reached, reward, terminated, truncated, _ = env.step(action)
        steps.append((observation, action, reward))
        observation, over = reached, terminated or truncated
    return [np.array(column) for column in zip(*steps, strict=True)]


def cost(control, env):
    return -np.mean([episode(control, env, seed)[2].sum() for seed in range(5)])
