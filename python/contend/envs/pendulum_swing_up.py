"""The pendulum with limited torque of Doya (2000)."""

from math import copysign, cos, pi, remainder, sin, tau
from typing import Any

import gymnasium as gym
import numpy as np

from contend.envs.actuator import clipped

GRAVITY, FRICTION = 9.8, 0.01  # m/s^2 and N m s, on 1 kg at the end of 1 m
MAX_TORQUE = 5.0  # N m
MAX_SPEED = 10.0  # rad/s
SUBSTEPS, SUBSTEP = 10, 0.01  # s


class PendulumSwingUp(gym.Env[np.ndarray, np.ndarray]):
    """Swing up and balance. The state is the angle from upright and its speed; the reward is the height.

    An episode starts hanging at rest, or at `reset(options={"state": (angle, speed)})`.
    """

    def __init__(self, render_mode: str | None = None) -> None:
        self.render_mode = render_mode
        reach = np.array([pi, MAX_SPEED])
        self.observation_space = gym.spaces.Box(-reach, reach, dtype=np.float64)
        self.action_space = gym.spaces.Box(-MAX_TORQUE, MAX_TORQUE, (1,), np.float64)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        angle, speed = (options or {}).get("state", (pi, 0))
        self._state = remainder(angle, tau), float(speed)
        return np.array(self._state), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        torque, (angle, speed) = clipped(action, MAX_TORQUE), self._state
        for _ in range(SUBSTEPS):  # leapfrog, which keeps the energy
            angle += SUBSTEP / 2 * speed
            speed += SUBSTEP * (torque + GRAVITY * sin(angle) - FRICTION * speed)
            if not -MAX_SPEED <= speed <= MAX_SPEED:
                speed = copysign(MAX_SPEED, speed)
            angle += SUBSTEP / 2 * speed
        self._state = remainder(angle, tau), speed
        return np.array(self._state), cos(angle), False, False, {}
