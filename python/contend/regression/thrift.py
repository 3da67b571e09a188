"""A lifecycle for many inputs, where a competitor costs with their square and needs as many more rows."""

from operator import mul

from contend.approximators.lifecycle import ROOT, Lifecycle

COVERED_AXES = 3
COVERED_ROWS = 32  # fewer are not worth halving
PLAIN_INPUTS = 4  # beyond so many, births slow down in proportion


class Thrifty(Lifecycle):
    def _cooldown(self) -> float:
        return self._settings.cooldown * max(self._pool.inputs / PLAIN_INPUTS, 1)

    def _covered_axes(self) -> list[int]:
        """Those along which the function bends most. Any other is split once errors ask for it."""
        if self._pool.rows_seen < COVERED_ROWS:
            return []
        need = list(map(mul, self._pool.dispersion(ROOT), self._pool.curvature(ROOT)))
        return sorted(sorted(range(len(need)), key=need.__getitem__)[-COVERED_AXES:])
