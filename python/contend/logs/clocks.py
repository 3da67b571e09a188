"""Reads a column of times as seconds."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from contend.hints import Floats
from contend.logs.names import plain
from contend.logs.table import Table, texts

UNITS = {  # in seconds
    "ns|nsecs?|nanos|nanosec(ond)?s?": 1e-9,
    "us|\u03bcs|usecs?|micros|microsec(ond)?s?": 1e-6,
    "ms|msecs?|millis|millisec(ond)?s?": 1e-3,
    "s|secs?|seconds?": 1.0,
    "mins?|minutes?": 60.0,
    "h|hrs?|hours?": 3600.0,
    "days?": 86400.0,
}
UNIX_TIME = (1e9, 2.2e9)  # seconds since 1970, from 2001 to 2039
SHEET_TIME = (36_526, 51_136)  # a spreadsheet's days since 1900, from 2000 to 2039
CLOCK = re.compile(r"(?:(.*?)[ T,]+)?(\d+):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?([AP]M|UTC|Z)?", re.IGNORECASE)
DATES = [
    "",
    *(
        mark.join(order)
        for mark in "/.-"
        for order in (["%Y", "%m", "%d"], ["%d", "%m", "%Y"], ["%d", "%m", "%y"])
    ),
    *("%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y"),
]


class Clock(NamedTuple):
    times: Floats  # NaN where missing
    in_seconds: bool  # if not, the log does not tell their unit


def clock_name(name: str) -> str:
    """`TimeMs` is `time_ms`."""
    return plain(re.sub(r"(?<=[a-z]{2})(?=[A-Z])", "_", name))


def read_clock(table: Table, column: int) -> Clock:
    cells = table.cells(column)
    if cells.dtype.kind not in "biufmM" and any(re.search(r"\d[-:/]\d", str(cell)) for cell in cells[:100]):
        return Clock(_dated(table, column), True)
    if (numbers := table.numbers(column)).shape[1] != 1:
        raise ValueError(f"the time must be one number a row, but {table.names[column]!r} has several")
    times = np.ma.masked_invalid(numbers[:, 0]).filled(np.nan)
    if cells.dtype.kind in "mM" or np.isnan(times).all():
        return Clock(times, True)
    first, name = times[np.isnan(times).argmin()], clock_name(table.names[column])
    named = [unit for names, unit in UNITS.items() if re.fullmatch(names, name.split("_")[-1])]
    for unit in named or (1.0, 1e-3, 1e-6, 1e-9):
        if UNIX_TIME[0] < first * unit < UNIX_TIME[1]:  # a float holds such a time to a microsecond
            return Clock(np.round((times - first) * unit, 6), True)
    if named:
        return Clock(times * named[0], True)
    # Seconds since midnight are as large, but not a fraction of a millisecond apart.
    is_dense = len(times) > 1 and 0 < abs(times[1] - times[0]) < 9e-4
    if SHEET_TIME[0] < first < SHEET_TIME[1] and ("date" in name or ("stamp" in name and is_dense)):
        return Clock(np.round((times - first) * 86400, 3), True)
    return Clock(times, False)


def _dated(table: Table, column: int) -> Floats:
    written = texts(table.cells(column).tolist())
    rows = np.flatnonzero(list(map(bool, written)))
    try:
        moments = list(map(datetime.fromisoformat, filter(None, written)))
    except ValueError:
        return _in_local_style(table, column, written)
    start, seconds = moments[0], np.full(len(written), np.nan)
    try:
        seconds[rows] = np.fromiter(((moment - start).total_seconds() for moment in moments), float)
    except TypeError:
        row = rows[[bool(moment.tzinfo) for moment in moments].index(not start.tzinfo)]
        raise table.fault(column, row, written[row], "but only some times have a zone") from None
    return seconds


def _in_local_style(table: Table, column: int, written: list[str]) -> Floats:
    """Such as `10:00:00` or `3/4/2024 1:00 PM`."""
    dates, seconds = {}, np.full(len(written), np.nan)
    for row, text in enumerate(written):
        if found := CLOCK.fullmatch(text):
            date, hours, minutes, rest, half = found.groups("")
            hour = int(hours) % 12 + 12 * (half.upper() == "PM") if half.upper().endswith("M") else int(hours)
            seconds[row] = 3600 * hour + 60 * int(minutes) + float(rest.replace(",", ".") or 0)
            dates[row] = date
        elif text:
            dates[row], seconds[row] = text, 0
    distinct = set(dates.values())
    readings = [{date: day for date in distinct if (day := _day(date, style)) is not None} for style in DATES]
    # Only differences matter. Where day and month could be swapped, the dates lie close together.
    days = min(readings, key=lambda found: (-len(found), np.ptp([*found.values()] or 0)))
    first = min(days.values(), default=0)
    for row, date in dates.items():
        if date not in days:
            raise table.fault(
                column,
                row,
                written[row],
                "which is not a time such as 2024-01-31 10:00:00; time=[] ignores it",
            )
        seconds[row] += days[date] - first
    return seconds


def _day(date: str, style: str) -> float | None:
    with suppress(ValueError):
        if date.endswith(" days"):  # as pandas writes a duration
            return 86400 * int(date.removesuffix(" days"))
        return datetime.strptime(date, style).replace(tzinfo=UTC).timestamp()
    return None
