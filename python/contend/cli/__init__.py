"""The command line. Each command imports what it needs, so that `--help` answers at once."""

import argparse
import sys
from collections.abc import Sequence

import contend
from contend.cli import export, identify, offline, online, plot
from contend.cli.processes import Stopped, stoppable


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="contend", description=contend.__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    online.add_commands(commands)
    offline.add_commands(commands)
    identify.add_commands(commands)
    plot.add_commands(commands)
    export.add_commands(commands)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        with stoppable():
            options.run(options)
    except (ValueError, OSError, ImportError) as error:
        print(f"contend: error: {error}", file=sys.stderr)
        return 1
    except Stopped as stop:
        return stop.status
    return 0
