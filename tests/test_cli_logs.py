import csv
from pathlib import Path

import numpy as np
import pytest

import contend
from contend.cli import main
from logged import slider_log

RIG = ["rig.csv", "--state", "x $\\foo$", "--action", "speed", "--episode", "run", "--gamma", "0.7"]
RIG += ["--reward=-next_state[0] ** 2"]


@pytest.fixture(autouse=True)
def lines(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log = slider_log()
    lines = np.c_[log.episodes(), log.observations, log.actions]
    np.savetxt("rig.csv", lines, delimiter=",", header="run,x $\\foo$,speed", comments="")
    return lines


def test_fit_saves_a_policy_and_never_overwrites_it(capsys):
    assert main(["fit", *RIG]) == 0
    assert "estimated return" in capsys.readouterr().out
    model = Path("runs/rig-1/model.contend")
    assert contend.load(model).predict([0.8])[0] < -0.5
    assert main(["fit", *RIG, "--out", str(model.parent)]) == 1
    assert "exists" in capsys.readouterr().err


@pytest.mark.parametrize(("options", "status"), [([], 0), (["--out", "runs/rig-1"], 1)])
def test_a_run_that_ends_during_a_fit_is_not_overwritten(options, status, monkeypatch):
    def fit(policy, log, progress, fit=contend.FittedQ.fit):
        rival.parent.mkdir(parents=True)
        rival.write_text("another run's")
        return fit(policy, log[:40])

    rival = Path("runs/rig-1/model.contend")
    monkeypatch.setattr(contend.FittedQ, "fit", fit)
    assert main(["fit", *RIG, *options]) == status
    assert rival.read_text() == "another run's"


def test_select_keeps_the_row_numbers_of_the_file(lines):
    assert main(["select", *RIG, "--size", "40", "--out", "few"]) == 0
    chosen = list(csv.DictReader(Path("few/concise.csv").read_text().splitlines()))
    assert len(chosen) == 40
    assert all(float(row["state_0"]) == lines[int(row["row"]), 1] for row in chosen)
    assert Path("few/concise.png").read_bytes().startswith(b"\x89PNG")
    report = Path("few/report.txt").read_text().splitlines()
    assert [line.split()[:2] for line in report[1:4]] == [
        ["full", "570"],
        ["concise", "40"],
        ["random", "40"],
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", "rig.csv"], "--state"),
        (["fit", "none.csv"], "no file"),
        (["select", *RIG, "--size", "999"], "570"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(arguments, message, capsys):
    assert main(arguments) == 1
    assert message in capsys.readouterr().err
    assert not Path("runs").exists()
