"""Learns functions and controllers from very little data, in seconds, on one CPU core."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from contend import envs

if TYPE_CHECKING:
    from contend._core import instruction_set
    from contend.agents.dyna_q import DynaQ
    from contend.agents.fitted_q import FittedQ
    from contend.agents.q_learner import QLearner
    from contend.concise import select_concise
    from contend.dynamics import Dynamics
    from contend.evaluation import evaluate
    from contend.experience.transitions import Transitions
    from contend.loading import load
    from contend.logs.reading import read_transitions
    from contend.logs.writing import write_transitions
    from contend.regressor import Regressor

__version__ = "0.1.0"

__all__ = [
    "DynaQ",
    "Dynamics",
    "FittedQ",
    "QLearner",
    "Regressor",
    "Transitions",
    "envs",
    "evaluate",
    "instruction_set",
    "load",
    "read_transitions",
    "select_concise",
    "write_transitions",
]

# Imported on first use, so that `contend --help` does not wait for SciPy.
_HOMES = {
    "DynaQ": "agents.dyna_q",
    "Dynamics": "dynamics",
    "FittedQ": "agents.fitted_q",
    "QLearner": "agents.q_learner",
    "Regressor": "regressor",
    "Transitions": "experience.transitions",
    "evaluate": "evaluation",
    "instruction_set": "_core",
    "load": "loading",
    "read_transitions": "logs.reading",
    "select_concise": "concise",
    "write_transitions": "logs.writing",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'contend' has no attribute {name!r}")
    return getattr(import_module(f"contend.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
