"""Exported headers: their return in closed loop, and their cost on an emulated Cortex-M4F.

    python bench/export.py [TASK ...] [--seeds 3] [--episodes 100]

Needs cc, arm-none-eabi-gcc with newlib, and Unicorn. The network is a 64 x 64 ReLU one of the same inputs and
outputs, in plain C with constant sizes, built with the same compiler and flags.
"""

import argparse
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from gymnasium import spaces

import contend
import rigs
from tasks import TASKS

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from headers import CortexM4F, Host, entries

EMULATED = 60  # steps, from the start of an episode
NETWORK = """
static inline void layer(const float* weights, const float* x, int inputs, float* y, int outputs, int relu) {{
    for (int j = 0; j < outputs; ++j) {{
        float sum = *weights++;
        for (int i = 0; i < inputs; ++i) sum += *weights++ * x[i];
        y[j] = relu && sum < 0.0f ? 0.0f : sum;
    }}
}}
static const float first[] = {{{0}}}, second[] = {{{1}}}, third[] = {{{2}}};
void act(const float* observation, float* action) {{
    float a[64], b[64];
    layer(first, observation, {inputs}, a, 64, 1);
    layer(second, a, 64, b, 64, 1);
    layer(third, b, 64, action, {outputs}, 0);
}}
"""


def online(make, steps, seed, kind=contend.DynaQ, **arguments):
    return kind(make(), seed=seed, **arguments).learn(steps)


def offline(make, steps, seed):
    return contend.FittedQ(seed=seed).fit(online(make, steps, seed).transitions())


def classic(name, steps, train=online, **arguments):
    return TASKS[name].make, steps, partial(train, **arguments)


CASES = {  # the plant, the steps to learn from, and how
    "Hoist": (rigs.Hoist, 500, online),
    "Crane": (rigs.Crane, 500, online),
    "Heater-load": (partial(rigs.Heater, load=15), 1000, online),
    "Heater-delay": (partial(rigs.Heater, delay=4), 1000, online),
    "Furuta": (partial(rigs.Furuta, "state"), 500, partial(online, periodic=1)),
    "Furuta-encoders": (partial(rigs.Furuta, "angles"), 1000, online),
    "Quadrotor": (rigs.PlanarQuadrotor, 1000, online),
    "CSTR": (rigs.CSTR, 700, online),
    "CSTR-limit": (rigs.CSTR, 700, partial(online, limits={1: (None, 360.0)})),
    "Hoist-limit": (rigs.Hoist, 500, partial(online, limits={1: (-0.5, 0.5)})),
    "Pendulum": classic("Pendulum-v1", 600),
    "CartPole": classic("CartPole-v1", 1200),
    "MountainCar": classic("MountainCar-v0", 3000),
    "MountainCarContinuous": classic("MountainCarContinuous-v0", 2500),
    "Acrobot": classic("Acrobot-v1", 2500),
    "CartPoleSwingUp": classic("CartPoleSwingUp", 2000, periodic=2),
    "Pendulum-FittedQ": classic("Pendulum-v1", 2000, offline),
    "Pendulum-QLearner": classic("Pendulum-v1", 6000, kind=contend.QLearner),
}


def network_instructions(env, folder):
    inputs, outputs = map(spaces.flatdim, (env.observation_space, env.action_space))
    rng, source = np.random.default_rng(0), folder / "network.c"
    sizes = 64 * (1 + inputs), 64 * 65, outputs * 65
    tables = (", ".join(f"{weight:.6f}f" for weight in rng.normal(0, 0.1, size)) for size in sizes)
    source.write_text(NETWORK.format(*tables, inputs=inputs, outputs=outputs))
    chip = CortexM4F(source, ["act"])
    chip.call("act", np.ones(inputs))
    return chip.instructions


def emulate(header, host, env):
    """The chip, its most instructions for a step and for the confidence, and its largest miss of the host."""
    chip, costs, miss = CortexM4F(entries(header)), [], 0.0
    chip.call("reset")
    observation, _ = env.reset(seed=0)
    for step in range(EMULATED):
        action, _ = host.predict(observation, episode_start=step == 0)
        miss = max(miss, np.abs(chip.call("act", observation, host.actions) - action).max())
        acting = chip.instructions
        chip.call("confidence", observation, 1)
        costs.append((acting, chip.instructions))
        observation, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            break
    return chip, *np.max(costs, axis=0), miss


def measure(agent, env, episodes, folder):
    header, start = folder / "rig.h", time.process_time()
    try:
        report = agent.export(header)
    except ValueError as refusal:
        return str(refusal)
    seconds, host = time.process_time() - start, Host(header, env.action_space)
    own, compiled = (contend.evaluate(policy, env, episodes) for policy in (agent, host))
    changes = (compiled - own) / abs(own.mean())
    error = changes.std() / episodes**0.5
    chip, acting, judging, miss = emulate(header, host, env)
    return (
        f"{report.competitors:11} {own.mean():8.2f} {changes.mean():+7.2%} {error:6.2%} "
        f"{chip.flash:6} {chip.ram:4} {acting:6} {acting / network_instructions(env, folder):10.1%} "
        f"{judging:10} {miss:7.0e} {seconds:7.2f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tasks", nargs="*", default=list(CASES), metavar="TASK", help=", ".join(CASES))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--episodes", type=int, default=100)
    options = parser.parse_args()
    print(
        f"{'':21} seed competitors   return  change  error  flash  RAM   step of network confidence", end=" "
    )
    print("   miss seconds")
    for name in options.tasks:
        make, steps, train = CASES[name]
        for seed in range(options.seeds):
            with tempfile.TemporaryDirectory() as folder:
                row = measure(train(make, steps, seed), make(), options.episodes, Path(folder))
            print(f"{name:21} {seed:4} {row}", flush=True)


if __name__ == "__main__":
    main()
