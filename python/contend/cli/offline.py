"""`contend fit` and `contend select`."""

import argparse
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import contend
from contend.cli.options import MODEL, make_folder, natural, positive, require_room

if TYPE_CHECKING:
    from contend import FittedQ, Transitions

ROWS, REPORT, PICTURE = "concise.csv", "report.txt", "concise.png"
REPORT_HEADER = "set            rows  fit (s)  estimated return  coverage  interval"
ROLES = {
    "state": "the state variables",
    "action": "the action",
    "next-state": "the next state (default: the next row's)",
    "truncated": "true where a run was stopped, as by a time limit",
    "episode": "the episode's id",
    "time": "the time; with no name, ignore it",
}


def fit(options: argparse.Namespace) -> None:
    require_room(options.out, [MODEL])
    log = read_log(options)
    policy, seconds = _fitted(log, options.gamma, options.seed, "fitting")
    folder = make_folder(options.out, Path(options.log[0]).stem, [MODEL])
    policy.save(folder / MODEL)
    print(f"Saved the policy after {seconds:.1f} s, with gamma {policy.gamma:.4g}: {folder / MODEL}")
    print(policy.summary())
    print(f"From the starts of the log's episodes: {policy.estimate(log)}")


def select(options: argparse.Namespace) -> None:
    import numpy as np
    from tqdm import tqdm

    from contend.plots.samples import plot_samples

    require_room(options.out, [ROWS, REPORT, PICTURE])
    log, start = read_log(options), time.process_time()
    with tqdm(total=options.size, unit="row", desc="selecting", disable=None, leave=False) as bar:
        settings = {"gamma": options.gamma, "seed": options.seed, "strategy": options.strategy}
        rows = contend.select_concise(log, options.size, **settings, progress=bar.update)
    seconds = time.process_time() - start
    folder = make_folder(options.out, Path(options.log[0]).stem, [ROWS, REPORT, PICTURE])
    contend.write_transitions(log[rows], folder / ROWS)
    plot_samples(folder / PICTURE, log, rows)
    print(f"Selected {len(rows):,} rows in {seconds:.1f} s: {folder / ROWS}, {folder / PICTURE}")

    random = np.random.default_rng(options.seed).permutation(len(log))[: len(rows)]
    lines, gamma = [REPORT_HEADER], options.gamma
    for name, part in (("full", log), ("concise", log[rows]), ("random", log[random])):
        policy, seconds = _fitted(part, gamma, options.seed, f"fitting the {name} set")
        estimate, gamma = policy.estimate(log), policy.gamma  # returns compare only under one discount
        figures = f"{seconds:9.1f}{estimate.estimated:18.4g}{estimate.coverage:10.0%}"
        figures += "  {:.4g} to {:.4g}".format(*estimate.interval)
        lines.append(f"{name:8}{len(part):11,}{figures}")
    lines.append(f"The logged return is {estimate.logged:.4g}; gamma is {gamma:.4g}.")
    lines += [f"File {number}: {name}" for number, name in enumerate(log.source.files)]
    (folder / REPORT).write_text("\n".join(lines) + "\n", encoding="utf-8")
    print(*lines, sep="\n")


def read_log(options: argparse.Namespace) -> "Transitions":
    names = [*ROLES, "reward", "terminated", "dt", "periodic"]
    names += ["separator", "decimal", "encoding", "skip-rows", "skip-missing"]
    keywords = [name.replace("-", "_") for name in names]
    log = contend.read_transitions(options.log, **{name: getattr(options, name) for name in keywords})
    print(log.summary())
    return log


def _fitted(log: "Transitions", gamma: float | None, seed: int, title: str) -> tuple["FittedQ", float]:
    from tqdm import tqdm

    policy, start = contend.FittedQ(gamma=gamma, seed=seed), time.process_time()
    with tqdm(unit=" rounds", desc=title, disable=None, leave=False) as bar:
        policy.fit(log, progress=bar.update)
    return policy, time.process_time() - start


def _column(text: str) -> str | int:
    return int(text) if text.isdecimal() else text


def add_commands(commands: Any) -> None:
    fitting = commands.add_parser("fit", help="learn a policy from a log, and estimate its worth")
    selecting = commands.add_parser("select", help="choose the few rows of a log that matter")
    selecting.add_argument("--size", type=positive, required=True, metavar="N", help="rows to choose")
    selecting.add_argument(
        "--strategy", choices=("spread", "ernst"), default="spread", help="(default: %(default)s)"
    )
    for command, run in ((fitting, fit), (selecting, select)):
        command.set_defaults(run=run)
        add = command.add_argument
        add("--gamma", type=float, help="the discount (default: from the plant's pace; 0.95 for ernst)")
        add_log_options(command)


def add_log_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("log", metavar="LOG", nargs="+", help="CSV, JSON, Parquet or npz files, or Minari data")
    add("--seed", type=natural, default=0, help="(default: %(default)s)")
    add("--out", type=Path, metavar="FOLDER", help="(default: a new one under runs/)")
    add = command.add_argument_group(
        "columns", "By name, or by place from 0; usual names are found."
    ).add_argument
    for role, meaning in ROLES.items():
        add(f"--{role}", type=_column, nargs="*", metavar="COLUMN", help=meaning)
    add("--reward", type=_column, metavar="RULE", help='a column, or an expression: --reward="-angle**2"')
    add("--terminated", type=_column, metavar="RULE", help="the same, true where nothing could follow")
    add("--periodic", nargs="+", default=(), metavar="NAME", help="state variables that are raw angles")
    add("--dt", type=float, help="the time step to resample to, in seconds")
    add("--decimal", choices=(".", ","), default=".", metavar="MARK", help="(default: a point)")
    add("--separator", metavar="MARK", help="(default: that of the file)")
    add("--encoding", default="utf-8", help="such as cp1252 (default: %(default)s)")
    add("--skip-rows", type=natural, metavar="N", help="lines of title above the header")
    add("--skip-missing", action="store_true", help="drop steps with empty cells")
