import numpy as np
import pytest

from contend import Transitions

FIELDS = {
    "observations": [[0, 0], [1, 0], [2, 0], [7, 7]],
    "actions": [1, 0, 1, 1],
    "rewards": [0, 1, 2, 3],
    "next_observations": [[1, 0], [2, 0], [3, 0], [8, 7]],
    "terminations": [False, True, False, False],
}


def test_rows_are_chosen_as_in_numpy():
    log = Transitions(**FIELDS)
    assert log[[3, 0]].rewards.tolist() == [3, 0]
    assert log[1].observations.tolist() == [[1, 0]]
    assert len(log[log.terminations]) == 1 and len(log[:0]) == 0


def test_an_episode_starts_after_an_end_or_a_jump():
    assert Transitions(**FIELDS).episode_starts().tolist() == [True, False, True, True]


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("actions", [1, 0], "actions has 2 rows, but observations has 4"),
        ("rewards", [0, 1, np.nan, 3], "rewards must be finite.* nan in row 2"),
        ("next_observations", [1, 2, 3, 4], "next_observations must have 2 columns"),
        ("terminations", [0, 2, 0, 0], "terminations must be true or false"),
        ("actions", ["1 V"] * 4, "actions must be an array of numbers"),
    ],
)
def test_the_field_at_fault_is_named(field, value, message):
    with pytest.raises(ValueError, match=message):
        Transitions(**{**FIELDS, field: value})


def test_a_split_cuts_no_episode():
    log = Transitions(**FIELDS)
    splits = [log.split(0.3, seed) for seed in range(20)]
    assert {tuple(held.rewards) for _, held in splits} == {(0, 1), (2,), (3,)}
    assert all(sorted([*rest.rewards, *held.rewards]) == [0, 1, 2, 3] for rest, held in splits)
    with pytest.raises(ValueError, match="two episodes"):
        log[:2].split()
