"""Terms in a plant's present and past, which keep their meaning when the length of the past changes."""

from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np

from contend._core import MAX_INPUTS
from contend.experience.transitions import Transitions
from contend.model.encoder import StateEncoder
from contend.model.function import DEGREE
from contend.model.history import MAX_ACTIONS, MAX_CHANGES
from contend.model.trend import MAX_CUBED, Basis, Term, Trend

Past = tuple[int, int]  # how many actions, and how many changes
Terms = list[tuple[int, Term]]  # each with its output, in the order of the outputs

KNOTS = 3


class LaggedBasis:
    """Its inputs are the features, the longest past of actions, that of changes, and the action's code."""

    def __init__(self, encoder: StateEncoder, log: Transitions) -> None:
        self._plain, self._codes = encoder.with_past(0, 0), encoder.actions.core.code_size
        self._room = MAX_INPUTS - encoder.features - self._codes
        actions = min(MAX_ACTIONS, self._room // max(self._codes, 1), len(log) // 8)
        self.longest = actions, min(MAX_CHANGES, self._room // encoder.coordinates, len(log) // 8)
        changes = encoder.with_past(0, self.longest[1]).states(log)[:, encoder.features :]
        code = encoder.actions.core.encode(log.actions)
        self.inputs = np.hstack([encoder.with_past(actions, 0).states(log), changes, code])
        self._basis, self._one = Basis(self.inputs, KNOTS), self.inputs.shape[1]
        self._first_change = encoder.features + actions * self._codes
        self._reads = [*range(self._one), -1, *self._basis.hinged]  # the input of each factor

    def design(self, terms: list[Term]) -> np.ndarray:
        return self._basis.design(self.inputs, terms)

    def degrees(self, terms: Terms) -> np.ndarray:
        return self._basis.degrees([term for _, term in terms])

    def allowed(self, past: Past) -> Past:
        """As much of it as a state has room for. Changes come first."""
        changes = min(past[1], self.longest[1])
        room = (self._room - changes * self._plain.coordinates) // max(self._codes, 1)
        return min(past[0], self.longest[0], room), changes

    def columns(self, past: Past) -> np.ndarray:
        """The inputs that make a state with that past, and then the action's code."""
        plain, first = self._plain, self._first_change
        return np.r_[
            : plain.features + past[0] * self._codes,
            first : first + past[1] * plain.coordinates,
            self._one - self._codes : self._one,
        ]

    def past_of(self, terms: Terms) -> Past:
        """The shortest that has all their inputs."""
        read = {self._reads[factor] for _, term in terms for factor in term}
        plain, first = self._plain, self._first_change
        actions = [(i - plain.features) // self._codes for i in read if plain.features <= i < first]
        changes = [(i - first) // plain.coordinates for i in read if first <= i < self._one - self._codes]
        return max(actions, default=-1) + 1, max(changes, default=-1) + 1

    def linear(self, past: Past) -> list[Term]:
        columns = set(self.columns(past).tolist())
        return [term for term in self._basis.linear if columns.issuperset(term)]

    def curved(self, past: Past, parents: list[Term]) -> list[Term]:
        """Squares, cubes and hinges of the inputs with that past, and those inputs times each parent."""
        inputs = [i for term in self.linear(past) for i in term]
        terms: set[Term] = {(i,) for i in range(self._one + 1, len(self._reads)) if self._reads[i] in inputs}
        for degree in (2, 3) if len(inputs) <= MAX_CUBED else (2,):
            terms.update(combinations_with_replacement(inputs, degree))
        terms.update(tuple(sorted((*term, i))) for term in parents for i in inputs)
        ordered = sorted(terms)
        degrees = self._basis.degrees(ordered)
        return [term for term, degree in zip(ordered, degrees, strict=True) if 1 < degree <= DEGREE]

    def trend(self, terms: Terms, past: Past) -> Trend:
        """Their sum, each in its own scale, as a function of a state with that past and an action's code."""
        chosen: list[dict[Term, float]] = [{} for _ in range(self._plain.coordinates)]
        for output, term in terms:
            chosen[output][term] = 1.0
        wide, columns = self._basis.trend(chosen), self.columns(past)
        number = np.arange(self._one + 1 + len(wide.hinges) + len(wide.products)) - self._one + len(columns)
        number[columns] = np.arange(len(columns))
        new = number.tolist()
        return replace(
            wide,
            centre=wide.centre[columns],
            hinges=[(new[i], knot) for i, knot in wide.hinges],
            products=[(new[left], new[right]) for left, right in wide.products],
            terms=[(output, new[left], new[right], scale) for output, left, right, scale in wide.terms],
        )
