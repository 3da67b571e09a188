"""`contend export`."""

import argparse
from pathlib import Path
from typing import Any

import contend
from contend.cli.options import model_file


def export(options: argparse.Namespace) -> None:
    agent = contend.load(options.model)
    if not hasattr(agent, "export"):
        raise ValueError(f"{options.model} holds a {type(agent).__name__}, which is not a controller")
    path = options.out or options.model.with_suffix(".h")
    report = agent.export(path, overwrite=options.overwrite)
    print(f"Wrote {path}\n{report}")


def add_commands(commands: Any) -> None:
    command = commands.add_parser("export", help="write a saved agent's controller as one C header")
    command.set_defaults(run=export)
    add = command.add_argument
    add("model", metavar="MODEL", type=model_file, help="a saved agent, or its run's folder")
    add("--out", type=Path, metavar="HEADER", help="its name begins the C names (default: MODEL's, with .h)")
    add("--overwrite", action="store_true", help="replace HEADER if it exists")
