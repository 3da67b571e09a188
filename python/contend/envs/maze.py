"""Two mazes on the unit square. They are reconstructions: Ernst (2005) shows his without their equations."""

from typing import Any

import gymnasium as gym
import numpy as np

MOVES = 0.1 * np.array([[0, 1], [0, -1], [-1, 0], [1, 0]])  # up, down, left, right
GOAL, PIT = np.array([0.8, 0.8]), np.array([0.45, 0.45])
RADIUS = 0.175  # of both; no point of the lattice lies on their rims
LATTICE = 51  # points a side. Moves lead from one to another, so dynamic programming on them is exact


class Maze(gym.Env[np.ndarray, Any]):
    """Walk round a pit to a goal, and stay there. Episodes start anywhere and never terminate.

    The reward is that of the place reached. If `smooth`, it is a Gaussian hill at the goal less one at the
    pit; otherwise it is 1 on a disc at the goal, -1 on one at the pit, and 0 elsewhere.
    """

    def __init__(self, smooth: bool = True, render_mode: str | None = None) -> None:
        self.render_mode = render_mode
        self.smooth = smooth
        self.observation_space = gym.spaces.Box(0, 1, (2,), np.float64)
        self.action_space = gym.spaces.Discrete(len(MOVES))

    def advance(self, places: np.ndarray, actions: Any) -> tuple[np.ndarray, np.ndarray]:
        """The next place and the reward, for one step or a batch."""
        reached = np.clip(places + MOVES[actions], 0, 1)
        goal, pit = (np.linalg.norm(reached - centre, axis=-1) / RADIUS for centre in (GOAL, PIT))
        if self.smooth:
            return reached, np.exp(-(goal**2) / 2) - np.exp(-(pit**2) / 2)
        return reached, 1.0 * (goal < 1) - (pit < 1)

    def values(self, gamma: float, actions: np.ndarray | None = None) -> np.ndarray:
        """The return from each point of `lattice()`: the optimal one, or that of taking its `actions`."""
        if not 0 < gamma < 1:
            raise ValueError(f"gamma must be between 0 and 1, got {gamma}")
        choices = np.arange(len(MOVES)) if actions is None else actions[:, None]
        reached, rewards = self.advance(lattice()[:, None], choices)
        points = np.rint(reached * (LATTICE - 1)).astype(int) @ (LATTICE, 1)
        values = np.zeros(len(points))
        for _ in range(1 + int(np.log(1e-9) / np.log(gamma))):
            values = (rewards + gamma * values[points]).max(axis=1)
        return values

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._place = np.array((options or {}).get("state", self.np_random.random(2)), dtype=np.float64)
        return self._place.copy(), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if not self.action_space.contains(action):
            raise ValueError(f"the action must be 0, 1, 2 or 3, got {action!r}")
        self._place, reward = self.advance(self._place, action)
        return self._place.copy(), float(reward), False, False, {}


def lattice() -> np.ndarray:
    return np.indices((LATTICE, LATTICE)).reshape(2, -1).T / (LATTICE - 1)
