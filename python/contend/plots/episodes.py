"""States and actions against time: a return hides offset and chatter."""

from typing import Any

import gymnasium as gym
import numpy as np
from matplotlib.figure import Figure

from contend.evaluation import Policy, evaluate

MOST_PANELS = 12  # for observations, and for actions


class _Recorder(gym.Wrapper[Any, Any, Any, Any]):
    def reset(self, **arguments: Any) -> Any:
        observation, info = super().reset(**arguments)
        self.observations = [_numbers(observation)]
        self.actions: list[Any] = []
        return observation, info

    def step(self, action: Any) -> Any:
        result = super().step(action)
        self.observations.append(_numbers(result[0]))
        self.actions.append(_numbers(action))
        return result


def plot_episode(policy: Policy, env: gym.Env[Any, Any], seed: int = 1000, title: str = "") -> Figure:
    """One deterministic episode, with a panel for each number of the observation and of the action."""
    (total,) = evaluate(policy, recorder := _Recorder(env), episodes=1, seed=seed)
    panels = [
        (f"{name}[{column}]", values, style)
        for name, rows, style in (
            ("observation", recorder.observations, {"color": "C0"}),
            ("action", recorder.actions, {"color": "C1", "drawstyle": "steps-post"}),
        )
        for column, values in enumerate(np.transpose(rows)[:MOST_PANELS])
    ]
    figure = Figure(figsize=(7.2, 0.8 + 1.2 * len(panels)), dpi=110, layout="constrained")
    for axes, (label, values, style) in zip(figure.subplots(len(panels), sharex=True), panels, strict=True):
        axes.plot(values, **style)
        axes.set_ylabel(label, fontsize="small")
        axes.grid(alpha=0.3)
    axes.set_xlabel("step")
    figure.suptitle(f"{title or 'An episode'}: return {total:.4g}", parse_math=False)
    return figure


def _numbers(value: Any) -> Any:
    if isinstance(value, dict | tuple):
        return np.concatenate(
            [_numbers(part) for part in (value.values() if isinstance(value, dict) else value)]
        )
    return np.array(value, float).ravel()
