"""Timing on a noisy machine: the contenders take turns, and each gets the median of its rounds."""

import time
from collections.abc import Callable

import numpy as np


def medians(
    calls: dict[str, Callable[[], object]], rounds: int = 9, slow: float = np.inf, clock=time.process_time
) -> dict[str, float]:
    """Seconds for each call. A quick one is repeated for 10 ms a turn; a `slow` one runs once."""

    def seconds(call: Callable[[], object], repeats: int) -> float:
        start = clock()
        for _ in range(repeats):
            call()
        return (clock() - start) / repeats

    first = {name: seconds(call, 1) for name, call in calls.items()}
    quick = {name: 1 for name, took in first.items() if took < slow}
    for name in quick:
        while first[name] * quick[name] < 0.01:
            quick[name] *= 4
            first[name] = seconds(calls[name], quick[name])
    times = [[seconds(calls[name], repeats) for name, repeats in quick.items()] for _ in range(rounds)]
    return first | dict(zip(quick, np.median(times, axis=0).tolist(), strict=True))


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
