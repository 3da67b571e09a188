"""The C evaluator against the core, on made-up controllers of every kind."""

import os
import shutil
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete

import contend
from contend.control.controller import Law
from contend.experience.coding import Coding
from contend.export import header
from contend.export.student import Lesson, Student
from contend.export.tables import tables_of
from headers import WARNINGS, CortexM4F, Host, entries, run

# A line, an ellipse, a setpoint, a raw angle and a category.
OBSERVATIONS = Dict({"numbers": Box(-20, 20, (5,), np.float64), "switch": Discrete(2, start=3)})
LIMITED = {"action_space": Box(np.r_[-1.1, 2], np.r_[1.1, 10], dtype=float), "max_action_change": [0.5, 3]}
DISCRETE = {"action_space": MultiDiscrete([3, 2], start=[-1, 5])}
KINDS = {  # the actions, the law's parts, and whether there are competitors
    "law": (LIMITED, {"gains"}, False),
    "integral": (LIMITED, {"gains", "update", "initial"}, False),
    "corrected": (LIMITED, {"gains", "update", "initial"}, True),
    "region": (LIMITED, {"gains", "update", "initial", "region"}, True),
    "competitors": (LIMITED, None, True),
    "discrete": (DISCRETE, None, True),
}


def needs(*tools):
    """`.ci/run` installs them all, and lets none be missing."""
    is_missing = not all(shutil.which(tool) or find_spec(tool) for tool in tools)
    return pytest.mark.skipif(is_missing and "CONTEND_ALL_TOOLS" not in os.environ, reason=f"needs {tools}")


def readings(count=61):
    time = np.arange(count)
    turn, angle = 0.4 * time, 0.7 * time + np.sin(time)
    columns = np.sin(1.3 * time) + 0.01 * time, 5 + 2 * np.cos(turn), 0.5 * np.sin(turn), time // 40, angle
    return np.float32([*columns, 3 + time // 3 % 2]).T.astype(float)


@pytest.fixture(scope="module")
def simulator_for():
    def fitted(arguments):
        agent = contend.QLearner(observation_space=OBSERVATIONS, periodic=4, replays=0, seed=0, **arguments)
        rows, actions = readings(), agent._actions
        taken = actions.flat(actions.draw(np.random.default_rng(0), 60))
        agent.observe_log(contend.Transitions(rows[:-1], taken, rows[1:, 0], rows[1:], np.zeros(60)))
        simulator = agent._subject().simulator
        encoder = simulator.encoder.with_past(3, 2)
        assert len(encoder.geometry.circles) == 2 and len(encoder.held) == 1
        coding = Coding(agent._observations, actions, actions.space, None)
        return replace(simulator, dynamics=replace(simulator.dynamics, encoder=encoder)), coding

    return {id(arguments): fitted(arguments) for arguments in (LIMITED, DISCRETE)}


@pytest.fixture(scope="module")
def exported(simulator_for, tmp_path_factory):
    """For each kind: the student, its coding and its header."""
    folder, made = tmp_path_factory.mktemp("headers"), {}
    for kind, (arguments, parts, has_competitors) in KINDS.items():
        (simulator, coding), rng = simulator_for[id(arguments)], np.random.default_rng(0)
        student, actions = Student(simulator, None), coding.actions
        features, size = coding.observations.features(readings()), simulator.encoder.tangent_size
        states = student.states(features, student.begin(features, actions.neutral))
        states[:, features.shape[1] :] += rng.normal(size=states[:, features.shape[1] :].shape)
        if parts:
            shapes = {"gains": 1 + size, "update": 5 + size, "initial": 1 + size}
            law = {name: 0.1 * rng.normal(size=(2, width)) for name, width in shapes.items()}
            law["gains"][1, 0] += 6
            law["region"] = np.diag(np.r_[1.5, np.full(size - 1, 0.03)])
            student = Student(simulator, Law(states[0], **{name: law[name] for name in parts}))
        if has_competitors:
            wanted = actions.draw(rng, len(states))
            student = student.taught(Lesson(states, wanted[::-1], wanted), 500, 10, rng)
        bells = np.array([[3.0]]), features[:1], np.full_like(features[:1], 0.1)
        (path := folder / f"{kind}.h").write_text(header.text_of(kind, [], tables_of(student, coding, bells)))
        made[kind] = student, coding, path
    return made


@pytest.fixture(scope="module")
def hosts(exported):
    return {kind: Host(path) for kind, (*_, path) in exported.items()}


@pytest.mark.parametrize("kind", KINDS)
def test_it_acts_as_the_core_does(kind, exported, hosts):
    (student, coding, _), host = exported[kind], hosts[kind]
    previous = coding.actions.neutral
    for episode in np.array_split(readings(), 2):
        host.take_over(previous)
        features, taken, consulted = coding.observations.features(episode)[:, None], [], set()
        history = student.begin(features[0], previous)
        for row in features:
            consulted.add(student.consults(student.states(row, history)).item())
            taken.append(student.act(row, history))
            history = student.remember(row, history, taken[-1])
        expected, previous = coding.actions.flat(np.vstack(taken)), taken[-1][0]
        np.testing.assert_allclose([host.act(row) for row in episode], expected, atol=2e-4)
        assert np.ptp(expected, axis=0).all() and (len(consulted) == 2) == (kind == "region")


@pytest.mark.parametrize(
    "column, value", [(0, np.nan), (1, np.inf), (4, -np.inf), (3, 3e38), (5, 2), (5, 3.5)]
)
def test_a_bad_observation_gives_the_safe_action_at_the_allowed_rate_and_keeps_the_state(
    column, value, hosts
):
    host, bad = hosts["integral"], readings()[0]
    bad[column] = value
    host.reset()
    taken = [host.act(row) for row in readings(10)]
    assert host.was_good
    before = host.state
    taken += [host.act(bad) for _ in range(4)]
    assert not host.was_good and host.confidence(bad) == 0
    assert taken[9].tolist() != [0, 2] == taken[-1].tolist()
    assert host.state[8:] == before[8:]  # all but the applied action
    taken.append(host.act(readings()[10]))
    assert (np.abs(np.diff(taken, axis=0)) <= np.add(LIMITED["max_action_change"], 1e-6)).all()


@pytest.mark.parametrize("kind", KINDS)
def test_wild_readings_give_allowed_actions(kind, exported, hosts):
    space, rng, host = exported[kind][1].outer.space, np.random.default_rng(0), hosts[kind]
    for _ in range(50):
        wild = np.r_[rng.choice([-9e29, 9e29, 0, 1e-40], 5), 3]
        assert space.contains(host.act(wild).astype(space.dtype))
        assert 0 <= host.confidence(wild) < 1
    assert np.isfinite(np.frombuffer(host.state, np.float32)[-3:-1]).all()  # the integral


@pytest.mark.parametrize(
    "compiler, language",
    [
        pytest.param(compiler, language, marks=needs(compiler))
        for compiler in ("gcc", "clang")
        for language in (("-xc", "-std=c99"), ("-xc++", "-std=c++20"))
    ],
)
def test_all_headers_share_a_program_without_a_warning(compiler, language, exported, tmp_path):
    source = tmp_path / "all.c"
    source.write_text("".join(f'#include "{path}"\n' for *_, path in exported.values()) * 2)
    assert run(compiler, *language, *WARNINGS, "-fsyntax-only", source) == ""


def test_it_refuses_a_build_that_cannot_see_nan(exported):
    with pytest.raises(AssertionError, match="without -ffast-math"):
        run("cc", "-ffast-math", "-fsyntax-only", entries(exported["law"][2]))


@needs("arm-none-eabi-gcc", "unicorn")
@pytest.mark.parametrize("kind", ["integral", "region", "discrete"])
def test_a_cortex_m4f_acts_as_the_host_does(kind, exported, hosts):
    chip, host, rows = CortexM4F(entries(exported[kind][2])), hosts[kind], readings(12)
    rows[5, 0] = np.nan
    chip.call("reset")
    host.reset()
    for row in rows:
        np.testing.assert_allclose(chip.call("act", row, 2), host.act(row), atol=1e-4)
        np.testing.assert_allclose(chip.call("confidence", row, 1), host.confidence(row), atol=1e-5)
    assert chip.ram < 1000
    assert not [name for name in chip.symbols if "malloc" in name or name.startswith("__aeabi_d")]
