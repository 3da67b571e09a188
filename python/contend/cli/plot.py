"""`contend plot`."""

import argparse
from pathlib import Path
from typing import Any

import contend
from contend.cli.options import CURVE, free_file, natural
from contend.curves import read_runs


def plot(options: argparse.Namespace) -> None:
    from contend.plots import plot_runs, plot_slice

    paths = [path / CURVE if path.is_dir() else path for path in options.files]
    picture = free_file(options.out, paths[0].with_suffix(".png"))
    if all(path.suffix.lower() == ".csv" for path in paths):
        if options.columns or options.at:
            raise ValueError("--columns and --at choose the slice of a model, not of a learning curve")
        runs = [
            run._replace(agent=f"{run.agent}, {given}") if len(paths) > 1 else run
            for given, path in zip(options.files, paths, strict=True)
            for run in read_runs(path)
        ]
        figure = plot_runs(runs, options.title)
    elif len(paths) == 1:
        figure = plot_slice(contend.load(paths[0]), options.columns, options.at, options.title)
    else:
        raise ValueError("give one saved model, or any number of learning curves (.csv)")
    figure.savefig(picture)
    print(f"Drew {picture}")


def add_commands(commands: Any) -> None:
    command = commands.add_parser("plot", help="draw learning curves, or a slice of a saved model")
    command.set_defaults(run=plot)
    add = command.add_argument
    add(
        "files",
        metavar="FILE",
        type=Path,
        nargs="+",
        help="a model; or curves (.csv), or their runs' folders",
    )
    add(
        "--columns",
        type=natural,
        nargs="+",
        metavar="COLUMN",
        help="the slice's axes (default: the first two)",
    )
    add("--at", type=float, nargs="+", metavar="X", help="an observation on the slice (default: the median)")
    add("--title", default="")
    add("--out", type=Path, metavar="PICTURE", help=".png, .svg or .pdf (default: a new one beside FILE)")
