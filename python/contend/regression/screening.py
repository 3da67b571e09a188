"""Chooses the lens: the inputs that y depends on, and the scale to see them on. Small scout models decide.

Every useless input multiplies the space that the Gaussians must divide, so it pays to leave them out.
"""

import numpy as np

from contend._core import Lens, Pool
from contend.approximators import CompetitiveApproximator, Settings
from contend.hints import Floats
from contend.model.trend import standardised
from contend.regression.categories import MAX_CATEGORIES
from contend.regression.thrift import Thrifty

SCOUT = Settings(cooldown=0.02, max_competitors=80, redundancy=0)
PROBES = 48  # rows, for the quick look
GROUP = 3  # left-out inputs that one scout tries together
KEEP, ADMIT, CLEAR = 2, 3, 4  # standard errors
RARE = 0.1  # a column that leaves its usual value less often than this cannot be judged
HEAVY = 7  # a column's span over that of its densest half: 3.5 for a normal one
FEW_CATEGORIES = 8
UNWARPED = (0.0, 0.0)


def clear_lens(inputs: int) -> Lens:
    return Lens(range(inputs), [UNWARPED] * inputs, [[]] * inputs)


def better_lens(
    pool: Pool,
    lens: Lens,
    x: Floats,
    y: Floats,
    may_simplify: bool,
    categorical: list[int],
    rng: np.random.Generator,
) -> Lens | None:
    """For `pool`, which sees x through `lens`. Unless `may_simplify`, only a missed input changes it."""
    kept, warps, effects, seen = lens.columns, lens.warps, lens.effects, lens.view(x)
    chosen = set(kept)
    if may_simplify:
        warps, effects = best_warps(lens, x, y, categorical, rng), category_effects(x, y, categorical)
        chosen |= {column for column in categorical if effects[column]}
        is_new = [bool(own) for own in effects] != [bool(own) for own in lens.effects]
        if warps == lens.warps and not is_new:  # else the model is too poor to say what is useless
            chosen -= {kept[i] for i in useless(pool, seen, y, rng) if not effects[kept[i]]}
    if len(kept) < len(warps):
        everything = Lens(range(len(warps)), warps, effects).view(x)
        chosen |= missed(everything, y - pool.predict(seen)[0], kept, rng)
    if may_simplify:
        chosen = distinct(x, sorted(chosen))
    if (chosen, warps, effects) == (set(kept), lens.warps, lens.effects):
        return None
    return Lens(sorted(chosen), warps, effects)


def distinct(x: Floats, columns: list[int]) -> set[int]:
    """Without the constant ones, and those that are an earlier one in other units."""
    z = x.T[columns]
    z -= z[:, :1].copy()
    z /= np.abs(z).max(axis=1, keepdims=True) + 1e-100
    products = z @ z.T
    squares = products.diagonal()
    is_copy = np.tril(np.square(products) > (1 - 1e-10) * np.outer(squares, squares), -1).any(axis=1)
    return set(np.compress((squares > 0) & ~is_copy, columns).tolist() or columns)


def category_effects(x: Floats, y: Floats, categorical: list[int]) -> list[list[float]]:
    """Each category's shrunken effect on the first target, beside a line in the numbers, by backfitting.

    An input keeps its plain codes if it shows no clear effect, or has few categories: codes keep apart
    those that differ only in how they answer to other inputs.
    """
    effects: list[list[float]] = [[] for _ in x.T]
    codes = {
        column: x[:, column].clip(0, MAX_CATEGORIES).astype(int)
        for column in categorical
        if np.ptp(x[:, column]) >= FEW_CATEGORIES
    }
    if not codes:
        return effects
    basis = np.linalg.qr(np.column_stack([np.ones(len(x)), np.delete(x - x[0], list(codes), axis=1)]))[0]
    rest, parts = y[:, 0] - y[:, 0].mean(), dict.fromkeys(codes, np.zeros(len(x)))
    for column in 3 * list(codes):
        rest = rest - basis @ (basis.T @ rest) + parts[column]
        counts = np.bincount(codes[column])
        means, levels = np.bincount(codes[column], rest) / np.maximum(counts, 1), np.count_nonzero(counts)
        noise = np.square(rest - means[codes[column]]).sum() / max(len(x) - levels, 1)
        excess = counts @ np.square(means) - noise * levels
        is_clear = len(x) > 2 * levels and excess > ADMIT * noise * np.sqrt(2 * levels)
        means *= is_clear and counts / (counts + noise * len(x) / excess + 1e-9)
        effects[column], parts[column] = means.tolist() if is_clear else [], means[codes[column]]
        rest -= parts[column]
    return effects


def best_warps(
    lens: Lens, x: Floats, y: Floats, categorical: list[int], rng: np.random.Generator
) -> list[tuple[float, float]]:
    """Compress the heavy tails if a scout then does better: it does not where y is linear in them."""
    other = [UNWARPED] * len(lens.warps)
    if lens.warps == other:
        some = x[:: max(len(x) // 256, 1)]
        other = [
            UNWARPED if i in categorical else _compressing_warp(column) for i, column in enumerate(some.T)
        ]
    if all(lens.warps[column] == other[column] for column in lens.columns):
        return lens.warps
    losses = []
    rows = rng.permutation(len(x))
    for warps in (lens.warps, other):
        seen = Lens(lens.columns, warps, lens.effects).view(x)
        scout, test = _scout(seen, y, rows)
        losses.append(np.abs(scout.predict(seen[test])[0] - y[test]).mean(axis=0) + 1e-100)
    return other if np.mean(losses[1] / losses[0]) < 0.97 else lens.warps


def _compressing_warp(column: Floats) -> tuple[float, float]:
    """Linear where the values of a heavy-tailed column are densest, and logarithmic beyond."""
    values = np.unique(column)
    half, eighth = len(values) // 2, len(values) // 8
    if eighth < 4 or values[-3] - values[2] < max(HEAVY * (values[half:] - values[:-half]).min(), 1e-50):
        return UNWARPED
    spans = values[eighth:] - values[:-eighth]
    return float(values[spans.argmin() + eighth // 2]), max(float(spans.min()), 1e-90)


def doubtful(model: Pool, x: Floats) -> list[int]:
    """The model's inputs that move its prediction by less than its own error does."""
    probes = np.tile(x[:: max(len(x) // PROBES, 1)], (model.inputs + 1, 1, 1))
    for i in range(model.inputs):
        probes[i, :, i] = probes[i, ::-1, i]
    means = model.predict(probes.reshape(-1, model.inputs))[0].reshape(model.inputs + 1, probes.shape[1], -1)
    weak = (np.square(means[:-1] - means[-1]).mean(axis=1) < model.squared_errors()).all(axis=1)
    return [i for i in np.flatnonzero(weak).tolist() if np.mean(x[:, i] != np.median(x[:, i])) > RARE]


def useless(model: Pool, x: Floats, y: Floats, rng: np.random.Generator) -> list[int]:
    """The model's inputs that show no effect, provided that another shows a clear one."""
    weak = doubtful(model, x)
    if weak:  # a clear slope is evidence enough, and far cheaper than a scout's
        weak = [i for i, score in zip(weak, _slope_evidence(x, y)[weak], strict=True) if score < CLEAR]
    if not weak:
        return []
    evidence = _evidence(x, y, weak, rng)
    if len(weak) == model.inputs and evidence.max() < CLEAR:
        return []
    return [i for i, score in zip(weak, evidence, strict=True) if score < KEEP]


def missed(x: Floats, errors: Floats, kept: list[int], rng: np.random.Generator) -> set[int]:
    """The columns besides `kept` that explain some of the errors of a model on `kept`."""
    others = rng.permutation(np.setdiff1d(range(x.shape[1]), kept)).tolist()
    groups = [others[start : start + GROUP] for start in range(0, len(others), GROUP)]
    if len(groups) > 1:  # small groups show weak inputs; only all together show those that work in pairs
        groups.append(others)
    found: set[int] = set()
    for group in groups:
        evidence = _evidence(x[:, group + kept], errors, list(range(len(group))), rng)
        found.update(column for column, score in zip(group, evidence, strict=True) if score > ADMIT)
    return found


def _slope_evidence(x: Floats, y: Floats) -> Floats:
    """Each column's largest t-value in least squares."""
    x, y = standardised(x), standardised(y)
    inverse = np.linalg.inv(x.T @ x + 1e-6 * len(x) * np.eye(x.shape[1]))
    slopes = inverse @ (x.T @ y)
    noise = np.square(y - x @ slopes).mean(axis=0) + 1e-6
    return np.asarray(np.sqrt(np.max(np.square(slopes) / noise, axis=1) / inverse.diagonal()))


def _scout(x: Floats, y: Floats, rows: np.ndarray) -> tuple[Pool, np.ndarray]:
    """A model of two thirds of the rows, and the other third."""
    test, train = np.split(rows, [len(rows) // 3])
    scout = CompetitiveApproximator(x.shape[1], y.shape[1], SCOUT).pool
    scout.learn(x[train], y[train], True, Thrifty(scout, SCOUT))
    return scout, test


def _evidence(x: Floats, y: Floats, columns: list[int], rng: np.random.Generator) -> Floats:
    """By how many standard errors shuffling each column worsens a fresh model, on rows new to it."""
    scout, test = _scout(x, y, rng.permutation(len(x)))
    x, y, scale = x[test], y[test], np.ptp(y, axis=0) + 1e-100
    usual = np.square((scout.predict(x)[0] - y) / scale)
    scores = []
    for column in columns:
        shuffled = x.copy()
        shuffled[:, column] = np.roll(x[:, column], 1)
        loss = np.square((scout.predict(shuffled)[0] - y) / scale) - usual
        scores.append(np.max(loss.mean(axis=0) / (loss.std(axis=0) + 1e-100)) * np.sqrt(len(x)))
    return np.array(scores)
