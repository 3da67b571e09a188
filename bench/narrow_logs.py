"""Logs of one controller: does `FittedQ` do as well as the log, and does its interval hold the true return?

    python bench/narrow_logs.py [KIND ...] --logs 10

`gain` is the true return less the logged one, as a share of that one's distance from a random policy's,
on new episodes. `holds` is whether `estimate(log).interval` holds the discounted return from the log's own
starts. `rival_holds` is the same for a poor policy, which was fitted to the opposite reward on a random log.
"""

import argparse
from functools import cache, partial

import gymnasium as gym
import numpy as np

import rigs
from contend import FittedQ, Transitions
from logged_tasks import Results, timed

NEW_SEEDS = range(1000, 1006)


def reference(env, rng, gain=1.0, dither=0.0):
    """The rig's own controller, weakened around its trim, with noise as a share of the action's range."""
    act, space, trim = env.reference(), env.action_space, getattr(env, "trim", 0)
    noise = dither * (space.high - space.low)
    return lambda o: np.clip(trim + gain * (act(o) - trim) + rng.normal(0, noise), space.low, space.high)


def switching(env, rng, slips=0.0):
    return lambda o: int(rng.integers(2) if rng.random() < slips else o @ [0.1, 0.5, 10, 2] > 0)


def thermostat(env, rng):
    heat = [0.0]

    def act(o):
        heat[0] = 100.0 if o[0] < o[1] - 2 else 0.0 if o[0] > o[1] + 2 else heat[0]
        return np.array(heat)

    return act


def step_test(env, rng):
    levels = iter(np.repeat(rng.uniform(0, 100, 20), 15))
    return lambda o: np.array([next(levels)])


def swing_up(env, rng):
    def act(o):
        angle, energy = np.arctan2(o[1], o[0]), o[2] ** 2 / 2 + 15 * (o[0] - 1)
        return np.clip([-10 * angle - 2 * o[2] if o[0] > 0.85 else -0.5 * energy * o[2]], -2, 2)

    return act


def at_random(env, rng):
    env.action_space.seed(int(rng.integers(2**31)))
    return lambda o: env.action_space.sample()


CARTPOLE, LOADED = partial(gym.make, "CartPole-v1"), partial(rigs.Heater, load=15)
KINDS = {  # the plant, its controller, and the episodes
    "expert": (rigs.Crane, reference, 6),
    "noisy-expert": (rigs.Furuta, partial(reference, dither=0.03), 5),
    "switching": (CARTPOLE, switching, 4),
    "slipping": (CARTPOLE, partial(switching, slips=0.4), 6),
    "pi-load": (LOADED, reference, 6),
    "pi-delay": (partial(rigs.Heater, delay=4), partial(reference, dither=0.02), 6),
    "thermostat": (rigs.Heater, thermostat, 6),
    "poor": (rigs.Hoist, partial(reference, gain=0.1), 8),
    "poor-dither": (rigs.Hoist, partial(reference, gain=0.1, dither=0.05), 8),
    "step-test": (rigs.Heater, step_test, 4),
    "swing-up": (partial(gym.make, "Pendulum-v1"), swing_up, 20),
    "random": (rigs.Heater, at_random, 10),
}


def record_log(env, controller, seeds, rng):
    rows = []
    for seed in seeds:
        act, (observation, _), over = controller(env, rng), env.reset(seed=seed), False
        while not over:
            reached, reward, terminated, truncated, _ = env.step(action := act(observation))
            rows.append((observation, action, reward, reached, terminated, truncated))
            observation, over = reached, terminated or truncated
    return Transitions(*zip(*rows, strict=True))


def driven_by(policy, env, rng):
    starts = iter([True])
    return lambda o: policy.predict(o, episode_start=next(starts, False))[0]


def holds(policy, log, env, seeds, rng):
    own, (low, high) = record_log(env, partial(driven_by, policy), seeds, rng), policy.estimate(log).interval
    true = own.rewards @ policy.gamma ** own.ages() / len(seeds)
    logged = log.rewards @ policy.gamma ** log.ages() / len(seeds)
    return low <= true <= high, (high - low) / max(abs(true - logged), 1e-9)


@cache
def rival(plant):
    log = record_log(plant(), at_random, range(10), np.random.default_rng(0))
    log.rewards = -log.rewards
    return FittedQ(seed=0).fit(log)


def run(kind, number, record, with_rival):
    (plant, controller, episodes), rng = KINDS[kind], np.random.default_rng(number)
    env, seeds = plant(), range(50 * number, 50 * number + episodes)
    log = record_log(env, controller, seeds, rng)
    policy, seconds = timed(FittedQ(seed=number).fit, log)
    logged, random, true = (
        record_log(env, own, NEW_SEEDS, rng).rewards.sum()
        for own in (controller, at_random, partial(driven_by, policy))
    )
    inside, width = holds(policy, log, env, seeds, rng)
    if controller is at_random:
        record(kind, holds=inside, width_over_gain=width, seconds=seconds)
    else:
        gain = (true - logged) / abs(logged - random)
        record(
            kind,
            gain=gain,
            safe=gain >= -0.05,
            cloned="clone" in policy.summary(),
            holds=inside,
            seconds=seconds,
        )
    if with_rival and rival(plant).action_space.shape == policy.action_space.shape:
        record(kind, rival_holds=holds(rival(plant), log, env, seeds, rng)[0])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kinds", nargs="*", default=KINDS, metavar="KIND", help=", ".join(KINDS))
    parser.add_argument("--logs", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--rivals", type=int, default=2, help="logs of each kind that judge the poor policy")
    options = parser.parse_args()
    for kind in options.kinds:
        results = Results()
        for number in range(options.logs):
            run(kind, options.first_seed + number, results.record, number < options.rivals)
        results.print(kind)
