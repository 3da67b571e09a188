"""Competitive function approximation: Gaussian mixtures on overlapping boxes, ranked by relevance."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from contend._core import Pool
from contend.approximators import relevance
from contend.approximators.lifecycle import Lifecycle
from contend.approximators.settings import Settings
from contend.hints import Floats, State, Work

DEFAULTS = Settings()
ROWS_PER_PAUSE = 128


class CompetitiveApproximator:
    """Learns y from a stream of x in any units. Every method takes one row as a vector, or a matrix of rows.

    >>> x = np.random.default_rng(0).uniform(-3, 3, (2000, 1))
    >>> model = CompetitiveApproximator(inputs=1)
    >>> model.learn(x, np.sin(x))
    >>> mean, variance = model.predict([1.12])
    >>> print(mean.round(1))
    [0.9]
    """

    def __init__(self, inputs: int, outputs: int = 1, settings: Settings = DEFAULTS, seed: int = 0) -> None:
        table = relevance.relevance_table()
        self.outputs, self.settings = outputs, settings
        self._adopt(Pool(inputs, outputs, settings, table, relevance.FIRST, relevance.STEP, seed))

    def _adopt(self, pool: Pool) -> None:
        self.pool = pool
        self._lifecycle = Lifecycle(pool, self.settings)

    @property
    def inputs(self) -> int:
        return self.pool.inputs

    def learn(self, x: ArrayLike, y: ArrayLike, real: bool = True) -> None:
        """A batch gives the same model as its rows fed singly. Only `real` rows count towards `support`."""
        self.pool.learn(x, y, real, self._lifecycle)

    def rehearse(self, x: Floats, y: Floats, order: np.ndarray) -> Work[None]:
        """Learn replayed or imagined rows in the given order, with pauses."""
        count = min(ROWS_PER_PAUSE, 8 + 4096 // self.inputs**2)  # a row's cost grows with that square
        for start in range(0, len(order), count):
            rows = order[start : start + count]
            self.learn(x[rows], y[rows], real=False)
            yield

    def predict(self, x: ArrayLike) -> tuple[Floats, Floats]:
        """The mean (13) and variance (14) of each output."""
        return self.pool.predict(x)

    def q_values(self, states: ArrayLike, actions: ArrayLike) -> tuple[Floats, Floats]:
        """`predict` at every pair of a state and an action, with one search of the index per state."""
        return self.pool.q_values(states, actions)

    def support(self, x: ArrayLike) -> Floats:
        """About how many real rows lay near x."""
        return self.pool.support(x)

    def winners(self, x: ArrayLike) -> list[int]:
        """The number of the most relevant competitor (1) at each row."""
        return self.pool.winners(x)

    def __len__(self) -> int:
        return len(self.pool)

    def copy(self) -> Self:
        twin = object.__new__(type(self))
        twin.outputs, twin.settings = self.outputs, self.settings
        twin._adopt(self.pool.copy())
        return twin

    def state(self) -> State:
        shape = {"inputs": self.inputs, "outputs": self.outputs}
        return {**shape, "settings": self.settings.state(), "pool": self.pool.state()}

    @classmethod
    def from_state(cls, state: State) -> Self:
        model = cls(state["inputs"], state["outputs"], Settings.from_state(state["settings"]))
        model.pool.restore(state["pool"])
        return model
