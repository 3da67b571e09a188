"""The tasks of the control benchmark, and what counts as solving each."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import gymnasium as gym

from held_out_plants import BallAndBeam, HeatedRooms
from plants import CartPoleSwingUp, CoupledTanks, DCMotor, DelayedServo, Plant, PointMass


@dataclass(frozen=True)
class Task:
    name: str
    make: Callable[[], gym.Env]
    threshold: float  # mean return that counts as solved
    target_steps: int  # what contend aims for
    peers: Mapping[str, int]  # each peer, and the steps after which it gives up
    peer_interval: int  # steps between a peer's evaluations
    periodic: tuple[int, ...] = ()  # observations that are raw angles, wrapping at +-pi


def registered(name: str) -> tuple[str, Callable[[], gym.Env]]:
    return name, partial(gym.make, name)


def simulated(plant: type[Plant]) -> tuple[str, Callable[[], gym.Env]]:
    return plant.__name__, lambda: gym.wrappers.TimeLimit(plant(), 200)


CLASSIC = (
    Task(*registered("Pendulum-v1"), -200, 400, {"SAC": 20_000}, 250),
    Task(*registered("CartPole-v1"), 475, 600, {"PPO": 100_000}, 1_024),
    Task(*registered("MountainCar-v0"), -110, 2_000, {"DQN": 120_000}, 2_000),
    Task(*registered("MountainCarContinuous-v0"), 90, 1_500, {"SAC": 50_000}, 1_000),
    Task(*registered("Acrobot-v1"), -100, 5_000, {"DQN": 100_000, "PPO": 100_000}, 1_000),
)
# A threshold lies 95% of the way from the better of doing nothing and acting at random to the best final
# return of the peers and LQR; the inverted pendulums and LunarLander keep Gymnasium's. A target is a fifth of
# the best peer's median steps, or of its first crossing where no peer solves the task (DelayedServo,
# LunarLander). `control_report.py --references` works both out.
PLANTS = (
    Task(*simulated(DCMotor), -33.3, 350, {"SAC": 6_000}, 250),
    Task(*simulated(CoupledTanks), -45.3, 400, {"SAC": 6_000}, 250),
    Task(*simulated(PointMass), -39.8, 700, {"SAC": 8_000}, 250),
    Task(*simulated(CartPoleSwingUp), 170.7, 1_800, {"SAC": 20_000}, 1_000, periodic=(2,)),
    Task(*simulated(DelayedServo), -16.5, 1_640, {"SAC": 8_000, "PPO": 60_000}, 250),
    Task(*registered("InvertedPendulum-v5"), 950, 1_300, {"SAC": 15_000, "PPO": 30_000}, 500),
    Task(*registered("InvertedDoublePendulum-v5"), 9_100, 600, {}, 1_000),
)
HELD_OUT = (
    Task(*simulated(BallAndBeam), 187.6, 500, {"SAC": 8_000}, 250),
    Task(*simulated(HeatedRooms), -50.9, 6_140, {"DQN": 20_000, "PPO": 60_000}, 1_000),
)
# More state variables than the method is meant for.
BEYOND = (
    Task(*registered("Reacher-v5"), -5.86, 2_200, {"SAC": 15_000}, 1_000),
    Task(*registered("LunarLander-v3"), 200, 16_000, {"DQN": 100_000}, 5_000),
)
TASKS = {task.name: task for task in CLASSIC + PLANTS + HELD_OUT + BEYOND}
