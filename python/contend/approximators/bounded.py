"""What the paper's three approximators share: a given domain, and settings in the plant's own units."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from contend._core import Mixture, Partition, Pool
from contend.hints import Floats, State

# The file format's keys, to which each kind adds its own. A change here or there needs a migration.
SAVED = "low", "high", "initial_value", "initial_deviation", "forgetting", "memory", "seed"


@dataclass(eq=False)
class BoundedApproximator(ABC):
    """`low` and `high` bound each input and then the one output. Samples beyond them are still learned."""

    low: Sequence[float]
    high: Sequence[float]
    _: KW_ONLY
    initial_value: float = 0.0  # of the output, before any sample
    initial_deviation: float = 1.0  # its first uncertainty, which drives exploration (22)
    forgetting: float = 0.001  # a: an estimate remembers about a * n + b samples
    memory: float = 10.0  # b
    seed: int = 0  # of whatever is placed at random

    _ALSO_SAVED: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        low, high = (np.array(ends, dtype=np.float64) for ends in (self.low, self.high))
        if low.ndim != 1 or low.shape != high.shape or len(low) < 2:
            raise ValueError(
                f"low and high must each list the inputs and then the output, got {low} and {high}"
            )
        if not (np.isfinite([low, high]).all() and (low < high).all()):
            raise ValueError(f"low and high must be finite, with low below high, got {low} and {high}")
        if not self.initial_deviation > 0:
            raise ValueError(f"initial_deviation must be positive, got {self.initial_deviation}")
        self.low, self.high, self.inputs = low.tolist(), high.tolist(), len(low) - 1
        self._sides = high - low
        self._core = self._start()

    @abstractmethod
    def _start(self) -> Pool | Mixture | Partition:
        """The core, before any sample."""

    @abstractmethod
    def learn(self, x: ArrayLike, y: ArrayLike) -> None:
        """A batch gives the same model as its rows fed singly."""

    def predict(self, x: ArrayLike) -> tuple[Floats, Floats]:
        """The mean and variance of the output."""
        return self._core.predict(x)

    def q_values(self, states: ArrayLike, actions: ArrayLike) -> tuple[Floats, Floats]:
        """`predict` at every pair of a state and an action."""
        return self._core.q_values(states, actions)

    def winners(self, x: ArrayLike) -> list[int]:
        """The number of the competitor, Gaussian or cell that has most say at each row."""
        return self._core.winners(x)

    def __len__(self) -> int:
        """How many of those there are."""
        return len(self._core)

    def state(self) -> State:
        return {
            "settings": {key: getattr(self, key) for key in (*SAVED, *self._ALSO_SAVED)},
            "core": self._core.state(),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        model = cls(**{key: state["settings"][key] for key in (*SAVED, *cls._ALSO_SAVED)})
        model._core.restore(state["core"])
        return model
