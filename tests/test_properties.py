"""Odd input to the public interface, and damaged files: a finite answer or a clear error, and no harm."""

import os
from contextlib import suppress

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, MultiDiscrete
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import contend
from contend import archive
from kinds import FIRST, KINDS, SPEED, answers, assert_finite, blank, content, teach
from support import assert_same

EFFORT = int(os.environ.get("CONTEND_TEST_EFFORT", "1"))  # multiplies the examples, for a deeper search
STATES = np.array([[-0.5], [0.1], [30.0]])
MAGNITUDES = st.sampled_from([0, 1e-320, 1e-99, 1e-30, 1e-3, 1, 1e9, 3e38, 4e49])
DTYPES = st.sampled_from(["?", "u1", "i8", "f2", "f4", "f8", ">f8"])


def examples(count):
    return settings(max_examples=count * EFFORT)


@st.composite
def columns(draw, rows):
    """Noise, a wave, a ramp or a switch, of any size and offset, and perhaps with one outlier."""
    noise, times = np.random.default_rng(draw(st.integers(0, 99))).uniform(-1, 1, rows), np.arange(rows)
    shape = [noise, np.sin(times / 7), times / rows, noise > 0][draw(st.integers(0, 3))]
    column = shape * float(draw(MAGNITUDES)) - draw(MAGNITUDES)
    if draw(st.booleans()):
        column[draw(st.integers(0, rows - 1))] = draw(MAGNITUDES)
    return column


def tables(rows, width):
    return st.lists(columns(rows), min_size=width, max_size=width).map(np.column_stack)


@pytest.mark.parametrize("kind", KINDS)
def test_data_of_any_size_and_magnitude_gives_finite_answers_and_a_file_that_opens(kind):
    examples(5 if kind == "FittedQ" else 25)(given(st.just(kind), st.data())(learn_odd_data))()


def learn_odd_data(kind, data):
    rows, width = data.draw(st.sampled_from([1, 2, 5, 40])), data.draw(st.integers(1, 3))
    space = data.draw(
        st.sampled_from([SPEED, Box(0, 1e20, (2,)), Discrete(3, start=-1), MultiDiscrete([2, 3])])
    )
    space.seed(0)
    states, ends = data.draw(tables(rows + 1, width)), data.draw(arrays(bool, rows))
    actions, rewards = [space.sample() for _ in range(rows)], data.draw(columns(rows))
    model = teach(
        blank(kind, width, space), contend.Transitions(states[:-1], actions, rewards, states[1:], ends)
    )
    queries = np.vstack([states[:2], data.draw(tables(2, width))])
    assert_finite(expected := answers(model, queries))
    assert_same(answers(type(model).from_state(content(model)), queries), expected)


@examples(60)
@given(DTYPES.flatmap(lambda dtype: arrays(dtype, array_shapes(min_dims=0, min_side=0, max_side=2))))
def test_a_query_of_any_shape_and_type_is_answered_like_its_floats_or_refused(saved, query):
    model = contend.load(saved)
    is_vector = query.shape == (1,) and saved.name != "Regressor"
    if (is_vector or query.shape[1:] == (1,)) and (np.abs(query.astype(float)) <= 1e50).all():
        assert_finite(found := [model.confidence(query), *predictions(model, query)])
        assert_same(found[1:], predictions(model, query.astype(float)))
    else:
        with suppress(ValueError):
            assert_finite(predictions(model, query))
            assert query.size == 1 or query.shape[1:] == (1,)
            assert (np.isfinite(query) | (np.isnan(query) & (saved.name == "Regressor"))).all()


def predictions(model, query):
    if isinstance(model, contend.Regressor):
        return list(model.predict(query, return_std=True))
    return [model.predict(query, deterministic=True)[0]]


@examples(15)
@given(st.data())
def test_one_bad_number_in_a_batch_is_named_and_changes_nothing(saved, data):
    others = [] if saved.name == "Regressor" else ["actions", "next_observations"]
    field, row = (
        data.draw(st.sampled_from(["observations", "rewards", *others])),
        data.draw(st.integers(0, 59)),
    )
    model, log = contend.load(saved), FIRST[np.arange(len(FIRST))]
    may_be_missing = (saved.name, field) == ("Regressor", "observations")
    getattr(log, field)[row] = data.draw(st.sampled_from([np.nan, np.inf, -np.inf, 1e101][may_be_missing:]))
    with pytest.raises(ValueError, match=f"row {row},"):
        teach(model, log)
    assert_same(content(model), archive.read(saved))


@examples(40)
@given(st.data())
def test_damaged_bytes_are_refused_or_change_nothing(saved, data):
    whole = saved.read_bytes()
    directory = whole.index(b"PK\x01\x02")  # no checksum covers it
    start = data.draw(st.integers(0, len(whole)) | st.integers(directory, len(whole)))
    patch, removed = data.draw(st.binary(max_size=8)), data.draw(st.sampled_from([None, 0, 1, len(whole)]))
    bad = saved.with_name("bytes")
    bad.write_bytes(whole[:start] + patch + whole[start + (len(patch) if removed is None else removed) :])
    try:
        found = archive.read(bad)
    except ValueError as error:
        assert "damaged" in str(error)
    else:
        assert_same(found, archive.read(saved))


def places(node):
    for key, value in node.items() if isinstance(node, dict) else enumerate(node[:3]):
        yield node, key
        if isinstance(value, dict | list):
            yield from places(value)


@st.composite
def spoiled(draw, value):
    if not isinstance(value, np.ndarray) or not value.size:
        return draw(st.sampled_from([None, "text", [], {}, -1, 0, 7, 0.5, 2**31 - 1, 2**70, np.nan, np.inf]))
    changed = value.copy()
    numbers = [2**31, 2**61] if value.dtype.kind == "i" else [np.nan, np.inf, -np.inf, 1e29]
    changed.flat[draw(st.integers(0, value.size - 1))] = draw(st.sampled_from([0, -1, *numbers]))
    return draw(st.sampled_from([changed, changed, value.ravel()[1:], value[None], value.astype(bool), None]))


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@examples(100)
@given(st.data())
def test_a_sound_zip_with_wrong_content_is_refused_or_gives_a_model_that_works(saved, data):
    state = archive.read(saved)
    options = list(places(state))
    node, key = options[data.draw(st.integers(0, 2**32)) % len(options)]
    node[key] = data.draw(spoiled(node[key]))
    archive.write(bad := saved.with_name("content"), state)
    try:
        model = contend.load(bad)
    except ValueError as error:
        assert str(bad) in str(error)
        return
    assert_finite(predictions(model, STATES))
    if saved.name == "DynaQ":
        model.auto_plan = False  # too slow for every example
    if saved.name != "FittedQ":
        teach(model, FIRST[:10])
    assert_finite([*predictions(model, STATES), model.confidence(STATES)])
