"""The knobs of a competitive approximator. Equation numbers are those of Agostini and Celaya (2011)."""

from dataclasses import dataclass
from typing import Self

from contend.hints import State

# The file format's keys. A change here needs a migration.
SAVED = (
    *("gaussians", "forgetting", "memory", "max_memory", "staleness", "max_miss", "initial_weight"),
    *("initial_spread", "input_floor", "broad_inputs", "output_floor"),
    *("blend", "volume", "taper", "prior_weight"),
    *("max_competitors", "recall", "maturity", "seniority", "birth_error", "birth_noise", "birth_floor"),
    *("inherit_slopes", "cooldown", "drift", "split_by_curvature", "redundancy"),
)


@dataclass(frozen=True)
class Settings:
    """Lengths and volumes are shares of the range seen, so no setting depends on the data's units."""

    # One mixture
    gaussians: int = 16  # K
    forgetting: float = 0.01  # a: a Gaussian remembers about a * n + b of its samples
    memory: float = 10.0  # b
    max_memory: float = 2000.0  # caps a * n + b, so that late drift is still followed
    staleness: float = 1.0  # up to 1: how fast a Gaussian fades where it claims x but misses y
    max_miss: float = 5.0  # in deviations: a y further off goes to the Gaussians near its x
    initial_weight: float = 2.0  # in samples
    initial_spread: float = 0.2  # deviation of a new Gaussian, as a share of its box's side
    input_floor: float = 0.01  # least deviation, as a share of the box's side
    broad_inputs: int = 0  # how many last inputs, such as actions, every Gaussian spans from end to end
    output_floor: float = 0.01  # least deviation, as a share of y's own

    # The contest
    blend: bool = True  # weight all active competitors by relevance; False takes the winner (1, 2)
    volume: float = 0.1  # V in (11)
    taper: float = 0.2  # share of a box's side over which its weight fades towards a face
    prior_weight: float = 1e-12  # the chi-square factor of (11) at which y's overall mean takes over

    # The lifecycle
    max_competitors: int = 300
    recall: int = 256  # latest rows kept, to find the scales and to teach the newborn
    maturity: int = 200  # n_g in (17)
    seniority: int = 2**62  # samples from which a competitor skips most rows that it has little say in
    birth_error: float = 1e-4  # e_g in (16) is this share of y's variance...
    birth_noise: float = 4.0  # ...or this multiple of the recent squared error, if that is more
    birth_floor: float = 0.0  # ...or this share of y's squared range, if that is more still
    inherit_slopes: bool = True  # a newborn takes its parent's slopes as well as its values
    cooldown: float = 0.005  # rows between births, as a share of those since the last change
    drift: float = 5.0  # squared errors this many times the usual mean that the function has changed
    split_by_curvature: bool = True  # split where the function bends, not just where the samples spread
    redundancy: float = 0.2  # thr_v and thr_r in (19, 20); 0 removes none

    def state(self) -> State:
        return {key: getattr(self, key) for key in SAVED}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(**{key: state[key] for key in SAVED})
