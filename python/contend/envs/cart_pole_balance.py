"""The cart-pole of Peters and Schaal (2008), with the reward of Agostini and Celaya (2011)."""

from math import ceil, cos, inf, pi, sin
from typing import Any

import gymnasium as gym
import numpy as np

from contend.envs.actuator import clipped

GRAVITY = 9.81  # m/s^2
CART, POLE, LENGTH = 1.0, 0.15, 0.75  # kg, kg, m
MAX_POSITION, MAX_ANGLE = 1.5, pi / 6  # m, rad
START = np.array([0.2, 0.2, 0.25, 0.2])  # how far from the upright rest an episode may start
MAX_SUBSTEP = 1 / 60  # s


class CartPoleBalance(gym.Env[np.ndarray, np.ndarray]):
    """Keep the pole up and the cart on its track. The state is position, speed, angle and angular speed.

    The reward falls from 1 upright to 0 at 30 degrees. Beyond that, or off the track, it is -1 and the
    episode ends. `reset(options={"state": ...})` chooses the start, which is otherwise random.
    """

    def __init__(
        self, max_force: float = 50.0, interval: float = 1 / 60, render_mode: str | None = None
    ) -> None:
        """In newtons, and in seconds between actions."""
        if not (0 < max_force < inf and 0 < interval <= 1):
            raise ValueError(
                f"max_force must be positive and interval within (0, 1], got {max_force} and {interval}"
            )
        self.render_mode = render_mode
        self.max_force, self.interval = max_force, interval
        self.observation_space = gym.spaces.Box(-inf, inf, (4,), np.float64)
        self.action_space = gym.spaces.Box(-max_force, max_force, (1,), np.float64)
        self._substeps = ceil(interval / MAX_SUBSTEP - 1e-9)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._state = tuple(map(float, (options or {}).get("state", self.np_random.uniform(-START, START))))
        return np.array(self._state), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        force, dt = clipped(action, self.max_force), self.interval / self._substeps
        position, speed, angle, spin = self._state
        for _ in range(self._substeps):  # leapfrog
            position, angle = position + dt / 2 * speed, angle + dt / 2 * spin
            sine, cosine = sin(angle), cos(angle)
            push = (force + POLE * sine * (LENGTH * spin**2 - GRAVITY * cosine)) / (CART + POLE * sine**2)
            speed, spin = speed + dt * push, spin + dt * (GRAVITY * sine - push * cosine) / LENGTH
            position, angle = position + dt / 2 * speed, angle + dt / 2 * spin
        self._state = position, speed, angle, spin
        lost = abs(position) > MAX_POSITION or abs(angle) > MAX_ANGLE
        return np.array(self._state), -1.0 if lost else 1 - abs(angle) / MAX_ANGLE, lost, False, {}
