"""Chooses a plant's lags, terms and weights by their error over many steps, on parts of a log held out.

A fit to single steps takes a sensor's noise for motion, and so simulates badly. This one minimises the error
of free runs: the output-error method, with terms that are chosen on that same error.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from contend import _core
from contend.experience.transitions import Transitions
from contend.hints import Floats
from contend.model.dynamics import Dynamics
from contend.model.encoder import StateEncoder
from contend.model.forecaster import Forecaster, step_errors
from contend.model.function import Function, plain
from contend.model.lagged import LaggedBasis, Past, Terms
from contend.model.trend import Trend
from contend.model.windows import Windows

ORDERS = (0, 1, 2, 4)  # past actions and changes that the search starts from
HORIZONS, OVERLAP = (16, 64, 256), 4  # steps of a free run, and runs through each row
LEAST_RUNS = 3  # that the log must hold end to end
DIVERGING = 0.1  # share of the variance: a horizon that loses more than this is too long
NOISE_RATIOS = (1e-6, 1e-4, 1e-2, 1, 100)  # of the process to the sensor
TAILS = 10  # degrees of freedom of the misses
EXACT = 1e-9  # share of the variance that counts as no error
CONVERGED, ITERATIONS, REVISIONS, FINALISTS = 0.003, 15, 6, 12
CANDIDATES, NEW_TERMS = 400, 8  # in one revision: curved terms tried, and terms taken for each output

# Prices are shares of the error that something must remove. By degree, to enter in a revision:
ENTRY_PRICES = np.array([1e-9, 0.05, 0.01, 0.015, 0.02])
TERM_PRICE, STATE_PRICE = 0.03, 0.06  # and on held-out folds: each term, and each number in a state
RIDGES = np.array([0, 0.01, 1, 1, 1])  # by degree, on a term's share of a step
SHRINKAGE = 0.2  # on a curved term's share of a whole run

# Work is counted, in about nanoseconds, and not timed: the same seed must give the same model.
BUDGET, RUNS = 2e9, 400


@dataclass(frozen=True)
class Draft:
    past: Past
    terms: Terms
    weights: Floats
    noise_ratio: float = 1e-2


class Linearised(NamedTuple):
    """The free runs' misses and slopes in the weights, and the normal equations of each fold."""

    misses: Floats
    slopes: Floats
    grams: Floats
    gradients: Floats
    totals: Floats


class Fit(NamedTuple):
    draft: Draft
    misses: Floats  # of each step of a free run, by weights that were fitted without its fold
    score: float


class Search:
    def __init__(self, base: Dynamics, log: Transitions, rng: np.random.Generator) -> None:
        """`base` gives the geometry and the saturation, for a log of features."""
        encoder = base.encoder
        self._base, self._log, self._rng = base, log, rng
        self._basis, self._outputs = LaggedBasis(encoder, log), encoder.coordinates
        self._changes = encoder.core.changes(log.observations, log.next_observations)
        variances = encoder.geometry.spreads(np.vstack([log.observations, log.next_observations])) ** 2
        self._variances = np.where(variances > 1e-200, variances, 1.0)
        self._blanks: dict[Past, Forecaster] = {}
        self._work = 0.0
        self.noise = np.minimum(step_errors(base, log), self._one_step(max(ORDERS))[1])
        typical = self._one_step(1)[0]
        self._most_rows = BUDGET / RUNS / self._cost(typical, 2 * len(typical.terms))
        self.windows = self._windows(HORIZONS[0])

    def finalists(self) -> list[Fit]:
        """The best few of all that were tried, and last the best linear one."""
        fits = self._linear_fits()
        linear = fits[0]
        # Lags can stand in for curvature, so the model without them gets its chance to bend.
        leaders = [fit for rank, fit in enumerate(fits) if rank < 2 or not any(fit.draft.past)]
        leaders.sort(key=lambda fit: any(fit.draft.past))
        # They take turns, so that the budget cannot go to one of them alone.
        for _ in range(REVISIONS):
            revised = [(old, new) for old in leaders if self._work < BUDGET and (new := self._revised(old))]
            fits += [fit for _, new in revised for fit in new]
            leaders = _by_score(new[0] for old, new in revised if new[0].score < old.score)
        return [*(fit for fit in _by_score(fits)[:FINALISTS] if fit is not linear), linear]

    def _score(self, misses: Floats, encoder: StateEncoder) -> float:
        return self._log_error(misses) + STATE_PRICE * encoder.size

    def score_of(self, forecaster: Forecaster, windows: Windows) -> float:
        return self._score(forecaster.misses(windows)[0], forecaster.encoder)

    def optimism(self, fit: Fit) -> float:
        """How much better it scores on the rows that it was fitted to."""
        return fit.score - self.score_of(self.forecaster(fit.draft), self.windows)

    def forecaster(self, draft: Draft, probe: Trend | None = None) -> Forecaster:
        """`probe` saves making the draft's terms anew."""
        if draft.past not in self._blanks:
            encoder = self._base.encoder.with_past(*draft.past)
            dynamics = replace(self._base, encoder=encoder, loads=np.zeros((0, self._outputs)))
            self._blanks[draft.past] = Forecaster.of(dynamics, encoder.states(self._log), self.noise)
        blank, probe = self._blanks[draft.past], probe or self._probe(draft)
        terms = [
            (*term[:3], term[3] * w) for term, w in zip(probe.terms, draft.weights.tolist(), strict=True)
        ]
        change = Function(plain(range(len(probe.centre))), replace(probe, terms=terms), noise=self.noise)
        dynamics = replace(blank.dynamics, change=change)
        return replace(blank, dynamics=dynamics, process_noise=draft.noise_ratio * blank.sensor_noise)

    def doubts(self, draft: Draft) -> Trend:
        """The terms whose weights are uncertain: a linear one that was left out may not be quite 0."""
        return self._basis.trend(sorted({*draft.terms, *self._linear((0, 0))}), draft.past)

    def _linear_fits(self) -> list[Fit]:
        """Short runs lead the weights towards those for long ones, and an unstable plant allows no others."""
        drafts = {draft.past: draft for draft, _ in map(self._one_step, ORDERS)}
        fits = self._ranked(list(drafts.values()))
        for horizon in HORIZONS[1:]:
            shorter, self.windows = self.windows, self._windows(horizon)
            if self.windows.horizon > shorter.horizon:
                longer = self._ranked([fit.draft for fit in fits])
                before, after = (np.mean(best.misses**2 / self._variances) for best in (fits[0], longer[0]))
                if after < before + DIVERGING:
                    fits = longer
                    continue
            self.windows = shorter
            break
        return fits

    def _windows(self, horizon: int) -> Windows:
        longest = max(int(min(len(self._log) / LEAST_RUNS, self._most_rows / 10)), 1)
        return Windows.of(self._log, min(horizon, longest), self._most_rows, OVERLAP)

    def _ranked(self, drafts: list[Draft]) -> list[Fit]:
        fits = [self._fitted(drafts[0])]
        fits += [self._fitted(draft) for draft in drafts[1:] if self._work < BUDGET / 2]
        return _by_score(fits)

    def _one_step(self, order: int) -> tuple[Draft, Floats]:
        """A linear model by least squares on single steps, and its mean squared errors."""
        past = self._basis.allowed((order, order))
        design = self._basis.design(self._basis.linear(past))
        weights = _solved(design @ design.T, design @ self._changes, 1e-10)
        errors = np.mean((self._changes - design.T @ weights) ** 2, axis=0)
        return Draft(past, self._linear(past), weights.T.ravel()), errors

    def _linear(self, past: Past) -> Terms:
        return [(output, term) for output in range(self._outputs) for term in self._basis.linear(past)]

    def _fitted(self, draft: Draft) -> Fit:
        """Takes the filter that starts its runs best, then the weights by Levenberg-Marquardt."""
        probe, damping = self._probe(draft), 1e-6
        filters = (replace(draft, noise_ratio=ratio) for ratio in NOISE_RATIOS)
        draft = min(filters, key=lambda each: self._loss(self._misses(each, probe)))
        local = self._linearised(draft, probe)
        prior = self._prior(draft, local)
        for _ in range(ITERATIONS):
            gram = local.grams.sum(axis=0) + np.diag(prior)
            gradient, loss, gain = (
                local.gradients.sum(axis=0) - prior * draft.weights,
                self._loss(local.misses),
                0.0,
            )
            while gain <= 0 and damping < 30:
                new = replace(draft, weights=draft.weights + _solved(gram, gradient, damping))
                gain = loss - self._loss(self._misses(new, probe))
                gain += float(prior @ (draft.weights**2 - new.weights**2)) / local.misses.size
                damping = max(damping / 30, 1e-11) if gain > 0 else damping * 30
            if gain > 0:
                draft, local = new, self._linearised(new, probe)
            if gain < CONVERGED or self._work > BUDGET:
                break
        misses = self._held_out(local, prior)
        price = TERM_PRICE * len(draft.terms) / self._outputs
        return Fit(draft, misses, self._score(misses, self._blanks[draft.past].encoder) + price)

    def _held_out(self, local: Linearised, prior: Floats) -> Floats:
        """One Gauss-Newton step shows what each fold would miss if it were left out of the fit."""
        gram, gradient = local.grams.sum(axis=0) + np.diag(prior), local.gradients.sum(axis=0)
        misses = local.misses.copy()
        for rows, own_gram, own in zip(self.windows.folds, local.grams, local.gradients, strict=True):
            step = _solved(gram - own_gram, gradient * len(rows) / len(misses) - own, 1e-10)
            misses[rows] -= local.slopes[rows] @ step
        return misses

    def _revised(self, fit: Fit) -> list[Fit]:
        """New terms enter with a weight of 0, so that the fit can only improve. Then idle ones leave."""
        wide, fits = self._with_candidates(fit.draft), [fit]
        kept = (self._selected(wide, fit.draft) != 0) | (wide.weights != 0)
        if kept.sum() > len(fit.draft.terms):
            fits.append(self._fitted(self._only(wide, kept)))
        draft = fits[-1].draft
        weights = self._selected(draft, draft)
        if 0 < np.count_nonzero(weights) < len(weights):
            fits.append(self._fitted(self._only(replace(draft, weights=weights), weights != 0)))
        return _by_score(fits[1:])

    def _with_candidates(self, draft: Draft) -> Draft:
        """The same model, with further terms of weight 0: a longer past, and curves in the recent one."""
        basis, curved = self._basis, []
        past = basis.allowed((basis.longest[0], draft.past[1] + 1))
        past = past if past[0] >= draft.past[0] and any(draft.past) else draft.past
        for output in range(self._outputs):
            parents = [term for own, term in draft.terms if own == output]
            recent = min(draft.past[0], 1), min(draft.past[1], 2)
            curved += [(output, term) for term in basis.curved(recent, parents)]
        # Of too many, each revision tries others. A low degree has the better chance.
        order = np.argsort(self._rng.random(len(curved)) * basis.degrees(curved) ** 2)
        weights = dict.fromkeys([*self._linear(past), *(curved[i] for i in order[:CANDIDATES])], 0.0)
        weights.update(zip(draft.terms, draft.weights, strict=True))
        terms = sorted(weights)
        return replace(draft, past=past, terms=terms, weights=np.array([weights[term] for term in terms]))

    def _selected(self, wide: Draft, draft: Draft) -> Floats:
        """Weights for `wide`, which is `draft` and more, by stepwise regression on the free runs' slopes."""
        local, weights = self._linearised(replace(draft, past=wide.past), self._probe(wide)), wide.weights
        gram, gradient = local.grams.sum(axis=0), local.gradients.sum(axis=0)
        moments = gradient + gram @ weights
        total = local.totals.sum() + (gradient + moments) @ weights
        prices, start = ENTRY_PRICES[self._basis.degrees(wide.terms)] / self._outputs, np.flatnonzero(weights)
        most = min(len(start) + NEW_TERMS * self._outputs, len(self._log) * self._outputs // 4 + 1)
        gram += np.diag(self._prior(wide, local))
        self._work += len(weights) * most**2 + 1e7 * self._outputs  # with the listing of candidates
        return _core.select_terms(gram, moments, total, prices, 1e-13 * total, most, start.tolist())

    def _only(self, draft: Draft, kept: np.ndarray) -> Draft:
        terms = [draft.terms[i] for i in np.flatnonzero(kept)]
        return replace(draft, past=self._basis.past_of(terms), terms=terms, weights=draft.weights[kept])

    def _prior(self, draft: Draft, local: Linearised) -> Floats:
        """Each weight's precision. It keeps large terms from cancelling, and fades as a fit gets exact."""
        degrees, outputs = self._basis.degrees(draft.terms), [output for output, _ in draft.terms]
        steps = self._changes.var(axis=0) + EXACT * self._variances
        unexplained = np.mean(self._scales(local.misses) / self._variances)
        effects = (degrees > 1) * np.diag(local.grams.sum(axis=0))
        return np.asarray(
            RIDGES[degrees] * len(self.windows) / steps[outputs] + SHRINKAGE * unexplained * effects
        )

    def _probe(self, draft: Draft) -> Trend:
        return self._basis.trend(draft.terms, draft.past)

    def _linearised(self, draft: Draft, probe: Trend) -> Linearised:
        misses, slopes = self.forecaster(draft).misses(self.windows, probe)
        self._work += 1.5e6 + len(self.windows) * self._cost(draft, len(probe.terms))
        scales, sums = np.sqrt((TAILS + 1) / (TAILS * self._scales(misses) + misses**2)), []
        for rows in self.windows.folds:
            target = (misses[rows] * scales[rows]).ravel()
            design = (slopes[rows] * scales[rows, :, None]).reshape(len(target), -1)
            sums.append((design.T @ design, target @ design, target @ target))
        return Linearised(misses, slopes, *map(np.array, zip(*sums, strict=True)))

    def _misses(self, draft: Draft, probe: Trend) -> Floats:
        self._work += 5e5 + len(self.windows) * self._cost(draft, 0)
        return self.forecaster(draft, probe).misses(self.windows)[0]

    def _cost(self, draft: Draft, slopes: int) -> float:
        """Of one step of a run."""
        size, read = len(self._basis.columns(draft.past)), 0.3
        predictions = (1 + size * (1 if slopes else read)) * (40 + 2 * len(draft.terms))
        covariance = read * size**2 * (2 + self._outputs)
        return 100 + predictions + covariance + slopes * self._outputs * (5 + 0.5 * size + 0.03 * slopes)

    def _log_error(self, misses: Floats) -> float:
        return float(np.mean(np.log(np.mean(misses**2, axis=0) / self._variances + EXACT)))

    def _scales(self, misses: Floats) -> Floats:
        """The squared scale of each output's misses, as a Student's t."""
        squares = misses[:: 1 + len(misses) // 1500] ** 2 + EXACT * self._variances
        scales = squares.mean(axis=0)
        for _ in range(4):
            weights = 1 / (TAILS + squares / scales)
            scales = np.einsum("ij,ij->j", weights, squares) / weights.sum(axis=0)
        return np.asarray(scales)

    def _loss(self, misses: Floats) -> float:
        """Twice the negative log-likelihood of a miss. Heavy tails keep a few runs that stray from ruling."""
        scales = self._scales(misses)
        tails = (TAILS + 1) * np.mean(np.log1p((misses**2 + EXACT * self._variances) / (TAILS * scales)))
        return float(np.mean(np.log(scales)) + tails)


def _by_score(fits: Iterable[Fit]) -> list[Fit]:
    return sorted(fits, key=lambda fit: fit.score)


def _solved(gram: Floats, right: Floats, damping: float) -> Floats:
    """With `damping` times the diagonal added to it. A term that never shows gets no weight."""
    shown = np.diag(gram) > 1e-200
    scale = shown / np.sqrt(np.where(shown, np.diag(gram), 1))
    scaled = gram * np.outer(scale, scale) + damping * np.eye(len(gram))
    return np.asarray((scale * np.linalg.solve(scaled, (scale * right.T).T).T).T)
