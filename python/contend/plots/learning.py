"""Learning curves."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from contend.curves import Run, summarise

MOST_MARKERS = 25


def plot_runs(
    runs: Sequence[Run], title: str = "", unit: str = "real steps", steps_per_unit: float = 1
) -> Figure:
    """Each agent's mean return, in a band of one deviation: over its runs, or the episodes of its only one.

    A band stops at the best and the worst run.
    """
    figure = Figure(figsize=(7.2, 4.4), dpi=120, layout="constrained")
    axes = figure.subplots()
    lines, labels = [], []
    for agent, summary in summarise(runs).items():
        (steps, returns), mean = summary, summary.mean
        if len(returns) > 1:
            spread = returns.std(axis=0)
            low, high = np.clip([mean - spread, mean + spread], returns.min(axis=0), returns.max(axis=0))
        else:
            spread = np.array([point.std_return for run in runs if run.agent == agent for point in run.curve])
            low, high = mean - spread, mean + spread
        marker = "o" if len(steps) <= MOST_MARKERS else None
        lines += axes.plot(steps / steps_per_unit, mean, marker=marker, markersize=4)
        axes.fill_between(steps / steps_per_unit, low, high, color=lines[-1].get_color(), alpha=0.15, lw=0)
        labels.append(f"{agent} ({len(returns)} runs)" if len(returns) > 1 else agent)
    for text in axes.legend(lines, labels, fontsize="small").get_texts():
        text.set_parse_math(False)
    axes.set(xlabel=unit, ylabel="return of a test (mean and deviation)")
    axes.set_title(title, parse_math=False)
    axes.margins(x=0.01)
    axes.grid(alpha=0.3)
    return figure
