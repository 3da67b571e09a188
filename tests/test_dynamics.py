"""`Dynamics` finds a plant from its log, and says how far its runs can be trusted."""

import copy
from functools import cache

import numpy as np
import pytest
from gymnasium.spaces import Box
from scipy.signal import lfilter

import contend
import control
from contend import archive
from contend.cli import main
from contend.experience.transitions import Source
from contend.model import feedthrough
from contend.model.validation import Arx, free_runs
from kinds import LOG, blank, teach

LAG = [0, 0, 0, 0, 0.06], np.poly([0.9, 0.7])  # two lags, a gain of 2, and three steps of dead time


def log_of(outputs, inputs):
    steps = len(outputs) - 1
    return contend.Transitions(outputs[:-1], inputs[:steps], None, outputs[1:], np.zeros(steps))


def levels(count, seed, hold=15):
    return np.repeat(np.random.default_rng(seed).uniform(-1, 1, count // hold + 1), hold)[:count]


def lagging(inputs, seed=0, noise=0.03):
    return log_of(
        20 + lfilter(*LAG, inputs) + np.random.default_rng(seed).normal(0, noise, len(inputs)), inputs
    )


@cache
def lag_model():
    return contend.Dynamics(seed=0).fit(lagging(levels(500, 0)))


def spring(inputs):
    """A position and a speed, against a spring that stiffens."""
    states = [np.zeros(2)]
    for force in inputs:
        position, speed = states[-1]
        speed = 0.9 * speed + 0.2 * (force - position - position**3)
        states.append(np.array([position + 0.3 * speed, speed]))
    return np.array(states)


@cache
def spring_model():
    return contend.Dynamics(seed=0).fit(log_of(spring(inputs := levels(200, 0, hold=4)), inputs))


def test_a_step_response_has_the_dead_time_and_the_gain_despite_sensor_noise():
    run = lag_model().simulate([20.0], np.ones(80))
    assert run.shape == (81, 1) and run[0] == 20
    assert run[:, 0] == pytest.approx(20 + lfilter(*LAG, np.ones(81)), abs=0.06)


@pytest.mark.parametrize("inputs", [levels(600, 1), np.sin(np.arange(600) / 7)], ids=["steps", "sine"])
def test_the_band_holds_most_of_a_new_experiment_and_the_run_beats_least_squares(inputs):
    test = lagging(inputs, seed=1)
    runs = free_runs(lag_model(), test, None)
    assert 0.8 <= runs.coverage[0] <= 0.97
    assert runs.errors[0] < min(0.04, free_runs(Arx.fit(lagging(levels(500, 0))), test, None).errors[0])


def test_the_deviation_of_an_integrator_grows_along_the_run():
    rng, inputs = np.random.default_rng(0), levels(400, 0, hold=3)
    plant = contend.Dynamics(seed=0).fit(
        log_of(np.cumsum(np.r_[0, inputs + rng.normal(0, 0.05, 400)]), inputs)
    )
    run, std = plant.simulate([0.0], np.ones(200), return_std=True)
    assert run[-1, 0] == pytest.approx(200, rel=0.1)  # far beyond the log
    assert std[0] == 0 and (np.diff(std[:, 0]) > 0).all()
    assert std[1, 0] == pytest.approx(0.05, rel=1) and std[100, 0] > 0.3


def test_a_fully_observed_plant_linearizes_in_its_own_state():
    a, b, c, d = spring_model().linearize([0.0, 0.0], 0.0)
    assert a == pytest.approx(np.array([[0.94, 0.27], [-0.2, 0.9]]), abs=1e-3)
    assert b.ravel() == pytest.approx([0.06, 0.2], abs=1e-3)
    assert (c == np.eye(2)).all() and d.tolist() == [[0], [0]]
    assert spring_model().linearize([0.5, 0.0], 0.625).A[1, 0] == pytest.approx(-0.35, abs=2e-3)


def test_a_linearized_model_with_a_past_responds_as_the_model_does():
    system = control.ss(*lag_model().linearize(20.0, 0.0), 1)
    response = control.forced_response(system, U=np.full(41, 0.1)).outputs
    assert 20 + response == pytest.approx(lag_model().simulate(20.0, np.full(40, 0.1))[:, 0], abs=0.02)


def test_no_polynomial_runs_away_under_actions_far_beyond_the_log():
    run, std = spring_model().simulate([0.0, 0.0], 30 * levels(500, 3, hold=4), return_std=True)
    assert np.abs(run).max() < 100 and np.isfinite(std).all()
    assert std[50:].mean() > 0.1


def test_a_tank_overflows_but_a_slow_plant_may_pass_its_highest_reading():
    inputs, level = levels(300, 2) + 1, [5.0]
    for flow in inputs:
        level.append(min(0.9 * level[-1] + 0.7 * flow, 10))
    assert contend.Dynamics(seed=0).fit(log_of(level, inputs)).simulate(5.0, np.full(60, 2.0)).max() == 10
    inputs = np.repeat([0.0, 1, 0.3, 0.8, 0], 50)
    coarse = lfilter([0, 0.05], [1, -0.95], inputs).round(2)
    assert contend.Dynamics(seed=0).fit(log_of(coarse, inputs)).simulate(0.0, np.full(99, 1.5))[-1] > 1.4


def test_a_reading_may_show_the_action_of_its_own_row():
    inputs, plant = np.random.default_rng(0).normal(size=400), ([0.4], [1, -1.4, 0.8])
    model = contend.Dynamics(seed=0).fit(log_of(outputs := lfilter(*plant, inputs), inputs))
    assert model.simulate(outputs[:8], inputs[:100])[:100, 0] == pytest.approx(outputs[:100], abs=1e-3)
    impulse = np.eye(20)[0]
    response = control.forced_response(control.ss(*model.linearize(0.0, 0.0), 1), U=impulse).outputs
    assert response == pytest.approx(lfilter(*plant, impulse), abs=1e-3)


@pytest.mark.parametrize(("integral", "dither"), [(0, 0), (0.2, 0), (0, 0.1), (0.2, 0.01)])
def test_a_controller_is_not_taken_for_such_a_plant(integral, dither):
    rng, state, total, rows = np.random.default_rng(0), 0.0, 0.0, []
    for _ in range(500):
        total += state
        rows.append((state, -2 * state - integral * total + dither * rng.normal()))
        state = 0.9 * state + 0.2 * rows[-1][1] + 0.1 * rng.normal()
    encoder = lag_model()._fit.model.forecaster.encoder
    assert not feedthrough.is_present(encoder, log_of(*np.transpose(rows)))


def test_an_angle_goes_on_past_the_wrap():
    inputs, states = levels(300, 0, hold=5), [np.zeros(2)]
    for torque in inputs:
        angle, speed = states[-1]
        states.append(np.array([angle + 0.2 * speed, 0.9 * speed + 0.4 * torque - 0.1 * np.sin(angle)]))
    states = np.array(states)
    log = log_of(np.c_[np.angle(np.exp(1j * states[:, 0])), states[:, 1]], inputs)
    log.source = Source(periodic=(0,))
    plant = contend.Dynamics(seed=0).fit(log)
    assert np.ptp(states[:60, 0]) > 4
    assert plant.simulate(states[0], inputs[:60]) == pytest.approx(states[:61], abs=0.02)
    assert pytest.approx(np.array([[1, 0.2], [0.1, 0.9]]), abs=2e-3) == plant.linearize([np.pi, 0.0], 0.0).A


def test_a_setpoint_stays_and_is_no_part_of_the_linear_state():
    inputs = levels(200, 0)
    outputs = np.c_[np.repeat([3.0, 9, 5, 7], 50), lfilter([0, 0.2], [1, -0.8], inputs)]
    outputs[120, 1] = 9999  # and a wild reading does no harm
    plant = contend.Dynamics(seed=0).fit(log_of(outputs, inputs))
    assert plant.simulate([5.0, 0.0], np.ones(60))[-1] == pytest.approx([5, 1], abs=1e-3)
    a, _, c, _ = plant.linearize([5.0, 0.0], 0.0)
    assert a == pytest.approx(np.array([[0.8]]), abs=1e-3) and c.tolist() == [[0], [1]]


def test_actions_may_be_words():
    is_on = levels(100, 0, hold=3) > 0
    log = log_of(lfilter([0, 0.5], [1, -0.5], is_on), np.where(is_on, "on", "off"))
    plant = contend.Dynamics(seed=0).fit(log)
    assert plant.simulate(0.0, ["on", "off"])[:, 0] == pytest.approx([0, 0.5, 0.25], abs=1e-3)
    with pytest.raises(ValueError, match="discrete actions"):
        plant.linearize(0.0, "on")


@pytest.mark.parametrize("kind", ["DynaQ", "FittedQ"])
def test_an_agent_shows_its_model(kind, tmp_path):
    with pytest.raises(ValueError, match="yet"):
        _ = blank(kind).dynamics
    teach(blank(kind), LOG).dynamics.save(tmp_path / "model")
    episode = LOG[LOG.episodes() == 0]
    run, std = contend.load(tmp_path / "model").simulate(episode.observations[0], episode.actions, True)
    assert run[1:] == pytest.approx(episode.next_observations, abs=0.02)
    assert np.isfinite(std).all()


def test_a_file_and_a_copy_answer_alike_and_a_damaged_file_is_refused(tmp_path):
    plant, path = lag_model(), tmp_path / "model"
    plant.save(path)
    expected = plant.simulate([20.0, 20.1], levels(30, 5), return_std=True)
    for other in contend.load(path), copy.deepcopy(plant):
        np.testing.assert_array_equal(other.simulate([20.0, 20.1], levels(30, 5), return_std=True), expected)
    state = archive.read(path)
    state["model"]["forecaster"]["past"] = np.zeros(1)
    archive.write(path, state)
    with pytest.raises(ValueError, match="usable model"):
        contend.load(path)


@pytest.mark.parametrize(
    ("observations", "actions", "message"),
    [
        ([], [0.0], "first 1 to 2"),
        (np.zeros((3, 2)), [0.0], "first 1 to 2"),
        ([0.0, 0.0, 0.0], [0.0], "rows of 2 numbers"),
        ([0.0, 0.0], np.zeros((4, 2)), "rows of 1 numbers"),
        ([0.0, 0.0], [0.0, np.nan], "nan in row 1"),
    ],
)
def test_a_bad_run_is_refused_by_name(observations, actions, message):
    with pytest.raises(ValueError, match=message):
        spring_model().simulate(observations, actions)


def test_a_log_that_shows_nothing_is_refused_and_the_model_stays():
    plant = copy.deepcopy(spring_model())
    for log, message in (lagging(levels(6, 0)), "10 steps"), (log_of(np.ones(50), levels(50, 0)), "moves"):
        with pytest.raises(ValueError, match=message):
            plant.fit(log)
    assert plant.simulate([0.0, 0.0], [1.0])[1] == pytest.approx([0.06, 0.2], abs=1e-3)
    with pytest.raises(ValueError, match="call fit"):
        contend.Dynamics().simulate([0.0], [0.0])


@pytest.mark.parametrize("rows", [10, 60])
def test_single_steps_in_any_order_are_enough(rows):
    states, pushes = np.random.default_rng(0).normal(size=(2, rows))
    log = contend.Transitions(states, pushes, None, 0.5 * states + pushes, np.zeros(rows))
    log.source = Source(action_space=Box(-5, 5, (1,)))
    assert contend.Dynamics(seed=0).fit(log).simulate(1.0, [0, 1])[:, 0] == pytest.approx(
        [1, 0.5, 1.25], abs=1e-3
    )


def test_the_command_tests_saves_and_draws(tmp_path, capsys):
    log = lagging(levels(300, 0))
    table = np.c_[log.observations, log.actions]
    np.savetxt(tmp_path / "rig.csv", table, delimiter=",", header="temp,heat", comments="")
    arguments = ["identify", str(tmp_path / "rig.csv"), "--state", "temp", "--action", "heat"]
    assert main([*arguments, "--out", str(tmp_path)]) == 0
    _, ours, linear, _ = capsys.readouterr().out.splitlines()[-2].split()
    assert float(ours) < 0.05 and float(linear) > 0
    assert isinstance(contend.load(tmp_path / "model.contend"), contend.Dynamics)
    assert (tmp_path / "simulation.png").stat().st_size > 10_000
    assert main([*arguments, "--out", str(tmp_path)]) == 1
    assert main([*arguments, "--held-out", "25"]) == 1
