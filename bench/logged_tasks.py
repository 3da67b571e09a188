"""Logs of random actions, and the true worth of a policy, for the benchmarks of learning from logs."""

import time

import gymnasium as gym
import numpy as np

from contend import Transitions
from contend.envs import car_on_hill, maze

HILL_GAMMA, MAZE_GAMMA = 0.95, 0.9
HILL_GRID = np.array([(0.125 * i, 0.375 * j) for i in range(-8, 9) for j in range(-8, 9)])


class Results(dict):
    """Figures by case, one from each log."""

    def record(self, case, **figures):
        for name, figure in figures.items():
            self.setdefault(case, {}).setdefault(name, []).append(figure)

    def print(self, title):
        print(f"\n{title}: mean (least to most)")
        for case, figures in self.items():
            cells = (f"{name} {np.mean(v):.4f} ({min(v):.3f} to {max(v):.3f})" for name, v in figures.items())
            print(f"{case:40}", *cells, sep="  ", flush=True)


def timed(function, *arguments, **keywords):
    start = time.process_time()
    return function(*arguments, **keywords), time.process_time() - start


def hill_steps(act, starts, limit):
    """Runs all episodes at once. Rows of episode, step, state, action, reward and next state."""
    episodes, states, rows = np.arange(len(starts)), np.array(starts), []
    for step in range(limit):
        actions = act(states)
        *reached, rewards = car_on_hill.advance(*states.T, actions)
        rows.append(
            np.column_stack([episodes, np.full(len(states), step), states, actions, rewards, *reached])
        )
        episodes, states = episodes[rewards == 0], np.transpose(reached)[rewards == 0]
        if not len(states):
            break
    rows = np.vstack(rows)
    return rows[np.argsort(rows[:, 0], kind="stable")]


def hill_log(episodes, seed):
    rng = np.random.default_rng(seed)
    rows = hill_steps(lambda states: rng.integers(2, size=len(states)), [car_on_hill.START] * episodes, 300)
    return Transitions(rows[:, 2:4], rows[:, 4], rows[:, 5], rows[:, 6:], rows[:, 5] != 0)


def hill_score(policy, starts=HILL_GRID):
    """J of Ernst, Geurts and Wehenkel (2005). Steps after the 100th could add at most 0.006."""
    rows = hill_steps(lambda states: policy.predict(states, deterministic=True)[0], starts, 100)
    return rows[:, 5] @ HILL_GAMMA ** rows[:, 1] / len(starts)


def maze_log(env, rows, seed):
    rng = np.random.default_rng(seed)
    places, actions = rng.random((rows, 2)), rng.integers(4, size=rows)
    reached, rewards = env.advance(places, actions)
    return Transitions(places, actions, rewards, reached, np.zeros(rows))


def maze_suboptimality(env, policy):
    """The mean shortfall from the optimal return, over the lattice."""
    actions, _ = policy.predict(maze.lattice(), deterministic=True)
    return np.mean(env.values(MAZE_GAMMA) - env.values(MAZE_GAMMA, actions))


def gym_log(env_id, steps, seed):
    env, rows = gym.make(env_id), []
    env.action_space.seed(seed)
    observation, _ = env.reset(seed=seed)
    for _ in range(steps):
        action = env.action_space.sample()
        reached, reward, terminated, truncated, _ = env.step(action)
        rows.append((observation, action, reward, reached, terminated, truncated))
        observation = env.reset()[0] if terminated or truncated else reached
    return Transitions(*zip(*rows, strict=True))


def random_rows(log, size, seed):
    return np.random.default_rng(seed).permutation(len(log))[:size]
