"""What the user says about a log."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral

from numpy.typing import ArrayLike

from contend.checks import require_whole
from contend.hints import Floats

Names = str | int | Sequence[str | int]  # of columns, or their places from 0
Function = Callable[[Floats, Floats, Floats], ArrayLike]
Rule = Names | Function  # a column, an expression or a function


@dataclass(frozen=True, kw_only=True)
class Layout:
    """The arguments of `read_transitions`."""

    state: Names | None = None
    action: Names | None = None
    reward: Rule | None = None
    next_state: Names | None = None
    terminated: Rule | None = None
    truncated: Names | None = None
    episode: Names | None = None
    time: Names | None = None
    dt: float | None = None
    periodic: Names = ()
    separator: str | None = None
    decimal: str = "."
    encoding: str = "utf-8"
    skip_rows: int | None = None
    skip_missing: bool = False

    def __post_init__(self) -> None:
        if self.dt is not None and not 0 < self.dt < float("inf"):
            raise ValueError(f"dt must be a positive number, got {self.dt}")
        if self.skip_rows is not None:
            require_whole("skip_rows", self.skip_rows)
        if self.decimal not in (".", ","):
            raise ValueError(f"decimal must be '.' or ',', got {self.decimal!r}")
        if self.separator is not None and len(self.separator) != 1:
            raise ValueError(f"separator must be one character, got {self.separator!r}")


def listed(role: str, given: Names) -> list[str | int]:
    """False must not pass for the place 0."""
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(name, str | Integral) and not isinstance(name, bool) for name in names):
        raise TypeError(f"{role} takes names of columns or their places, or [] for none; got {given!r}")
    return names


def option(name: str) -> str:
    return f"{name}= (--{name.replace('_', '-')})"
