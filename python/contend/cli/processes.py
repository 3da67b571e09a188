"""Stopping in good order: every request to end unwinds the stack, here and in the processes started here."""

import multiprocessing
import signal
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from multiprocessing.connection import wait
from typing import Any

from gymnasium.vector.utils import CloudpickleWrapper

REQUESTS_TO_END = signal.SIGINT, signal.SIGTERM, signal.SIGHUP


class Stopped(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        self.status = 128 + number  # as a shell reports a signal


@contextmanager
def stoppable() -> Iterator[None]:
    """The first request raises `Stopped`. Later ones must not cut short the saving that it sets off."""
    stopping = False

    def stop(number: int, _: object) -> None:
        nonlocal stopping
        if not stopping:
            stopping = True
            raise Stopped(number)

    heeded = [number for number in REQUESTS_TO_END if signal.getsignal(number) != signal.SIG_IGN]  # nohup
    handlers = {number: signal.signal(number, stop) for number in heeded}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def run_all(jobs: Mapping[str, Callable[[], Any]], at_once: int) -> None:
    """If a job fails or this process is stopped, the rest get time to save. joblib would kill them."""
    if at_once == 1:
        for job in jobs.values():
            job()
        return
    spawn = multiprocessing.get_context("spawn").Process
    waiting = [spawn(name=name, target=_run, args=[CloudpickleWrapper(job)]) for name, job in jobs.items()]
    running: dict[Any, Any] = {}
    try:
        while waiting or running:
            while waiting and len(running) < at_once:
                (process := waiting.pop(0)).start()
                running[process.sentinel] = process
            for ended in map(running.pop, wait(list(running))):
                ended.join()
                if ended.exitcode:
                    raise ChildProcessError(f"{ended.name} ended with status {ended.exitcode}")
    finally:
        for process in running.values():
            process.terminate()
        for process in running.values():
            process.join()


def _run(job: Callable[[], Any]) -> None:
    try:
        with stoppable():
            job()
    except Stopped as stop:
        raise SystemExit(stop.status) from None
