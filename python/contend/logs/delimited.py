"""Text with a row on each line. A cell means the same wherever it stands: no type rests on a sample."""

import csv
import re
from collections.abc import Iterator
from itertools import islice, takewhile
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np

from contend.extras import require
from contend.logs.layout import Layout, option
from contend.logs.table import SPELLED, Table

HEAD, TAIL = 500, 20  # lines that show where the table begins, and where it ends
NUMBER = re.compile(rf"[\s\[(]*[-+\u2212]?[.,]?\d[^a-df-z]*|\s*({'|'.join(SPELLED)})\s*", re.IGNORECASE)
TYPES = {"DOUBLE": r" *(-?[\d.,]+(e[-+]?\d+)?)? *", "BOOLEAN": "true|false|"}
TOTALS = ("total", "totals", "grand total", "sum", "average", "mean", "min", "max")


class Delimited(Table):
    def __init__(self, text: str, layout: Layout, database: Any, draft: Path) -> None:
        """`draft` is a scratch file, through which DuckDB gets the text."""
        self.decimal, self._database, self._draft = layout.decimal, database, draft
        self._text = re.sub(r"\n +(?=\n|\Z)", "\n", text)
        self._skipped = layout.skip_rows or 0  # lines; in the end, all those above the rows
        self._separator = layout.separator or self._sniffed()
        if self._separator == " " and any(blanks in self._text for blanks in ("  ", "\t", "\n ", " \n")):
            self._text = "\n".join(" ".join(line.split()) for line in self._text.split("\n"))
        header, has_units = self._header()
        super().__init__([name.strip() or f"column{place}" for place, name in enumerate(header)])
        self.hint = (
            f". With no header, give places from 0; with a title above it, {option('skip_rows')}; "
            f"if they are split wrongly, {option('separator')}"
        )
        self._write_rows(has_units, layout.skip_missing)
        self._types = self._load(has_units)
        self._cells: dict[int, np.ndarray] = {}

    def cells(self, column: int) -> np.ndarray:
        if column not in self._cells:
            self._cells[column] = self._numbers_or_text(column)
        return self._cells[column]

    def _numbers_or_text(self, column: int) -> np.ndarray:
        """`Table.numbers` would make the same of the text, but slowly."""
        if self._types[column] != "VARCHAR":
            return self._select(f"c{column}")
        text = f"c{column}" if self.decimal == "." else f"replace(replace(c{column}, '.', '?'), ',', '.')"
        words = " ".join(f"WHEN '{word}' THEN '{value}'::DOUBLE" for word, value in SPELLED.items())
        number = f"coalesce(TRY_CAST({text} AS DOUBLE), CASE lower(trim(c{column})) {words} END)"
        is_text = len(self._select("1", f"log WHERE c{column} IS NOT NULL AND {number} IS NULL LIMIT 1"))
        return self._select(f"c{column}" if is_text else number)

    def ids(self, column: int) -> np.ndarray:
        source = "log" if self._types[column] == "VARCHAR" else self._scan(["VARCHAR"] * len(self.names))
        text = f"trim(replace(coalesce(c{column}, ''), chr(160), ' '), ' ')"  # 160 is a no-break space
        return self._select(f"nullif(hash({text}), hash(''))", source)

    def where(self, row: int) -> str:
        return f"line {next(islice(self._records(), row, None))[0]}"

    def _select(self, term: str, source: str = "log") -> np.ndarray:
        return self._database.execute(f"SELECT {term} AS cells FROM {source}").fetchnumpy()["cells"]

    def _lines(self) -> Iterator[re.Match[str]]:
        return islice(re.finditer(r".*\n|.+", self._text), self._skipped, None)

    def _records(self, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
        """The line on which each row begins, and its cells."""
        lines = (line[0] if line[0].strip(" \n") else "" for line in self._lines())
        reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=True, strict=strict)
        first = line = self._skipped + 1
        try:
            for cells in reader:
                if cells:
                    yield line, cells
                line = first + reader.line_num
        except csv.Error as error:
            raise ValueError(f"line {line} has a quote out of place ({error})") from error

    def _sniffed(self) -> str:
        """DuckDB's choice among , ; | and tab. It would prefer the commas within cells, if it saw them."""
        head = [line[0] for line in islice(self._lines(), HEAD) if line[0].strip()]
        within = r"\[.*?\]" + r"|(?<=\d),(?=\d)" * (self.decimal == ",")
        if all(re.search(r"[;\t]", line) for line in head) and not re.search(r",\t|\t,", "".join(head)):
            within = ","
        self._draft.write_text(re.sub(within, "0", "".join(head)), "utf-8")
        [(separator, width)] = self._database.execute(
            "SELECT Delimiter, len(Columns) FROM sniff_csv(?, all_varchar = true, comment = '', "
            "null_padding = true, strict_mode = false, parallel = false)",
            [str(self._draft)],
        ).fetchall()
        return separator if width > 1 else " "

    def _header(self) -> tuple[list[str], bool]:
        """The names, and whether units follow them. Passes over them, and over a title that is narrower."""
        if not (head := list(islice(self._records(), HEAD))):
            raise ValueError("it is empty")
        width = mode(len(cells) for _, cells in reversed(head[:-1] or head))
        filled = min(width, max(_filled(cells) for _, cells in head[len(head) // 2 :]))
        while len(head) > 1 and _is_title(head[0][1], head[1][1], filled):
            del head[0]
        (line, header), below = head[0], head[1][1] if len(head) > 1 else []
        if header[0].strip() == "#" and len(header) > width:  # as NumPy writes it
            del header[0]
        if not _is_header(header, below):
            self._skipped = line - 1
            return [""] * width, False
        if not below:
            raise ValueError("it has no rows")
        self._skipped, header[0] = head[1][0] - 1, header[0].removeprefix("# ")
        return (header + [""] * width)[: max(width, _filled(header))], not _has_number(below)

    def _write_rows(self, has_units: bool, skip_missing: bool) -> None:
        """Units, totals and a cut last line become empty rows, so that the others keep their numbers."""
        text, first = self._text, next(self._lines())
        empty = self._separator.join(['""'] * len(self.names))
        start, end = first.end() if has_units else first.start(), len(text)
        for _ in range(TAIL):
            end = max(text.rfind("\n", start, end), start)
        tail = text[end:].rstrip("\n").split("\n")
        is_cut = '"' not in tail[-1] and tail[-1].count(self._separator) + 1 < len(self.names)
        labels = [line.partition(self._separator)[0].strip(' ":').lower() for line in tail]
        below = takewhile(lambda name: not name or (name in TOTALS and labels.count(name) == 1), labels[::-1])
        for back, label in enumerate(below, 1):
            tail[-back] = empty if label else tail[-back]
        if is_cut and skip_missing:
            tail[-1] = empty
        with self._draft.open("w", encoding="utf-8", newline="\n") as file:
            file.write(f"{empty}\n" * has_units)
            file.writelines(text[at : min(at + 2**20, end)] for at in range(start, end, 2**20))
            file.write("\n".join(tail))

    def _load(self, has_units: bool) -> list[str]:
        """The first rows' types are only for speed: if a later cell differs, all is read as text."""
        head = [cells for _, cells in islice(self._records(), has_units, HEAD)]
        duckdb, types = require("duckdb", "logs"), ["VARCHAR"] * len(self.names)
        for place, cells in enumerate(islice(zip(*head[:-1], strict=False), len(types))):
            fitting = (t for t, form in TYPES.items() if all(re.fullmatch(form, c.lower()) for c in cells))
            types[place] = next(fitting, "VARCHAR")
        try:
            try:
                self._database.execute(f"CREATE TABLE log AS FROM {self._scan(types)}")
            except duckdb.ConversionException:
                types = ["VARCHAR"] * len(types)
                self._database.execute(f"CREATE TABLE log AS FROM {self._scan(types)}")
        except duckdb.Error:
            self._require_even()
            raise
        return types

    def _scan(self, types: list[str]) -> str:
        path, separator = (text.replace("'", "''") for text in (str(self._draft), self._separator))
        columns = {f"c{place}": kind for place, kind in enumerate(types)}
        return (
            f"read_csv('{path}', auto_detect = false, header = false, columns = {columns}, "
            f"""delim = '{separator}', decimal_separator = '{self.decimal}', quote = '"', escape = '"', """
            "hive_partitioning = false)"
        )

    def _require_even(self) -> None:
        for line, cells in self._records(strict=True):
            if not _filled(cells) <= len(self.names) <= len(cells):
                cause = f"line {line} has {len(cells)} cells, but the table has {len(self.names)} columns"
                if len(cells) < len(self.names) and self._text.rstrip("\n").count("\n") + 1 == line:
                    cause += ": it is cut short or is a footer; skip_missing=True (--skip-missing) drops it"
                raise ValueError(cause)


def _filled(cells: list[str]) -> int:
    """How many cells there are up to the last that is not empty."""
    return max((place + 1 for place, cell in enumerate(cells) if cell.strip()), default=0)


def _has_number(cells: list[str]) -> bool:
    return any(map(NUMBER.fullmatch, cells))


def _is_header(cells: list[str], below: list[str]) -> bool:
    places = [str(place) for place in range(len(cells))]
    if len(cells) > 2 and cells in (places, ["", *places[:-1]]):  # as pandas names columns
        return True
    pairs = zip(cells, below, strict=False)
    return not _has_number(cells) or any(a and not _has_number([a]) and _has_number([b]) for a, b in pairs)


def _is_title(cells: list[str], below: list[str], width: int) -> bool:
    if cells[0].startswith("#") and below[0].startswith("#"):
        return True
    is_narrow = len(cells) < width or _filled(cells) < min(2, width)
    return is_narrow and not _has_number(cells[:1])
