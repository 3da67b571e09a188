import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import contend
from contend import paper
from contend.approximators import VariableResolution
from contend.curves import read_runs
from support import assert_same

PRESETS = [(plant, name) for plant in (paper.PENDULUM, paper.CART_POLE) for name in plant.presets]


@pytest.mark.parametrize(("plant", "name"), PRESETS, ids=[name for _, name in PRESETS])
def test_a_preset_takes_each_step_once_and_survives_a_file(plant, name, tmp_path):
    agent = plant.presets[name](gym.make(plant.env_id), seed=1).learn(200)
    agent.save(tmp_path / "agent")
    assert agent._state()["arguments"]["replays"] == 0
    assert_same(contend.load(tmp_path / "agent")._state()["approximator"], agent._state()["approximator"])


def test_the_papers_method_balances_the_pole_within_four_minutes():
    plant = paper.CART_POLE
    agent = plant.presets["CFA"](gym.make(plant.env_id), seed=0)
    assert len(agent.approximator) == 16 and agent.approximator.gaussians == 20
    assert max(plant.test(agent.learn(3600), gym.make(plant.env_id)).mean() for _ in range(4)) > 270


def test_a_test_runs_from_each_of_the_papers_starts():
    class Idle:
        def predict(self, observation, state, episode_start, deterministic):
            if episode_start:
                angles.append(np.degrees(observation[2]))
            return np.zeros(1), None

    angles = []
    assert len(paper.CART_POLE.test(Idle(), gym.make(paper.CART_POLE.env_id))) == 4
    np.testing.assert_allclose(angles, [-10, -5, 5, 10])


def test_a_preset_can_be_changed_in_a_copy():
    preset = paper.PENDULUM.presets["variable resolution"]
    agent = preset.but(gamma=0.5, maturity=7)(gym.make(paper.PENDULUM.env_id))
    assert isinstance(agent.approximator, VariableResolution)
    assert (agent.gamma, agent.approximator.maturity, agent.approximator.high[-1]) == (0.5, 7, 2)
    assert preset.gamma != 0.5 and preset.settings["maturity"] != 7


def test_the_script_draws_a_figure_and_prints_its_table(tmp_path):
    script = Path(__file__).parents[1] / "bench" / "paper.py"
    options = ["--plants", "cart-pole", "--methods", "variable resolution", "--seeds", "1", "--jobs", "1"]
    command = [sys.executable, script, *options, "--set", "max_cells=7", "--out", tmp_path]
    row = subprocess.check_output(command, text=True).splitlines()[-1].split(" | ")
    assert (row[0], row[-2]) == ("| variable resolution", "7")
    assert len(read_runs(tmp_path / "cart-pole.csv")[0].curve) == 49 and (tmp_path / "cart-pole.png").exists()
