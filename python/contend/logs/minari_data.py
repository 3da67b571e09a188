"""Reads a Minari data set that is on this machine. It downloads nothing."""

from pathlib import Path
from typing import Any

import numpy as np

from contend.experience.observations import ObservationCodec
from contend.experience.transitions import Source, Transitions
from contend.extras import require

PREFIX = "minari:"


def is_minari(source: Any) -> bool:
    if isinstance(source, Path):
        return (source / "data" / "metadata.json").is_file()
    return hasattr(source, "iterate_episodes") or (isinstance(source, str) and source.startswith(PREFIX))


def read_minari(source: Any) -> Transitions:
    """From a data set, its folder, or `minari:` and its id."""
    if isinstance(source, Path):
        source = require("minari", "minari").MinariDataset(source / "data")
    elif isinstance(source, str):
        source = require("minari", "minari").load_dataset(source.removeprefix(PREFIX))
    codec = ObservationCodec(source.observation_space)  # refuses images before they are read
    parts = []
    for episode in source.iterate_episodes():
        states = codec.flatten(episode.observations)  # one more than there are steps
        cut = np.array(episode.truncations)
        cut[-1] |= not episode.terminations[-1]
        actions = np.reshape(episode.actions, (len(cut), -1))
        parts.append((states[:-1], actions, episode.rewards, states[1:], episode.terminations, cut))
    if not parts:
        raise ValueError("it has no episodes")
    log = Transitions(*map(np.concatenate, zip(*parts, strict=True)))
    log.source = Source(observation_space=source.observation_space, action_space=source.action_space)
    log.origins = np.c_[np.zeros(len(log), int), np.arange(len(log))]
    return log
