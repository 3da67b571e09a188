"""An agent's real experience, in bounded memory: the transitions, and how familiar each state is."""

from typing import NamedTuple

import numpy as np

from contend.approximators import CompetitiveApproximator, Settings
from contend.checks import LARGEST, require_finite, require_whole
from contend.experience.transitions import Transitions
from contend.hints import Floats, State, Work

CAPACITY = 20_000  # rows
RIVALS = 4  # when the memory is full, the most common of this many random rows makes room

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


class Step(NamedTuple):
    """The columns of a row of the memory, before its two flags."""

    observation: Floats
    previous_action: Floats  # its code
    action: Floats
    reward: Floats
    next_observation: Floats
    action_code: Floats

    def row(self, terminated: bool, is_first: bool) -> Floats:
        if len(self.reward) != 1:
            raise ValueError(f"the reward must be one number, got {self.reward}")
        row = np.concatenate((*self, (terminated, is_first)))
        if not np.abs(row).max() <= LARGEST:
            for name, values in self._asdict().items():
                require_finite(f"the {name.replace('_', ' ')}", values)
        return row


class Memory:
    """A state is an observation's features, then the previous action's code: a plant may act late."""

    def __init__(self, features: int, codes: int, actions: int, seed: int) -> None:
        self.features = features
        self._edges = np.cumsum([features + codes, actions, 1, features + codes, 1])
        self._rows = np.empty((CAPACITY, self._edges[-1] + 1))
        self._size = 0
        self._visits = CompetitiveApproximator(features, 1, VISITS, seed)

    def __len__(self) -> int:
        return self._size

    def add(self, row: Floats, rng: np.random.Generator) -> int:
        """Store the row of a `Step`. Returns where."""
        self._visits.learn(row[: self.features], NO_OUTPUT)
        place = self._size
        if place == CAPACITY:
            rivals = rng.integers(CAPACITY, size=RIVALS)
            rows = self._rows[rivals]
            ordinary = 1.01 - np.maximum(rows[:, -2], rows[:, -1])  # ends and starts are worth more
            place = int(rivals[(self.support(rows[:, : self.features]) * ordinary).argmax()])
        self._rows[place] = row
        self._size = max(self._size, place + 1)
        return place

    def transitions(self, rows: np.ndarray | slice = slice(None)) -> Transitions:
        return Transitions(*np.split(self._rows[: self._size][rows], self._edges, axis=1)[:5])

    def steps(self, rows: np.ndarray | int) -> tuple[Floats, ...]:
        """Features, actions, rewards, next features and terminations, without the checks of `transitions`."""
        table, (state, action, reward, reached, _) = self._rows[rows], self._edges.tolist()
        features, next_features = table[..., : self.features], table[..., reward : reward + self.features]
        return features, table[..., state:action], table[..., action], next_features, table[..., reached]

    def starts(self) -> Floats:
        """The states that episodes began in, or any states if none of those is left."""
        rows = self._rows[: self._size]
        return rows[rows[:, -1] == rows[:, -1].max(), : self._edges[0]]

    def support(self, features: Floats) -> Floats:
        """About how many real steps were taken near each state."""
        return self._visits.support(features)

    def rarity(self, states: Floats) -> Work[Floats]:
        """A weight for each state that goes half the way to making all visited places count alike."""
        supports = []
        for part in np.array_split(states[:, : self.features], 1 + len(states) // 2000):
            supports.append(self.support(part))
            yield
        return (1 + np.concatenate(supports)) ** -0.5

    def state(self) -> State:
        return {"rows": self._rows[: self._size].copy(), "visits": self._visits.state()}

    def restore(self, state: State) -> None:
        self._size = require_whole("the number of remembered steps", len(state["rows"]), most=CAPACITY)
        self._rows[: self._size] = state["rows"].reshape(self._size, self._rows.shape[1])
        require_finite("the memory", self._rows[: self._size])
        self.transitions()  # checks the flags
        self._visits = CompetitiveApproximator.from_state(state["visits"])
