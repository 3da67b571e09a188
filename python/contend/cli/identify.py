"""`contend identify`."""

import argparse
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import contend
from contend.cli.offline import add_log_options, read_log
from contend.cli.options import MODEL, make_folder, positive, require_room

if TYPE_CHECKING:
    from contend import Transitions

PICTURE = "simulation.png"


def identify(options: argparse.Namespace) -> None:
    from contend.model.validation import Arx, free_runs
    from contend.plots.simulation import plot_simulation

    require_room(options.out, [MODEL, PICTURE])
    fitting, held_out = _split(read_log(options), options.held_out)
    start = time.process_time()
    plant = contend.Dynamics(seed=options.seed).fit(fitting)
    print(f"Fitted {len(fitting):,} steps in {time.process_time() - start:.1f} s: {plant.summary()}")

    runs = free_runs(plant, held_out, options.horizon)
    linear = Arx.fit(fitting, options.horizon)
    others = free_runs(linear, held_out, options.horizon)
    names = held_out.names()[0]
    width = max(map(len, names))
    print(f"Free runs of up to {runs.longest:,} steps, on the {len(held_out):,} held out:")
    print(f"{'':{width}}  {'RMSE':>10}  {f'linear ARX({linear.lags})':>15}  {'in the 90% band':>15}")
    for name, error, other, share in zip(names, runs.errors, others.errors, runs.coverage, strict=True):
        print(f"{name:{width}}  {error:10.4g}  {other:15.4g}  {share:15.0%}")

    folder = make_folder(options.out, Path(options.log[0]).stem, [MODEL, PICTURE])
    plant.save(folder / MODEL)
    plot_simulation(held_out, runs, others).savefig(folder / PICTURE)
    print(f"Saved {folder / MODEL} and {folder / PICTURE}")


def _split(log: "Transitions", share: float) -> tuple["Transitions", "Transitions"]:
    """The end of the log is held out, from the start of an episode if one is near."""
    if not 0 < share < 1:
        raise ValueError(f"--held-out must be between 0 and 1, got {share}")
    if (count := round(share * len(log))) < 1:
        raise ValueError(f"the log's {len(log)} steps are too few to hold out {share:.0%} of them")
    cut, starts = len(log) - count, log.episode_starts().nonzero()[0]
    nearest = int(starts[abs(starts - cut).argmin()])
    cut = nearest if abs(nearest - cut) <= min(count, cut) / 2 else cut
    return log[:cut], log[cut:]


def add_commands(commands: Any) -> None:
    command = commands.add_parser("identify", help="learn a model of the plant from a log, and test it")
    command.set_defaults(run=identify)
    add = command.add_argument
    add(
        "--held-out", type=float, default=0.25, metavar="SHARE", help="of the log (default: its last quarter)"
    )
    add("--horizon", type=positive, metavar="STEPS", help="of a free run (default: the whole episode)")
    add_log_options(command)
