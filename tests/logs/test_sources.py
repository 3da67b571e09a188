import json
import resource
from collections import OrderedDict
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from gymnasium.spaces import Box, Dict, Discrete

from contend import FittedQ, QLearner, Transitions, load, read_transitions, select_concise, write_transitions
from logged import assert_same_log, read

TABLE = {"obs": [[0.0, 5], [1, 6], [2, 7]], "action": [0, 1, 0], "reward": [1.0, 2, 3]}
KINDS = ["csv", "parquet", "npz"]


def test_every_kind_of_source_gives_the_same_log():
    frame = pd.DataFrame(TABLE)
    frame.to_json("log.jsonl", orient="records", lines=True)
    frame.to_json("log.json", orient="records")
    frame.to_csv("log.csv.gz")
    np.savez("log.npz", **TABLE, infos=np.array([{}] * 3))
    for source in frame, pl.DataFrame(TABLE, strict=False), "log.jsonl", "log.json", "log.csv.gz", "log.npz":
        assert_same_log(read_transitions(source), read_transitions(TABLE))


def test_json_lines_may_each_hold_an_episode():
    log = read(f"{json.dumps(TABLE | {'type': 'batch'})}\n" * 2, "log.json")
    assert_same_log(log, read_transitions([TABLE, TABLE]))


def test_the_levels_of_an_index_are_columns():
    frame = pd.DataFrame(TABLE | {"run": [0, 0, 1], "k": [0, 1, 0]}).set_index(["run", "k"])
    assert len(read_transitions(frame)) == 1


def test_a_null_in_a_list_is_missing():
    pd.DataFrame({"obs": [[1.0, 7], [2, None], [3, 7], [4, 7]], "action": 0}).to_parquet("log.parquet")
    with pytest.raises(ValueError, match="'obs' is missing or not finite in row 1"):
        read_transitions("log.parquet")
    assert read_transitions("log.parquet", skip_missing=True).observations.tolist() == [[3, 7]]


@pytest.mark.parametrize("row", ["NA,0", "NA,NA", "None,0", "#N/A,0"])
def test_a_cell_that_says_it_is_missing_is_not_bridged(row):
    log = read(f"obs,action\n0,0\n1,0\n{row}\n3,0\n4,0\n", skip_missing=True)
    assert np.c_[log.observations, log.next_observations].tolist() == [[0, 1], [3, 4]]


def test_a_missing_cell_in_an_expression_is_not_taken_for_false():
    with pytest.raises(ValueError, match="'load' is missing or not finite in line 2"):
        read("obs,action,load\n0,0,\n1,0,3\n", reward="load > 2")


@pytest.mark.parametrize("odd", ['"valve, stuck"', "E12"])
def test_an_odd_cell_far_down_is_read(odd):
    rows = (f"{i},0,{odd if i == 25_000 else 0}\n" for i in range(26_000))
    assert read("obs,action,note\n" + "".join(rows)).observations.ravel().tolist() == list(range(25_999))


@pytest.mark.parametrize("kind", KINDS)
def test_several_sources_without_a_reward_and_with_words_are_written(kind):
    tables = [{"obs": [0, 1, 2], "action": [word, "on, high", "on, high"]} for word in ("off", "low")]
    write_transitions(log := read_transitions(tables), f"all.{kind}")
    assert_same_log(again := read_transitions(f"all.{kind}"), log)
    assert again.source.action_words == (("low", "off", "on, high"),) and again.rewards is None
    assert read_transitions(f"all.{kind}", reward="file").rewards.tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("kind", KINDS)
def test_writing_onto_a_full_disk_is_an_os_error_and_leaves_nothing(kind):
    log = read_transitions({"obs": np.random.default_rng(0).random(5000), "action": np.zeros(5000)})
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            write_transitions(log, f"log.{kind}")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(Path().iterdir())


def test_dict_observations_are_matched_by_key():
    space = Dict(OrderedDict(x=Box(-9, 9, (2,)), angle=Box(-9, 9, (1,))))
    seen = {"x": np.tile([5.0, 6], (21, 1)), "angle": np.full((21, 1), -1.0)}
    never = np.zeros(20, bool)
    episode = SimpleNamespace(
        observations=seen, actions=[0, 1] * 10, rewards=np.ones(20), terminations=never, truncations=never
    )
    dataset = SimpleNamespace(  # as Minari 0.5 loads it: with sorted keys
        observation_space=Dict(OrderedDict(sorted(space.items()))),
        action_space=Discrete(2),
        iterate_episodes=lambda: [episode],
    )
    log = read_transitions(dataset)
    assert log.observations[0].tolist() == [-1, 5, 6]
    assert log.ordered_as(space).observations[0].tolist() == [5, 6, -1]
    agent = QLearner(observation_space=space, action_space=Discrete(2)).observe_log(log)
    assert agent.confidence({"x": [5, 6], "angle": [-1]}) > 0.5


def test_what_needs_a_reward_says_so():
    log = read_transitions(TABLE, reward=[])
    assert log.rewards is None and len(log[:1]) == 1 and "Rewards: none" in log.summary()
    agent = QLearner(observation_space=Box(0, 9, (2,)), action_space=Discrete(2))
    policy = FittedQ(gamma=0.5, seed=0).fit(read_transitions(TABLE))
    for use in FittedQ().fit, policy.estimate, agent.observe_log, lambda log: select_concise(log, 1):
        with pytest.raises(ValueError, match=r"needs a reward.*reward="):
            use(log)
    with pytest.raises(ValueError, match=r"only one of .* has a reward"):
        read_transitions([TABLE, {"obs": TABLE["obs"], "action": TABLE["action"]}])


def test_words_are_categories_in_expressions_and_when_resampled():
    text = "t,obs,mode,status\n0,1,heat,ok\n1,2,HEAT,ok\n2,3, none,fault\n3,4,none,ok\n4,5,cool,ok\n"
    log = read(text, action="mode", reward="-(mode == 'heat')", terminated="status == 'fault'")
    assert log.source.action_words == (("cool", "heat", "none"),) and "heat (50.0%)" in log.summary()
    assert log.actions.ravel().tolist() == [1, 1, 2, 2] and log.rewards.tolist() == [-1, -1, 0, 0]
    assert log.terminations.tolist() == [False, False, True, False]
    assert read(text, action="mode", dt=2).actions.ravel().tolist() == [1, 2]


def test_a_policy_fitted_on_words_takes_and_gives_words():
    rng = np.random.default_rng(0)
    states, words = rng.uniform(-1, 1, 300), rng.choice(["up", "down", "stay"], 300)
    reached = states + 0.2 * (words == "up") - 0.2 * (words == "down")

    def log(rows):
        return Transitions(
            states[rows], words[rows], -(reached[rows] ** 2), reached[rows], np.zeros(300)[rows]
        )

    FittedQ(gamma=0.5, seed=0).fit(whole := log(slice(None))).save("policy.contend")
    policy = load("policy.contend")
    assert policy.predict([0.8])[0] == "down" and policy.predict([[-0.8], [0.8]])[0].tolist() == [
        "up",
        "down",
    ]
    assert policy.q_values([0.8], ["up", "down"]).argmax() == 1
    with pytest.raises(ValueError, match=r"must be out of.*'stay'"):
        policy.q_values([0.8], ["left"])
    rows = np.flatnonzero(words != "down")  # such a log numbers its two words 0 and 1
    assert policy.estimate(log(rows)) == policy.estimate(whole[rows])
