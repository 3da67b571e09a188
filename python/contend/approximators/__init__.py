"""Our competitive approximator, and the three that Agostini and Celaya (2011) compare."""

from contend.approximators.competitive import CompetitiveApproximator
from contend.approximators.growing_mixture import GrowingMixture
from contend.approximators.protocol import Approximator
from contend.approximators.published import PublishedCFA
from contend.approximators.settings import Settings
from contend.approximators.variable_resolution import VariableResolution

__all__ = [
    "Approximator",
    "CompetitiveApproximator",
    "GrowingMixture",
    "PublishedCFA",
    "Settings",
    "VariableResolution",
]
