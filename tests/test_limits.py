"""What is too large is refused before memory is taken for it."""

import json
import resource
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, MultiBinary

import contend
from contend.approximators import CompetitiveApproximator, Settings
from kinds import KINDS, SPEED, blank, teach
from support import forked

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")

SPARE_MEMORY = 2**26


def assert_refused(attempt, message):
    def capped():
        used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + SPARE_MEMORY,) * 2)
        with pytest.raises(ValueError, match=message):
            attempt()

    assert forked(capped) == 0


@pytest.mark.parametrize("kind", KINDS)
def test_too_many_inputs(kind):
    blank(kind), blank("Regressor")  # what `teach` imports would not load under the cap
    states = np.zeros((2, 50_000))
    log = contend.Transitions(states, [0, 1], [0, 1], states, [0, 0])
    assert_refused(lambda: teach(blank(kind, states.shape[1]), log), r"\b48\b")


@pytest.mark.parametrize(
    ("observations", "actions"),
    [
        (Discrete(10**10), SPEED),
        (MultiBinary(10**10), SPEED),
        (SPEED, Discrete(10**10)),
        (SPEED, Box(-1, 1, (10**6,))),
        (Box(-1, 1, (40,)), Box(-1, 1, (5,))),
    ],
)
def test_too_large_a_space(observations, actions):
    make = contend.DynaQ
    assert_refused(lambda: make(observation_space=observations, action_space=actions), r"\b48\b")


def test_a_pool_may_have_ten_thousand_competitors_and_no_more():
    CompetitiveApproximator(2, 1, Settings(max_competitors=10_000))
    with pytest.raises(ValueError, match="between 1 and 10000, got 10001"):
        CompetitiveApproximator(2, 1, Settings(max_competitors=10_001))


@pytest.mark.parametrize("setting", ["max_competitors", "gaussians", "recall"])
def test_too_large_a_pool(setting):
    assert_refused(lambda: CompetitiveApproximator(2, 1, Settings(**{setting: 10**9})), "must be between")


def test_too_large_a_file(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(2**31 + 1)
    assert_refused(lambda: contend.load(tmp_path / "huge"), "limit of 2,147,483,648 bytes")


@pytest.mark.parametrize(
    ("content", "compression", "message"),
    [
        ({"a": [[]] * 2**21}, zipfile.ZIP_STORED, "limit of 4,194,304 bytes"),
        ({"a": {"$array": 0, "dtype": "<f8", "shape": [2**40]}}, zipfile.ZIP_STORED, "cannot reshape"),
        ({"a": {"$array": 0, "dtype": "<f8", "shape": [1]}}, zipfile.ZIP_DEFLATED, "is compressed"),
    ],
    ids=["header", "shape", "compressed"],
)
def test_a_file_that_would_unpack_to_far_more_than_its_size(content, compression, message, tmp_path):
    with zipfile.ZipFile(tmp_path / "greedy", "w") as bundle:
        bundle.writestr("header.json", json.dumps({"format": "contend", "version": 1, "content": content}))
        bundle.writestr("0", bytes(8), compression)
    assert_refused(lambda: contend.load(tmp_path / "greedy"), message)
