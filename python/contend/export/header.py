"""Prints tables, and the evaluator after them, as one C header."""

import re
import textwrap
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path
from urllib.parse import quote

import numpy as np

from contend.export.tables import Tables

WIDTH = 110
HARMLESS = " ()[]{}<>,:;'=+/%"  # in a comment: without * \ ? and line ends, no text can close it


def prefix_of(path: Path) -> str:
    if path.suffix.lower() not in (".h", ".hpp"):
        raise ValueError(f"a header's name must end in .h or .hpp, got {path.name!r}")
    if not re.fullmatch(r"[A-Za-z][\w .-]*", path.stem, re.ASCII):
        raise ValueError(
            f"the name {path.name!r} begins every name in the C code, so it must start with a letter and "
            "hold only ASCII letters, digits, spaces and _ . -"
        )
    return "_".join(re.findall(r"[A-Za-z0-9]+", path.stem))


def text_of(prefix: str, remarks: Iterable[str], sections: dict[str, Tables]) -> str:
    lines = ["#ifndef RIG_INCLUDED", "#define RIG_INCLUDED", "", "#include <math.h>", ""]
    for heading, tables in sections.items():
        sizes = (f"#define RIG_{name} {size}" for name, size in tables.items() if name.isupper())
        lines += [f"/* {heading} */", *sizes]
        lines += [*(_table(name, table) for name, table in tables.items() if name.islower()), ""]
    lines += [files(__package__).joinpath("evaluator.h").read_text(encoding="utf-8"), "#endif\n"]
    prefixes = {"rig_": f"{prefix}_", "RIG_": f"{prefix.upper()}_"}
    code = re.sub(r"\b(rig_|RIG_)", lambda match: prefixes[match[0]], "\n".join(lines))
    comment = [line for remark in remarks for line in textwrap.wrap(quote(remark, HARMLESS), WIDTH - 3)]
    return "/* " + "\n * ".join(comment) + " */\n" + code


def bytes_of(sections: dict[str, Tables]) -> int:
    return sum(
        4 * table.size for tables in sections.values() for name, table in tables.items() if name.islower()
    )


def _table(name: str, table: np.ndarray) -> str:
    if table.dtype.kind == "i":
        kind, entries = "int", list(map(str, table.flat))
    elif np.all(np.abs(table) <= np.finfo(np.float32).max):
        single = np.where(np.abs(table) < np.finfo(np.float32).tiny, 0, table).astype(np.float32)
        kind, entries = "float", [f"{value!s}f" for value in single.flat]
    else:
        raise ValueError(f"cannot export: the controller's {name} exceed the range of float32")
    statement = f"static const {kind} rig_{name}[] = {{{', '.join(entries) or 0}}};"
    return textwrap.fill(statement, WIDTH, subsequent_indent="    ", break_on_hyphens=False)
