import json
import pickle
import zipfile
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import contend
from contend import archive
from support import Slider, assert_same


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "agent.contend"
    contend.DynaQ(gym.make("CartPole-v1"), seed=0).learn(50).save(path)
    return path


def test_nested_values_and_arrays_come_back(tmp_path):
    content = {
        "a": [1, None, np.inf, 2**100],
        "b": {"c": np.eye(3, dtype=np.float32).T[1:], "d": np.zeros((0, 2))},
    }
    archive.write(tmp_path / "file", content)
    assert_same(archive.read(tmp_path / "file"), content)


def test_cut_corrupt_and_foreign_files_are_refused(saved, tmp_path):
    data, path = saved.read_bytes(), tmp_path / "bad"
    middle = len(data) // 2
    flipped = data[:middle] + bytes(byte ^ 1 for byte in data[middle : middle + 200]) + data[middle + 200 :]
    np.savez(tmp_path / "other.npz", x=[1])
    for bad in (b"", data[:middle], flipped, pickle.dumps({}), (tmp_path / "other.npz").read_bytes()):
        path.write_bytes(bad)
        with pytest.raises(ValueError, match="not a contend model, or is damaged"):
            contend.load(path)


def test_no_entry_is_unpacked_twice(tmp_path):
    array = {"$array": 0, "dtype": "<f8", "shape": [10_000]}
    with zipfile.ZipFile(tmp_path / "greedy", "w") as bundle:
        content = {"copies": [array] * 2}
        bundle.writestr("header.json", json.dumps({"format": "contend", "version": 1, "content": content}))
        bundle.writestr("0", bytes(80_000))
    with pytest.raises(ValueError, match="entry 0 exceeds"):
        contend.load(tmp_path / "greedy")


def test_a_newer_file_asks_for_an_upgrade(tmp_path):
    with zipfile.ZipFile(tmp_path / "new", "w") as bundle:
        content = {"$array": 0, "dtype": "of the future"}
        bundle.writestr("header.json", json.dumps({"format": "contend", "version": 99, "content": content}))
    with pytest.raises(ValueError, match=r"version 99.*upgrade"):
        contend.load(tmp_path / "new")


@pytest.mark.parametrize("version", range(1, archive.VERSION + 1))
@pytest.mark.parametrize("kind", ["DynaQ", "QLearner", "FittedQ"])
def test_a_model_of_any_format_opens_and_still_moves_its_point_to_zero(kind, version):
    agent = contend.load(Path(__file__).parent / "models" / f"{kind}-{version}.contend", env=Slider())
    assert type(agent).__name__ == kind
    assert contend.evaluate(agent, Slider()).mean() > -1.7
    if kind != "FittedQ":
        steps = agent.steps
        assert len(agent.learn(100).transitions()) == steps + 100
        assert contend.evaluate(agent, Slider()).mean() > -1.7


def test_the_other_kinds_of_format_2_open():
    plant, line = (
        contend.load(Path(__file__).parent / "models" / f"{kind}-2.contend")
        for kind in ("Dynamics", "Regressor")
    )
    np.testing.assert_allclose(plant.simulate([[0.5]], [[-1], [0.5]])[:, 0], [0.5, 0.4, 0.45], atol=0.01)
    assert line.predict_one([0.3]) == pytest.approx(1.6, abs=0.01)
