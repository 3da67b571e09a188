"""What `QLearner` asks of an approximator."""

from typing import Protocol

from contend.hints import Floats


class QFunction(Protocol):
    def q_values(self, states: Floats, actions: Floats) -> tuple[Floats, Floats]:
        """The mean and variance at every pair of a state and an action's code: (states, actions, 1)."""


class Approximator(QFunction, Protocol):
    """Of one output. Its inputs are a state's features and then an action's code."""

    @property
    def inputs(self) -> int: ...

    def learn(self, x: Floats, y: Floats) -> None:
        """Take in rows, in order: (rows, inputs) and (rows, 1)."""

    def predict(self, x: Floats) -> tuple[Floats, Floats]:
        """The mean and variance at each row: (rows, 1)."""
