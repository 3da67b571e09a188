"""An agent's value, policy, confidence and winning boxes over two numbers of its observation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from contend.hints import Floats
from contend.model.geometry import Geometry

RESOLUTION = 120
MOST_ACTIONS = 24  # over which the value is maximised
COLOURS = 20


@dataclass(frozen=True)
class Sweep:
    """One axis of the picture: its ticks, and at each the values of the columns that it sets."""

    label: str
    ticks: Floats
    columns: list[int]
    values: Floats


def plot_slice(
    agent: Any, columns: Sequence[int] | None = None, at: Sequence[float] | None = None, title: str = ""
) -> Figure:
    """Over the range that the agent has visited.

    columns: one or two of the flat observation; by default the first. A (cos, sin) pair counts as its angle.
    at: the flat observation that gives the other columns; by default the median of those visited.
    """
    from contend.plots.insides import Insides  # imports every agent, which a learning curve does not need

    insides = Insides(agent)
    visited = insides.visited
    sweeps = _chosen(_sweeps(visited), columns)
    base = _typical(visited) if at is None else np.array(at, dtype=np.float64)
    if base.shape != visited.shape[1:] or not np.isfinite(base).all():
        raise ValueError(f"at must be a flat observation of {visited.shape[1]} finite numbers, got {at}")
    places = np.meshgrid(*(np.arange(len(sweep.ticks)) for sweep in sweeps))
    flat = np.tile(base, (places[0].size, 1))
    for sweep, place in zip(sweeps, places, strict=True):
        flat[:, sweep.columns] = sweep.values[place.ravel()]

    observations = insides.observations(flat)
    actions, _ = agent.predict(observations, deterministic=True)
    used = np.unique(actions, axis=0)
    some = used[np.unique(np.linspace(0, len(used) - 1, MOST_ACTIONS).round().astype(int))]
    figure = Figure(figsize=(10, 7.6), dpi=110, layout="constrained")
    value, policy, confidence, boxes = figure.subplots(2, 2).flat
    _draw(value, "value", sweeps, agent.q_values(observations, some).max(axis=1), cmap="viridis")
    name = "policy" if actions[0].size == 1 else "policy: the action's first number"
    _draw(policy, name, sweeps, actions.reshape(len(flat), -1)[:, 0], cmap="coolwarm")
    _draw(confidence, "confidence", sweeps, agent.confidence(observations), cmap="magma", vmin=0, vmax=1)
    _draw_winners(boxes, sweeps, insides.winners(flat))
    swept = [column for sweep in sweeps for column in sweep.columns]
    held = ", ".join(f"observation[{i}] = {x:.3g}" for i, x in enumerate(base) if i not in swept)
    figure.suptitle("\n".join(filter(None, [title, held])), parse_math=False, wrap=True)
    return figure


def _geometry(visited: Floats) -> Geometry:
    return Geometry.of(np.roll(visited, 1, axis=0), visited)


def _typical(visited: Floats) -> Floats:
    """Each column's median, but an angle's cosine and sine come from one row, so that they fit together."""
    typical = np.quantile(visited, 0.5, axis=0, method="lower")
    for pair in _geometry(visited).circles:
        typical[pair] = visited[np.abs(visited[:, pair] - typical[pair]).sum(axis=1).argmin(), pair]
    return typical


def _sweeps(visited: Floats) -> list[Sweep]:
    geometry, sweeps = _geometry(visited), []
    for pair, centre, radii in zip(geometry.circles.tolist(), geometry.centres, geometry.radii, strict=True):
        angles = np.linspace(-np.pi, np.pi, RESOLUTION)
        points = centre + radii * np.column_stack([np.cos(angles), np.sin(angles)])
        sweeps.append(Sweep(f"angle of observation{pair}", angles, pair, points))
    for column in np.setdiff1d(range(visited.shape[1]), geometry.circles).tolist():
        ticks = np.unique(visited[:, column])
        if len(ticks) > RESOLUTION or (ticks != np.rint(ticks)).any():
            ticks = np.unique(np.linspace(ticks[0], ticks[-1], RESOLUTION))
        sweeps.append(Sweep(f"observation[{column}]", ticks, [column], ticks[:, None]))
    return sorted(sweeps, key=lambda sweep: sweep.columns)


def _chosen(sweeps: list[Sweep], columns: Sequence[int] | None) -> list[Sweep]:
    if columns is None:
        return [sweep for sweep in sweeps if len(sweep.ticks) > 1][:2] or sweeps[:1]
    owners = {column: sweep for sweep in sweeps for column in sweep.columns}
    chosen = {owners[column].label: owners[column] for column in columns if column in owners}
    if not 1 <= len(chosen) == len(columns) <= 2:
        choices = ", ".join(" or ".join(map(str, sweep.columns)) for sweep in sweeps)
        raise ValueError(f"columns must be one or two different ones out of {choices}; got {list(columns)}")
    return list(chosen.values())


def _draw(axes: Axes, title: str, sweeps: list[Sweep], values: Any, bar: bool = True, **style: Any) -> None:
    axes.set(title=title, xlabel=sweeps[0].label)
    if len(sweeps) == 1:
        axes.plot(sweeps[0].ticks, values, marker=".", drawstyle="steps-mid")
        return
    across, up = sweeps
    mesh = axes.pcolormesh(across.ticks, up.ticks, np.reshape(values, (len(up.ticks), -1)), **style)
    axes.set_ylabel(up.label)
    if bar:
        axes.figure.colorbar(mesh)


def _draw_winners(axes: Axes, sweeps: list[Sweep], winners: list[int] | None) -> None:
    if winners is None:
        axes.text(0.5, 0.5, "this model has no boxes", ha="center")
        axes.set_axis_off()
        return
    ids, ranks = np.unique(winners, return_inverse=True)
    values = winners if len(sweeps) == 1 else ranks % COLOURS
    _draw(
        axes,
        f"where each of {len(ids)} boxes wins",
        sweeps,
        values,
        False,
        cmap="tab20",
        vmin=0,
        vmax=COLOURS,
    )
