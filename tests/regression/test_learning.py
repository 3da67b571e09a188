"""What the regressor learns from awkward streams, and how honest it is about it."""

import numpy as np
import pytest

from streams import error, learned, ripple, sample


@pytest.fixture(scope="module")
def model():
    return learned(*sample(8000))


def test_units_and_offsets_change_nothing(model):
    X, y = sample(8000)
    moved = learned(X * [1e3, 1e-6] + [1e9, 0], 1e-3 * y + 1e4)
    means, deviations = moved.predict(X * [1e3, 1e-6] + [1e9, 0], return_std=True)
    assert np.var(1e3 * (means - 1e4) - ripple(X)) / np.var(ripple(X)) < 1.5 * error(model) < 0.005
    assert np.median(deviations) == pytest.approx(1e-4, rel=0.15)


def test_far_from_the_data_it_says_so(model):
    far = np.array([[3.0, 0.0], [-50.0, 50.0], [1e30, 0.0]])
    means, deviations = model.predict(far, return_std=True)
    assert np.abs(means).max() < 2 and deviations.min() > 0.45  # y's own is 0.5
    assert model.confidence(far).max() < 0.01


def test_confidence_tells_no_data_from_noise_and_intervals_hold_in_both_halves():
    def noisy(seed):
        X, y = sample(20_000, noise=0, seed=seed)
        y += np.where(X[:, 0] < 0, 0.03, 0.3) * np.random.default_rng(seed + 1).normal(size=len(y))
        outside_hole = np.hypot(X[:, 0] + 0.5, X[:, 1]) > 0.45
        return X[outside_hole], y[outside_hole]

    model, (X, y) = learned(*noisy(0)), noisy(10)
    hole, loud = model.confidence([[-0.5, 0], [0.5, 0]])
    assert hole < 0.5 and loud > 0.9
    means, deviations = model.predict(X, return_std=True)
    for half in (X[:, 0] < 0, X[:, 0] > 0):
        assert 0.87 < np.mean((np.abs(y - means) < 1.645 * deviations)[half]) < 0.93


@pytest.mark.parametrize(("coverage", "slack"), [(0.3, 0.04), (0.5, 0.04), (0.9, 0.02), (0.99, 0.007)])
def test_intervals_hold_under_heavy_tails(coverage, slack):
    X, y = sample(40_000, noise=0)
    y += 0.1 * np.random.default_rng(1).standard_t(3, size=len(y))
    low, high = learned(X[:30_000], y[:30_000]).predict_interval(X[30_000:], coverage)
    assert np.mean((low < y[30_000:]) & (y[30_000:] < high)) == pytest.approx(coverage, abs=slack)


def test_the_gradient_is_that_of_the_prediction_and_near_the_truth():
    X, y = sample(8000, inputs=3, noise=0.02)
    model, X = learned(X * [100, 1, 1], y), X[:300] * 0.9
    slopes, steps = model.gradient(X * [100, 1, 1]) * [100, 1, 1], 0.0003 * np.eye(3)
    for function, tolerance in ((lambda X: model.predict(X * [100, 1, 1]), 0.002), (ripple, 0.2)):
        expected = np.transpose([(function(X + step) - function(X - step)) / 0.0006 for step in steps])
        assert np.linalg.norm(slopes - expected) < tolerance * np.linalg.norm(expected)


def test_degenerate_columns_and_targets():
    X, y = sample(4000)
    for rows, targets, tolerance in [
        (np.tile(X[:3], (300, 1)), np.tile(y[:3], 300), 0.01),
        (X, np.full(4000, 7.0), 1e-6),
        (np.ones_like(X), np.zeros(4000), 1e-6),
        (np.column_stack([X[:, 0], X, np.full(4000, 5.0)]), ripple(X), 0.025),
    ]:
        model = learned(rows, targets)
        means, deviations = model.predict(rows, return_std=True)
        assert np.sqrt(np.mean((means - targets) ** 2)) < tolerance
        assert np.isfinite([deviations, model.confidence(rows), *model.gradient(rows).T]).all()


def test_useless_inputs_are_left_out(model):
    wide = learned(*sample(8000, inputs=8))
    assert wide.support_.tolist() == [True, True] + 6 * [False]
    assert error(wide) < 1.5 * error(model)
    far = [[0, 0, 0, 0, 0, 0, 0, 100]]
    assert wide.confidence(far) < 0.01 and wide.predict(far, return_std=True)[1] > 0.45


def test_inputs_that_work_only_in_pairs_steps_or_rarely_are_kept():
    def truth(X):
        return 3 * X[:, 0] + X[:, 1] * X[:, 2] + 0.3 * (X[:, 3] > 0) + X[:, 4]

    X, y = sample(8000, inputs=7)
    X[:, 4] = X[:, 4] > 0.99
    assert learned(X, y - ripple(X) + truth(X)).support_.tolist() == 5 * [True] + 2 * [False]


@pytest.mark.parametrize("change", [4500, 9000, 40_000])
def test_an_input_that_comes_to_matter_is_taken_back(change):
    X, y = sample(change + 12_000, inputs=3)
    model = learned(X[:change], y[:change])
    assert not model.support_[2]
    model.partial_fit(X[change:], y[change:] + X[change:, 2])
    assert error(model, lambda X: ripple(X) + X[:, 2]) < 0.02


def test_a_sorted_stream_is_learned_over_its_whole_range(model):
    X, y = sample(8000)
    order = X[:, 0].argsort()
    assert error(learned(X[order], y[order])) < 2 * error(model)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (lambda X: X, lambda X: X + np.array([2, 0])),
        (lambda X: X, lambda X: X - np.array([1000, 500])),
        (lambda X: X / 10, lambda X: X),
        (lambda X: X * [1, 0], lambda X: X),
    ],
    ids=["next door", "far away", "all around", "a constant starts to vary"],
)
def test_a_stream_that_leaves_its_range_learns_the_new_one_and_keeps_the_old(old, new):
    def rows(where, seed):
        X, y = sample(5000, seed=seed)
        return where(X), y - ripple(X) + ripple(where(X))

    ratios = []
    for seed in range(3):
        model = learned(*rows(old, seed))
        at_first = error(model, where=old)
        model.partial_fit(*rows(new, 10 + seed))
        alone = error(learned(*rows(new, 10 + seed)), where=new)
        ratios.append([error(model, where=new) / alone, error(model, where=old) / max(at_first, alone)])
    assert np.mean(ratios, axis=0).max() < 2


def test_a_rare_second_regime_far_away_is_learned():
    X, y = sample(20_000)
    rare, offset = np.arange(3000, 20_000, 8), np.array([16, 6]) * np.pi  # whole periods
    X[rare] += offset
    assert error(learned(X, y), where=lambda X: X + offset) < 0.02  # about 1 without a cover of its own


def test_heavy_tails_are_compressed_only_where_that_helps():
    X, y = sample(8000)
    skewed = np.exp(5 * X)
    model = learned(skewed, y)
    assert np.var(model.predict(skewed) - ripple(X)) / np.var(ripple(X)) < 0.02
    steps = 1e-3 * skewed[:200] * [1, 0]
    rises = model.predict(skewed[:200] + steps) - model.predict(skewed[:200] - steps)
    assert np.median(model.gradient(skewed[:200])[:, 0] * 2 * steps[:, 0] / rises) == pytest.approx(
        1, abs=0.02
    )
    line = learned(skewed, skewed.sum(axis=1) + y - ripple(X))
    assert np.std(line.predict(skewed) - skewed.sum(axis=1)) < 0.2


def test_an_abrupt_change_is_followed():
    X, y = sample(42_000)
    model = learned(X[:40_000], y[:40_000]).partial_fit(X[40_000:], -y[40_000:])
    assert error(model, lambda X: -ripple(X)) < 0.03


def test_a_short_memory_follows_a_slow_drift_and_a_long_one_is_better_without():
    X, y = sample(40_000)
    drift = np.linspace(-2, 0, len(y))
    assert error(learned(X, y + drift, memory=1000)) < 0.04 and error(learned(X, y + drift)) < 0.1
    tilt = drift * X[:, 0]  # which the last row's error does not give away
    assert error(learned(X, y + tilt, memory=1000)) < 0.5 * error(learned(X, y + tilt))
    assert error(learned(X, y)) < 0.5 * error(learned(X, y, memory=1000))


def test_offsets_of_repeated_values_are_learned_only_where_they_exist(model):
    X, y = sample(8000)
    rng = np.random.default_rng(1)
    machine, offsets = rng.integers(300, size=8000), rng.normal(0, 0.2, 300)
    coded = np.column_stack([X, machine])
    assert np.std(learned(coded, y + offsets[machine]).predict(coded) - ripple(X) - offsets[machine]) < 0.08
    assert np.var(learned(coded, y).predict(coded) - ripple(X)) / np.var(ripple(X)) < 1.5 * error(model)


def test_what_it_keeps_of_a_stream_is_bounded_even_and_in_order():
    X, y = sample(60_000)
    kept = learned(X, y)._model.recollect().y.ravel()
    assert kept.tolist() == y[[*range(0, 60_000 - 2048, 4), *range(60_000 - 2048, 60_000)]].tolist()


def test_streams_with_drift_rising_noise_and_heavy_tails_are_learned_to_their_end():
    for seed in range(200):
        rng = np.random.default_rng(seed)
        rows, inputs = (6000, 3) if seed % 20 == 0 else (900, 2)
        X, _ = sample(rows, inputs, seed=seed)
        late = np.arange(rows) > rng.integers(rows // 10, rows // 2)
        y = np.where(late & (rng.random() < 0.5), ripple(X[:, ::-1]), ripple(X))
        y += np.where(late, rng.choice([0.03, 0.3, 1]), 0.03) * rng.standard_t(rng.choice([1.5, 3, 30]), rows)
        if rng.random() < 0.3:
            X[:, -1] = np.tan(1.57 * X[:, -1])
        assert np.isfinite(learned(X, y).predict(X[:50], return_std=True)).all(), seed


def test_a_rise_of_the_noise_does_not_start_over_without_end():
    rng = np.random.default_rng(9)
    X = rng.uniform(-1, 1, (20_000, 4))
    cross = np.exp(-np.square(X[:, :2]) @ [[10, 0, 5], [0, 50, 5]]) * [1, 1, 1.25]
    truth = cross.max(axis=1) + 0.05 * X[:, 2]
    y = truth + rng.normal(size=len(X)) * np.where(np.arange(len(X)) < rng.integers(600, 3000), 0.03, 0.3)
    assert np.std(learned(X, y).predict(X) - truth) < 0.06
