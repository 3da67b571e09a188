"""Car on the hill, from Ernst, Geurts and Wehenkel (2005)."""

from typing import Any

import gymnasium as gym
import numpy as np

GRAVITY = 9.81  # m/s^2
FORCE = 4.0  # N, on a mass of 1 kg
SUBSTEPS, SUBSTEP = 100, 0.001  # s
START = (-0.5, 0.0)
MAX_POSITION, MAX_SPEED = 1.0, 3.0


def advance(position: Any, speed: Any, action: Any) -> tuple[Any, Any, Any]:
    """The next position and speed, and the reward, which is not 0 only at an end. Takes numbers or arrays."""
    force = FORCE * (2 * action - 1)
    for _ in range(SUBSTEPS):
        left, right, flattening = position < 0, position >= 0, 1 / (1 + 5 * position * position)
        rise = flattening * flattening**0.5
        slope = left * (2 * position + 1) + right * rise
        bend = left * 2 - right * 15 * position * rise * flattening
        acceleration = (force - slope * (GRAVITY + speed * speed * bend)) / (1 + slope * slope)
        position, speed = position + SUBSTEP * speed, speed + SUBSTEP * acceleration
    lost = (position < -MAX_POSITION) | (abs(speed) > MAX_SPEED)
    return position, speed, (position > MAX_POSITION) * (1.0 - lost) - lost


class CarOnHill(gym.Env[np.ndarray, Any]):
    """Reach the top at a speed of at most 3 m/s, with too weak an engine. Action 0 pushes left, 1 right.

    `reset(options={"state": (position, speed)})` starts elsewhere than at the bottom.
    """

    def __init__(self, render_mode: str | None = None) -> None:
        self.render_mode = render_mode
        reach = np.array([MAX_POSITION, MAX_SPEED]) * 2  # the last step of an episode passes a limit
        self.observation_space = gym.spaces.Box(-reach, reach, dtype=np.float64)
        self.action_space = gym.spaces.Discrete(2)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._position, self._speed = map(float, (options or {}).get("state", START))
        return np.array([self._position, self._speed]), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if not self.action_space.contains(action):
            raise ValueError(f"the action must be 0 or 1, got {action!r}")
        self._position, self._speed, reward = advance(self._position, self._speed, int(action))
        return np.array([self._position, self._speed]), reward, reward != 0, False, {}
