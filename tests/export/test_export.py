"""From an agent to a compiled header, in closed loop."""

import re
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete
from sklearn.tree import DecisionTreeRegressor

import contend
from contend.cli import main
from contend.export import teaching
from headers import WARNINGS, Host, run
from kinds import blank, content, teach
from logged import slider_log
from support import Slider, assert_same

MANUAL = (Path(__file__).parents[2] / "docs" / "export.md").read_text(encoding="utf-8")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def agent():
    return contend.DynaQ(Slider(), seed=0).learn(200)


@pytest.fixture
def short_course(monkeypatch):
    monkeypatch.setattr(teaching, "STEPS", 200)
    monkeypatch.setattr(teaching, "LESSONS", 2)


def compiled(agent, env):
    return agent.export("rig.h"), Host(Path("rig.h").resolve(), env.action_space)


def assert_as_good(host, agent, env):
    own, theirs = (contend.evaluate(policy, env, 30).mean() for policy in (agent, host))
    assert theirs >= own - 0.01 * abs(own)


def test_a_law_is_exported_exactly_with_its_confidence(agent):
    before = content(agent)
    report, host = compiled(agent, Slider())
    assert report.is_exact and not report.competitors
    for place in np.linspace(-1, 1, 21)[:, None]:
        host.reset()
        wanted, _ = agent.predict(place[None], deterministic=True)
        np.testing.assert_allclose(host.act(place), wanted[0], atol=1e-5)
    places = np.linspace(-1.5, 1.5, 31)[:, None]
    assert np.abs([host.confidence(place) for place in places] - agent.confidence(places)).mean() < 0.08
    assert host.confidence([0]) > 0.7 and host.confidence([50]) < 0.01
    assert_same(content(agent), before)


def test_the_manuals_loop_swings_up_and_the_header_is_as_good_as_the_agent():
    scope = {}
    exec(re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1], scope)
    Path("loop.c").write_text(re.search(r"```c\n(.*?)```", MANUAL, re.DOTALL)[1])
    run("cc", "-std=c99", "-O2", *WARNINGS, "loop.c", "-o", "loop", "-lm")
    assert float(run("./loop")) > 0.99
    env = gym.make("Pendulum-v1")
    assert_as_good(Host(Path("pendulum.h").resolve(), env.action_space), scope["agent"], env)


def test_a_q_learner_gives_its_discrete_actions_as_their_numbers(short_course):
    env = Slider(Discrete(3, start=-1), push=int)
    learner = contend.QLearner(env, seed=0).learn(600)
    report, host = compiled(learner, env)
    assert report.competitors and [host.act([place])[0] for place in (-0.7, 0.7)] == [1, -1]
    assert_as_good(host, learner, env)


def test_a_fitted_q_keeps_to_the_actions_of_its_log(short_course):
    policy = contend.FittedQ(gamma=0.8, seed=0).fit(slider_log(200, choices=[-0.75, 0.125, 0.5]))
    env = Slider(Box(-1, 1, (1,), np.float64))
    _, host = compiled(policy, env)
    assert_as_good(host, policy, env)
    assert {host.act([place])[0] for place in np.linspace(-1, 1, 201)} <= {-0.75, 0.125, 0.5}
    assert host.act([np.nan]) == -0.75 and "The safe action: [-0.75]" in Path("rig.h").read_text()


@pytest.fixture(scope="module")
def fenced():
    """The best place is 1, beyond the limit."""
    reward = "-(next_state[0] - 1)**2"
    return contend.DynaQ(Slider(), seed=0, reward=reward, limits={0: (None, 0.5)}).learn(200)


def test_limits_are_kept_without_the_model(fenced):
    _, host = compiled(fenced, Slider())
    places = [-0.9]
    for _ in range(40):
        places.append(places[-1] + 0.1 * host.act(places[-1:])[0])
    assert 0.3 < places[-1] <= max(places) <= 0.5


@pytest.mark.parametrize("wrong, cause", [(1, "keeps the limits"), (-1, "loses .* of the agent's return")])
def test_a_poor_student_is_refused(wrong, cause, fenced, monkeypatch):
    monkeypatch.setattr(teaching, "STEPS", 1)
    monkeypatch.setattr(teaching, "LESSONS", 1)
    monkeypatch.setattr(teaching.Student, "act", lambda _, features, __: np.full_like(features, wrong))
    with pytest.raises(ValueError, match=cause):
        fenced.export("rig.h")
    assert not list(Path().iterdir())


def test_a_narrow_false_resting_point_is_found_and_taught_away(agent):
    class Sticky(teaching.Student):
        def act(self, features, history):
            return super().act(features, history) * (np.abs(features - 0.7) > 0.002)

    subject = agent._subject()
    sound, sticky = (kind(subject.simulator, subject.law) for kind in (teaching.Student, Sticky))
    school = teaching._School(subject, sound, np.random.default_rng(0))
    lesson = school.traps(sticky)
    trapped = np.abs(lesson.states[:, 0] - 0.7) < 0.002
    assert trapped.mean() > 0.3 and (lesson.wanted[trapped] < -0.9).all()
    assert school.traps(sound) is None


def test_an_agent_that_relies_on_the_users_controller_is_refused():
    learner = contend.DynaQ(Slider(), seed=0, controller=lambda place: np.clip(-10 * place, -1, 1)).learn(50)
    learner.save("model")
    for one in (learner, contend.load("model")):
        with pytest.raises(ValueError, match="relies on your Python controller"):
            one.export("rig.h")


@pytest.mark.parametrize("kind", ["DynaQ", "QLearner", "FittedQ"])
def test_an_agent_without_experience_is_refused(kind):
    with pytest.raises(ValueError, match="yet"):
        blank(kind).export("rig.h")


def test_a_fitted_q_without_a_model_is_refused():
    policy = contend.FittedQ(regressor=DecisionTreeRegressor(), max_iterations=1).fit(slider_log(60))
    with pytest.raises(ValueError, match="regressor"):
        policy.export("rig.h")


@pytest.mark.parametrize(
    "name", ["2fast.h", "_rig.h", "a*b.h", "a;b.h", "größe.h", "a\nb.h", "rig", "rig.py", ".h"]
)
def test_a_name_that_c_cannot_hold_is_refused(name, agent):
    with pytest.raises(ValueError, match="name"):
        agent.export(name)
    assert not list(Path().iterdir())


def test_an_offset_beyond_float32_is_refused():
    log = slider_log(60)
    log.observations, log.next_observations = log.observations + 1e7, log.next_observations + 1e7
    with pytest.raises(ValueError, match=r"column 0 .* float32"):
        teach(blank("DynaQ"), log).export("rig.h")


def test_names_stay_text():
    key = '*/ #error "x" /* ??/\n\\ rig_act é'
    space = Dict({key: Box(-3, 3, (1,), np.float64)})
    learner = contend.DynaQ(observation_space=space, action_space=Slider().action_space, seed=0)
    learner.observe_log(slider_log(200)).export("My rig-2.0.H")
    text = Path("My rig-2.0.H").read_text()
    assert "int My_rig_2_0_act(" in text and "rig_act %C3%A9" in text and '#error "x' not in text
    assert Host(Path("My rig-2.0.H").resolve()).act([0.9]) < 0


def test_the_command_writes_the_same_header_and_overwrites_only_when_asked(agent, capsys):
    agent.save("rig.contend")
    assert main(["export", "rig.contend"]) == 0 and "linear law" in capsys.readouterr().out
    first = Path("rig.h").read_text()
    Path("rig.h").write_text("mine")
    assert main(["export", "rig.contend"]) == 1 and "exists" in capsys.readouterr().err
    assert Path("rig.h").read_text() == "mine"
    assert main(["export", "rig.contend", "--out", "rig.h", "--overwrite"]) == 0
    agent.export("rig.h", overwrite=True)
    assert Path("rig.h").read_text() == first

    teach(blank("Regressor"), slider_log(60)).save("function.contend")
    assert main(["export", "function.contend"]) == 1 and "not a controller" in capsys.readouterr().err
