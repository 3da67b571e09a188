"""Redraws Figures 1 and 2 of Agostini and Celaya (2011), with our own agents beside theirs.

    python bench/paper.py                                    # both figures, 15 runs of each method
    python bench/paper.py --plants cart-pole --methods CFA --seeds 5 --set gamma=0.95 --force 10

It prints the tables of docs/paper.md, and writes curves and pictures into a new folder under runs/.
"""

import argparse
from ast import literal_eval
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

import contend
from contend import paper
from contend.cli.options import make_folder, positive
from contend.curves import Run, summarise, write_runs
from contend.experiments import run_experiment
from contend.plots import plot_runs


@dataclass(frozen=True)
class Figure:
    experiment: paper.Experiment
    length: int  # in units
    unit: str
    steps_per_unit: int
    good: float  # a return
    angles: tuple[int, ...] = ()  # columns that wrap: a model must not take that for a jump

    @property
    def methods(self) -> dict[str, Any]:
        ours = {"QLearner": contend.QLearner, "DynaQ": partial(contend.DynaQ, periodic=self.angles)}
        return {**self.experiment.presets, **ours}


FIGURES = {
    "pendulum": Figure(paper.PENDULUM, 60, "training episodes", 500, good=450, angles=(0,)),
    "cart-pole": Figure(paper.CART_POLE, 8, "simulated minutes", 3600, good=270),  # 90% of 300 steps at 1
}


def size(agent: Any) -> int | None:
    return len(agent.approximator) if isinstance(agent, contend.QLearner) else None


def table(figure: Figure, runs: list[Run]) -> str:
    def when(steps: int | None) -> str:
        return "never" if steps is None else f"{steps / figure.steps_per_unit:.3g}"

    rows = [
        ["Method", "Converged at", "Final level", f"Stays at {figure.good:g} from", "Size", "CPU seconds"],
        ["---"] * 6,
    ]
    for name, summary in summarise(runs).items():
        own = [run for run in runs if run.agent == name]
        rows.append(
            [
                name,
                when(summary.converged_at),
                f"{summary.final_level:.0f}",
                when(summary.holds_from(summary.mean >= figure.good)),
                f"{np.mean([run.kept for run in own]):,.0f}" if own[0].kept else "",
                f"{np.mean([run.curve[-1].seconds for run in own]):.1f}",
            ]
        )
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def setting(text: str) -> tuple[str, Any]:
    name, _, value = text.partition("=")
    try:
        return name, literal_eval(value)
    except (ValueError, SyntaxError) as error:
        raise argparse.ArgumentTypeError(f"must be like gamma=0.9, got {text!r}") from error


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add, names = parser.add_argument, list({name: 0 for f in FIGURES.values() for name in f.methods})
    add("--plants", nargs="+", choices=FIGURES, default=list(FIGURES))
    add("--methods", nargs="+", choices=names, default=names, metavar="METHOD", help=", ".join(names))
    add("--seeds", type=positive, default=15, help="runs of each method")
    add("--set", type=setting, nargs="+", default=[], metavar="NAME=VALUE", help="change the presets")
    add("--force", type=float, default=50, help="the cart's most, in newtons")
    add("--jobs", type=int, default=-1, help="processes (default: one a core)")
    add("--out", type=Path, metavar="FOLDER")
    options = parser.parse_args()
    folder = make_folder(
        options.out, "paper", [f"{plant}.{end}" for plant in options.plants for end in ("csv", "png")]
    )

    for plant in options.plants:
        figure, experiment = FIGURES[plant], FIGURES[plant].experiment
        agents = {
            name: method.but(**dict(options.set)) if name in experiment.presets else method
            for name, method in figure.methods.items()
            if name in options.methods
        }
        if not agents:
            continue
        arguments = {"max_force": options.force} if experiment is paper.CART_POLE else {}
        runs = run_experiment(
            agents,
            partial(gym.make, f"contend:{experiment.env_id}", **arguments),
            figure.length * figure.steps_per_unit,
            seeds=options.seeds,
            every=experiment.test_every,
            test=experiment.test,
            keep=size,
            n_jobs=options.jobs,
        )
        write_runs(folder / f"{plant}.csv", runs)
        plot_runs(runs, experiment.env_id, figure.unit, figure.steps_per_unit).savefig(
            folder / f"{plant}.png"
        )
        print(f"\n{folder / plant}.png, with times in {figure.unit}:\n\n{table(figure, runs)}", flush=True)


if __name__ == "__main__":
    main()
