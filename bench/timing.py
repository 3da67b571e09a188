"""Timing on a noisy machine: the contenders take turns, and each gets the median of its rounds."""

import time
from collections.abc import Callable

import numpy as np


def medians(
    calls: dict[str, Callable[[], object]], rounds: int = 9, clock=time.process_time
) -> dict[str, float]:
    """Seconds for each call. One that takes under a millisecond is repeated within its turn."""

    def seconds(call: Callable[[], object], repeats: int) -> float:
        start = clock()
        for _ in range(repeats):
            call()
        return (clock() - start) / repeats

    repeats = {name: int(1e-3 / (seconds(call, 1) + 1e-6)) + 1 for name, call in calls.items()}
    times = [[seconds(call, repeats[name]) for name, call in calls.items()] for _ in range(rounds)]
    return dict(zip(calls, np.median(times, axis=0).tolist(), strict=True))


def row(*cells: object) -> None:
    """One line of a Markdown table."""
    print(
        "|",
        " | ".join(_figure(cell) if isinstance(cell, float) else str(cell) for cell in cells),
        "|",
        flush=True,
    )


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.2g}".rstrip(".") if value < 1 else f"{value:.3g}"
