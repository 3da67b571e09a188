"""Sparse trends: the broad shape that a model starts from, where the data is too thin to show more."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any, Self

import numpy as np

from contend import _core
from contend.hints import Floats, State, Work

Term = tuple[int, ...]  # the factors of a product, in order; none for the constant

MAX_CANDIDATES = 240  # in one regression
MAX_CUBED = 12  # inputs, up to which every cubic term is tried
MAX_CURVED = 24  # terms of one output, beyond the linear ones
PRICES = np.array([1e-9, 3, 14, 20, 26])  # by degree: the squared t-value that a term must reach
LEAST_SHARE = 0.01  # of the error, that a curved term must remove however many rows there are
EXACT = 1e-6  # share of the variance that counts as no error


@dataclass(frozen=True)
class Trend:
    """A sum of `terms`, each (output, factor, factor, weight).

    The factors are numbered: each input less its `centre`, then 1, then |input - knot| for each (input, knot)
    in `hinges`, then the product of each pair of earlier factors in `products`.
    """

    outputs: int
    centre: Floats
    hinges: list[tuple[int, float]]
    products: list[tuple[int, int]]
    terms: list[tuple[int, int, int, float]]

    @classmethod
    def constant(cls, inputs: int, values: Floats) -> Self:
        return cls(len(values), np.zeros(inputs), [], [], []).shifted(values)

    def shifted(self, offsets: Floats) -> Self:
        one = len(self.centre)
        return replace(self, terms=self.terms + [(j, one, one, w) for j, w in enumerate(offsets.tolist())])

    @property
    def core(self) -> _core.Trend:
        return _core.Trend(self.outputs, self.centre, self.hinges, self.products, self.terms)

    @cached_property
    def _function(self) -> _core.Function:
        inputs = [(column, -1) for column in range(len(self.centre))]
        return _core.Function(inputs, self.core, None, [], np.zeros(self.outputs))

    def __call__(self, x: Floats) -> Floats:
        return self._function.predict(x)[0]

    def inputs_in_use(self) -> list[int]:
        reads = [{i} for i in range(len(self.centre))] + [set()] + [{i} for i, _ in self.hinges]
        for left, right in self.products:
            reads.append(reads[left] | reads[right])
        return sorted({i for _, left, right, _ in self.terms for i in reads[left] | reads[right]})

    def state(self) -> State:
        return {
            "outputs": self.outputs,
            "centre": self.centre,
            "hinges": self.hinges,
            "products": self.products,
            "terms": self.terms,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        lists: Any = (list(map(tuple, state[key])) for key in ("hinges", "products", "terms"))
        return cls(state["outputs"], state["centre"], *lists)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_state, (self.state(),)


class Basis:
    """The factors that terms are made of: scaled inputs, and hinges at up to `knots` quantiles of each."""

    def __init__(self, x: Floats, knots: int = 0) -> None:
        mean, spread, low, high = x.mean(axis=0), x.std(axis=0), x.min(axis=0), x.max(axis=0)
        self._varying = np.flatnonzero(high - low > 1e-100).tolist()
        # Laws of physics, and rewards, are sparse about zero. Far from zero its powers would all look alike.
        self._centre = np.where(np.abs(mean) < 2 * spread, 0, mean)
        knots = min(knots, min(len(x), MAX_CANDIDATES) // (2 * len(self._varying) + 1))
        ranks = (np.arange(knots) + 1) * len(x) // (knots + 1)
        places = np.vstack([np.sort(x, axis=0)[ranks], np.zeros((min(knots, 1), x.shape[1]))]).T.tolist()
        self._hinges = [(i, k) for i in self._varying for k in sorted(set(places[i])) if low[i] < k < high[i]]
        self._one, self.hinged = x.shape[1], [i for i, _ in self._hinges]
        scale = 1 / np.maximum(spread, 1e-50)
        self._scale = np.r_[scale, 1, scale[self.hinged]]
        self.linear: list[Term] = [(), *((i,) for i in self._varying)]
        self._bent: list[Term] = [(self._one + 1 + hinge,) for hinge in range(len(self._hinges))]

    def design(self, x: Floats, terms: list[Term]) -> Floats:
        """A row for each term, and a column for each row of x."""
        hinges = np.abs(x[:, self.hinged] - [knot for _, knot in self._hinges])
        factors = (np.hstack([x - self._centre, np.ones((len(x), 1)), hinges]) * self._scale).T.copy()
        width = max(1, *map(len, terms))
        first, *others = np.array([term + (self._one,) * (width - len(term)) for term in terms]).T
        design: Floats = factors[first]
        for factor in others:
            design *= factors[factor]
        return design

    def degrees(self, terms: list[Term]) -> np.ndarray:
        """A hinge counts twice, as it is curved."""
        return np.array([len(term) + (term[-1:] > (self._one,)) for term in terms])

    def grown(self, x: Floats, missed: Floats, terms: list[Term], degree: int) -> list[Term]:
        """`terms`, and the most promising of their products with an input."""
        parents = [term for term, own in zip(terms, self.degrees(terms), strict=True) if own < degree]
        if degree > 2 and len(self._varying) <= MAX_CUBED:  # a symmetric plant has cubes, but no squares
            parents += combinations_with_replacement(self._varying, 2)
        new = sorted({tuple(sorted((*term, i))) for term in parents for i in self._varying} - set(terms))
        if len(new) > (room := max(MAX_CANDIDATES - len(terms), MAX_CANDIDATES // 4)):
            design = self.design(x[:: 1 + len(x) * len(new) // 200_000], new)
            missed = standardised(missed[:: 1 + len(x) * len(new) // 200_000])
            merit = np.abs(design @ missed).max(axis=1) / (design.std(axis=1) + 1e-100)
            new = [new[i] for i in np.argsort(-merit, kind="stable")[:room]]
        return terms + new

    def fit(
        self, x: Floats, y: Floats, weights: Floats, degree: int, groups: np.ndarray | None = None
    ) -> Work[Trend]:
        """Terms enter and leave by merit, and those that stay breed the next degree's (Friedman 1991).

        groups: the number of each row's group. Each group has a level of its own, which the trend leaves out.
        """
        weights = weights / weights.mean()
        target = (centred(y.T, weights, groups) * np.sqrt(weights)).T
        totals = np.sum(target**2, axis=0) * (np.ptp(y, axis=0) > 0)
        chosen: list[dict[Term, float]] = [{} for _ in totals]
        missed, terms = target.copy(), self.linear
        for stage in range(degree):
            open_outputs = np.flatnonzero(np.sum(missed**2, axis=0) * (totals > 0) > EXACT * totals)
            if stage:
                active = sorted({term for own in chosen for term in own} - set(self.linear))
                if not len(open_outputs) or (stage > 2 and not active):
                    break
                terms = self.grown(x, missed[:, open_outputs], self.linear + active, stage + 1)
                terms += [term for term in self._bent if term not in active]
                yield
            design = centred(self.design(x, terms), weights, groups) * np.sqrt(weights)
            gram, moments = design @ design.T, design @ target
            degrees, places = self.degrees(terms), {term: i for i, term in enumerate(terms)}
            prices = np.maximum(PRICES[degrees] / len(x), LEAST_SHARE * (degrees > 1))
            # A curved term that rests on one row would fit that row, even a wild one.
            prices[(degrees > 1) & (2 * np.max(design**2, axis=1) > np.diag(gram))] = np.inf
            prices[np.diag(gram) < 1e-18 * len(x)] = np.inf
            most = max(min(len(self.linear) + MAX_CURVED, len(x) // 3), min(len(self.linear), len(x) // 2))
            yield
            for output in open_outputs:
                start, total = [places[term] for term in chosen[output]], totals[output]
                found = _core.select_terms(
                    gram, moments[:, output], total, prices, EXACT * total, most, start
                )
                kept = np.flatnonzero(found)
                chosen[output] = {terms[i]: found[i] for i in kept}
                missed[:, output] = target[:, output] - found[kept] @ design[kept]
        trend = self.trend(chosen)
        levels = np.average(y - trend(x), axis=0, weights=weights)
        return trend.shifted(np.where(totals > 0, levels, y[0]))

    def trend(self, chosen: list[dict[Term, float]]) -> Trend:
        """From each output's weight for each term."""
        one, scale = self._one, self._scale.tolist()
        used = sorted({factor for own in chosen for term in own for factor in term if factor > one})
        numbers: dict[Term, int] = {(): one} | {(i,): i for i in range(one)}
        numbers |= {(factor,): one + 1 + place for place, factor in enumerate(used)}
        products: list[tuple[int, int]] = []

        def number(part: Term) -> int:
            if part not in numbers:
                products.append((numbers[part[:1]], numbers[part[1:]]))
                numbers[part] = one + len(used) + len(products)
            return numbers[part]

        terms = []
        for output, own in enumerate(chosen):
            for term, weight in own.items():
                for factor in term:
                    weight *= scale[factor]
                half = len(term) // 2
                terms.append((output, number(term[:half]), number(term[half:]), float(weight)))
        return Trend(len(chosen), self._centre, [self._hinges[f - one - 1] for f in used], products, terms)


def centred(rows: Floats, weights: Floats, groups: np.ndarray | None) -> Floats:
    """Each row less its weighted mean, within each group of columns. A group's columns lie together."""
    if groups is None:
        return rows - (rows @ weights / weights.sum())[:, None]
    firsts = np.flatnonzero(np.r_[True, np.diff(groups) != 0])
    means = np.add.reduceat(rows * weights, firsts, axis=1) / np.add.reduceat(weights, firsts)
    return rows - np.repeat(means, np.diff(firsts, append=len(groups)), axis=1)


def standardised(x: Floats) -> Floats:
    z: Floats = (x - x.mean(axis=0)) / np.where(np.ptp(x, axis=0) > 1e-100, x.std(axis=0), np.inf)
    return z


def misfit(design: Floats, y: Floats) -> Floats:
    """The mean squared error that least squares on standardised columns leaves in y, as if on new rows."""
    ridge = 1e-7 * len(y) * np.eye(design.shape[1])
    rest = y - design @ np.linalg.solve(design.T @ design + ridge, design.T @ y)
    return np.asarray(np.mean(rest**2, axis=0) * optimism(design.shape[1], len(y)))


def optimism(terms: float, rows: int) -> float:
    """How many times larger the error is on new rows: generalised cross-validation, with a term costing 2."""
    return 1 / max(1 - 2 * terms / rows, 1e-3) ** 2
