"""A picture of the rows chosen from a log."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from contend.experience.transitions import Transitions
from contend.files import replacing

BACKGROUND_ROWS = 20_000


def plot_samples(path: Path, log: Transitions, rows: np.ndarray) -> None:
    """Over the first two state variables, or the only one and the action; coloured by the first action."""
    states, actions = log.names()
    names, (x, y, *_) = [*states, *actions], [*log.observations.T, *log.actions.T]
    some = slice(None, None, 1 + len(log) // BACKGROUND_ROWS)
    figure = Figure(figsize=(6.4, 5), layout="constrained")
    axes = figure.subplots()
    axes.scatter(x[some], y[some], s=3, color="0.8", linewidths=0)
    chosen = axes.scatter(
        x[rows], y[rows], s=18, c=log.actions[rows, 0], cmap="coolwarm", edgecolors="0.2", linewidths=0.4
    )
    figure.colorbar(chosen).set_label(actions[0], parse_math=False)
    axes.set_xlabel(names[0], parse_math=False)
    axes.set_ylabel(names[1], parse_math=False)
    axes.set_title(f"{len(rows):,} of {len(log):,} transitions")
    with replacing(path) as draft:
        figure.savefig(draft, dpi=120)
