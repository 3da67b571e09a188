"""Ctrl-C, forks, threads and failing disks, for each kind of model."""

import os
import pickle
import resource
import signal
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count

import numpy as np
import pytest

import contend
from kinds import FIRST, LOG, SECOND, answers, assert_finite, blank, content, teach
from support import alarms, assert_same, forked

STATES = np.linspace(-1, 1, 20)[:, None]


@pytest.fixture
def model(saved):
    return contend.load(saved)


@contextmanager
def interrupt_at(number):
    """Python answers Ctrl-C as a function starts, so this stands in for it at a place that repeats."""

    def trace(frame, event, argument):
        if f"{os.sep}contend{os.sep}" in frame.f_code.co_filename and next(calls) == number:
            raise KeyboardInterrupt

    calls, old = count(), sys.gettrace()
    sys.settrace(trace)
    try:
        yield calls
    finally:
        sys.settrace(old)


def test_an_interrupt_anywhere_in_learning_leaves_whole_rows_and_a_model_that_goes_on(saved, tmp_path):
    model = contend.load(saved)
    with interrupt_at(None) as calls:
        teach(model, SECOND)
    for number in np.unique(np.geomspace(1, next(calls) / 2, 16).astype(int)):
        model = contend.load(saved)
        with pytest.raises(KeyboardInterrupt), interrupt_at(number):
            teach(model, SECOND)
        model.save(tmp_path / "stopped")
        loaded = contend.load(tmp_path / "stopped")
        assert_same(answers(loaded, STATES), answers(model, STATES))
        if saved.name == "FittedQ":
            assert_same(content(loaded), content(contend.load(saved)))
        elif saved.name == "Regressor":
            rewards = loaded._model.recollect().y[:, 0]
            assert_same(rewards, LOG.rewards[: max(len(rewards), len(FIRST))])
        else:
            assert_same(loaded.transitions().rewards, LOG.rewards[: loaded.steps])
    assert_finite(answers(teach(model, SECOND), STATES))


@pytest.mark.parametrize("query", ["predict", "confidence"])
def test_a_long_query_lets_other_readers_in_and_answers_an_interrupt(model, query):
    def on_alarm(_, frame):
        """Thrice at one instruction: the native call that it makes is letting signals in."""
        places[frame.f_code, frame.f_lasti] += 1
        if places[frame.f_code, frame.f_lasti] == 3:
            signal.setitimer(signal.ITIMER_REAL, 0)
            assert_same(thread.submit(answers, model, STATES).result(30), expected)
            raise KeyboardInterrupt

    places, expected = Counter(), answers(model, STATES)
    options = {"deterministic": True} if query == "predict" and hasattr(model, "q_values") else {}
    with ThreadPoolExecutor(1) as thread, pytest.raises(KeyboardInterrupt), alarms(on_alarm, 0.02, 0.02):
        getattr(model, query)(np.zeros((10**7, 1)), **options)


def test_a_pickled_model_answers_and_learns_as_its_original(model):
    twin = pickle.loads(pickle.dumps(model))
    assert_same(answers(twin, STATES), answers(model, STATES))
    assert_same(content(teach(twin, SECOND)), content(teach(model, SECOND)))


def test_a_forked_child_learns_what_its_parent_would(model, tmp_path):
    teach(model, FIRST)
    assert forked(lambda: teach(model, SECOND).save(tmp_path / "child")) == 0
    assert_same(content(contend.load(tmp_path / "child")), content(teach(model, SECOND)))


def test_threads_that_read_and_save_do_not_disturb_one_that_learns(saved, model, tmp_path):
    def read():
        while not writer.done():
            assert_finite(answers(model, STATES))
            model.save(tmp_path / "shared")
            assert_finite(answers(contend.load(tmp_path / "shared"), STATES))

    def learn(model):
        return [teach(model, part) for part in (SECOND, FIRST)][-1]

    with ThreadPoolExecutor(3) as threads:
        writer = threads.submit(learn, model)
        for reader in [threads.submit(read) for _ in range(2)]:
            reader.result()
    assert_same(content(writer.result()), content(learn(contend.load(saved))))


def test_two_writers_take_turns(saved, model):
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(2) as threads:
            list(threads.map(teach, [model] * 2, [SECOND] * 2))
    finally:
        sys.setswitchinterval(interval)
    alone = teach(teach(contend.load(saved), SECOND), SECOND)
    if saved.name == "DynaQ":  # planning runs beside the other's steps, so only the steps are the same
        assert_same(content(model)["buffer"], content(alone)["buffer"])
    else:
        assert_same(content(model), content(alone))


@contextmanager
def paused_in(function, work):
    """Another thread does the work, and stands still on its first call of the named function."""

    def trace(frame, event, argument):
        if frame.f_code.co_name == function:
            arrived.set()
            released.wait(60)

    def traced():
        sys.settrace(trace)
        work()

    arrived, released = threading.Event(), threading.Event()
    with ThreadPoolExecutor(1) as thread:
        done = thread.submit(traced)
        try:
            assert arrived.wait(60)
            yield
        finally:
            released.set()
        done.result()


@pytest.mark.parametrize("kind", ["DynaQ", "QLearner", "Regressor"])
def test_a_child_forked_while_another_thread_learns_is_told_so(kind):
    def child():
        with pytest.raises(RuntimeError, match="forked while another thread"):
            teach(model, SECOND)

    model = teach(blank(kind), FIRST)
    beyond = contend.Transitions(
        LOG.observations + 50, LOG.actions, LOG.rewards, LOG.next_observations + 50, LOG.terminations
    )
    with paused_in("extend", lambda: teach(model, beyond)):
        assert forked(child) == 0
    assert_finite(answers(model, STATES))


def test_a_child_forked_while_another_thread_plans_can_plan():
    def child():
        assert agent.plan()
        assert_finite(answers(agent, STATES))

    agent = blank("DynaQ")
    agent.auto_plan = False
    with paused_in("fit_trend", teach(agent, FIRST).plan):
        assert forked(child) == 0


def test_a_child_forked_while_another_thread_predicts_can_learn():
    model, queries = teach(blank("Regressor"), FIRST), np.zeros((10**6, 1))
    with ThreadPoolExecutor(1) as thread:
        reader = thread.submit(model.predict, queries)
        while not reader.done():
            assert forked(lambda: teach(model, SECOND)) == 0


DAEMONS = """
import threading, time, numpy as np, contend
from contend.approximators import CompetitiveApproximator

def repeat(work):
    while True:
        work()

x = np.random.default_rng(0).random((5000, 2))
model = CompetitiveApproximator(2)
for work in lambda: model.learn(x, x[:, :1]), lambda: model.predict(x):
    threading.Thread(target=repeat, args=[work], daemon=True).start()

class Slow:
    def __del__(self, sleep=time.sleep):
        sleep(0.1)  # the threads wake up while the interpreter shuts down

contend.slow = Slow()
time.sleep(0.1)
"""


def test_a_program_ends_cleanly_while_daemon_threads_are_in_the_core():
    result = subprocess.run([sys.executable, "-c", DAEMONS], capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("crashes", [False, True], ids=["full disk", "crash"])
def test_a_save_that_fails_halfway_leaves_the_previous_file(model, crashes, tmp_path):
    def save():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 2,) * 2)
        if crashes:
            signal.signal(signal.SIGXFSZ, lambda *_: os._exit(9))
        with pytest.raises(OSError, match="too large"):
            model.save(path)

    model.save(path := tmp_path / "model")
    before = path.read_bytes()
    assert forked(save) == (9 if crashes else 0)
    assert path.read_bytes() == before
    assert crashes or list(tmp_path.iterdir()) == [path]
