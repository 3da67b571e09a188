"""`save` never writes a file that `load` refuses, and the files of earlier versions open."""

import os
from collections import OrderedDict
from dataclasses import fields
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import contend
from contend import archive, migrations
from contend.approximators import GrowingMixture, PublishedCFA, Settings, VariableResolution
from kinds import FIRST, SPEED, blank, content, teach
from support import assert_same

WHOLE = ["i1", "u1", "i2", "i4", "u4", "i8", "u8"]
SHAPES = array_shapes(min_dims=0, max_dims=2, max_side=2)
KEYS = st.recursive(
    st.text(max_size=2) | st.integers() | st.none() | st.floats(allow_nan=False) | st.just("$array"),
    lambda keys: st.lists(keys, max_size=2).map(tuple),
    max_leaves=3,
)


@st.composite
def boxes(draw, dtypes, most=None):
    dtype = np.dtype(draw(st.sampled_from(dtypes)))
    if dtype.kind == "f":
        bounds = st.floats(most and -most, most, allow_nan=False, width=8 * dtype.itemsize)
    else:
        ends = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        bounds = st.sampled_from(ends) | st.integers(*ends)
    low, high = np.sort(draw(arrays(dtype, (2, *draw(SHAPES)), elements=bounds)), axis=0)
    assume((low < np.inf).all() and (high > -np.inf).all())
    return spaces.Box(np.array(low), np.array(high), dtype=dtype.type)


@st.composite
def categories(draw):
    dtype = np.dtype(draw(st.sampled_from(WHOLE)))
    start = draw(st.integers(0 if dtype.kind == "u" else -100, 100))
    if shape := draw(SHAPES):
        return spaces.MultiDiscrete(np.full(shape, 2), dtype.type, start=np.full(shape, start))
    return spaces.Discrete(draw(st.integers(2, 4)), start=start, dtype=dtype.type)


def nested(parts):
    keyed = st.dictionaries(KEYS, parts, max_size=2, dict_class=OrderedDict)
    return st.lists(parts, max_size=2).map(spaces.Tuple) | keyed.map(spaces.Dict)


BITS = (st.integers(1, 3) | array_shapes(max_dims=2, max_side=2)).map(spaces.MultiBinary)
OBSERVATIONS = st.recursive(
    boxes(["f2", "f4", "f8", "?", *WHOLE]) | categories() | BITS, nested, max_leaves=3
)
ACTIONS = boxes(["f2", "f4", "f8"], most=1024) | categories()


@settings(max_examples=150 * int(os.environ.get("CONTEND_TEST_EFFORT", "1")))
@given(st.sampled_from([contend.DynaQ, contend.QLearner]), OBSERVATIONS, ACTIONS)
def test_an_agent_on_any_spaces_comes_back_from_its_file(kind, observation_space, action_space):
    try:
        agent = kind(observation_space=observation_space, action_space=action_space, seed=0)
    except ValueError:  # too large, or with nothing to see or to choose
        assume(False)
    with TemporaryDirectory() as folder:
        agent.save(Path(folder, "agent"))
        loaded = contend.load(Path(folder, "agent"))
    assert (loaded.observation_space, loaded.action_space) == (observation_space, action_space)
    assert_same(loaded._state(), agent._state())


def test_a_key_that_a_file_cannot_hold_is_refused_before_anything_is_written(tmp_path):
    agent = contend.DynaQ(observation_space=spaces.Dict({b"raw": SPEED}), action_space=SPEED)
    with pytest.raises(TypeError, match="cannot save b'raw'"):
        agent.save(tmp_path / "agent")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("kind", [contend.DynaQ, contend.QLearner])
def test_a_subclass_comes_back_as_the_agent_that_it_extends(kind, tmp_path):
    type("Mine", (kind,), {})(observation_space=SPEED, action_space=SPEED).save(tmp_path / "agent")
    assert type(contend.load(tmp_path / "agent")) is kind


def test_format_1_opens_with_unbounded_counters_and_tuples_as_keys():
    agent = contend.load(Path(__file__).parent / "models" / "odd-spaces-1.contend")
    counters = {
        ("in", 0): spaces.Box(0, np.inf, (1,), np.int64),
        ("out", 1): spaces.Box(0, 2**64 - 1, (), "u8"),
    }
    assert agent.observation_space == spaces.Dict(counters)
    assert agent.predict({("in", 0): [3], ("out", 1): 4}, deterministic=True)[0] in agent.action_space


def test_every_earlier_version_has_its_migrations():
    assert list(migrations.STEPS) == list(range(1, archive.VERSION))


def test_the_format_names_every_setting():
    assert set(Settings().state()) == {field.name for field in fields(Settings)}
    for kind in GrowingMixture, PublishedCFA, VariableResolution:
        assert set(kind([0, 0], [1, 1]).state()["settings"]) == {field.name for field in fields(kind)}


def test_a_board_whose_clock_stands_at_1970_can_save(tmp_path):
    model = teach(blank("Regressor"), FIRST)
    with mock.patch("time.time", return_value=600.0):
        model.save(tmp_path / "model")
    assert_same(content(contend.load(tmp_path / "model")), content(model))


@pytest.mark.parametrize("name", ["pipe", "link"])
def test_what_is_no_file_is_left_in_place(name, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "link").symlink_to("pipe")
    with pytest.raises(OSError, match="not a file"):
        blank("DynaQ").save(tmp_path / name)
    assert (tmp_path / name).is_fifo()
    assert len(list(tmp_path.iterdir())) == 2
