"""Regulation plants that played no part in choosing contend's defaults."""

from collections import deque
from math import cos, sin, sqrt

import numpy as np

from rigs import G, Plant, box


class Maglev(Plant):
    """A steel ball hangs 14 mm under a coil, at 200 Hz. State: gap (mm), its rate (mm/s). Action: amperes."""

    horizon, dt, alive = 150, 0.005, 1.0
    goal, trim = np.array([14.0, 0.0]), np.array([1.0])
    Q, R = np.array([0.03, 2e-6]), np.array([0.1])
    starts = [12, 0], [16, 0]
    observation_space, action_space = box([0, -2000], [30, 2000]), box([0.3], [1.8])

    def rates(self, x, u):
        return np.array([x[1], 1000 * G * (1 - (14 * u[0] / max(x[0], 1)) ** 2)])

    def failed(self):
        return not 6 < self.x[0] < 22


class Segway(Plant):
    """A balancing robot at 50 Hz. State: position, tilt, their rates. Action: the wheels' torque."""

    horizon, dt, alive = 250, 0.02, 1.0
    goal, trim = np.zeros(4), np.zeros(1)
    Q, R = np.array([0.2, 1.0, 0.02, 0.005]), np.array([0.02])
    starts = [-0.5, -0.1, 0, 0], [0.5, 0.1, 0, 0]
    observation_space, action_space = box([-np.inf] * 4, [np.inf] * 4), box([-2], [2])

    def rates(self, x, u):
        wheels, body, height, radius, s, c = 1.0, 3.0, 0.25, 0.08, sin(x[1]), cos(x[1])
        m11, m12, m22 = 1.5 * wheels + body, body * height * c, 4 / 3 * body * height**2
        f1, f2 = u[0] / radius + body * height * s * x[3] ** 2 - 0.5 * x[2], body * G * height * s - u[0]
        det = m11 * m22 - m12**2
        return np.array([x[2], x[3], (m22 * f1 - m12 * f2) / det, (m11 * f2 - m12 * f1) / det])

    def failed(self):
        return abs(self.x[0]) > 2 or abs(self.x[1]) > 0.6


class QuadrupleTank(Plant):
    """Like Johansson's four tanks, at 5 s. State: the lower levels, then the upper (cm). Two pumps (V)."""

    horizon, dt = 100, 5.0
    trim, outlets, areas = np.full(2, 3.0), np.array([0.071, 0.057, 0.071, 0.057]), np.array([28, 32, 28, 32])
    goal = (np.array([11.0, 9.0, 4.0, 3.0]) / outlets) ** 2 / 1962
    Q, R = np.array([1.0, 1.0, 0.0, 0.0]), np.array([0.2, 0.2])
    starts = goal - [3, 3, 1, 1], goal + np.array([3, 3, 1, 1])
    observation_space, action_space = box([0] * 4, [60] * 4), box([0, 0], [6, 6])

    def rates(self, x, u):
        drains, (left, right) = self.outlets * np.sqrt(1962 * np.maximum(x, 0)), 10 / 3 * u
        fed = [0.7 * left + drains[2], 0.6 * right + drains[3], 0.4 * right, 0.3 * left]
        return (fed - drains) / self.areas


class FlexibleShaft(Plant):
    """A motor turns a load through a spring, at 20 Hz. Only the load's angle is measured, with noise.

    Reference: the LQR that sees the whole true state, which no real controller can.
    """

    horizon, dt, substeps = 120, 0.05, 4
    goal, trim = np.zeros(4), np.zeros(1)
    Q, R = np.array([1.0, 0.0, 0.0, 0.0]), np.array([0.01])
    starts = [-1, 0, 0, 0], [1, 0, 0, 0]
    observation_space, action_space = box([-np.inf], [np.inf]), box([-4], [4])

    def rates(self, x, u):
        _, twist, load_speed, motor_speed = x
        spring = 6 * twist + 0.05 * (motor_speed - load_speed)
        speeds = load_speed, motor_speed - load_speed
        return np.array(
            [*speeds, (spring - 0.1 * load_speed) / 0.15, (u[0] - spring - 0.3 * motor_speed) / 0.1]
        )

    def measure(self):
        return self.x[:1] + self.np_random.normal(0, 0.001, 1)

    def reference(self):
        gain = self.lqr_gain()
        return lambda _: self.clip(-gain @ self.x)


class LongPipe(Plant):
    """A valve feeds a draining tank through a pipe that takes 10 steps of 2 s. State: level (m), with noise.

    Reference: a PI controller by Skogestad's rule for the linearised plant.
    """

    horizon, dt = 200, 2.0
    goal, trim = np.ones(1), np.full(1, 0.5)
    Q, R = np.ones(1), np.full(1, 0.01)
    starts = [0.5], [1.5]
    observation_space, action_space = box([0], [4]), box([0], [1])

    def reset(self, **arguments):
        self.pipe = deque([np.zeros(1)] * 11, maxlen=11)
        return super().reset(**arguments)

    def advance(self, x, u):
        self.pipe.append(u)
        return super().advance(x, self.pipe[0])

    def rates(self, x, u):
        return np.array([(2 * u[0] - sqrt(max(x[0], 0))) / 30])

    def measure(self):
        return self.x + self.np_random.normal(0, 0.003, 1)

    def reference(self):
        integral = 0.5

        def control(o):
            nonlocal integral
            u = self.clip(integral + 60 / (4 * 2 * 21) * (1 - o[0]))
            integral += self.dt / 60 * (u[0] - integral)
            return u

        return control
