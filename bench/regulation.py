"""DynaQ on textbook rigs, beside their classical controllers.

    python bench/regulation.py                           # every case, seeds 0-9
    python bench/regulation.py crane cstr --seeds 100 101 --until 10000 --picture rigs.png

Cost is the distance below a perfect score, over reset seeds 1000-1009, as a multiple of the reference's.
Evaluations count towards neither steps nor CPU time. Each line gives medians over the seeds.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

import contend
from held_out_rigs import FlexibleShaft, LongPipe, Maglev, QuadrupleTank, Segway
from rigs import CSTR, Crane, Furuta, Heater, Hoist, PlanarQuadrotor, Plant, rollout

RESETS = range(1000, 1010)


@dataclass(frozen=True)
class Case:
    make: Callable[[], gym.Env]
    steps: int
    bound: float
    arguments: dict = field(default_factory=dict)
    start: Callable | None = None  # from an environment to a controller for one of its episodes
    change: Callable | None = None  # of the agent and the environments, made before the last `steps`
    before: int = 0  # steps


class Restarting(gym.Wrapper):
    """Holds a fresh controller for each episode, and counts the terminations."""

    def __init__(self, env, start=None):
        super().__init__(env)
        self.start, self.falls = start, 0

    def reset(self, **arguments):
        self.control = self.start(self.env) if self.start else None
        return super().reset(**arguments)

    def step(self, action):
        result = super().step(action)
        self.falls += result[2]
        return result


def heavier(agent, *envs):
    for env in envs:
        env.mass = 1.5
        env.reference = partial(Plant.reference, env)


def elsewhere(agent, *envs):
    for env in envs:
        env.goal = np.array([1.0, 0, 0, 0])
    agent.reward = (
        "-(next_state[0] - 1)**2 - 10 * next_state[1]**2 - 0.05 * (next_state[2]**2 + next_state[3]**2)"
        " - 0.001 * action[0]**2"
    )
    agent.plan()


CASES = {
    "hoist": Case(Hoist, 200, 1.02),
    "crane": Case(Crane, 200, 1.02),
    "furuta": Case(Furuta, 200, 1.1),
    "cstr": Case(CSTR, 400, 1.05),
    "quadrotor": Case(PlanarQuadrotor, 800, 1.05),
    "heater": Case(Heater, 1000, 1.05),
    "heater-load": Case(partial(Heater, load=15), 1000, 1.05),
    "heater-delay": Case(partial(Heater, delay=4), 1000, 1),
    "furuta-encoders": Case(partial(Furuta, "angles"), 600, 1.5),
    "cstr-limit": Case(CSTR, 1000, 1.1, {"limits": {1: (None, 360.0)}}),
    "heater-from-pi": Case(Heater, 1000, 1.1, start=lambda env: env.reference((3.0, 0.1))),
    "crane-from-lqr": Case(Crane, 1000, 1.1, start=lambda env: env.reference()),
    "crane-new-target": Case(Crane, 0, 1.05, change=elsewhere, before=500),
    "hoist-heavier": Case(Hoist, 200, 1.1, change=heavier, before=1000),
    "maglev": Case(Maglev, 400, 1.05),
    "segway": Case(Segway, 400, 1.05),
    "four-tanks": Case(QuadrupleTank, 400, 1.05),
    "flexible-shaft": Case(FlexibleShaft, 1000, 1.5),
    "long-pipe": Case(LongPipe, 1000, 1),
}


def episodes(env, make_controller):
    return [rollout(env, make_controller(), seed) for seed in RESETS]


def as_controller(agent, env, start):
    """For one episode. The agent's own starting controller is in the middle of another."""
    state, own = None, start(env) if start else None

    def control(observation):
        nonlocal state
        training, agent.controller = agent.controller, own
        action, state = agent.predict(observation, state, [state is None], deterministic=True)
        agent.controller = training
        return action

    return control


def cost(env, runs):
    return getattr(env, "alive", 0) * env.horizon - np.mean([rewards.sum() for _, _, rewards in runs])


def movement(runs):
    return np.mean([np.abs(np.diff(actions, axis=0)).sum() for _, actions, _ in runs])


def offset(env, runs, references):
    """The heater's mean error over the last 20 steps, in K. Otherwise the largest final distance from the
    reference's run, in % of the range of starts."""
    if isinstance(env, Heater):
        return np.median([abs(np.mean(seen[-20:, 0] - seen[-2, 1])) for seen, _, _ in runs])
    spans = np.diff(env.starts, axis=0)[0, : runs[0][0].shape[1]]
    gaps = np.mean(
        [np.abs(run[0][-1] - other[0][-1]) for run, other in zip(runs, references, strict=True)], axis=0
    )
    return 100 * np.max(gaps[spans > 0] / spans[spans > 0])


def q_error(agent, runs):
    """Of Q at the episodes' starts, in % of the discounted return. The last reward is taken to go on."""
    expected = [agent.q_values(seen[:1], actions[:1]).item() for seen, actions, _ in runs]
    earned = [
        np.polyval(rewards[::-1], agent.gamma) + rewards[-1] * agent.gamma ** len(rewards) / (1 - agent.gamma)
        for _, _, rewards in runs
    ]
    return 100 * np.sum(np.abs(np.subtract(expected, earned))) / np.sum(np.abs(earned))


def train(case, seed, until):
    """The figures at the case's step and of the whole run, and the episodes at that step."""
    env, test = Restarting(case.make(), case.start), case.make()
    controller = (lambda observation: env.control(observation)) if case.start else None
    agent = contend.DynaQ(env, seed=seed, controller=controller, **case.arguments).learn(case.before)
    clock = time.process_time()
    if case.change:
        case.change(agent, env.env, test)
    seconds, references = time.process_time() - clock, episodes(test, test.reference)
    marks = [*range(50, case.steps, 50)] * bool(case.start) + [case.steps]
    ratios = {}
    for mark in marks + [
        n for n in np.geomspace(case.steps + 1, until + 1, 13).astype(int)[1:] - 1 if until > case.steps
    ]:
        clock = time.process_time()
        agent.learn(case.before + mark - agent.steps)
        seconds += time.process_time() - clock
        runs = episodes(test, partial(as_controller, agent, test, case.start))
        ratios[mark] = cost(test, runs) / cost(test, references)
        if mark == case.steps:
            shown = runs[0], references[0]
            figures = {
                "cost": ratios[mark],
                "CPU s": seconds,
                "offset": offset(test, runs, references),
                "movement": movement(runs) / movement(references),
                "Q error %": q_error(agent, runs),
                "falls": env.falls,
            }
    figures["worst later"] = max(ratio for mark, ratio in ratios.items() if mark >= case.steps)
    figures["all falls"] = env.falls
    if case.start:
        started = cost(test, episodes(test, partial(case.start, test))) / cost(test, references)
        figures["worst over start"] = max(ratios.values()) / started
    return figures, shown


def draw(panels, path):
    figure = Figure(figsize=(3.2 * len(panels), 6), dpi=90, layout="constrained")
    for column, (name, runs) in zip(
        figure.subplots(3, len(panels), squeeze=False).T, panels.items(), strict=True
    ):
        for (seen, actions, _), label, style in zip(runs, ("DynaQ", "reference"), ("-", "--"), strict=True):
            for axes, values in zip(
                column,
                (seen[:, 0], seen[:, -1:][:, 0] if seen.shape[1] == 1 else seen[:, 1], actions[:, 0]),
                strict=True,
            ):
                axes.plot(values, style, label=label, linewidth=1.3)
        for axes, label in zip(column, ("observation 0", "observation 1", "action 0"), strict=True):
            axes.set_ylabel(label)
        column[0].set_title(f"{name}, after {CASES[name].before + CASES[name].steps:,} steps")
        column[2].set_xlabel("step")
    figure.axes[0].legend()
    figure.savefig(path)


def main(names, seeds, until, picture):
    panels = {}
    for name in names:
        results = [train(CASES[name], seed, until) for seed in seeds]
        table = {key: [figures[key] for figures, _ in results] for key in results[0][0]}
        stay = sum(ratio <= CASES[name].bound for ratio in table["worst later"])
        medians = ", ".join(f"{key} {np.median(values):.4g}" for key, values in table.items())
        print(f"{name}: {medians}; {stay} of {len(seeds)} stay within {CASES[name].bound}", flush=True)
        for key in ("worst later", "all falls", "worst over start"):
            if np.any(table.get(key, 0)):
                print(f"    {key}:", *(f"{value:.3g}" for value in table[key]), flush=True)
        panels[name] = results[0][1]
    if picture:
        draw(panels, picture)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", default=list(CASES), metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--seeds", nargs="+", type=int, default=range(10))
    parser.add_argument("--until", type=int, default=0, help="go on to this step, with 12 more evaluations")
    parser.add_argument("--picture", type=Path, help="draws the first seed's first episode of each case")
    given = parser.parse_args()
    with threadpool_limits(1):
        main(given.cases, given.seeds, given.until, given.picture)
