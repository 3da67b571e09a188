from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

from contend import FittedQ, read_transitions, write_transitions
from contend.logs import table
from logged import FIELDS, assert_same_log, read

CLEAN = "obs_0,obs_1,action,reward,terminated\n0.5,1,0,0.25,0\n1.5,2,1,0.5,0\n2.5,3,1,1.5,1\n7.5,8,0,2.5,1\n"


def ramp(times, **columns):
    return {"time": times, "obs": 2 * times, "action": times, "reward": np.ones(len(times)), **columns}


def test_next_states_come_from_the_next_row_of_the_same_episode():
    log = read(CLEAN)
    assert log.next_observations.tolist() == [[1.5, 2], [2.5, 3], [2.5, 3], [7.5, 8]]
    assert log.episodes().tolist() == [0, 0, 0, 1]  # the last is an episode of one step


@pytest.mark.parametrize(
    ("text", "roles"),
    [
        (CLEAN.replace(",", ";"), {}),
        (CLEAN.replace(",", "\t"), {}),
        (CLEAN.replace(",", ", "), {}),
        (CLEAN.replace(",", ";").replace(".", ","), {"decimal": ","}),
        ("Rig 3\n" + CLEAN, {}),
        ("Rig 3,,,,\nRate,100\n\n" + CLEAN, {}),
        ("# Rig 3 on a cold day\n# " + CLEAN.replace(",", " "), {}),
        (" " + CLEAN.replace(",", "   ").replace("\n", " \n  "), {}),
        (CLEAN.replace(",", "\t").replace("\n", "\ta, b, c, d, e, f, g, h\n"), {}),
        (
            "0,1,2,3,4\n" + CLEAN.split("\n", 1)[1],
            {"state": [0, 1], "action": 2, "reward": 3, "terminated": 4},
        ),
        (CLEAN.replace(",", ":"), {"separator": ":"}),
        (CLEAN.replace("0\n1.5", "0\n   \n1.5"), {}),
        (CLEAN.replace("\n", "\r\n", 2).replace("1\n", "1\r", 1), {}),
        (CLEAN.replace("terminated\n", "terminated\nm,m/s2,%,,\n"), {}),
        (CLEAN + "Total,14,2,4.75,2\nAverage,3.5,0.5,1.2,0.5\n,,,,\n", {}),
        (CLEAN + "8.5,2", {"skip_missing": True}),
        (CLEAN.replace("\n", ",\n"), {}),
        (CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1), {}),
        (CLEAN.replace("\n", ",°C\n").encode("cp1252"), {"encoding": "cp1252"}),
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
        ("Rig 3,,,,\n,,,,\n" + CLEAN, {"skip_rows": 2}),
        (CLEAN.replace("0\n1.5", "0\n\n,,,,\n1.5") + "\n\n", {}),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
        (CLEAN.upper(), {}),
        (CLEAN.replace(",0\n", ",False\n").replace(",1\n", ",TRUE\n"), {}),
        (CLEAN.replace("terminated", "done"), {"terminated": "done"}),
        (CLEAN.split("\n", 1)[1], {"state": [0, 1], "action": 2, "reward": 3, "terminated": 4}),
        (
            "state,action,reward,absorbing\n[0.5 1.],0,0.25,0\n[ 1.5  2],1,0.5,0\n"
            '"[2.5, 3]",1,1.5,1\n[7.5 8],0,2.5,1',
            {},
        ),
    ],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(text, roles):
    assert_same_log(read(text, **roles), read(CLEAN))


@pytest.mark.parametrize(
    ("text", "roles", "message"),
    [
        (CLEAN.replace("terminated", "done"), {}, "'done' may mark true ends or time limits.*truncated="),
        (CLEAN.replace(",", ";").replace(".", ","), {}, "'0,5' in line 2.*decimal"),
        (CLEAN.replace("1.5,2,", "1.5,,"), {}, "'obs_1' is missing or not finite in line 3"),
        (CLEAN.replace("1.5,2,", "1.5,two,"), {}, "'two' in line 3"),
        (CLEAN.replace("1.5,1\n", "1.5,2\n"), {}, "terminated must be true or false, but is 2 in line 4"),
        (CLEAN.replace("1.5,2,1,0.5,0", "1.5,2,1"), {}, "line 3 has 3 cells"),
        (CLEAN + "1,2,1,1,1,7\n", {"state": 0, "action": 2, "reward": 3}, "line 6 has 6 cells"),
        ("Rig 3,,,left,\n" + CLEAN, {}, "skip_rows"),
        (CLEAN.replace("1.5,2,", "(1.5),2,"), {}, r"'\(1.5\)' in line 3"),
        (CLEAN.replace("1.5,2,", "#DIV/0!,2,"), {}, "'#DIV/0!' in line 3"),
        ("t,obs,action,reward\n0,1,0,0\ninf,1,0,0\n2,1,0,0\n", {}, "'t' is missing or not finite in line 3"),
        (CLEAN.replace("action", "push"), {}, "give action=.*'push'"),
        (CLEAN.replace("obs_1", "state"), {}, "could be the state"),
        (CLEAN.encode("utf-16"), {}, "line 1 is not utf-8 text: give encoding="),
        (CLEAN.split("\n")[0], {}, "no rows"),
        (CLEAN.replace("1.5,2,", '"1,234.5",2,'), {}, "line 3.*separators of thousands"),
        ('obs,action,note\n1,0,a\n2,0,"b\n3,0,c\n', {}, "line 3 has a quote"),
        ("", {}, "it is empty"),
        (CLEAN + "8.5,2", {}, "line 6 has 2 cells.*cut short"),
        ("Rig\n\n" + CLEAN.replace("1.5,2,", "\n1.5,NA,"), {}, "'obs_1' is missing or not finite in line 6"),
        ('obs,action,note\n1,0,"a\nb"\nx,0,c\n', {}, "'x' in line 4"),
        ("obs,obs,action\n1,2,0\n1,2,0\n", {}, "'obs' could be any of the columns"),
        (CLEAN.replace("1.5,2,1,", "1.5,2,E12,"), {}, "'action' holds 'E12' in line 3"),
        (CLEAN, {"action": "torque"}, "no column 'torque'"),
        (CLEAN, {"periodic": "angle"}, "periodic must name"),
        (CLEAN, {"dt": 0.1}, "dt needs the time"),
        (CLEAN, {"reward": "1 / action"}, "reward gives inf in line 2"),
        (CLEAN, {"reward": lambda state, *_: state[0]}, r"state\[:, 0\]"),
    ],
)
def test_a_fault_is_named_with_its_file(text, roles, message):
    with pytest.raises(ValueError, match=f"log.csv.*{message}"):
        read(text, **roles)


@pytest.mark.parametrize("roles", [{"terminated": False}, {"reward": 0.0}, {"periodic": True}])
def test_a_constant_is_not_taken_for_a_columns_place(roles):
    with pytest.raises(TypeError, match="takes names of columns"):
        read(CLEAN, **roles)


def test_episodes_and_files_are_never_joined_and_dropped_rows_are_counted():
    read("episode,obs,action,reward\na,1,0,0\na,2,0,0\nb,3,1,0\nb,4,1,0\n", "run1.csv")
    read("episode,obs,action,reward\nb,4,0,0\nb,6,,\n", "run[2].csv")
    log = read_transitions("run*.csv")
    assert np.c_[log.observations, log.next_observations].tolist() == [[1, 2], [3, 4], [4, 6]]
    assert log.episodes().tolist() == [0, 1, 2] and log.origins.tolist() == [[0, 0], [0, 2], [1, 0]]
    assert "Rows dropped: 3 (the last of an episode" in log.summary()
    assert "Action action: 0 (66.7%), 1 (33.3%)" in log.summary()


def test_a_last_row_without_an_action_shows_where_the_episode_ended():
    log = read("obs,action,reward,terminated\n1,0,0,0\n2,1,5,0\n3,,,1\n")
    assert log.next_observations.ravel().tolist() == [2, 3] and log.terminations.tolist() == [False, True]


def test_a_missing_cell_can_be_skipped_but_is_not_bridged():
    log = read("obs,action,reward\n1,0,0\n2,0,0\n,0,0\n4,0,0\n5,0,0\n", skip_missing=True)
    assert np.c_[log.observations, log.next_observations].tolist() == [[1, 2], [4, 5]]
    assert log.source.dropped["missing values"] == 2


def test_rewards_and_ends_from_an_expression_or_a_function():
    text = "Angle (rad),torque,heat\n1,2,10\n3,4,20\n6,0,30\n"
    roles = {"state": "angle (rad)", "action": "torque"}
    log = read(
        text, **roles, reward="-next_angle_rad ** 2 + action[0] + heat", terminated="4 < next_state[0] < 9"
    )
    assert log.rewards.tolist() == [3, -12] and log.terminations.tolist() == [False, True]
    assert read(text, **roles, reward=lambda s, a, n: (n - s)[:, 0] * a[:, 0]).rewards.tolist() == [4, 12]


@pytest.mark.parametrize(
    "text",
    [
        "open('made', 'w')",
        "obs_0.__class__",
        "(lambda: 1)()",
        "9 ** 9 ** 9",
        "sin(obs_0, obs_1)",
        "1; COPY t",
    ],
)
def test_an_expression_is_only_arithmetic(text):
    with pytest.raises(ValueError, match=r"cannot calculate|gives inf"):
        read(CLEAN, reward=text)
    assert not Path("made").exists()


def test_different_or_uneven_time_steps_need_dt():
    fine, coarse = ramp(np.arange(101) * 0.02), ramp(np.arange(41) * 0.05)
    uneven = ramp(np.r_[0, np.cumsum(np.tile([0.02, 0.02, 0.06], 20))])
    for logs in ([fine, coarse], uneven):
        with pytest.raises(ValueError, match="dt="):
            read_transitions(logs)
    with pytest.raises(ValueError, match="invent"):
        read_transitions(coarse, dt=0.01)
    log = read_transitions([fine, coarse, uneven], dt=0.1)
    assert np.bincount(log.episodes()).tolist() == [20, 20, 20]
    np.testing.assert_allclose(log.next_observations - log.observations, 0.2)
    np.testing.assert_allclose(log.rewards, np.repeat([5, 2, 3], 20))
    assert log.actions[0] == pytest.approx(0.04)


def test_resampling_keeps_a_termination_and_discrete_actions_and_unwraps_angles():
    times = np.arange(24) * 0.03
    angle = (3 + times + np.pi) % (2 * np.pi) - np.pi
    table = ramp(times, obs=angle, action=np.arange(24) % 2, terminated=np.arange(24) == 23)
    log = read_transitions(table, dt=0.1, periodic="obs")
    np.testing.assert_allclose((log.next_observations - log.observations)[:-1], 0.1)
    assert log.terminations.tolist() == [False] * 6 + [True] and set(log.actions.ravel()) <= {0, 1}
    assert log.source.periodic == (0,)


@pytest.mark.parametrize("name", ["it's.csv", "it's.parquet", "it's.npz"])
def test_what_is_written_reads_back_and_is_not_overwritten(name):
    log = read(CLEAN)[[3, 0, 1]]
    log.observations /= 3
    write_transitions(log, name)
    assert_same_log(read_transitions(name), log)
    assert read_transitions(name, reward="row").rewards.tolist() == [3, 0, 1]
    with pytest.raises(FileExistsError):
        write_transitions(log[:1], name)


def test_a_data_frame_with_vectors_and_timestamps():
    frame = pd.DataFrame({"obs": [np.array([i, -i]) for i in range(3)], "action": [0, 1, 0], "reward": 1.0})
    frame["time"] = pd.date_range("2020-01-01", periods=3, freq="50ms")
    log = read_transitions(frame)
    assert log.next_observations.tolist() == [[1, -1], [2, -2]] and log.source.dt == pytest.approx(0.05)


def test_arrays_of_unequal_length_or_of_objects_or_too_large_are_refused(monkeypatch):
    np.savez("short.npz", observations=np.zeros((3, 2)), actions=np.zeros(2), rewards=np.zeros(3))
    np.savez("pickled.npz", observations=np.array([{}]))
    for name, message in (("short.npz", "actions has 2 rows"), ("pickled.npz", "pickle")):
        with pytest.raises(ValueError, match=message):
            read_transitions(name)
    monkeypatch.setattr(table, "MAX_BYTES", 10)
    with pytest.raises(ValueError, match="exceeds the limit"):
        read(CLEAN)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_data_set_from_minari_s_collector(tmp_path, monkeypatch):
    import minari

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    env, steps = minari.DataCollector(gym.make("CartPole-v1", max_episode_steps=15)), []
    for seed in range(4):
        (observation, _), over = env.reset(seed=seed), False
        while not over:
            action = len(steps) % 2 if seed % 2 else 1
            reached, reward, terminated, truncated, _ = env.step(action)
            steps.append((observation, [action], reward, reached, terminated, truncated))
            observation, over = reached, terminated or truncated
    dataset = env.create_dataset("pole/few-v0")
    for source in (dataset, "minari:pole/few-v0", tmp_path / "pole" / "few-v0"):
        log = read_transitions(source)
        for field, expected in zip(FIELDS, zip(*steps, strict=True), strict=True):
            np.testing.assert_array_equal(getattr(log, field), expected)
    assert FittedQ(gamma=0.5, seed=0).fit(log).action_space == env.action_space
