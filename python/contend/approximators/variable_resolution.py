"""Constant cells that are halved as needed, after Moore (1991)."""

from dataclasses import dataclass

from numpy.typing import ArrayLike

from contend._core import Partition
from contend.approximators.bounded import BoundedApproximator


@dataclass(eq=False, kw_only=True)
class VariableResolution(BoundedApproximator):
    """Halves a cell along its widest side once its count and its variance both pass a threshold."""

    maturity: int = 20  # samples
    max_variance: float = 0.1  # in the output's units
    max_cells: int = 100_000

    _ALSO_SAVED = "maturity", "max_variance", "max_cells"

    def _start(self) -> Partition:
        self._partition = Partition(
            self.low[:-1],
            self.high[:-1],
            self.forgetting,
            self.memory,
            self.maturity,
            self.max_variance,
            self.initial_value,
            self.initial_deviation**2,
        )
        return self._partition

    def learn(self, x: ArrayLike, y: ArrayLike) -> None:
        self._partition.learn(x, y, self._grow)

    def _grow(self, sample: list[float], cell: int) -> None:
        if len(self) < self.max_cells:
            self._partition.split(cell)
