"""A forked child has only the thread that forked. Nobody would ever release the locks of the others."""

import os
from typing import Any, NoReturn, Protocol
from weakref import WeakSet


class Owner(Protocol):
    def _after_fork(self) -> None:
        """Replace the locks that other threads held."""


_owners: WeakSet[Owner] = WeakSet()
register = _owners.add


def inherit(lock: Any) -> Any:
    """The reentrant lock itself, or one that refuses if another thread left its work half done."""
    if isinstance(lock, _Abandoned) or not lock.acquire(blocking=False):
        return _Abandoned()
    lock.release()
    return lock


class _Abandoned:
    def __enter__(self) -> NoReturn:
        raise RuntimeError(
            "this process was forked while another thread was changing the model: "
            "fork between calls, or start processes with 'spawn'"
        )

    def __exit__(self, *_: object) -> None: ...


def _in_child() -> None:
    for owner in _owners:
        owner._after_fork()


os.register_at_fork(after_in_child=_in_child)
