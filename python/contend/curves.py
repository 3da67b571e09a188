"""Learning curves: evaluations over real steps, what several seeds have in common, and their CSV file."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from contend.hints import Floats

BAND = 0.05  # of a curve's range: it has converged once it stays this near to its final level
TAIL = 5  # the final level is the mean of the last fifth of the points


class Point(NamedTuple):
    steps: int
    seconds: float  # of CPU spent learning
    mean_return: float
    std_return: float


class Run(NamedTuple):
    agent: str
    seed: int | None
    curve: list[Point]
    kept: Any = None  # whatever was asked of the trained agent


class Summary(NamedTuple):
    """One agent's runs."""

    steps: Floats
    returns: Floats  # (runs, points)

    @property
    def mean(self) -> Floats:
        return self.returns.mean(axis=0)

    @property
    def final_level(self) -> float:
        return float(self.mean[-max(len(self.steps) // TAIL, 1) :].mean())

    @property
    def converged_at(self) -> int | None:
        """The steps from which the mean stays near its final level; None if it does not even end there."""
        return self.holds_from(np.abs(self.mean - self.final_level) <= BAND * np.ptp(self.mean))

    def holds_from(self, condition: np.ndarray) -> int | None:
        """The steps from which a condition is true at every point."""
        lasting = self.steps[np.logical_and.accumulate(condition[::-1])[::-1]]
        return int(lasting[0]) if len(lasting) else None


def summarise(runs: Iterable[Run]) -> dict[str, Summary]:
    """By agent, at the steps that all of its runs were evaluated at."""
    groups: dict[str, list[dict[int, float]]] = {}
    for run in runs:
        groups.setdefault(run.agent, []).append({point.steps: point.mean_return for point in run.curve})
    summaries = {}
    for agent, curves in groups.items():
        if not (steps := sorted(set(curves[0]).intersection(*curves))):
            raise ValueError(f"the runs of {agent} have no evaluation at the same number of steps")
        summaries[agent] = Summary(np.array(steps), np.array([[curve[n] for n in steps] for curve in curves]))
    return summaries


def write_runs(path: str | Path, runs: Sequence[Run]) -> None:
    rows = [(*point, run.agent, run.seed) for run in runs for point in run.curve]
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([(*Point._fields, "agent", "seed"), *rows])


def read_runs(path: str | Path) -> list[Run]:
    """What `write_runs` wrote. A run ends where the agent or the seed changes, or the steps start over."""
    runs: list[Run] = []
    with Path(path).open(newline="", encoding="utf-8-sig") as file:
        rows = csv.DictReader(file)
        try:
            for row in rows:
                point = Point(int(row["steps"]), *(float(row[name]) for name in Point._fields[1:]))
                label = row["agent"], int(row["seed"]) if row["seed"] else None
                if not runs or runs[-1][:2] != label or point.steps <= runs[-1].curve[-1].steps:
                    runs.append(Run(*label, curve=[]))
                runs[-1].curve.append(point)
        except KeyError as error:
            raise ValueError(
                f"{path} is not a learning curve: it has no column {error}, only {rows.fieldnames}"
            ) from error
        except (ValueError, TypeError, csv.Error) as error:
            raise ValueError(f"{path} is not a learning curve: line {rows.line_num}: {error}") from error
    if not runs:
        raise ValueError(f"{path} holds no evaluations")
    return runs
