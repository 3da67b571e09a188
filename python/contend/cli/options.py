"""What the commands share: types of arguments, and the folder for results."""

import argparse
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain, count
from pathlib import Path

MODEL, CURVE = "model.contend", "curve.csv"
RUNS = Path("runs")


def require_room(wanted: Path | None, results: Iterable[str]) -> None:
    """The folder that --out names, if any, must hold none of the `results` yet."""
    if wanted is None:
        return
    if wanted.is_file():
        raise FileExistsError(f"{wanted} is a file, but --out takes a folder")
    for name in results:
        if (wanted / name).exists():
            raise FileExistsError(f"{wanted / name} exists; choose another --out, or remove it")


def make_folder(wanted: Path | None, title: str, results: Iterable[str]) -> Path:
    """The wanted folder, or a new one. Making it claims its number, so that parallel runs stay apart."""
    require_room(wanted, results)
    if wanted is not None:
        wanted.mkdir(parents=True, exist_ok=True)
        return wanted
    RUNS.mkdir(exist_ok=True)
    name, numbers = re.sub(r"[^\w-]", "_", title), count(1)
    while True:
        with suppress(FileExistsError):
            (folder := RUNS / f"{name}-{next(numbers)}").mkdir()
            return folder


def free_file(wanted: Path | None, usual: Path) -> Path:
    """A file that is not there yet: the wanted one, or else the usual one, numbered if need be."""
    if wanted is None:
        numbered = (usual.with_stem(f"{usual.stem}-{number}") for number in count(2))
        return next(path for path in chain([usual], numbered) if not path.exists())
    if not wanted.suffix:
        raise ValueError(f"--out needs a file name with an ending, such as {usual.name}; got {wanted}")
    if wanted.exists():
        raise FileExistsError(f"{wanted} exists; choose another --out, or remove it")
    return wanted


def model_file(text: str) -> Path:
    """A run's folder stands for its model."""
    return Path(text, MODEL) if Path(text).is_dir() else Path(text)


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number of at least 1, got {text!r}")
    return int(text)


def natural(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"must be a whole number of at least 0, got {text!r}")
    return int(text)
