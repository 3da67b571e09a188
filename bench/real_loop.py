"""What DynaQ costs inside a control loop, and over a long life.

python bench/real_loop.py              # latencies on Pendulum-v1, beside SAC's predict
python bench/real_loop.py 1000000      # also CPU per step and memory over that many steps
"""

import resource
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

import contend

BUDGET = 0.002  # s of planning in each control period


def spin(seconds: float) -> None:
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        pass


def latencies() -> None:
    import torch
    from stable_baselines3 import SAC

    torch.set_num_threads(1)
    env, times = gym.make("Pendulum-v1"), defaultdict(list)
    agent = contend.DynaQ(env, seed=0, auto_plan=False)

    def timed(name: str, call: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        start = time.perf_counter()
        result = call(*arguments, **options)
        times[name].append(time.perf_counter() - start)
        return result

    for episode in range(25):
        observation, _ = env.reset(seed=episode)
        for _ in range(200):
            action, _ = timed("predict, exploring", agent.predict, observation)
            reached, reward, terminated, truncated, _ = env.step(action)
            timed("observe", agent.observe, observation, action, reward, reached, terminated, truncated)
            timed(f"plan(seconds={BUDGET})", agent.plan, BUDGET)
            observation = reached
    observations = [env.reset(seed=seed)[0] for seed in range(5000)]
    for name, policy in (("predict, deterministic", agent), ("SAC's predict", SAC("MlpPolicy", env, seed=0))):
        for observation in observations:
            timed(name, policy.predict, observation, deterministic=True)

    length = np.median(times["predict, deterministic"])
    for _ in observations:  # shows what the machine's own interruptions add
        timed("waiting for that median", spin, length)

    print("| Call | Median | 99.9th percentile | Longest |\n|---|---|---|---|")
    for name, seconds in times.items():
        print(
            f"| {name} |", *(f"{1e6 * value:,.1f} µs |" for value in np.percentile(seconds, [50, 99.9, 100]))
        )
    print(f"Return after 5,000 steps planned in slices: {contend.evaluate(agent, env).mean():.0f}")


def long_life(steps: int) -> None:
    agent, test_env = contend.DynaQ(gym.make("Pendulum-v1"), seed=0), gym.make("Pendulum-v1")
    print("| Up to step | CPU per step | Peak memory | Return |\n|---|---|---|---|")
    while agent.steps < steps:
        more, start = min(max(9 * agent.steps, 1000), steps - agent.steps), time.process_time()
        agent.learn(more)
        cost = (time.process_time() - start) / more
        memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # Linux counts in KiB
        score = contend.evaluate(agent, test_env).mean()
        print(f"| {agent.steps:,} | {1e6 * cost:,.0f} µs | {memory:.0f} MiB | {score:.0f} |", flush=True)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        long_life(int(sys.argv[1]))  # first, because importing torch would raise the peak
    latencies()
