import numpy as np
import pandas as pd
import pytest

from contend import read_transitions
from logged import assert_same_log, read

TABLE = {"x": [1.0, 2, 3], "x_1": [7, 7, 7], "x_2": [50, 60, 70], "Cost": [5, 6, 7], "action": [0, 1, 0]}
TABLE |= {"obs_0": [0, 0, 0], "obs_1": [8, 9, 10], "a-b": [3, 4, 5], "Pay (eur)": [2, 4, 6], "pi": [9, 8, 7]}


@pytest.mark.parametrize(
    ("rule", "wanted"),
    [
        ("-cost", [-5, -6]),
        ("-obs[1]", [-8, -9]),
        ("x - 1", [0, 1]),
        ("-x**2", [-1, -4]),
        ("-state[0]", [-1, -2]),
        ("next_x - x", [1, 1]),
        ("x > 1 & x < 3", [0, 1]),
        ("a-b", [3, 4]),
        ("A-B", [3, 4]),
        ("pay (EUR)", [2, 4]),
        ("-pay_eur", [-2, -4]),
        ("-`Pay (eur)`", [-2, -4]),
        ("-pi", [-9, -8]),
        ("0", [0, 0]),
    ],
)
def test_an_exact_name_comes_first_then_an_expression_then_a_loose_name(rule, wanted):
    assert read_transitions(TABLE, state=["x", "x_2"], reward=rule).rewards.tolist() == wanted


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"reward": "-Pay (eur)"}, "cannot calculate"),
        ({"reward": "pay - eur"}, "no column 'pay'"),
        ({"state": "-x"}, "no column '-x'"),
        ({"state": "x'"}, 'no column "x\'"'),
        ({"state": ["x", "X"]}, "a column twice"),
    ],
)
def test_a_loose_name_never_drops_what_the_user_wrote(roles, message):
    with pytest.raises(ValueError, match=message):
        read_transitions(TABLE, **{"state": "x"} | roles)


@pytest.mark.parametrize("kind", ["frame", "csv", "parquet", "json"])
@pytest.mark.parametrize(("one", "other"), [("x", "x'"), ("v", "V"), ("t", "T")])
def test_columns_with_like_names_are_each_their_own(kind, one, other):
    source = frame = pd.DataFrame({one: [1.0, 2, 3], "list": [[0]] * 3, other: [0.1, 0.2, 0.4], "action": 0})
    if kind != "frame":
        settings = {"orient": "records", "lines": True} if kind == "json" else {"index": False}
        getattr(frame, f"to_{kind}")(source := f"log.{kind}", **settings)
    log = read_transitions(source, state=[one, other], reward=f"`next_{other}` - {one}", periodic=other)
    assert log.observations.tolist() == [[1, 0.1], [2, 0.2]] and log.source.periodic == (1,)
    assert log.rewards.tolist() == [0.2 - 1, 0.4 - 2]


def test_the_kind_of_space_in_an_id_does_not_matter():
    assert len(read("run,obs,action\nrun\u00a0a,1,0\nrun a ,2,0\n")) == 1


def test_the_reward_may_be_the_state_or_the_action():
    assert read("obs,action\n1,5\n2,6\n", reward="action").rewards.tolist() == [5]


def test_a_loose_name_must_be_the_only_one():
    with pytest.raises(ValueError, match="could be any of the columns"):
        read("V (m),v [m],action\n1,2,0\n2,3,0\n", state="v_m")


@pytest.mark.parametrize("ids", [("170000000000000001", "170000000000000002"), ("1.1", "1.10")])
def test_episode_ids_are_text(ids):
    rows = "".join(f"{name},{100 * k + i},0\n" for k, name in enumerate(ids) for i in range(2))
    assert read("episode,obs,action\n" + rows).next_observations.ravel().tolist() == [1, 101]


@pytest.mark.parametrize("name", ["T", "T1", "t"])
def test_a_column_with_a_role_is_not_the_clock(name):
    log = read_transitions({name: [20, 21, 22, 21, 20, 21], "Q": np.arange(6)}, state=name, action="Q")
    assert len(log) == 5 and log.source.dt is None


@pytest.mark.parametrize("names", [["T"], ["T1", "T2"], ["step"]])
def test_nor_is_an_unused_one_that_does_not_tick(names):
    table = dict.fromkeys(names, (20, 21, 23, 21, 20, 21)) | {"obs": np.arange(6), "action": np.ones(6)}
    assert len(read_transitions(table)) == 5


@pytest.mark.parametrize(
    "name", ["Time (sec)", "time_ms", "millis", "tout", "TimeUS", "T", "step", "run", "Trial #"]
)
def test_the_usual_names_of_a_clock_or_a_run_keep_runs_apart(name):
    column = np.repeat([1, 2], 12) if name in ("run", "Trial #") else np.tile(np.arange(12), 2)
    log = read_transitions({name: column, "obs": np.arange(24), "action": np.ones(24)})
    assert np.bincount(log.episodes()).tolist() == [11, 11]


NAMES = [
    "x",
    "X",
    "x'",
    "x_1",
    "x 1",
    "x1",
    "t",
    "T",
    "T1",
    "time",
    "Time (s)",
    "run",
    "done",
    "reward",
    "obs",
]
NAMES += ["obs_0", "-x", "x-1", "next_x", "terminated", "a,b", 'say "x"', "θ", "Θ", "µ", "pi", "sin", "%"]


@pytest.mark.parametrize("seed", range(40))
def test_no_renaming_or_reordering_of_columns_changes_a_log(seed):
    rng = np.random.default_rng(seed)
    columns = [
        *rng.normal(size=(4, 12)),
        np.tile(np.arange(6), 2),
        np.repeat([4, 3, 4], 4),
        rng.random(12) < 0.1,
    ]

    def log(names, order, suffix):
        a, b, push, cost, time, run, fell = names
        frame = pd.DataFrame({names[i]: columns[i] for i in order})
        if suffix:
            getattr(frame, f"to_{suffix}")(f"log.{suffix}", index=False)
        roles = {"state": [a, b], "action": push, "time": time, "episode": run, "terminated": fell}
        reward = cost if seed % 2 else f"`{b}` * `{push}` - `{cost}`"
        return read_transitions(f"log.{suffix}" if suffix else frame, **roles, reward=reward, periodic=b)

    names = rng.choice(NAMES, 7, replace=False).tolist()
    clean, odd = (
        log("abcdefg", range(7), ""),
        log(names, rng.permutation(7), ["", "csv", "parquet"][seed % 3]),
    )
    assert_same_log(odd, clean)
    assert odd.source.periodic == (1,) and odd.source.dt == 1
