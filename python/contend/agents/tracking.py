"""What an agent keeps of the plant that it drives, for callers that pass `predict` no `state`."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from contend.hints import Floats


class _Drive(NamedTuple):
    plant: object
    states: dict["Tracker", Floats]


_drive: ContextVar[_Drive | None] = ContextVar("drive", default=None)


@contextmanager
def driving(plant: object) -> Iterator[None]:
    """Within it, this thread's predictions are applied to `plant`. Other plants' states are left alone."""
    token = _drive.set(_Drive(plant, {}))
    try:
        yield
    finally:
        _drive.reset(token)


class Tracker:
    """The `state` that follows from the last real step, or from the single predictions since."""

    def __init__(self, initial: Floats) -> None:
        self.plant: object = None  # the real one, if it is known
        self._initial = initial
        self.set_real(initial)

    def set_real(self, state: Floats) -> None:
        self.real = state
        self._predicted = {False: state, True: state}  # deterministic ones must not disturb exploring ones

    def latest(self, deterministic: bool) -> Floats:
        if (drive := _drive.get()) is None:
            return self._predicted[deterministic]
        return self.real if drive.plant is self.plant else drive.states.get(self, self._initial)

    def set_predicted(self, state: Floats, deterministic: bool) -> None:
        if (drive := _drive.get()) is None:
            self._predicted[deterministic] = state
        elif drive.plant is self.plant:
            self.set_real(state)
        else:
            drive.states[self] = state
