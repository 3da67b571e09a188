"""A log beside a model's free runs through it."""

import numpy as np
from matplotlib.figure import Figure

from contend.experience.transitions import Transitions
from contend.hints import Floats
from contend.model.validation import BAND, FreeRuns

MOST_STEPS, MOST_OUTPUTS = 1500, 8


def plot_simulation(log: Transitions, runs: FreeRuns, linear: FreeRuns) -> Figure:
    """A panel for each of the first observations, and one for the actions, over the log's first steps."""
    log, (outputs, inputs) = log[:MOST_STEPS], log.names()
    outputs, shown = outputs[:MOST_OUTPUTS], runs.rows < len(log)
    figure = Figure(figsize=(9, 2.2 + 1.9 * len(outputs)), dpi=120, layout="constrained")
    *panels, below = figure.subplots(len(outputs) + 1, sharex=True, height_ratios=[*[2] * len(outputs), 1])
    times = np.arange(len(log)) * (dt := log.source.dt or 1)
    rows = runs.rows[shown]
    # A gap parts each run from the next, and each episode too.
    cuts, ends = np.flatnonzero(runs.ages[shown] == 0), np.flatnonzero(log.episode_starts())

    def parted(values: Floats, places: np.ndarray = cuts) -> Floats:
        return np.insert(values.astype(float), places, np.nan, axis=0)

    measured, at = log.next_observations, parted(times[rows] + dt)
    ours, theirs = (parted(measured[rows] - each.misses[shown]) for each in (runs, linear))
    reach = BAND * parted(runs.deviations[shown])
    for column, (panel, name) in enumerate(zip(panels, outputs, strict=True)):
        mean, half = ours[:, column], reach[:, column]
        panel.plot(parted(times + dt, ends), parted(measured[:, column], ends), "k", lw=1, label="measured")
        panel.plot(at, mean, "C0", lw=1.4, label="simulated")
        panel.fill_between(at, mean - half, mean + half, color="C0", alpha=0.2, lw=0, label="90% band")
        panel.set_ylim(panel.get_ylim())  # a linear model may run away
        panel.plot(at, theirs[:, column], "C1--", lw=1, label="linear ARX")
        panel.set_ylabel(name, parse_math=False)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    below.set_prop_cycle(color=["tab:green", "tab:red", "tab:purple", "tab:brown", "tab:pink", "tab:gray"])
    lines = below.step(times, log.actions, where="post", lw=1)
    for text in below.legend(lines, inputs, loc="upper right", fontsize="small", ncols=4).get_texts():
        text.set_parse_math(False)
    unit = "time (s)" if log.source.dt_in_seconds else "time" if log.source.dt else "steps"
    below.set(xlabel=f"{unit} held out", ylabel="action")
    for panel in figure.axes:
        panel.margins(x=0)
        panel.grid(alpha=0.3)
    return figure
