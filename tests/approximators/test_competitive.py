import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from contend.approximators import CompetitiveApproximator, Settings
from support import assert_same, error, trained, wave


def test_learns_a_smooth_function_and_its_noise():
    model = trained(*wave(5000, outputs=2))
    x, y = wave(1000, outputs=2, seed=1, noise=0)
    assert error(model, x, y) < 0.002
    assert 0.05 < np.median(np.sqrt(model.predict(x)[1])) < 0.075  # the noise, and some disagreement


def test_a_batch_equals_its_rows_fed_singly_with_predictions_between():
    x, y = wave(4000)
    x *= np.linspace(0.1, 5, len(x))[:, None]  # the range keeps growing
    batch = trained(x, y, max_competitors=20)
    single = CompetitiveApproximator(2, 1, batch.settings)
    for point, target in zip(x, y, strict=True):
        single.learn(point, target)
        single.predict(-point)
    assert_same(single.state(), batch.state())


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e12, 0), (1, 1e9), (-1e3, 1e6)])
def test_any_units_without_bounds_are_as_good_as_true_bounds(scale, offset):
    (x, y), test = wave(6000), wave(1000, seed=1, noise=0)
    corners = np.array([[-1, -1], [1, 1.0]])  # shown first, they are the true bounds from the start
    bounded = trained(np.vstack([corners, x]), np.vstack([np.sin(3 * corners[:, :1]) * np.cos(2), y]))
    free = trained(x * scale + offset, y * scale + offset)
    assert error(free, *(part * scale + offset for part in test)) < 1.5 * error(bounded, *test)


def test_a_new_frame_changes_no_competitors_opinion():
    x, y = wave(2000)
    model = trained(x, y)
    everyone = range(len(model.pool))
    before = model.pool.opinions(x[:20], everyone)
    model.pool.reframe([-7, -1, -30], [2, 40, 3])
    after = model.pool.opinions(x[:20], everyone)
    near = before[2] > 0
    np.testing.assert_allclose(after[0][near], before[0][near], atol=1e-3)
    np.testing.assert_allclose(after[1][near], before[1][near], rtol=1e-2)


def test_a_stream_that_leaves_its_first_range_learns_the_new_one():
    (old, old_y), (x, y), (test, test_y) = wave(3000, seed=2), wave(12_000), wave(1000, seed=1, noise=0)
    model = trained(old / 10 - 3, old_y)
    model.learn(x, y)
    assert error(model, test, test_y) < 2 * error(trained(x, y), test, test_y)


def test_a_constant_column_that_starts_to_vary_is_learned():
    x, y = wave(8000)
    model = trained(np.c_[np.full(1000, 0.5), x[:1000, 1]], np.ones((1000, 1)))
    model.learn(x, y)
    assert error(model, *wave(500, seed=1, noise=0)) < 0.01


def test_far_from_the_data_the_prior_takes_over():
    x, y = wave(2000)
    model = trained(x, y)
    far = [[50, 0], [1e9, -1e90]]
    mean, variance = model.predict(far)
    np.testing.assert_allclose(mean, y.mean(), atol=1e-3)
    np.testing.assert_allclose(variance, y.var(), rtol=1e-2)
    assert (model.support(far) == 0).all()


def test_replayed_rows_are_no_support():
    x, y = wave(3000)
    model = trained(x[:1000], y[:1000])
    model.learn(x[1000:] + 10, y[1000:], real=False)
    assert (model.pool.rows_seen, model.pool.real_rows_seen) == (3000, 1000)
    assert np.median(model.support(x)) > 20
    assert np.median(model.support(x + 10)) < 0.1


def test_a_late_change_is_followed():
    x, y = wave(100_000, inputs=1)
    model = trained(x, y)
    model.learn(x[:2000], -y[:2000])
    test, test_y = wave(200, inputs=1, noise=0)
    assert error(model, test, -test_y) < 0.05  # it was 4 at the change


def test_a_change_in_one_region_costs_an_unvisited_one_nothing():
    x, y = wave(20_000)
    model, (test, test_y) = trained(x, y), wave(1000, seed=1, noise=0)
    left, right = test[:, 0] < -0.4, x[:, 0] > 0.3
    before = error(model, test[left], test_y[left])
    model.learn(x[right], -y[right])
    assert error(model, test[left], test_y[left]) < 2 * before


def test_the_blend_has_no_jump_at_a_face():
    model = trained(*wave(5000, noise=0.2))
    faces = np.array([model.pool.box(i)[0][0] for i in range(len(model.pool))])
    at = np.c_[faces[np.isfinite(faces)], np.full(np.isfinite(faces).sum(), 0.123)]
    np.testing.assert_allclose(model.predict(at - [1e-9, 0])[0], model.predict(at + 1e-9)[0], atol=1e-4)


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e200])
def test_a_bad_value_is_named_and_nothing_is_learned(bad):
    x, y = wave(500)
    model = trained(x, y)
    before = model.state()
    x[321, 1] = bad
    with pytest.raises(ValueError, match=r"x holds .* in row 321, column 1"):
        model.learn(x, y)
    with pytest.raises(ValueError, match="y has 3 rows, but x has 4"):
        model.learn(x[:4], y[:3])
    with pytest.raises(ValueError, match=r"\(rows, 2\).*got \(4, 1\)"):
        model.predict(x[:4, :1])
    assert_same(model.state(), before)


def test_any_memory_layout_gives_the_same_model():
    x, y = (np.round(10 * part) for part in wave(300))
    expected = trained(x, y).state()
    for variant in (np.asfortranarray(x), x.astype(int), x.astype(np.float32), np.repeat(x, 2, axis=0)[::2]):
        variant.flags.writeable = False
        assert_same(trained(variant, y).state(), expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((49, 1), "inputs must be between 1 and 48"),
        ((1, 0), "outputs"),
        ((1, 1, Settings(memory=0)), "memory"),
    ],
)
def test_limits_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        CompetitiveApproximator(*arguments)


@settings(max_examples=60)
@given(st.integers(0, 2**31), st.integers(1, 12), st.lists(st.integers(-60, 60), min_size=1, max_size=4))
def test_wild_streams_give_finite_answers(seed, inputs, exponents):
    rng = np.random.default_rng(seed)
    model = CompetitiveApproximator(inputs, 2, Settings(recall=32, maturity=20, max_competitors=30))
    for exponent in exponents:
        z = rng.standard_cauchy((150, inputs + 2)) * 10.0 ** (exponent * rng.random(inputs + 2))
        z[:, rng.random(inputs + 2) < 0.2] = rng.normal()
        z[:, rng.integers(inputs)] = z[:, 0]
        z = z[rng.integers(rng.integers(1, 150), size=150)]
        model.learn(z[:, :inputs], z[:, inputs:])
        mean, variance = model.predict(np.vstack([z[:, :inputs], rng.normal(size=(5, inputs))]))
        assert np.isfinite(mean).all() and np.isfinite(variance).all() and (variance >= 0).all()
    assert_same(CompetitiveApproximator.from_state(model.state()).state(), model.state())
