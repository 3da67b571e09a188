"""Threads and signals at the core. tests/test_process.py has them for each kind of model."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from contend.approximators import CompetitiveApproximator
from support import alarms, assert_same, trained, wave


def test_an_interrupt_leaves_a_whole_number_of_rows():
    x, y = wave(1_000_000, inputs=6)
    model = CompetitiveApproximator(6)
    model.learn(x[:1000], y[:1000])
    model.pool.hold_births(10**9)  # no events, so only the core can notice the signal
    model.pool.schedule_review(10**9)
    twin = model.copy()
    with pytest.raises(KeyboardInterrupt), alarms(signal.default_int_handler, 0.05):
        model.learn(x, y)
    rows = model.pool.rows_seen - 1000
    assert rows < len(x)
    twin.learn(x[:rows], y[:rows])
    assert_same(model.state(), twin.state())


def test_readers_see_only_whole_batches_of_a_writer():
    x, y = wave(20_000)
    batches = list(zip(np.split(x, 20), np.split(y, 20), strict=True))
    alone, shared = trained(*batches[0]), trained(*batches[0])
    possible = [alone.predict(x[:500])[0].tobytes()]
    for batch in batches[1:]:
        alone.learn(*batch)
        possible.append(alone.predict(x[:500])[0].tobytes())

    def read():
        seen = set()
        while not writer.done():
            seen.add(shared.predict(x[:500])[0].tobytes())
        return seen

    with ThreadPoolExecutor(4) as threads:
        writer = threads.submit(lambda: [shared.learn(*batch) for batch in batches[1:]])
        seen = set().union(*(reader.result() for reader in [threads.submit(read) for _ in range(3)]))
    assert seen and seen <= set(possible)
    assert_same(shared.state(), alone.state())


def test_writers_take_turns():
    x, y = wave(2000)
    shared = CompetitiveApproximator(2)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda _: shared.learn(x, y), range(8)))
    assert_same(shared.state(), trained(np.tile(x, (8, 1)), np.tile(y, (8, 1))).state())


def test_an_interrupt_ends_the_wait_for_a_writer():
    class Slow:
        def extend(self, sample):
            writing.set()
            released.wait(20)
            writing.clear()

        def review(self):
            pass

    model, writing, released = CompetitiveApproximator(1), threading.Event(), threading.Event()
    with ThreadPoolExecutor(1) as thread:
        thread.submit(model.pool.learn, [1.0], [1.0], True, Slow())
        writing.wait()
        with pytest.raises(KeyboardInterrupt), alarms(signal.default_int_handler, 0.05):
            model.predict([0.0])
        assert writing.is_set()
        released.set()
    assert model.pool.rows_seen == 1
