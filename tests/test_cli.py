import csv
import os
import shutil
import signal
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import gymnasium as gym
import pytest

import contend
from contend import archive
from contend.cli import main
from contend.curves import read_runs
from support import Slider, assert_same

QUICK = ["train", "Pendulum-v1", "--steps", "60", "--eval-every", "25", "--episodes", "2"]


@pytest.fixture(autouse=True)
def in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("agent", ["dynaq", "qlearner"])
def test_train_leaves_a_model_a_curve_and_a_picture_and_evaluate_agrees(agent, capsys):
    assert main([*QUICK, "--agent", agent]) == 0
    run = Path("runs/Pendulum-v1-1")
    curve = list(csv.DictReader((run / "curve.csv").read_text().splitlines()))
    assert [point["steps"] for point in curve] == ["0", "25", "50", "60"]
    assert (run / "curve.png").read_bytes().startswith(b"\x89PNG")
    capsys.readouterr()
    assert main(["evaluate", str(run / "model.contend"), "Pendulum-v1", "--episodes", "2"]) == 0
    assert f"Mean return {float(curve[-1]['mean_return']):.1f} " in capsys.readouterr().out
    assert (run / "episode.png").read_bytes() == Path(
        "runs/Pendulum-v1-evaluation-1/episode.png"
    ).read_bytes()


def test_an_earlier_run_is_never_overwritten(capsys):
    main(QUICK)
    model = Path("runs/Pendulum-v1-1/model.contend")
    before = model.read_bytes()
    assert main([*QUICK, "--out", str(model.parent)]) == 1
    assert "exists" in capsys.readouterr().err
    assert main([*QUICK, "--resume", str(model)]) == 0
    assert model.read_bytes() == before
    assert contend.load("runs/Pendulum-v1-2/model.contend").steps == 120


def test_a_plant_in_the_current_folder_is_found_and_closed(monkeypatch):
    Path("my_rig.py").write_text(
        "import gymnasium, support\n"
        "closed = []\n"
        "class Rig(support.Slider):\n"
        "    def close(self): closed.append(self)\n"
        "gymnasium.register('Rig-v0', Rig)\n"
    )
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])  # as under the `contend` script
    assert main(["train", "my_rig:Rig-v0", "--steps", "5", "--out", "run"]) == 0
    assert main(["evaluate", "run", "my_rig:Rig-v0"]) == 0
    del gym.registry["Rig-v0"]
    assert len(sys.modules.pop("my_rig").closed) == 3


def test_many_seeds_leave_the_models_and_curves_of_single_runs(capsys):
    quick = [*QUICK, "--agent", "qlearner"]
    assert main([*quick, "--seed", "4", "--seeds", "2", "--jobs", "1", "--out", "many"]) == 0
    assert "over 2 seeds" in capsys.readouterr().out
    main([*quick, "--seed", "5", "--out", "one"])
    assert_same(archive.read("many/model-5.contend"), archive.read("one/model.contend"))
    (first, second), (alone,) = read_runs("many/curve.csv"), read_runs("one/curve.csv")
    assert (first.seed, second.seed, second.curve[-1][2:]) == (4, 5, alone.curve[-1][2:])


def test_plot_draws_curves_and_models_and_overwrites_nothing(capsys):
    main([*QUICK, "--out", "run"])
    before = Path("run/curve.png").read_bytes()
    assert main(["plot", "run", "run/curve.csv"]) == main(["plot", "run/model.contend"]) == 0
    assert {path.name for path in Path("run").glob("*.png")} == {
        "curve.png",
        "curve-2.png",
        "episode.png",
        "model.png",
    }
    assert main(["plot", "run", "--out", "run/curve.png"]) == 1
    assert Path("run/curve.png").read_bytes() == before
    Path("log.csv").write_text("x,y\n1,2\n")
    assert main(["plot", "log.csv"]) == 1
    assert "no column 'steps'" in capsys.readouterr().err


@pytest.fixture
def interrupted_env():
    """Ctrl-C comes with the 55th step of a plant that is learned on, and so starts from other seeds."""

    class Interrupted(Slider):
        def reset(self, *, seed=None, options=None):
            self.is_tested = seed in (1000, 1001)
            return super().reset(seed=seed)

        def step(self, action):
            if not self.is_tested and len(self.actions) == 54:
                signal.raise_signal(signal.SIGINT)
            return super().step(action)

    old = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    gym.register("Interrupted-v0", Interrupted)
    yield "Interrupted-v0"
    del gym.registry["Interrupted-v0"]
    signal.signal(signal.SIGINT, old)


@pytest.mark.parametrize("agent", ["dynaq", "qlearner"])
def test_an_interrupt_saves_the_model_and_resume_goes_on(agent, interrupted_env):
    train = ["train", interrupted_env, *QUICK[2:], "--agent", agent]
    assert main([*train, "--out", "run"]) == 130
    assert contend.load("run/model.contend").steps == 54
    assert main([*train, "--resume", "run/model.contend", "--steps", "30", "--out", "more"]) == 0
    assert [point.steps for point in read_runs("more/curve.csv")[0].curve] == [54, 79, 84]


def test_an_interrupt_of_many_seeds_saves_every_step_and_the_curve(interrupted_env):
    assert main(["train", interrupted_env, *QUICK[2:], "--seeds", "2", "--jobs", "1", "--out", "run"]) == 130
    assert contend.load("run/model-0.contend").steps == 54
    assert [point.steps for point in read_runs("run/curve.csv")[0].curve] == [0, 25, 50]


STALLING = """
import os, pathlib, time, gymnasium, support

class Rig(support.Slider):
    def step(self, action):
        if self.np_random_seed != 1000 and len(self.actions) == 34:
            pathlib.Path(f"stalled-{os.getpid()}").touch()
            time.sleep(60)
        return super().step(action)

gymnasium.register("Rig-v0", Rig)
"""


@pytest.mark.parametrize(
    ("number", "send", "seeds"),
    [(signal.SIGHUP, os.kill, 0), (signal.SIGTERM, os.kill, 3), (signal.SIGINT, os.killpg, 2)],
)
def test_a_signal_saves_the_steps_and_curves_of_every_running_seed(number, send, seeds):
    Path("stalling.py").write_text(STALLING)
    shutil.copy(Path(__file__).with_name("support.py"), ".")
    command = [sys.executable, "-m", "contend", "train", "stalling:Rig-v0", "--out", "run", "--episodes", "1"]
    command += ["--eval-every", "25", *(["--seeds", str(seeds), "--jobs", "2"] if seeds else [])]
    running = 2 if seeds else 1
    with subprocess.Popen(
        command, start_new_session=True, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
    ) as run:
        while len(list(Path().glob("stalled-*"))) < running and run.poll() is None:
            time.sleep(0.02)
        send(run.pid, number)
    assert run.returncode == 128 + number
    assert [contend.load(path).steps for path in Path("run").glob("*.contend")] == [34] * running
    assert [[point.steps for point in run.curve] for run in read_runs("run/curve.csv")] == [[0, 25]] * running


def test_the_version_is_the_packages():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    assert contend.__version__ == project["version"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "Pendulm-v1"], "Did you mean: `Pendulum`"),
        (["train", "Pendulum-v1", "--gamma", "2"], "gamma"),
        (["train", "Pendulum-v1", "--seeds", "2", "--gamma", "2"], "gamma"),
        (["train", "Pendulum-v1", "--seeds", "2", "--resume", "model"], "cannot go with --resume"),
        (["plot", "nothing.csv"], "No such file"),
        (["plot", "a.contend", "b.csv"], "one saved model"),
        (["evaluate", "nothing.contend", "Pendulum-v1"], "No such file"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(arguments, message, capsys):
    assert main(arguments) == 1
    assert message in capsys.readouterr().err
    assert not list(Path().iterdir())


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "contend", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "train" in result.stdout
    assert not any(name in result.stderr for name in ("scipy", "matplotlib", "sklearn"))
