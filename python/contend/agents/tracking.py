"""What an agent keeps of the plant that it drives, for callers that pass `predict` no `state`."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from contend.hints import Floats

Latest = dict[bool, Floats]  # by `deterministic`, so that such predictions do not disturb exploring ones

_elsewhere: ContextVar["dict[Tracker, Latest] | None"] = ContextVar("elsewhere", default=None)


@contextmanager
def another_plant() -> Iterator[None]:
    """Within it, in this thread, every tracker starts afresh. The real plant's state is left alone."""
    token = _elsewhere.set({})
    try:
        yield
    finally:
        _elsewhere.reset(token)


class Tracker:
    """The `state` that follows from the last real step, or from the single predictions since."""

    def __init__(self, initial: Floats) -> None:
        self._initial = initial
        self.set_real(initial)

    def set_real(self, state: Floats) -> None:
        self.real = state
        self._latest = {False: state, True: state}

    @property
    def latest(self) -> Latest:
        if (others := _elsewhere.get()) is None:
            return self._latest
        return others.setdefault(self, {False: self._initial, True: self._initial})
