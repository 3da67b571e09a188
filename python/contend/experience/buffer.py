"""An agent's real experience, in bounded memory: the steps, and how familiar each state is."""

from typing import NamedTuple

import numpy as np

from contend.approximators import CompetitiveApproximator, Settings
from contend.checks import LARGEST, require_finite, require_whole
from contend.experience import glitches
from contend.experience.transitions import Source, Transitions
from contend.hints import Floats, State, Work

CAPACITY = 20_000  # rows
BLOCK = 25  # rows in a run that make room together, so that the others keep their history
RIVALS = 4  # when the buffer is full, the most common of this many random blocks makes room

# Only the density of the inputs is used. The wide floor makes each Gaussian a kernel of about that size.
VISITS = Settings(
    input_floor=0.08,
    initial_spread=0.08,
    initial_weight=1,
    forgetting=0.5,
    max_memory=1e4,
    staleness=0,
    redundancy=0,
)
NO_OUTPUT = np.zeros(1)
HALF_CONFIDENCE = 10  # steps near a state


def visits_of(features: Floats, seed: int) -> CompetitiveApproximator:
    """Its `support` is about how many of those steps were taken near a state."""
    visits = CompetitiveApproximator(features.shape[1], 1, VISITS, seed)
    visits.learn(features, np.zeros((len(features), 1)))
    return visits


def confidence_of(support: Floats) -> Floats:
    return (support / (support + HALF_CONFIDENCE))[()]


class Step(NamedTuple):
    """A row of the buffer, or the columns of many."""

    observation: Floats  # as features
    next_observation: Floats
    reward: Floats
    action: Floats
    advice: Floats  # of the user's controller, or else the action
    is_advised: Floats
    terminated: Floats
    is_first: Floats  # of its episode
    number: Floats  # of real steps before it


class Experience(NamedTuple):
    """The steps in their order, without glitches. The other fields have an entry for each."""

    log: Transitions
    numbers: Floats
    firsts: np.ndarray
    advice: Floats
    advised: np.ndarray


class ReplayBuffer:
    def __init__(self, features: int, actions: int, seed: int) -> None:
        self.features = features
        self.since = 0  # steps before this one are from a plant that has changed
        self._edges = np.cumsum([features, features, 1, actions, actions, 1, 1, 1]).tolist()
        self._rows = np.empty((CAPACITY, self._edges[-1] + 1))
        self._glitches = np.zeros(CAPACITY, np.int64)  # 0, or the number of a cause
        self._fences = np.tile([[np.inf], [-np.inf]], 2 * features + 1)  # a row beyond them may be a glitch
        self._size, self._place, self._seed = 0, -1, seed
        self._visits = CompetitiveApproximator(features, 1, VISITS, seed)

    def __len__(self) -> int:
        return self._size

    def add(self, step: Step, rng: np.random.Generator) -> int:
        """Returns the row that it is stored in, for `visit`."""
        if len(step.reward) != 1:
            raise ValueError(f"the reward must be one number, got {step.reward}")
        row = np.concatenate((*step[:5], step[5:]))
        if not np.abs(row).max() <= LARGEST:
            for name, values in zip(step._fields, step[:5], strict=False):
                require_finite(f"the {name.replace('_', ' ')}", values)
        place = self._place + 1
        if self._size == CAPACITY and place % BLOCK == 0:
            place = self._most_common_block(rng)
        self._rows[place], self._glitches[place] = row, 0
        self._size, self._place = max(self._size, place + 1), place
        return place

    def visit(self, place: int) -> None:
        """Let a new row make its state more familiar, unless it is a glitch."""
        measured = self._rows[place, : self._edges[2]]
        is_odd = (measured < self._fences[0]).any() or (measured > self._fences[1]).any()
        if is_odd or (self._size < CAPACITY and self._size.bit_count() == 1):  # early fences are poor
            self.screen(newest=place)
        else:
            self._visits.learn(measured[: self.features], NO_OUTPUT)

    def _most_common_block(self, rng: np.random.Generator) -> int:
        firsts = BLOCK * rng.integers(CAPACITY // BLOCK, size=RIVALS)
        steps = self.steps((firsts[:, None] + np.arange(BLOCK)).ravel())
        ordinary = 1.01 - np.maximum(steps.terminated, steps.is_first)  # ends and starts are worth more
        worth = (1 + self.support(steps.observation) * ordinary) ** -0.5 * (steps.number >= self.since)
        return int(firsts[worth.reshape(RIVALS, BLOCK).sum(axis=1).argmin()])

    def screen(self, newest: int | None = None) -> None:
        """Judge anew which steps are glitches: one that has since been repeated is believed after all."""
        order = self._order()
        steps, before = self.steps(order), self._glitches[order]
        ends = steps.terminated > 0
        after = glitches.find(
            steps.observation, steps.next_observation, steps.reward, steps.is_first > 0, ends
        )
        self._glitches[order] = after
        self._fences = glitches.fences(self._rows[order[after == 0], : self._edges[2]])
        if ((before == glitches.READING) != (after == glitches.READING))[order != newest].any():
            self.forget_before(self.since)
        elif newest is not None and self._glitches[newest] != glitches.READING:
            self._visits.learn(self._rows[newest, : self.features], NO_OUTPUT)

    def forget_before(self, number: int) -> None:
        """Earlier steps stay, but no longer make a state familiar."""
        order = self._order()
        counted = order[(self._glitches[order] != glitches.READING) & (self._rows[order, -1] >= number)]
        self.since, self._visits = number, visits_of(self._rows[counted, : self.features], self._seed)

    def is_glitch(self, row: int) -> bool:
        return bool(self._glitches[row])

    def steps(self, rows: np.ndarray | int) -> Step:
        table, (before, after, reward, action, advice, *_) = self._rows[rows], self._edges
        vectors = table[..., :before], table[..., before:after], table[..., after]
        return Step(*vectors, table[..., reward:action], table[..., action:advice], *table[..., advice:].T)

    def experience(self) -> Experience:
        order = self._order()
        causes = np.bincount(self._glitches[order], minlength=len(glitches.CAUSES) + 1)[1:].tolist()
        steps = self.steps(order[self._glitches[order] == 0])
        firsts, ended = steps.is_first > 0, steps.terminated
        cut = np.r_[firsts[1:], False][: len(firsts)] & (ended == 0)
        log = Transitions(steps.observation, steps.action, steps.reward, steps.next_observation, ended, cut)
        log.source = Source(dropped={cause: n for cause, n in zip(glitches.CAUSES, causes, strict=True) if n})
        return Experience(log, steps.number, firsts, steps.advice, steps.is_advised > 0)

    def latest(self, count: int) -> Step:
        """The last steps of the last episode, up to `count`."""
        rows = self._order()[-count:]
        firsts = np.flatnonzero(self.steps(rows).is_first)
        return self.steps(rows[firsts[-1] :] if len(firsts) else rows)

    def _order(self) -> np.ndarray:
        return np.argsort(self._rows[: self._size, -1], kind="stable")

    def support(self, features: Floats) -> Floats:
        """About how many real steps were taken near each state."""
        return self._visits.support(features)

    def rarity(self, features: Floats) -> Work[Floats]:
        """A weight for each state that goes half the way to making all visited places count alike."""
        supports = []
        for part in np.array_split(features, 1 + len(features) // 2000):
            supports.append(self.support(part))
            yield
        return (1 + np.concatenate(supports)) ** -0.5

    def state(self) -> State:
        return {
            "rows": self._rows[: self._size].copy(),
            "glitches": self._glitches[: self._size].copy(),
            "fences": self._fences,
            "place": self._place,
            "since": self.since,
            "seed": self._seed,
            "visits": self._visits.state(),
        }

    def restore(self, state: State) -> None:
        size = self._size = require_whole("the number of remembered steps", len(state["rows"]), most=CAPACITY)
        self._rows[:size] = state["rows"].reshape(size, self._rows.shape[1])
        require_finite("the buffer", self._rows[:size])
        self._glitches[:size] = np.arange(len(glitches.CAUSES) + 1)[state["glitches"]]
        self._fences = state["fences"].reshape(self._fences.shape)
        self._place = require_whole(
            "the last row", state["place"], size - 1 if size < CAPACITY else 0, size - 1
        )
        self.since, self._seed = (require_whole(key, state[key]) for key in ("since", "seed"))
        self.experience()  # checks the flags
        self._visits = CompetitiveApproximator.from_state(state["visits"])
